#include "bindings/gpu.h"
#include "codecs/nvjpeg_decoder.h"
#include "codecs/nvjpeg_encoder.h"

namespace kiln {
namespace {

constexpr const char* kTorchLibrary = "torch_cuda";

KILN_GPU_DECODER(kTorchLibrary, nvjpeg::decode)

// Gives an empty CPU tensor if the image is left to the CPU encoder.
Tensor encode_jpeg_cuda(const Tensor& image, int64_t quality) {
  int32_t dtype = 0;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_dtype(image.get(), &dtype));
  require(dtype == aoti_torch_dtype_uint8(), "The image must have dtype uint8");
  require(image.dim() == 3, "The image must have three dimensions: channels, height and width");
  require(image.size(0) == 1 || image.size(0) == 3, "The image must have 1 or 3 channels");
  require(image.numel() > 0, "The image must not be empty");
  require(image.is_cuda() && image.is_contiguous(), "The image must be contiguous and on a GPU");
  require(quality >= 1 && quality <= 100, "The JPEG quality must be from 1 to 100");

  const int32_t device = image.get_device_index();
  void* stream = current_stream(kTorchLibrary, device);
  const torch::stable::accelerator::DeviceGuard guard(device);
  const Shape shape{image.size(1), image.size(2), static_cast<int>(image.size(0))};
  const gpu::Planes planes{const_cast<uint8_t*>(static_cast<const uint8_t*>(image.const_data_ptr())),
                           static_cast<size_t>(shape.width), static_cast<size_t>(shape.height * shape.width)};
  Tensor file = empty_tensor({0}, 1);
  nvjpeg::encode(planes, shape, static_cast<int>(quality), device, stream, [&](size_t size) {
    file = empty_cuda_tensor({static_cast<int64_t>(size)}, device);
    return writable_bytes(file);
  });
  return file;
}

KILN_OPERATOR(encode_jpeg_cuda, "(Tensor image, int quality) -> Tensor")

}  // namespace
}  // namespace kiln
