#include "abi/lists.h"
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

Tensors decode_jpegs(const Tensors& files, const Positions& positions, int64_t threads, int64_t mode,
                     int64_t max_pixels) {
  return decode_all(files, positions, threads, max_pixels,
                    [&](Bytes file, PixelSink& sink) { jpeg::decode(file, to_read_mode(mode), sink); });
}

Tensors encode_jpegs(const Tensors& images, const Positions& positions, int64_t threads, int64_t quality) {
  return encode_all(images, positions, threads, [&](const ImageView& image) { return jpeg::encode(image, quality); });
}

KILN_OPERATOR(decode_jpeg, "(Tensor data, int mode, int max_pixels) -> Tensor")
KILN_OPERATOR(encode_jpeg, "(Tensor image, int quality) -> Tensor")
KILN_OPERATOR(decode_jpegs, "(Tensor[] files, int[] positions, int threads, int mode, int max_pixels) -> Tensor[]")
KILN_OPERATOR(encode_jpegs, "(Tensor[] images, int[] positions, int threads, int quality) -> Tensor[]")

}  // namespace
}  // namespace kiln
