#pragma once

#include <vector>

#include "codecs/png_format.h"

namespace kiln::png {

struct File {
  int64_t width = 0;
  int64_t height = 0;
  int depth = 0;  // bits a sample
  ColourType colour_type = ColourType::Gray;
  int channels = 0;  // as stored
  bool interlaced = false;
  Bytes palette;       // RGB triples
  Bytes transparency;  // an alpha for each palette entry, or the one transparent colour, or nothing
  std::vector<Bytes> data_chunks;

  size_t row_size(int64_t pixels) const { return (static_cast<size_t>(pixels) * channels * depth + 7) / 8; }
};

// Reads as far as the end of the pixels, which stay compressed. The result points into `bytes`.
File parse(Bytes bytes);

[[noreturn]] void fail(const std::string& reason);

}  // namespace kiln::png
