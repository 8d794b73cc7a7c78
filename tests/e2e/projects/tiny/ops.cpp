#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>

#include <array>
#include <vector>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

namespace {

using torch::stable::Tensor;

Tensor channels_first(Tensor image) {
  const std::vector<int64_t> order{LAST_AXIS, 0, 1};
  std::array<StableIValue, 2> stack{torch::stable::detail::from(image), torch::stable::detail::from(order)};
  TORCH_ERROR_CODE_CHECK(torch_call_dispatcher("aten::permute", "", stack.data(), TORCH_ABI_VERSION));
  return torch::stable::detail::to<Tensor>(stack[0]);
}

}  // namespace

STABLE_TORCH_LIBRARY(tiny, library) {
  library.def("channels_first(Tensor image) -> Tensor");
}

STABLE_TORCH_LIBRARY_IMPL(tiny, CPU, library) {
  library.impl("channels_first", TORCH_BOX(&channels_first));
}

extern "C" EXPORT void* PyInit_ops() {
  return nullptr;
}
