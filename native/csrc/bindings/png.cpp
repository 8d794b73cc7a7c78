#include "abi/lists.h"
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

Tensors decode_pngs(const Tensors& files, const Positions& positions, int64_t threads, int64_t mode,
                    int64_t max_pixels) {
  return decode_all(files, positions, threads, max_pixels,
                    [&](Bytes file, PixelSink& sink) { png::decode(file, to_read_mode(mode), sink); });
}

Tensors encode_pngs(const Tensors& images, const Positions& positions, int64_t threads, int64_t compression_level) {
  return encode_all(images, positions, threads,
                    [&](const ImageView& image) { return png::encode(image, compression_level); });
}

KILN_OPERATOR(decode_png, "(Tensor data, int mode, int max_pixels) -> Tensor")
KILN_OPERATOR(encode_png, "(Tensor image, int compression_level) -> Tensor")
KILN_OPERATOR(decode_pngs, "(Tensor[] files, int[] positions, int threads, int mode, int max_pixels) -> Tensor[]")
KILN_OPERATOR(encode_pngs, "(Tensor[] images, int[] positions, int threads, int compression_level) -> Tensor[]")

}  // namespace
}  // namespace kiln
