#include "abi/lists.h"
#include "codecs/gif_decoder.h"

namespace kiln {
namespace {

Tensor decode_gif(const Tensor& data, int64_t max_pixels) {
  TensorSink sink(max_pixels);
  gif::decode(bytes_of(data), sink);
  return sink.image();
}

Tensors decode_gifs(const Tensors& files, const Positions& positions, int64_t threads, int64_t max_pixels) {
  return decode_all(files, positions, threads, max_pixels, gif::decode);
}

KILN_OPERATOR(decode_gif, "(Tensor data, int max_pixels) -> Tensor")
KILN_OPERATOR(decode_gifs, "(Tensor[] files, int[] positions, int threads, int max_pixels) -> Tensor[]")

}  // namespace
}  // namespace kiln
