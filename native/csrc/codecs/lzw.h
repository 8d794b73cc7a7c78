#pragma once

#include <vector>

#include "codecs/image.h"

namespace kiln::lzw {

// Expands GIF's variant of LZW to exactly `count` bytes. Throws if the codes are invalid or give fewer.
std::vector<uint8_t> expand(Bytes codes, int literal_bits, size_t count);

}  // namespace kiln::lzw
