# Defines kiln::rocjpeg. rocJPEG is loaded at run time, so its headers serve only rocjpeg_check.cpp, and may be absent.

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "USE_ROCJPEG is on, but rocJPEG decodes only on Linux.")
endif()

set(rocm_default "$ENV{ROCM_PATH}")
if(NOT rocm_default)
  set(rocm_default /opt/rocm)
endif()
set(ROCM_PATH "${rocm_default}" CACHE PATH "A folder that may have the headers of rocJPEG and HIP")

# AMD's pip packages are installed beside torch.
find_path(KILN_rocjpeg_INCLUDE rocjpeg/rocjpeg.h
          PATHS "${ROCM_PATH}" "${torch_dir}/../_rocm_sdk_devel" "${torch_dir}/../_rocm_sdk_core"
          PATH_SUFFIXES include NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)

add_library(kiln::rocjpeg INTERFACE IMPORTED)
target_link_libraries(kiln::rocjpeg INTERFACE ${CMAKE_DL_LIBS})
if(KILN_rocjpeg_INCLUDE AND EXISTS "${KILN_rocjpeg_INCLUDE}/hip/hip_runtime_api.h")
  message(STATUS "rocJPEG: checking our declarations against ${KILN_rocjpeg_INCLUDE}")
  target_include_directories(kiln::rocjpeg INTERFACE "${KILN_rocjpeg_INCLUDE}")
else()
  message(STATUS "rocJPEG: building without its headers")
endif()
