#include <c10/cuda/CUDAFunctions.h>
#include <pybind11/pybind11.h>

PYBIND11_MODULE(bound, module) {
  module.def("device_count", [] { return int{c10::cuda::device_count()}; });
}
