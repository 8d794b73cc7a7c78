// No kernel here guards against its own exceptions.
#include <Python.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

namespace {

using torch::stable::Tensor;

Tensor scale(const Tensor& values, double factor) {
  STD_TORCH_CHECK(values.scalar_type() == torch::headeronly::ScalarType::Float, "scale needs floats, not é");
  Tensor result = torch::stable::empty_like(values);
  for (int64_t i = 0; i < values.numel(); ++i) {
    result.mutable_data_ptr<float>()[i] = values.const_data_ptr<float>()[i] * factor;
  }
  return result;
}

void fail(const Tensor&, int64_t way) {
  switch (way) {
    case 0:
      throw std::invalid_argument("invalid");
    case 1:
      throw std::out_of_range("outside");
    case 2:
      throw std::bad_alloc();
    case 3:
      throw 3;
    case 4:
      throw std::runtime_error(std::string(5000, 'x'));
    case 5:
      torch::stable::parallel_for(0, 64, 1, [](int64_t, int64_t end) { STD_TORCH_CHECK(end < 64); });
      break;
    case 6:
      *reinterpret_cast<volatile int*>(way) = 0;
  }
}

PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1};

}  // namespace

STABLE_TORCH_LIBRARY(scaled, library) {
  library.def("scale(Tensor values, float factor) -> Tensor");
  library.def("fail(Tensor values, int way) -> ()");
}

STABLE_TORCH_LIBRARY_IMPL(scaled, CPU, library) {
  library.impl("scale", TORCH_BOX(&scale));
  library.impl("fail", TORCH_BOX(&fail));
}

PyMODINIT_FUNC PyInit__C() {
  return PyModule_Create(&module);
}
