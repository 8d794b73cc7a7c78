#include "abi/abi.h"
#include "codecs/png_decoder.h"
#include "codecs/png_encoder.h"

namespace kiln {
namespace {

Tensor decode_png(const Tensor& data, int64_t mode, int64_t max_pixels) {
  TensorSink sink(max_pixels);
  png::decode(bytes_of(data), to_read_mode(mode), sink);
  return sink.image();
}

Tensor encode_png(const Tensor& image, int64_t compression_level) {
  return tensor_of(png::encode(image_view_of(image), compression_level));
}

KILN_OPERATOR(decode_png, "(Tensor data, int mode, int max_pixels) -> Tensor")
KILN_OPERATOR(encode_png, "(Tensor image, int compression_level) -> Tensor")

}  // namespace
}  // namespace kiln
