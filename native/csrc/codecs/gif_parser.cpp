#include "codecs/gif_parser.h"

#include "codecs/byte_reader.h"

namespace kiln::gif {
namespace {

constexpr uint8_t kExtension = 0x21;
constexpr uint8_t kImage = 0x2C;
constexpr uint8_t kTrailer = 0x3B;
constexpr uint8_t kPlainTextLabel = 0x01;
constexpr uint8_t kControlLabel = 0xF9;

Bytes read_palette(ByteReader& reader, uint8_t flags) {
  return flags & 0x80 ? reader.take(size_t{3} << ((flags & 0x07) + 1)) : Bytes{};
}

std::vector<uint8_t> read_sub_blocks(ByteReader& reader) {
  std::vector<uint8_t> joined;
  while (const uint8_t size = reader.u8()) {
    const Bytes block = reader.take(size);
    joined.insert(joined.end(), block.data, block.data + block.size);
  }
  return joined;
}

Control to_control(const std::vector<uint8_t>& fields) {
  require(fields.size() >= 4, "Cannot decode GIF: invalid graphic control extension");
  Control control;
  const int method = fields[0] >> 2 & 0x07;
  if (method == 2) {
    control.disposal = Disposal::RestoreBackground;
  } else if (method == 3) {
    control.disposal = Disposal::RestorePrevious;
  }
  if (fields[0] & 0x01) {
    control.transparent_index = fields[3];
  }
  return control;
}

Frame read_frame(ByteReader& reader, Control control, Bytes global_palette) {
  Frame frame;
  frame.control = control;
  frame.left = reader.u16();
  frame.top = reader.u16();
  frame.width = reader.u16();
  frame.height = reader.u16();
  const uint8_t flags = reader.u8();
  frame.interlaced = (flags & 0x40) != 0;
  const Bytes local_palette = read_palette(reader, flags);
  frame.palette = local_palette.size > 0 ? local_palette : global_palette;
  require(frame.palette.size > 0, "Cannot decode GIF: a frame has no colour table");
  frame.literal_bits = reader.u8();
  frame.codes = read_sub_blocks(reader);
  return frame;
}

}  // namespace

File parse(Bytes bytes) {
  require(bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a"), "Cannot decode GIF: not a GIF file");
  ByteReader reader(bytes, Endian::Little, "Cannot decode GIF: the file is truncated");
  reader.skip(6);

  File file;
  file.width = reader.u16();
  file.height = reader.u16();
  const uint8_t flags = reader.u8();
  file.background_index = reader.u8();
  reader.skip(1);  // the aspect ratio
  file.palette = read_palette(reader, flags);

  Control control;
  for (uint8_t block = reader.u8(); block != kTrailer; block = reader.u8()) {
    if (block == kImage) {
      file.frames.push_back(read_frame(reader, control, file.palette));
      control = {};
    } else if (block == kExtension) {
      const uint8_t label = reader.u8();
      const std::vector<uint8_t> fields = read_sub_blocks(reader);
      if (label == kControlLabel) {
        control = to_control(fields);
      } else if (label == kPlainTextLabel) {
        control = {};  // It belonged to the text, which is not drawn.
      }
    } else {
      require(block == 0, "Cannot decode GIF: unknown block");  // Some encoders pad with zeros.
    }
  }
  require(!file.frames.empty(), "Cannot decode GIF: the file has no frames");
  return file;
}

}  // namespace kiln::gif
