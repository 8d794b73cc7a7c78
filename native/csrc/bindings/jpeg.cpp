#include "abi/abi.h"
#include "codecs/jpeg_decoder.h"
#include "codecs/jpeg_encoder.h"

namespace kiln {
namespace {

Tensor decode_jpeg(const Tensor& data, int64_t mode, int64_t max_pixels) {
  TensorSink sink(max_pixels);
  jpeg::decode(bytes_of(data), to_read_mode(mode), sink);
  return sink.image();
}

Tensor encode_jpeg(const Tensor& image, int64_t quality) {
  return tensor_of(jpeg::encode(image_view_of(image), quality));
}

KILN_OPERATOR(decode_jpeg, "(Tensor data, int mode, int max_pixels) -> Tensor")
KILN_OPERATOR(encode_jpeg, "(Tensor image, int quality) -> Tensor")

}  // namespace
}  // namespace kiln
