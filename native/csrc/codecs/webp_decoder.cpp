#include "codecs/webp_decoder.h"

#include <webp/decode.h>

namespace kiln::webp {
namespace {

const char* describe(VP8StatusCode status) {
  switch (status) {
    case VP8_STATUS_OUT_OF_MEMORY:
      return "out of memory";
    case VP8_STATUS_BITSTREAM_ERROR:
      return "bitstream error";
    case VP8_STATUS_UNSUPPORTED_FEATURE:
      return "unsupported feature";
    case VP8_STATUS_SUSPENDED:
    case VP8_STATUS_NOT_ENOUGH_DATA:
      return "not enough data";
    default:
      return "libwebp refused the call";
  }
}

void check(VP8StatusCode status) {
  if (status != VP8_STATUS_OK) {
    throw Error(std::string("Cannot decode WebP: ") + describe(status));
  }
}

}  // namespace

void decode(Bytes file, ReadMode mode, PixelSink& sink) {
  WebPDecoderConfig config;
  require(WebPInitDecoderConfig(&config), "Cannot decode WebP: libwebp does not match its headers");
  check(WebPGetFeatures(file.data, file.size, &config.input));
  require(!config.input.has_animation, "Cannot decode WebP: animated files are not supported");

  const bool alpha = mode == ReadMode::RgbAlpha || (mode != ReadMode::Rgb && config.input.has_alpha);
  const Shape shape{config.input.height, config.input.width, alpha ? 4 : 3};
  config.output.colorspace = alpha ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA.rgba = sink.reserve(shape);
  config.output.u.RGBA.stride = static_cast<int>(shape.row_size());
  config.output.u.RGBA.size = shape.row_size() * shape.height;

  const VP8StatusCode status = WebPDecode(file.data, file.size, &config);
  WebPFreeDecBuffer(&config.output);
  check(status);
}

}  // namespace kiln::webp
