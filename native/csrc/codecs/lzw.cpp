#include "codecs/lzw.h"

#include <algorithm>

#include "codecs/byte_reader.h"

namespace kiln::lzw {
namespace {

constexpr int kMaxCodeBits = 12;
constexpr uint32_t kTableSize = 1 << kMaxCodeBits;
constexpr const char* kTooShort = "Cannot decode GIF: a frame has too few pixels";

// Codes are packed from the least significant bit up.
class CodeReader {
 public:
  explicit CodeReader(Bytes codes) : bytes_(codes, Endian::Little, kTooShort) {}

  uint32_t read(int bits) {
    for (; held_bits_ < bits; held_bits_ += 8) {
      held_ |= uint32_t{bytes_.u8()} << held_bits_;
    }
    const uint32_t code = held_ & ((1u << bits) - 1);
    held_ >>= bits;
    held_bits_ -= bits;
    return code;
  }

 private:
  ByteReader bytes_;
  uint32_t held_ = 0;
  int held_bits_ = 0;
};

// Every string in the table has been written before, so it is kept as a span of the output.
struct Span {
  size_t start = 0;
  size_t length = 0;
};

}  // namespace

void check_can_expand(Bytes codes, size_t count) {
  // The best that a code can do is to give a string as long as the table for its twelve bits.
  require(count / kTableSize <= codes.size * 8 / kMaxCodeBits, kTooShort);
}

std::vector<uint8_t> expand(Bytes codes, int literal_bits, size_t count) {
  require(literal_bits >= 1 && literal_bits <= 8, "Cannot decode GIF: invalid LZW code size");
  const uint32_t clear_code = 1u << literal_bits;
  const uint32_t end_code = clear_code + 1;

  std::vector<uint8_t> output(count);
  std::vector<Span> table(kTableSize);
  CodeReader reader(codes);
  uint32_t next_code = end_code + 1;
  int code_bits = literal_bits + 1;
  Span previous;

  for (size_t written = 0; written < count;) {
    const uint32_t code = reader.read(code_bits);
    require(code != end_code, kTooShort);
    if (code == clear_code) {
      next_code = end_code + 1;
      code_bits = literal_bits + 1;
      previous = {};
      continue;
    }

    // The new entry is the previous string plus the byte that comes next, and this very code may name it.
    if (previous.length > 0 && next_code < kTableSize) {
      table[next_code++] = {previous.start, previous.length + 1};
    }
    require(code < next_code, "Cannot decode GIF: invalid LZW code");
    if (next_code >= 1u << code_bits && code_bits < kMaxCodeBits) {
      ++code_bits;
    }

    size_t length = 1;
    if (code < clear_code) {
      output[written] = static_cast<uint8_t>(code);
    } else {
      const Span source = table[code];
      length = std::min(source.length, count - written);
      for (size_t i = 0; i < length; ++i) {  // The two ranges may overlap.
        output[written + i] = output[source.start + i];
      }
    }
    previous = {written, length};
    written += length;
  }
  return output;
}

}  // namespace kiln::lzw
