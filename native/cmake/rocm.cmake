# Sets ROCJPEG_FOUND, and if it is true, kiln::rocjpeg and ROCJPEG_LICENSES. This is host code, so hipcc is not needed.

set(rocm_default "$ENV{ROCM_PATH}")
if(NOT rocm_default)
  set(rocm_default /opt/rocm)
endif()
set(ROCM_PATH "${rocm_default}" CACHE PATH "A folder with the headers and libraries of rocJPEG and HIP")

set(in_rocm PATHS "${ROCM_PATH}" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
find_path(KILN_rocjpeg_INCLUDE rocjpeg/rocjpeg.h PATH_SUFFIXES include ${in_rocm})
find_path(KILN_hip_INCLUDE hip/hip_runtime_api.h PATH_SUFFIXES include ${in_rocm})
find_library(KILN_rocjpeg_LIBRARY rocjpeg PATH_SUFFIXES lib lib64 ${in_rocm})
find_library(KILN_hip_LIBRARY amdhip64 PATH_SUFFIXES lib lib64 ${in_rocm})

set(ROCJPEG_FOUND FALSE)
if(KILN_rocjpeg_INCLUDE AND KILN_hip_INCLUDE AND KILN_rocjpeg_LIBRARY AND KILN_hip_LIBRARY)
  set(ROCJPEG_FOUND TRUE)
  message(STATUS "rocJPEG: ${KILN_rocjpeg_LIBRARY}")
  add_library(kiln::rocjpeg INTERFACE IMPORTED)
  target_include_directories(kiln::rocjpeg INTERFACE "${KILN_rocjpeg_INCLUDE}" "${KILN_hip_INCLUDE}")
  target_compile_definitions(kiln::rocjpeg INTERFACE __HIP_PLATFORM_AMD__)
  target_link_libraries(kiln::rocjpeg INTERFACE "${KILN_rocjpeg_LIBRARY}" "${KILN_hip_LIBRARY}")

  # torch does not bring rocJPEG, so the repaired wheel holds it.
  file(GLOB ROCJPEG_LICENSES "${ROCM_PATH}/share/doc/rocjpeg/LICENSE*")
  if(NOT ROCJPEG_LICENSES)
    message(FATAL_ERROR "The wheel must carry rocJPEG's licence, but there is none in ${ROCM_PATH}/share/doc/rocjpeg.")
  endif()
endif()
