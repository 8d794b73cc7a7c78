#include "abi/abi.h"
#include "codecs/webp_decoder.h"

namespace kiln {
namespace {

Tensor decode_webp(const Tensor& data, int64_t mode, int64_t max_pixels) {
  TensorSink sink(max_pixels);
  webp::decode(bytes_of(data), to_read_mode(mode), sink);
  return sink.image();
}

KILN_OPERATOR(decode_webp, "(Tensor data, int mode, int max_pixels) -> Tensor")

}  // namespace
}  // namespace kiln
