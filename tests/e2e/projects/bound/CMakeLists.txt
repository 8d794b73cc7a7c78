cmake_minimum_required(VERSION 3.24)
project(bound LANGUAGES CXX CUDA)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Torch REQUIRED)

pybind11_add_module(bound NO_EXTRAS bound.cpp fill.cu)
target_link_libraries(bound PRIVATE torch)
install(TARGETS bound LIBRARY DESTINATION .)
