#pragma once

#include "codecs/png_kernels.h"
#include "codecs/png_parser.h"

namespace kiln::png {

// Turns unfiltered rows into the pixels of a read mode.
class Converter {
 public:
  Converter(const File& file, ReadMode mode, const Kernels& kernels);

  const Shape& shape() const { return shape_; }

  // The row needs a readable margin, and the output none.
  void convert(const uint8_t* row, uint8_t* output, size_t pixels) const;

 private:
  enum class Method {
    Copy,
    LookUp,   // palettes, and gray of up to eight bits
    Shuffle,  // adds, drops, repeats and swaps bytes
    Compute,  // weighs colours into gray, or compares them with the transparent one
  };
  using Colour = std::array<uint32_t, 4>;  // RGBA

  void fill_table(const File& file, ReadMode mode);
  void plan_shuffle();
  void shuffle(const uint8_t* row, uint8_t* output, size_t pixels) const;
  template <int kChannels>
  void look_up(const uint8_t* row, uint8_t* output, size_t pixels) const;
  template <typename Sample, int kChannels>
  void compute(const uint8_t* row, uint8_t* output, size_t pixels) const;
  template <int kChannels>
  void convert_to(const uint8_t* row, uint8_t* output, size_t pixels) const;

  Shape shape_;
  int depth_;
  int stored_channels_;
  Kernels kernels_;
  Method method_ = Method::Copy;
  Colour key_{UINT32_MAX};  // the transparent colour
  Shuffle shuffle_;
  uint8_t table_[256][4] = {};
};

}  // namespace kiln::png
