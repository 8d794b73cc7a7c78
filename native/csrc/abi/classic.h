// The classic half of abi.h.
#pragma once

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#define KILN_OPERATOR(function, signature)                                           \
  TORCH_LIBRARY_FRAGMENT(kiln_image, library) {                                      \
    library.def(#function signature);                                                \
    library.impl(#function, c10::DispatchKey::CompositeExplicitAutograd, &function); \
  }

namespace kiln {

using Tensor = at::Tensor;

}  // namespace kiln
