// The stable half of abi.h, and what only bindings in image_stable use.
#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/tensor.h>

#include <vector>

#include "codecs/image.h"

#define KILN_OPERATOR(function, signature)                                    \
  STABLE_TORCH_LIBRARY_FRAGMENT(kiln_image, library) {                        \
    library.def(#function signature);                                         \
  }                                                                           \
  STABLE_TORCH_LIBRARY_IMPL(kiln_image, CompositeExplicitAutograd, library) { \
    library.impl(#function, &kiln::guarded<&TORCH_BOX(function)>);            \
  }

namespace kiln {

using Tensor = torch::stable::Tensor;
using BoxedKernel = void(StableIValue* stack, uint64_t inputs, uint64_t outputs);

// Runs a kernel, and has torch itself throw if that fails.
void run_guarded(BoxedKernel* kernel, StableIValue* stack, uint64_t inputs, uint64_t outputs);

template <BoxedKernel* kernel>
void guarded(StableIValue* stack, uint64_t inputs, uint64_t outputs) {
  run_guarded(kernel, stack, inputs, outputs);
}

// The pixels of a uint8 (C, H, W) CPU tensor with one or three channels. Throws for any other.
ImageView image_view_of(const Tensor& image);

Tensor tensor_of(const std::vector<uint8_t>& bytes);

// An unwritten, contiguous uint8 tensor on a GPU.
Tensor empty_cuda_tensor(const std::vector<int64_t>& sizes, int32_t device_index);

}  // namespace kiln
