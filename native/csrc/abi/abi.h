// All that a binding needs from torch, on whichever ABI its library uses.
#pragma once

#ifdef TORCH_TARGET_VERSION
#include "abi/stable.h"
#else
#include "abi/classic.h"
#endif

#include <optional>
#include <vector>

#include "codecs/image.h"

namespace kiln {

// The contents of a non-empty, contiguous, one-dimensional uint8 CPU tensor. Throws for any other.
Bytes bytes_of(const Tensor& data);

// An unwritten, contiguous CPU tensor of uint8 (one byte a sample) or uint16 (two).
Tensor empty_tensor(const std::vector<int64_t>& sizes, int sample_size);

// A contiguous tensor over the first elements of a one-dimensional one.
Tensor leading_part(const Tensor& flat, const std::vector<int64_t>& sizes);

uint8_t* writable_bytes(const Tensor& tensor);

// A view of (H, W, C) as (C, H, W), or of (N, H, W, C) as (N, C, H, W).
Tensor channels_first(const Tensor& interleaved);

// Lets a decoder write straight into a tensor.
class TensorSink final : public PixelSink {
 public:
  using PixelSink::PixelSink;

  Tensor image() const { return channels_first(pixels_.value()); }

 private:
  uint8_t* allocate(const Shape& shape) override {
    std::vector<int64_t> sizes{shape.height, shape.width, shape.channels};
    if (shape.frames > 1) {
      sizes.insert(sizes.begin(), shape.frames);
    }
    if (shape.spare_bytes == 0) {
      return writable_bytes(pixels_.emplace(empty_tensor(sizes, shape.sample_size)));
    }
    const size_t size = shape.row_size() * shape.height * shape.frames + shape.spare_bytes;
    const size_t samples = (size + shape.sample_size - 1) / shape.sample_size;
    const Tensor flat = empty_tensor({static_cast<int64_t>(samples)}, shape.sample_size);
    uint8_t* bytes = writable_bytes(pixels_.emplace(leading_part(flat, sizes)));
    bytes[samples * shape.sample_size - 1] = 0;  // torch.save would store it, and the decoder may not know of it.
    return bytes;
  }

  std::optional<Tensor> pixels_;
};

inline std::vector<int64_t> contiguous_strides(const std::vector<int64_t>& sizes) {
  std::vector<int64_t> strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * sizes[axis];
  }
  return strides;
}

// Shared by both ABIs, whose tensors spell these methods alike.
inline void check_encoded_layout(const Tensor& data) {
  require(data.is_cpu(), "Encoded data must be on the CPU");
  require(data.dim() == 1, "Encoded data must be one-dimensional");
  require(data.numel() > 0, "Encoded data must not be empty");
  require(data.is_contiguous(), "Encoded data must be contiguous");
}

}  // namespace kiln
