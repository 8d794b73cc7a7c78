#pragma once

#include <vector>

#include "codecs/image.h"

namespace kiln::lzw {

// Throws if the codes could not give `count` bytes however well they were chosen. To be called before allocating.
void check_can_expand(Bytes codes, size_t count);

// Expands GIF's variant of LZW to exactly `count` bytes. Throws if the codes are invalid or give fewer.
std::vector<uint8_t> expand(Bytes codes, int literal_bits, size_t count);

}  // namespace kiln::lzw
