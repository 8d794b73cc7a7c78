#pragma once

#include "codecs/image.h"

namespace kiln::png {

// Decodes to 8 bits a sample, or to 16 in native byte order if the file has them.
// In Unchanged mode a palette image gives its indices.
void decode(Bytes file, ReadMode mode, PixelSink& sink);

}  // namespace kiln::png
