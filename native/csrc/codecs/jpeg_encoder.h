#pragma once

#include <vector>

#include "codecs/image.h"

namespace kiln::jpeg {

// Encodes gray pixels, or RGB as 4:2:0, to a baseline file at a quality from 1 to 100.
std::vector<uint8_t> encode(const ImageView& image, int64_t quality);

}  // namespace kiln::jpeg
