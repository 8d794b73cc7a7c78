#include "codecs/png_unfilter.h"

#include <algorithm>

#include "codecs/png_parser.h"

namespace kiln::png {
namespace {

// The rows have zeros to their left.
template <Filter kFilter>
void undo(const uint8_t* filtered, const uint8_t* above, uint8_t* output, size_t row_size, int pixel_size) {
  const uint8_t* left = output - pixel_size;
  const uint8_t* corner = above - pixel_size;
  for (size_t i = 0; i < row_size; ++i) {
    output[i] = static_cast<uint8_t>(filtered[i] + predict(kFilter, left[i], above[i], corner[i]));
  }
}

}  // namespace

Unfilterer::Unfilterer(const uint8_t* filtered, int64_t height, size_t row_size, int pixel_size, const Kernels& kernels)
    : filtered_(filtered), height_(height), pixel_size_(pixel_size), kernels_(kernels) {
  if (height < kernels_.band_height) {  // A band would be larger than the image.
    kernels_.band_height = 1;
    kernels_.unfilter_band = nullptr;
  }
  const size_t stride = (row_size / kMargin + 3) * kMargin;
  memory_.resize(stride * (kernels_.band_height + 1));
  band_.above = spare_row_ = memory_.data() + kMargin;
  band_.row_size = row_size;
  for (int i = 0; i < kernels_.band_height; ++i) {
    band_.output[i] = spare_row_ + (i + 1) * stride;
  }
}

const uint8_t* Unfilterer::next_row() {
  if (taken_ == ready_) {
    if (ready_ > 0) {
      std::swap(spare_row_, band_.output[ready_ - 1]);
      band_.above = spare_row_;
    }
    unfilter_more();
    y_ += ready_;
    taken_ = 0;
  }
  return band_.output[taken_++];
}

const uint8_t* Unfilterer::filtered_row(int64_t y) const {
  const uint8_t* row = filtered_ + y * (band_.row_size + 1);
  if (row[0] >= kFilterCount) {
    fail("IDAT: invalid filter type " + std::to_string(row[0]));
  }
  return row + 1;
}

void Unfilterer::unfilter_more() {
  const uint8_t* first = filtered_row(y_);
  // The simpler filters are quicker a row at a time.
  if (first[-1] < kAverage || kernels_.unfilter_band == nullptr) {
    unfilter_row(first, band_.output[0]);
    ready_ = 1;
    return;
  }
  ready_ = static_cast<int>(std::min<int64_t>(kernels_.band_height, height_ - y_));
  for (int i = 0; i < kernels_.band_height; ++i) {
    band_.filtered[i] = filtered_row(y_ + std::min(i, ready_ - 1));  // Past the end, the last row fills in.
  }
  kernels_.unfilter_band(band_);
}

void Unfilterer::unfilter_row(const uint8_t* filtered, uint8_t* output) const {
  const size_t size = band_.row_size;
  switch (filtered[-1]) {
    case kNone:
      std::memcpy(output, filtered, size);
      return;
    case kSub:
      return kernels_.undo_sub != nullptr ? kernels_.undo_sub(filtered, output, size)
                                          : undo<kSub>(filtered, band_.above, output, size, pixel_size_);
    case kUp:
      return undo<kUp>(filtered, band_.above, output, size, pixel_size_);
    case kAverage:
      return undo<kAverage>(filtered, band_.above, output, size, pixel_size_);
    default:
      return undo<kPaeth>(filtered, band_.above, output, size, pixel_size_);
  }
}

}  // namespace kiln::png
