#pragma once

#include "codecs/image.h"

namespace kiln::exif {

// The EXIF orientation of a JPEG or PNG file, from 1 to 8. A missing or damaged tag counts as 1, upright.
int orientation(Bytes file);

}  // namespace kiln::exif
