#pragma once

#include <vector>

#include "codecs/image.h"

namespace kiln::png {

// Throws if the chunks could not give `size` bytes however well they were compressed. To be called before allocating.
void check_can_inflate(const std::vector<Bytes>& chunks, size_t size);

// Writes the first `size` bytes of the zlib stream that the chunks hold, and verifies its checksum.
void inflate(const std::vector<Bytes>& chunks, uint8_t* output, size_t size);

}  // namespace kiln::png
