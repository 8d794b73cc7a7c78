cmake_minimum_required(VERSION 3.21)
project(tiny LANGUAGES CXX)

set(TINY_LAST_AXIS -1 CACHE STRING "The axis that goes first")

add_library(ops MODULE ops.cpp)
set_target_properties(ops PROPERTIES PREFIX "" CXX_STANDARD 17)
if(WIN32)
  set_target_properties(ops PROPERTIES SUFFIX ".pyd")
endif()
find_package(Torch 2.10 REQUIRED)
target_compile_definitions(ops PRIVATE TORCH_TARGET_VERSION=0x020a000000000000 LAST_AXIS=${TINY_LAST_AXIS})
target_link_libraries(ops PRIVATE ${TORCH_LIBRARIES})
install(TARGETS ops LIBRARY DESTINATION tiny)
