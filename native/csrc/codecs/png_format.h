// What the PNG specification fixes, for the decoder and the encoder alike.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "codecs/image.h"

namespace kiln::png {

constexpr std::string_view kSignature = "\x89PNG\r\n\x1A\n";

enum class ColourType : uint8_t { Gray = 0, Rgb = 2, Palette = 3, GrayAlpha = 4, RgbAlpha = 6 };

// The first byte of a row, which says what the others are differences from.
enum Filter : uint8_t { kNone, kSub, kUp, kAverage, kPaeth, kFilterCount };

inline int predict(Filter filter, int left, int above, int corner) {
  switch (filter) {
    case kSub:
      return left;
    case kUp:
      return above;
    case kAverage:
      return (left + above) >> 1;
    case kPaeth: {
      const int to_left = std::abs(above - corner);
      const int to_above = std::abs(left - corner);
      const int to_corner = std::abs(left + above - 2 * corner);
      const int other = to_above <= to_corner ? above : corner;
      return to_left <= std::min(to_above, to_corner) ? left : other;
    }
    default:
      return 0;
  }
}

}  // namespace kiln::png
