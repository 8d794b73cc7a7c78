#pragma once

#include "codecs/image.h"

namespace kiln::gif {

// Decodes every frame to RGB, each as the whole canvas. What no frame covers has the background colour.
void decode(Bytes bytes, PixelSink& sink);

}  // namespace kiln::gif
