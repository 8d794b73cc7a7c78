// The words that every codec shares. Nothing under codecs/ knows torch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

namespace kiln {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* message) {
  if (!condition) {
    throw Error(message);
  }
}

// The values of Python's ImageReadMode.
enum class ReadMode { Unchanged = 0, Gray = 1, GrayAlpha = 2, Rgb = 3, RgbAlpha = 4 };

inline ReadMode to_read_mode(int64_t value) {
  require(value >= 0 && value <= static_cast<int64_t>(ReadMode::RgbAlpha), "Unknown read mode");
  return static_cast<ReadMode>(value);
}

// Borrowed bytes.
struct Bytes {
  const uint8_t* data = nullptr;
  size_t size = 0;

  bool starts_with(std::string_view prefix) const {
    return size >= prefix.size() && std::memcmp(data, prefix.data(), prefix.size()) == 0;
  }
};

using Scratch = std::unique_ptr<uint8_t[]>;

inline Scratch unwritten_bytes(size_t size) {
  Scratch bytes(new (std::nothrow) uint8_t[size]);
  if (bytes == nullptr) {
    throw Error("Out of memory: cannot allocate " + std::to_string(size) + " bytes");
  }
  return bytes;
}

struct Shape {
  int64_t height = 0;
  int64_t width = 0;
  int channels = 0;
  int sample_size = 1;  // in bytes
  int64_t frames = 1;
  size_t spare_bytes = 0;  // after the pixels, for a decoder that works in place

  size_t row_size() const { return static_cast<size_t>(width) * channels * sample_size; }
};

inline void check_pixel_limit(const Shape& shape, int64_t max_pixels) {
  require(shape.width > 0 && shape.height > 0 && shape.frames > 0, "The image has no pixels");
  // Dividing cannot overflow.
  if (shape.width > max_pixels / shape.height / shape.frames) {
    const std::string frames = shape.frames > 1 ? " in each of " + std::to_string(shape.frames) + " frames" : "";
    throw Error("The image has " + std::to_string(shape.width) + "x" + std::to_string(shape.height) + " pixels" +
                frames + ", more than the limit of " + std::to_string(max_pixels) +
                "; kiln_image.set_max_pixels raises it");
  }
}

// Where a decoder gets the memory for its interleaved, unpadded pixels. It must write all of it, or throw.
class PixelSink {
 public:
  explicit PixelSink(int64_t max_pixels) : max_pixels_(max_pixels) {}
  virtual ~PixelSink() = default;

  // To be called before anything is allocated on a header's word.
  void check(const Shape& shape) const { check_pixel_limit(shape, max_pixels_); }

  uint8_t* reserve(const Shape& shape) {
    check(shape);
    return allocate(shape);
  }

 private:
  virtual uint8_t* allocate(const Shape& shape) = 0;

  int64_t max_pixels_;
};

// Borrowed 8-bit pixels in any layout, for an encoder.
struct ImageView {
  const uint8_t* data;
  Shape shape;
  int64_t channel_stride;
  int64_t row_stride;
  int64_t column_stride;

  void interleave_row(int64_t y, uint8_t* row) const {
    // Copies, because a write through `row` could change any member.
    const int64_t channels = shape.channels;
    const int64_t width = shape.width;
    const int64_t step = column_stride;
    if (step == channels && (channels == 1 || channel_stride == 1)) {
      std::memcpy(row, data + y * row_stride, shape.row_size());
      return;
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      const uint8_t* source = data + y * row_stride + channel * channel_stride;
      for (int64_t x = 0; x < width; ++x) {
        row[x * channels + channel] = source[x * step];
      }
    }
  }
};

}  // namespace kiln
