#include <ATen/ops/empty.h>

#include "abi/abi.h"

namespace kiln {

Bytes bytes_of(const Tensor& data) {
  require(data.scalar_type() == at::kByte, "Encoded data must have dtype uint8");
  check_encoded_layout(data);
  return {static_cast<const uint8_t*>(data.const_data_ptr()), static_cast<size_t>(data.numel())};
}

Tensor empty_tensor(const std::vector<int64_t>& sizes, int sample_size) {
  return at::empty(sizes, sample_size == 2 ? at::kUInt16 : at::kByte);
}

Tensor leading_part(const Tensor& flat, const std::vector<int64_t>& sizes) {
  return flat.as_strided(sizes, contiguous_strides(sizes));
}

uint8_t* writable_bytes(const Tensor& tensor) {
  return static_cast<uint8_t*>(tensor.mutable_data_ptr());
}

Tensor channels_first(const Tensor& interleaved) {
  return interleaved.dim() == 3 ? interleaved.permute({2, 0, 1}) : interleaved.permute({0, 3, 1, 2});
}

}  // namespace kiln
