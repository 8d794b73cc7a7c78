#include "codecs/nvjpeg_encoder.h"

#include <algorithm>

#include "codecs/nvjpeg_library.h"

namespace kiln::nvjpeg {
namespace {

// libjpeg's limit. A larger file could not be read back.
constexpr int64_t kLongestSide = 65500;

class Encoder {
 public:
  explicit Encoder(int device) : library_(Library::of(device).cores) {}

  bool encode(const gpu::Planes& planes, const Shape& shape, int quality, cudaStream_t stream,
              const std::function<uint8_t*(size_t)>& allocate) {
    if (state_ == nullptr) {
      KILN_CHECKED(nvjpegEncoderStateCreate, library_, state_.address(), stream);
    }
    if (options_ == nullptr) {
      KILN_CHECKED(nvjpegEncoderParamsCreate, library_, options_.address(), stream);
    }
    const bool is_gray = shape.channels == 1;
    KILN_CHECKED(nvjpegEncoderParamsSetQuality, options_, quality, stream);
    KILN_CHECKED(nvjpegEncoderParamsSetSamplingFactors, options_, is_gray ? NVJPEG_CSS_GRAY : NVJPEG_CSS_444, stream);

    const nvjpegImage_t image = image_of(planes, shape.channels);
    const int width = static_cast<int>(shape.width);
    const int height = static_cast<int>(shape.height);
    const nvjpegStatus_t status =
        is_gray ? nvjpegEncodeYUV(library_, state_, options_, &image, NVJPEG_CSS_GRAY, width, height, stream)
                : nvjpegEncodeImage(library_, state_, options_, &image, NVJPEG_INPUT_RGB, width, height, stream);
    KILN_CHECKED(cudaStreamSynchronize, stream);
    if (status == NVJPEG_STATUS_INVALID_PARAMETER || !accepts(status, "nvjpegEncodeImage")) {
      return false;
    }

    size_t size = 0;
    KILN_CHECKED(nvjpegEncodeRetrieveBitstreamDevice, library_, state_, nullptr, &size, stream);
    uint8_t* file = allocate(size);
    KILN_CHECKED(nvjpegEncodeRetrieveBitstreamDevice, library_, state_, file, &size, stream);
    // The state may serve another stream next.
    KILN_CHECKED(cudaStreamSynchronize, stream);
    return true;
  }

 private:
  nvjpegHandle_t library_;
  gpu::Owned<nvjpegEncoderState_t, nvjpegEncoderStateDestroy> state_;
  gpu::Owned<nvjpegEncoderParams_t, nvjpegEncoderParamsDestroy> options_;
};

}  // namespace

bool encode(const gpu::Planes& planes, const Shape& shape, int quality, int device, void* stream,
            const std::function<uint8_t*(size_t)>& allocate) {
  if (std::max(shape.width, shape.height) > kLongestSide) {
    return false;
  }
  KILN_CHECKED(cudaSetDevice, device);
  return gpu::Lease<Encoder>(device)->encode(planes, shape, quality, static_cast<cudaStream_t>(stream), allocate);
}

}  // namespace kiln::nvjpeg
