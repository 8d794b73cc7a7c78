#include "codecs/png_encoder.h"

#include <libdeflate.h>

#include <algorithm>

#include "codecs/png_format.h"

namespace kiln::png {
namespace {

constexpr size_t kLargestChunk = size_t{1} << 20;

// Returns the sum of the differences' magnitudes: the smaller it is, the better they tend to compress.
template <Filter kFilter>
uint64_t apply(const uint8_t* row, const uint8_t* above, int pixel_size, size_t size, uint8_t* output) {
  const uint8_t* left = row - pixel_size;
  const uint8_t* corner = above - pixel_size;
  *output++ = kFilter;
  for (size_t i = 0; i < size; ++i) {
    output[i] = static_cast<uint8_t>(row[i] - predict(kFilter, left[i], above[i], corner[i]));
  }
  uint64_t cost = 0;
  for (size_t i = 0; i < size; ++i) {
    cost += std::min(output[i], static_cast<uint8_t>(-output[i]));
  }
  return cost;
}

// Gives each row the best of the first `filters` filters.
void filter_rows(const ImageView& image, int filters, uint8_t* output) {
  constexpr decltype(&apply<kNone>) kFilters[] = {apply<kNone>, apply<kSub>, apply<kUp>, apply<kAverage>,
                                                  apply<kPaeth>};
  const int pixel_size = image.shape.channels;
  const size_t size = image.shape.row_size();
  std::vector<uint8_t> row(pixel_size + size);  // after a pixel of zeros
  std::vector<uint8_t> above(row.size());
  std::vector<uint8_t> candidate(1 + size);
  for (int64_t y = 0; y < image.shape.height; ++y, output += candidate.size()) {
    image.interleave_row(y, &row[pixel_size]);
    uint64_t best = UINT64_MAX;
    for (int filter = 0; filter < filters && best > 0; ++filter) {
      const uint64_t cost = kFilters[filter](&row[pixel_size], &above[pixel_size], pixel_size, size, candidate.data());
      if (cost < best) {
        best = cost;
        std::copy(candidate.begin(), candidate.end(), output);
      }
    }
    row.swap(above);
  }
}

void append_number(std::vector<uint8_t>& bytes, uint64_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) {
    bytes.push_back(static_cast<uint8_t>(value >> shift));
  }
}

void append_chunk(std::vector<uint8_t>& file, std::string_view name, Bytes contents) {
  append_number(file, contents.size);
  const size_t start = file.size();
  file.insert(file.end(), name.begin(), name.end());
  file.insert(file.end(), contents.data, contents.data + contents.size);
  append_number(file, libdeflate_crc32(0, &file[start], file.size() - start));
}

std::vector<uint8_t> header_of(const Shape& shape) {
  std::vector<uint8_t> header;
  append_number(header, shape.width);
  append_number(header, shape.height);
  header.push_back(8);
  header.push_back(static_cast<uint8_t>(shape.channels == 1 ? ColourType::Gray : ColourType::Rgb));
  header.resize(13);  // The methods of compression, filtering and interlacing are all 0.
  return header;
}

}  // namespace

std::vector<uint8_t> encode(const ImageView& image, int64_t compression_level) {
  require(compression_level >= 0 && compression_level <= 9, "The PNG compression level must be from 0 to 9");
  const size_t filtered_size = (1 + image.shape.row_size()) * image.shape.height;
  const Scratch filtered = unwritten_bytes(filtered_size);
  filter_rows(image, compression_level == 0 ? 1 : int{kFilterCount}, filtered.get());

  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> compressor(
      libdeflate_alloc_compressor(static_cast<int>(compression_level)), libdeflate_free_compressor);
  require(compressor != nullptr, "Cannot encode PNG: out of memory");
  const size_t room = libdeflate_zlib_compress_bound(compressor.get(), filtered_size);
  const Scratch stream = unwritten_bytes(room);
  const size_t size = libdeflate_zlib_compress(compressor.get(), filtered.get(), filtered_size, stream.get(), room);
  require(size > 0, "Cannot encode PNG: libdeflate went past its own bound");

  std::vector<uint8_t> file(kSignature.begin(), kSignature.end());
  file.reserve(size + size / 1024 + 64);
  const std::vector<uint8_t> header = header_of(image.shape);
  append_chunk(file, "IHDR", {header.data(), header.size()});
  for (size_t start = 0; start < size; start += kLargestChunk) {
    append_chunk(file, "IDAT", {stream.get() + start, std::min(kLargestChunk, size - start)});
  }
  append_chunk(file, "IEND", {});
  return file;
}

}  // namespace kiln::png
