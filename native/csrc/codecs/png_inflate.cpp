#include "codecs/png_inflate.h"

#include <libdeflate.h>

#include "codecs/byte_reader.h"
#include "codecs/png_parser.h"

namespace kiln::png {
namespace {

// Deflate's longest match, 258 bytes, takes at least two bits.
constexpr size_t kBestRatio = 1032;
constexpr const char* kTooShort = "IDAT: not enough image data";

size_t total_size(const std::vector<Bytes>& chunks) {
  size_t size = 0;
  for (const Bytes chunk : chunks) {
    size += chunk.size;
  }
  return size;
}

void skip_zlib_header(ByteReader& reader) {
  constexpr int kPresetDictionary = 0x20;
  const int header = reader.u16();
  const bool is_deflate = (header >> 8 & 0x0F) == 8 && header >> 12 <= 7;
  if (!is_deflate || header % 31 != 0 || (header & kPresetDictionary) != 0) {
    fail("IDAT: invalid zlib header");
  }
}

// False if the stream holds more than `room` bytes. libdeflate's own zlib reader would not say what is wrong with one.
bool inflate_within(Bytes stream, uint8_t* output, size_t needed, size_t room) {
  ByteReader reader(stream, Endian::Big, "Cannot decode PNG: IDAT: the compressed data is truncated");
  skip_zlib_header(reader);
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  require(decompressor != nullptr, "Cannot decode PNG: out of memory");

  size_t read = 0;
  size_t written = 0;
  const libdeflate_result result = libdeflate_deflate_decompress_ex(decompressor.get(), reader.rest().data,
                                                                    reader.rest().size, output, room, &read, &written);
  if (result == LIBDEFLATE_INSUFFICIENT_SPACE) {
    return false;
  }
  if (result != LIBDEFLATE_SUCCESS) {
    fail("IDAT: the compressed data is invalid or truncated");
  }
  if (written < needed) {
    fail(kTooShort);
  }
  reader.skip(read);
  if (reader.u32() != libdeflate_adler32(1, output, written)) {
    fail("IDAT: Adler-32 checksum error");
  }
  return true;
}

}  // namespace

void check_can_inflate(const std::vector<Bytes>& chunks, size_t size) {
  if (size / kBestRatio > total_size(chunks)) {
    fail(kTooShort);
  }
}

void inflate(const std::vector<Bytes>& chunks, uint8_t* output, size_t size) {
  std::vector<uint8_t> joined;
  Bytes stream = chunks.front();
  if (chunks.size() > 1) {
    joined.reserve(total_size(chunks));
    for (const Bytes chunk : chunks) {
      joined.insert(joined.end(), chunk.data, chunk.data + chunk.size);
    }
    stream = {joined.data(), joined.size()};
  }
  if (inflate_within(stream, output, size, size)) {
    return;
  }

  // Some encoders write a little more than the image, which other decoders ignore.
  const size_t room = 2 * size + 65536;
  const Scratch larger = unwritten_bytes(room);
  if (!inflate_within(stream, larger.get(), size, room)) {
    fail("IDAT: too much image data");
  }
  std::memcpy(output, larger.get(), size);
}

}  // namespace kiln::png
