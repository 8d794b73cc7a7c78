#include "codecs/exif.h"

#include "codecs/byte_reader.h"

namespace kiln::exif {
namespace {

using namespace std::string_view_literals;

constexpr int kUpright = 1;
constexpr auto kExifPrefix = "Exif\0\0"sv;
constexpr const char* kOverrun = "The metadata is cut short";

Bytes without_prefix(Bytes block) {
  const size_t size = block.starts_with(kExifPrefix) ? kExifPrefix.size() : 0;
  return {block.data + size, block.size - size};
}

Bytes find_in_jpeg(Bytes file) {
  constexpr uint8_t kApp1 = 0xE1;
  constexpr uint8_t kStartOfScan = 0xDA;
  ByteReader reader(file, Endian::Big, kOverrun);
  reader.skip(2);
  while (true) {
    // Like libjpeg, pass over stray bytes and padding before a marker.
    while (reader.u8() != 0xFF) {
    }
    uint8_t marker = reader.u8();
    while (marker == 0xFF) {
      marker = reader.u8();
    }
    if (marker == kStartOfScan) {
      return {};
    }
    const bool has_length = marker > 0x01 && (marker < 0xD0 || marker > 0xD9);
    if (has_length) {
      const size_t length = reader.u16();
      const Bytes segment = reader.take(length < 2 ? 0 : length - 2);
      if (marker == kApp1 && segment.starts_with(kExifPrefix)) {
        return segment;
      }
    }
  }
}

Bytes find_in_png(Bytes file) {
  ByteReader reader(file, Endian::Big, kOverrun);
  reader.skip(8);
  while (true) {
    const uint32_t length = reader.u32();
    const Bytes type = reader.take(4);
    const Bytes contents = reader.take(length);
    if (type.starts_with("eXIf")) {
      return contents;
    }
    if (type.starts_with("IEND")) {
      return {};
    }
    reader.skip(4);  // the checksum
  }
}

int read_tiff_orientation(Bytes tiff) {
  constexpr uint16_t kOrientationTag = 0x0112;
  constexpr uint16_t kLongType = 4;
  const bool little = tiff.starts_with("II*\0"sv);
  if (!little && !tiff.starts_with("MM\0*"sv)) {
    return kUpright;
  }
  ByteReader header(tiff, little ? Endian::Little : Endian::Big, kOverrun);
  ByteReader directory = header;
  header.skip(4);
  directory.skip(header.u32());
  for (int entries = directory.u16(); entries > 0; --entries) {
    if (directory.u16() != kOrientationTag) {
      directory.skip(10);
      continue;
    }
    const uint16_t type = directory.u16();
    directory.skip(4);  // the number of values
    const uint32_t value = type == kLongType ? directory.u32() : directory.u16();
    return value >= 1 && value <= 8 ? static_cast<int>(value) : kUpright;
  }
  return kUpright;
}

}  // namespace

int orientation(Bytes file) {
  try {
    const Bytes block = file.starts_with("\x89PNG") ? find_in_png(file) : find_in_jpeg(file);
    return read_tiff_orientation(without_prefix(block));
  } catch (const Error&) {
    return kUpright;  // Damaged metadata does not spoil good pixels.
  }
}

}  // namespace kiln::exif
