#pragma once

#include <vector>

#include "codecs/image.h"

namespace kiln::png {

// Encodes gray or RGB pixels, at a zlib level from 0 to 9.
std::vector<uint8_t> encode(const ImageView& image, int64_t compression_level);

}  // namespace kiln::png
