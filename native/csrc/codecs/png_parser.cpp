#include "codecs/png_parser.h"

#include <libdeflate.h>

#include <algorithm>

#include "codecs/byte_reader.h"

namespace kiln::png {
namespace {

constexpr const char* kTruncated = "Cannot decode PNG: the file is truncated";
constexpr size_t kNameSize = 4;

struct Chunk {
  std::string_view name;
  Bytes contents;

  bool is_critical() const { return name[0] <= 'Z'; }
};

void check(bool condition, const char* reason) {
  if (!condition) {
    fail(reason);
  }
}

bool is_letter(char character) {
  return (character >= 'A' && character <= 'Z') || (character >= 'a' && character <= 'z');
}

Chunk read_chunk(ByteReader& reader) {
  const uint32_t length = reader.u32();
  const Bytes name = reader.take(kNameSize);
  Chunk chunk{{reinterpret_cast<const char*>(name.data), name.size}, {}};
  check(std::all_of(chunk.name.begin(), chunk.name.end(), is_letter), "a chunk has an invalid name");
  chunk.contents = reader.take(length);
  const uint32_t checksum = reader.u32();
  // Damage to a chunk that has no say in the pixels does not spoil them.
  const bool matters = chunk.is_critical() || chunk.name == "tRNS";
  if (matters && checksum != libdeflate_crc32(0, name.data, name.size + length)) {
    fail(std::string(chunk.name) + ": CRC error");
  }
  return chunk;
}

bool data_follows(ByteReader reader) {
  if (reader.rest().size < 4 + kNameSize) {
    return false;
  }
  reader.skip(4);
  return reader.rest().starts_with("IDAT");
}

int channels_of(ColourType type) {
  switch (type) {
    case ColourType::Gray:
    case ColourType::Palette:
      return 1;
    case ColourType::GrayAlpha:
      return 2;
    case ColourType::Rgb:
      return 3;
    case ColourType::RgbAlpha:
      return 4;
  }
  fail("IHDR: invalid colour type " + std::to_string(static_cast<int>(type)));
}

File read_header(const Chunk& chunk) {
  check(chunk.name == "IHDR", "the first chunk is not IHDR");
  check(chunk.contents.size == 13, "IHDR: invalid length");
  ByteReader reader(chunk.contents, Endian::Big, kTruncated);
  File file;
  file.width = reader.u32();
  file.height = reader.u32();
  check(std::min(file.width, file.height) > 0 && std::max(file.width, file.height) <= INT32_MAX,
        "IHDR: invalid width or height");
  file.depth = reader.u8();
  file.colour_type = static_cast<ColourType>(reader.u8());
  file.channels = channels_of(file.colour_type);
  const bool packed = file.channels == 1 && (file.depth == 1 || file.depth == 2 || file.depth == 4);
  const bool wide = file.depth == 16 && file.colour_type != ColourType::Palette;
  if (!packed && !wide && file.depth != 8) {
    fail("IHDR: invalid bit depth " + std::to_string(file.depth) + " for this colour type");
  }
  check(reader.u8() == 0, "IHDR: unknown compression method");
  check(reader.u8() == 0, "IHDR: unknown filter method");
  const uint8_t interlace_method = reader.u8();
  check(interlace_method <= 1, "IHDR: unknown interlace method");
  file.interlaced = interlace_method == 1;
  return file;
}

// Other decoders ignore a tRNS chunk that does not fit the colour type, so there are such files.
bool transparency_fits(const File& file, Bytes transparency) {
  const bool has_key = file.colour_type == ColourType::Gray || file.colour_type == ColourType::Rgb;
  return has_key ? transparency.size == size_t{2} * file.channels : file.colour_type == ColourType::Palette;
}

void take_note(File& file, const Chunk& chunk) {
  if (chunk.name == "PLTE") {
    if (file.colour_type == ColourType::Palette) {  // In other files it is only a suggestion.
      const size_t size = chunk.contents.size;
      check(file.palette.size == 0, "PLTE: the file has two palettes");
      check(size > 0 && size <= 3 * 256 && size % 3 == 0, "PLTE: invalid length");
      file.palette = chunk.contents;
    }
  } else if (chunk.name == "tRNS") {
    if (file.transparency.size == 0 && transparency_fits(file, chunk.contents)) {
      file.transparency = chunk.contents;
    }
  } else if (chunk.name == "IEND") {
    fail("the file has no IDAT chunk");
  } else if (chunk.is_critical()) {
    fail(std::string(chunk.name) + ": unexpected critical chunk");
  }
}

}  // namespace

void fail(const std::string& reason) {
  throw Error("Cannot decode PNG: " + reason);
}

File parse(Bytes bytes) {
  check(bytes.starts_with(kSignature), "not a PNG file, or its signature is damaged");
  ByteReader reader(bytes, Endian::Big, kTruncated);
  reader.skip(kSignature.size());
  File file = read_header(read_chunk(reader));
  while (!data_follows(reader)) {
    take_note(file, read_chunk(reader));
  }
  check(file.colour_type != ColourType::Palette || file.palette.size > 0, "the palette is missing");
  while (data_follows(reader)) {
    file.data_chunks.push_back(read_chunk(reader).contents);
  }
  return file;
}

}  // namespace kiln::png
