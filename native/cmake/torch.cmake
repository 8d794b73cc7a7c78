# Defines kiln::torch_stable, kiln::torch_classic and KILN_CXX_STANDARD.
# Torch's own CMake package is not used, because beside a CUDA torch it demands nvcc.

set(WHEELKILN_TORCH_DIR "$ENV{WHEELKILN_TORCH_DIR}" CACHE PATH "The folder of the torch package to build against")
set(torch_dir "${WHEELKILN_TORCH_DIR}")
if(NOT torch_dir)
  # Importing torch takes seconds; finding it does not.
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.util import find_spec; print(find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE torch_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
file(TO_CMAKE_PATH "${torch_dir}" torch_dir)

set(version_header "${torch_dir}/include/torch/headeronly/version.h")
if(NOT EXISTS "${version_header}")
  message(FATAL_ERROR "torch 2.10 or newer was not found (Python: '${Python_EXECUTABLE}', folder: '${torch_dir}'). "
                      "Install it and build without isolation, or set WHEELKILN_TORCH_DIR.")
endif()
file(STRINGS "${version_header}" version_lines REGEX "^#define TORCH_VERSION_M(AJ|IN)OR ")
string(REGEX MATCHALL "[0-9]+" torch_version "${version_lines}")
list(JOIN torch_version "." torch_version)
message(STATUS "torch ${torch_version}: ${torch_dir}")

if(torch_version VERSION_LESS 2.10)
  message(FATAL_ERROR "torch 2.10 or newer is needed, but ${torch_dir} is ${torch_version}.")
elseif(torch_version VERSION_LESS 2.13)
  set(KILN_CXX_STANDARD 17)
else()
  set(KILN_CXX_STANDARD 20)
endif()

find_library(KILN_TORCH_CPU torch_cpu PATHS "${torch_dir}/lib" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)

add_library(kiln::torch_stable INTERFACE IMPORTED)
target_include_directories(kiln::torch_stable INTERFACE "${torch_dir}/include")
target_compile_definitions(kiln::torch_stable INTERFACE TORCH_TARGET_VERSION=0x020a000000000000)
target_link_libraries(kiln::torch_stable INTERFACE "${KILN_TORCH_CPU}" ${CMAKE_DL_LIBS})

if(NOT KILN_STABLE_ONLY)
  if(MINGW)
    message(FATAL_ERROR "Torch's classic ABI on Windows needs MSVC. With MinGW, set KILN_STABLE_ONLY=ON.")
  endif()
  find_library(KILN_C10 c10 PATHS "${torch_dir}/lib" NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  add_library(kiln::torch_classic INTERFACE IMPORTED)
  target_include_directories(kiln::torch_classic INTERFACE
                             "${torch_dir}/include" "${torch_dir}/include/torch/csrc/api/include")
  target_link_libraries(kiln::torch_classic INTERFACE "${KILN_TORCH_CPU}" "${KILN_C10}")
endif()
