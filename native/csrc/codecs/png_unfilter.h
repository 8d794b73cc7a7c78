#pragma once

#include <vector>

#include "codecs/png_kernels.h"

namespace kiln::png {

// Reverses the filters of an image, or of one pass of an interlaced one, through a few rows that stay in the cache.
class Unfilterer {
 public:
  // `filtered` has `height` rows, each a filter byte and `row_size` more, and a readable margin after the last.
  Unfilterer(const uint8_t* filtered, int64_t height, size_t row_size, int pixel_size, const Kernels& kernels);

  // Valid until the next call, with a readable margin. This row's filtered bytes, and earlier ones, may be overwritten.
  const uint8_t* next_row();

 private:
  const uint8_t* filtered_row(int64_t y) const;
  void unfilter_more();
  void unfilter_row(const uint8_t* filtered, uint8_t* output) const;

  const uint8_t* filtered_;
  int64_t height_;
  int pixel_size_;
  Kernels kernels_;
  std::vector<uint8_t> memory_;
  Band band_{};
  uint8_t* spare_row_;  // what band_.above points to
  int64_t y_ = 0;       // the first row that is still filtered
  int ready_ = 0;       // rows in the band
  int taken_ = 0;
};

}  // namespace kiln::png
