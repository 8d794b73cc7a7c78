# Defines kiln::nvjpeg from CUDA_HOME, or fails. nvJPEG is called from host code, so nvcc is not needed.

set(CUDA_HOME "$ENV{CUDA_HOME}" CACHE PATH "A folder with the headers and libraries of nvJPEG and the CUDA runtime")
file(TO_CMAKE_PATH "${CUDA_HOME}" cuda_home)
if(NOT EXISTS "${cuda_home}/include/nvjpeg.h")
  message(FATAL_ERROR "KILN_NVJPEG is on, but CUDA_HOME ('${cuda_home}') has no include/nvjpeg.h.")
endif()

if(MINGW)
  # NVIDIA's .lib files hold objects that need MSVC's runtime, so MinGW links to the DLLs themselves.
  foreach(library nvjpeg cudart)
    file(GLOB dll "${cuda_home}/bin/${library}64_*.dll" "${cuda_home}/bin/*/${library}64_*.dll")
    if(NOT dll)
      message(FATAL_ERROR "KILN_NVJPEG is on, but there is no ${library}64_*.dll under ${cuda_home}/bin.")
    endif()
    list(APPEND cuda_libraries ${dll})
  endforeach()
else()
  # A static runtime loads beside any torch, whether that brings another CUDA version or none.
  set(nvjpeg_names nvjpeg)
  set(cudart_static_names cudart_static)
  if(WIN32)  # NVIDIA's wheels of CUDA 12 have only the DLL, which a CUDA torch brings too.
    list(APPEND cudart_static_names cudart)
  endif()
  foreach(library nvjpeg cudart_static)
    find_library(KILN_${library}_LIBRARY NAMES ${${library}_names} PATHS "${cuda_home}" PATH_SUFFIXES lib64 lib/x64 lib
                 NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    list(APPEND cuda_libraries "${KILN_${library}_LIBRARY}")
  endforeach()
  if(UNIX)
    list(APPEND cuda_libraries ${CMAKE_DL_LIBS} pthread rt)
  endif()
endif()

add_library(kiln::nvjpeg INTERFACE IMPORTED)
target_include_directories(kiln::nvjpeg INTERFACE "${cuda_home}/include")
target_link_libraries(kiln::nvjpeg INTERFACE ${cuda_libraries})
