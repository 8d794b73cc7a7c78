// The inner loops of PNG decoding that have a vectorised form.
#pragma once

#include <array>

#include "codecs/png_format.h"

namespace kiln::png {

// A kernel may read, or write, this many bytes to either side of a row.
constexpr size_t kMargin = 64;

constexpr int kMaxBandHeight = 16;

// Consecutive rows, each still preceded by its filter byte.
struct Band {
  std::array<const uint8_t*, kMaxBandHeight> filtered;
  std::array<uint8_t*, kMaxBandHeight> output;  // the margin to the left holds zeros, and must keep them
  const uint8_t* above;
  size_t row_size;
};

// For each byte of an output pixel, the byte of the input pixel that it copies.
struct Shuffle {
  static constexpr uint8_t kOpaque = 0xFF;  // stands for itself

  int input_size = 0;
  int output_size = 0;
  std::array<uint8_t, 8> sources{};
};

// For one size of pixel. Where one is null, the portable code is used.
struct Kernels {
  int band_height = 1;
  // Reverses any mixture of filters on `band_height` rows.
  void (*unfilter_band)(const Band& band) = nullptr;
  void (*undo_sub)(const uint8_t* filtered, uint8_t* output, size_t row_size) = nullptr;
  // Returns how many pixels it did, as it stays inside the output.
  size_t (*shuffle)(const Shuffle& shuffle, const uint8_t* input, uint8_t* output, size_t pixels) = nullptr;
};

// The best that this processor runs, for pixels of 1, 2, 3, 4, 6 or 8 bytes.
Kernels vector_kernels(int pixel_size);

}  // namespace kiln::png
