#include "abi/abi.h"
#include "codecs/gif_decoder.h"

namespace kiln {
namespace {

Tensor decode_gif(const Tensor& data, int64_t max_pixels) {
  TensorSink sink(max_pixels);
  gif::decode(bytes_of(data), sink);
  return sink.image();
}

KILN_OPERATOR(decode_gif, "(Tensor data, int max_pixels) -> Tensor")

}  // namespace
}  // namespace kiln
