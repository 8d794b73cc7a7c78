#pragma once

#include <vector>

#include "codecs/image.h"

namespace kiln::gif {

// What becomes of a frame's rectangle before the next frame is drawn.
enum class Disposal { Keep, RestoreBackground, RestorePrevious };

// What a graphic control extension says about the frame after it.
struct Control {
  Disposal disposal = Disposal::Keep;
  int transparent_index = -1;
};

struct Frame {
  int64_t left = 0;
  int64_t top = 0;
  int64_t width = 0;
  int64_t height = 0;
  bool interlaced = false;
  Control control;
  Bytes palette;  // RGB triples
  int literal_bits = 0;
  std::vector<uint8_t> codes;
};

struct File {
  int64_t width = 0;
  int64_t height = 0;
  Bytes palette;
  uint8_t background_index = 0;
  std::vector<Frame> frames;  // never empty
};

// Reads the structure of a file and leaves its pixels compressed. The palettes point into `bytes`.
File parse(Bytes bytes);

}  // namespace kiln::gif
