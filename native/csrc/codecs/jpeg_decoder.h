#pragma once

#include "codecs/image.h"

namespace kiln::jpeg {

struct Header {
  Shape shape;       // of the output
  bool is_ordinary;  // 8-bit gray or YCbCr, Huffman-coded, and not cut short: what a GPU can be trusted with
};

Header read_header(Bytes file, ReadMode mode);

// The alpha modes are refused. In Unchanged mode CMYK comes as Adobe stores it, where 255 is no ink.
void decode(Bytes file, ReadMode mode, PixelSink& sink);

}  // namespace kiln::jpeg
