#include "codecs/gif_decoder.h"
#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto decode = [&](kiln::PixelSink& sink) { kiln::gif::decode({data, size}, sink); };
  const auto pixels = kiln::pixels_over(0x00, decode);
  kiln::expect(!pixels || pixels == kiln::pixels_over(0xFF, decode));
  return 0;
}
