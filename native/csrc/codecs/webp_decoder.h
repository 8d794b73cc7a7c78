#pragma once

#include "codecs/image.h"

namespace kiln::webp {

// Decodes a still image to RGB or RGBA. The gray modes act as Unchanged.
void decode(Bytes file, ReadMode mode, PixelSink& sink);

}  // namespace kiln::webp
