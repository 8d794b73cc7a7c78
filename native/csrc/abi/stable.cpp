#include <array>
#include <cstdio>
#include <cstring>

#include "abi/abi.h"

namespace kiln {
namespace {

using torch::stable::detail::from;
using torch::stable::detail::to;

bool is_uint8(const Tensor& tensor) {
  int32_t dtype = 0;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_dtype(tensor.get(), &dtype));
  return dtype == aoti_torch_dtype_uint8();
}

Tensor allocate(const std::vector<int64_t>& sizes, int32_t dtype, int32_t device_type, int32_t device_index) {
  const std::vector<int64_t> strides = contiguous_strides(sizes);
  AtenTensorHandle handle = nullptr;
  if (aoti_torch_empty_strided(static_cast<int64_t>(sizes.size()), sizes.data(), strides.data(), dtype, device_type,
                               device_index, &handle) != AOTI_TORCH_SUCCESS) {
    throw Error("Out of memory: cannot allocate a tensor of " + std::to_string(sizes[0] * strides[0]) + " elements");
  }
  return Tensor(handle);
}

}  // namespace

// An exception that leaves a GCC-built kernel kills an MSVC-built torch. So the message is copied, the handler is left,
// and torch throws its own exception through this frame, which has nothing to destroy.
void run_guarded(BoxedKernel* kernel, StableIValue* stack, uint64_t inputs, uint64_t outputs) {
  char message[1024];
  try {
    kernel(stack, inputs, outputs);
    return;
  } catch (const std::exception& error) {
    std::snprintf(message, sizeof message, "%s", error.what());
  } catch (...) {
    std::snprintf(message, sizeof message, "Unknown C++ exception");
  }
  aoti_torch_check(false, __func__, __FILE__, __LINE__, message);
}

Bytes bytes_of(const Tensor& data) {
  require(is_uint8(data), "Encoded data must have dtype uint8");
  check_encoded_layout(data);
  return {static_cast<const uint8_t*>(data.const_data_ptr()), static_cast<size_t>(data.numel())};
}

ImageView image_view_of(const Tensor& image) {
  require(is_uint8(image), "The image must have dtype uint8");
  require(image.is_cpu(), "The image must be on the CPU");
  require(image.dim() == 3, "The image must have three dimensions: channels, height and width");
  require(image.size(0) == 1 || image.size(0) == 3, "The image must have 1 or 3 channels");
  require(image.numel() > 0, "The image must not be empty");
  require(image.size(1) <= INT32_MAX && image.size(2) <= INT32_MAX, "The image is too large to encode");
  const Shape shape{image.size(1), image.size(2), static_cast<int>(image.size(0))};
  return {static_cast<const uint8_t*>(image.const_data_ptr()), shape, image.stride(0), image.stride(1),
          image.stride(2)};
}

Tensor empty_tensor(const std::vector<int64_t>& sizes, int sample_size) {
  const int32_t dtype = sample_size == 2 ? aoti_torch_dtype_uint16() : aoti_torch_dtype_uint8();
  return allocate(sizes, dtype, aoti_torch_device_type_cpu(), 0);
}

Tensor leading_part(const Tensor& flat, const std::vector<int64_t>& sizes) {
  AtenTensorHandle handle = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch__reinterpret_tensor(flat.get(), static_cast<int64_t>(sizes.size()), sizes.data(),
                                                        contiguous_strides(sizes).data(), 0, &handle));
  return Tensor(handle);
}

Tensor empty_cuda_tensor(const std::vector<int64_t>& sizes, int32_t device_index) {
  return allocate(sizes, aoti_torch_dtype_uint8(), aoti_torch_device_type_cuda(), device_index);
}

Tensor tensor_of(const std::vector<uint8_t>& bytes) {
  Tensor tensor = empty_tensor({static_cast<int64_t>(bytes.size())}, 1);
  std::memcpy(writable_bytes(tensor), bytes.data(), bytes.size());
  return tensor;
}

uint8_t* writable_bytes(const Tensor& tensor) {
  return static_cast<uint8_t*>(tensor.mutable_data_ptr());
}

Tensor channels_first(const Tensor& interleaved) {
  // The dispatcher reads 64 bits for each dimension, and `long` has only 32 on Windows.
  using Dimensions = std::vector<int64_t>;
  const Dimensions order = interleaved.dim() == 3 ? Dimensions{-1, 0, 1} : Dimensions{0, -1, 1, 2};
  std::array<StableIValue, 2> stack{from(interleaved), from(order)};
  TORCH_ERROR_CODE_CHECK(torch_call_dispatcher("aten::permute", "", stack.data(), TORCH_ABI_VERSION));
  return to<Tensor>(stack[0]);
}

}  // namespace kiln
