#include "codecs/png_decoder.h"

#include <algorithm>

#include "codecs/png_converter.h"
#include "codecs/png_inflate.h"
#include "codecs/png_unfilter.h"

namespace kiln::png {
namespace {

// A grid of pixels that is stored as an image of its own.
struct Pass {
  int64_t left;
  int64_t top;
  int64_t column_step;
  int64_t row_step;
  int64_t width = 0;
  int64_t height = 0;
};

std::vector<Pass> passes_of(const File& file) {
  if (!file.interlaced) {
    return {{0, 0, 1, 1, file.width, file.height}};
  }
  constexpr Pass kAdam7[] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                             {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
  std::vector<Pass> passes;
  for (Pass pass : kAdam7) {
    pass.width = (file.width - pass.left + pass.column_step - 1) / pass.column_step;
    pass.height = (file.height - pass.top + pass.row_step - 1) / pass.row_step;
    if (pass.width > 0 && pass.height > 0) {
      passes.push_back(pass);
    }
  }
  return passes;
}

size_t filtered_size(const File& file, const Pass& pass) {
  return (1 + file.row_size(pass.width)) * pass.height;
}

// How far back a filter looks for the pixel to the left.
int stored_pixel_size(const File& file) {
  return static_cast<int>(file.row_size(1));
}

template <size_t kPixelSize>
void spread(const uint8_t* pixels, const Pass& pass, uint8_t* row) {
  const size_t step = pass.column_step * kPixelSize;
  row += pass.left * kPixelSize;
  for (int64_t x = 0, width = pass.width; x < width; ++x) {
    std::memcpy(row + x * step, pixels + x * kPixelSize, kPixelSize);
  }
}

void read_pass(const File& file, const Pass& pass, const uint8_t* filtered, const Kernels& kernels,
               const Converter& converter, uint8_t* output) {
  using Spread = void (*)(const uint8_t*, const Pass&, uint8_t*);
  constexpr Spread kSpreads[] = {nullptr, spread<1>, spread<2>, spread<3>, spread<4>,
                                 nullptr, spread<6>, nullptr,   spread<8>};
  const Shape& shape = converter.shape();
  const int pixel_size = shape.channels * shape.sample_size;
  Unfilterer rows(filtered, pass.height, file.row_size(pass.width), stored_pixel_size(file), kernels);
  std::vector<uint8_t> pixels(pass.column_step > 1 ? pass.width * pixel_size : 0);
  for (int64_t y = 0; y < pass.height; ++y) {
    uint8_t* row = output + (pass.top + y * pass.row_step) * shape.row_size();
    converter.convert(rows.next_row(), pixels.empty() ? row : pixels.data(), pass.width);
    if (!pixels.empty()) {
      kSpreads[pixel_size](pixels.data(), pass, row);
    }
  }
}

}  // namespace

void decode(Bytes bytes, ReadMode mode, PixelSink& sink, Instructions instructions) {
  const File file = parse(bytes);
  const Kernels kernels = instructions == Instructions::Best ? vector_kernels(stored_pixel_size(file)) : Kernels{};
  const Converter converter(file, mode, kernels);
  Shape shape = converter.shape();
  sink.check(shape);

  const std::vector<Pass> passes = passes_of(file);
  size_t size = 0;
  for (const Pass& pass : passes) {
    size += filtered_size(file, pass);
  }
  check_can_inflate(file.data_chunks, size);

  // Fresh memory costs more than unfiltering does. So where they nearly fit, the filtered rows are put at the end of
  // the output, whose rows then overwrite only those that are done with.
  const size_t output_size = shape.row_size() * shape.height;
  const bool in_place = !file.interlaced && file.row_size(file.width) <= shape.row_size();
  shape.spare_bytes = in_place ? std::max(size, output_size) - output_size + kMargin : 0;
  const Scratch scratch = in_place ? nullptr : unwritten_bytes(size + kMargin);
  uint8_t* output = sink.reserve(shape);
  uint8_t* filtered = in_place ? output + (std::max(size, output_size) - size) : scratch.get();
  inflate(file.data_chunks, filtered, size);
  std::memset(filtered + size, 0, kMargin);

  for (const Pass& pass : passes) {
    read_pass(file, pass, filtered, kernels, converter, output);
    filtered += filtered_size(file, pass);
  }
}

}  // namespace kiln::png
