#include "codecs/gif_decoder.h"

#include <algorithm>
#include <array>

#include "codecs/gif_parser.h"
#include "codecs/lzw.h"

namespace kiln::gif {
namespace {

constexpr int kChannels = 3;
using Colour = std::array<uint8_t, kChannels>;

// An index past the end of the palette is black.
Colour colour_at(Bytes palette, size_t index) {
  if (index >= palette.size / kChannels) {
    return {};
  }
  const uint8_t* entry = palette.data + index * kChannels;
  return {entry[0], entry[1], entry[2]};
}

// The rows of a frame, in the order in which they are stored.
std::vector<int64_t> row_order(const Frame& frame) {
  std::vector<int64_t> rows;
  const auto add_pass = [&](int64_t first, int64_t step) {
    for (int64_t y = first; y < frame.height; y += step) {
      rows.push_back(y);
    }
  };
  if (frame.interlaced) {
    add_pass(0, 8);
    add_pass(4, 8);
    add_pass(2, 4);
    add_pass(1, 2);
  } else {
    add_pass(0, 1);
  }
  return rows;
}

// Paints on borrowed pixels, and clips to their edges.
class Canvas {
 public:
  Canvas(uint8_t* pixels, const Shape& shape) : pixels_(pixels), width_(shape.width), height_(shape.height) {}

  void fill(int64_t left, int64_t top, int64_t width, int64_t height, Colour colour) {
    for (int64_t y = top; y < std::min(top + height, height_); ++y) {
      for (int64_t x = left; x < std::min(left + width, width_); ++x) {
        set(x, y, colour);
      }
    }
  }

  void draw(const Frame& frame) {
    const std::vector<uint8_t> indices = lzw::expand({frame.codes.data(), frame.codes.size()}, frame.literal_bits,
                                                     static_cast<size_t>(frame.width * frame.height));
    const int64_t visible_width = std::min(frame.width, width_ - frame.left);
    const uint8_t* row = indices.data();
    for (const int64_t y : row_order(frame)) {
      if (frame.top + y < height_) {
        for (int64_t x = 0; x < visible_width; ++x) {
          if (row[x] != frame.control.transparent_index) {
            set(frame.left + x, frame.top + y, colour_at(frame.palette, row[x]));
          }
        }
      }
      row += frame.width;
    }
  }

 private:
  void set(int64_t x, int64_t y, Colour colour) {
    std::memcpy(pixels_ + (y * width_ + x) * kChannels, colour.data(), kChannels);
  }

  uint8_t* pixels_;
  int64_t width_;
  int64_t height_;
};

Shape shape_of(const File& file) {
  // Some encoders declare a screen that is too small for the first frame.
  const Frame& first = file.frames.front();
  Shape shape{std::max(file.height, first.top + first.height), std::max(file.width, first.left + first.width),
              kChannels};
  shape.frames = static_cast<int64_t>(file.frames.size());
  return shape;
}

}  // namespace

void decode(Bytes bytes, PixelSink& sink) {
  const File file = parse(bytes);
  for (const Frame& frame : file.frames) {
    // A frame may be larger than the canvas, and is expanded whole.
    sink.check({std::max<int64_t>(frame.height, 1), std::max<int64_t>(frame.width, 1), kChannels});
    lzw::check_can_expand({frame.codes.data(), frame.codes.size()}, static_cast<size_t>(frame.width * frame.height));
  }
  const Shape shape = shape_of(file);
  const size_t frame_size = shape.row_size() * shape.height;
  uint8_t* output = sink.reserve(shape);
  const Colour background = colour_at(file.palette, file.background_index);
  Canvas(output, shape).fill(0, 0, shape.width, shape.height, background);

  // Each frame leaves the next one's place holding what that is drawn over.
  for (size_t i = 0; i + 1 < file.frames.size(); ++i, output += frame_size) {
    const Frame& frame = file.frames[i];
    uint8_t* next = output + frame_size;
    if (frame.control.disposal == Disposal::RestorePrevious) {
      std::memcpy(next, output, frame_size);
    }
    Canvas(output, shape).draw(frame);
    if (frame.control.disposal != Disposal::RestorePrevious) {
      std::memcpy(next, output, frame_size);
    }
    if (frame.control.disposal == Disposal::RestoreBackground) {
      Canvas(next, shape).fill(frame.left, frame.top, frame.width, frame.height, background);
    }
  }
  Canvas(output, shape).draw(file.frames.back());
}

}  // namespace kiln::gif
