#include "abi/lists.h"
#include "codecs/webp_decoder.h"

namespace kiln {
namespace {

Tensor decode_webp(const Tensor& data, int64_t mode, int64_t max_pixels) {
  TensorSink sink(max_pixels);
  webp::decode(bytes_of(data), to_read_mode(mode), sink);
  return sink.image();
}

Tensors decode_webps(const Tensors& files, const Positions& positions, int64_t threads, int64_t mode,
                     int64_t max_pixels) {
  return decode_all(files, positions, threads, max_pixels,
                    [&](Bytes file, PixelSink& sink) { webp::decode(file, to_read_mode(mode), sink); });
}

KILN_OPERATOR(decode_webp, "(Tensor data, int mode, int max_pixels) -> Tensor")
KILN_OPERATOR(decode_webps, "(Tensor[] files, int[] positions, int threads, int mode, int max_pixels) -> Tensor[]")

}  // namespace
}  // namespace kiln
