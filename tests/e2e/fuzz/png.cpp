// Checksums and compression would stop nearly every mutation at the door, so the input's last byte can have them
// supplied. It also picks the read mode.

#include <libdeflate.h>

#include <algorithm>

#include "codecs/byte_reader.h"
#include "codecs/png_decoder.h"
#include "harness.h"

namespace kiln {
namespace {

using Buffer = std::vector<uint8_t>;

// campaign.py makes seeds for each.
enum class Help { None, Checksums, Compression };

void append_number(Buffer& bytes, size_t value) {
  for (int shift = 24; shift >= 0; shift -= 8) {
    bytes.push_back(static_cast<uint8_t>(value >> shift));
  }
}

Buffer compressed(Bytes rows) {
  static libdeflate_compressor* const compressor = libdeflate_alloc_compressor(0);
  Buffer stream(libdeflate_zlib_compress_bound(compressor, rows.size));
  stream.resize(libdeflate_zlib_compress(compressor, rows.data, rows.size, stream.data(), stream.size()));
  return stream;
}

Buffer mended(Bytes input, Help help) {
  ByteReader reader(input, Endian::Big, "");
  Buffer file;
  const auto append = [&](Bytes bytes) { file.insert(file.end(), bytes.data, bytes.data + bytes.size); };
  append(reader.take(std::min<size_t>(8, input.size)));
  while (help != Help::None && reader.rest().size >= 12) {
    const size_t length = reader.u32();
    const Bytes name = reader.take(4);
    Bytes contents = reader.take(std::min(length, reader.rest().size - 4));
    reader.skip(4);
    Buffer stream;
    if (help == Help::Compression && name.starts_with("IDAT")) {
      stream = compressed(contents);
      contents = {stream.data(), stream.size()};
    }
    append_number(file, contents.size);
    const size_t start = file.size();
    append(name);
    append(contents);
    append_number(file, libdeflate_crc32(0, &file[start], file.size() - start));
  }
  append(reader.rest());
  return {file.begin(), file.end()};  // with no spare capacity to hide an overrun
}

void try_input(Bytes input, uint8_t options) {
  const Buffer file = mended(input, static_cast<Help>(options / 5 % 3));
  const auto pixels = [&](uint8_t filling, png::Instructions instructions) {
    return pixels_over(filling, [&](PixelSink& sink) {
      png::decode({file.data(), file.size()}, to_read_mode(options % 5), sink, instructions);
    });
  };
  expect(pixels(0x00, png::Instructions::Best) == pixels(0xFF, png::Instructions::Portable));
}

}  // namespace
}  // namespace kiln

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) {
    kiln::try_input({data, size - 1}, data[size - 1]);
  }
  return 0;
}
