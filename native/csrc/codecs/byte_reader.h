#pragma once

#include "codecs/image.h"

namespace kiln {

enum class Endian { Little, Big };

// Reads forwards, and throws `overrun_message` instead of passing the end.
class ByteReader {
 public:
  ByteReader(Bytes bytes, Endian endian, const char* overrun_message)
      : rest_(bytes), endian_(endian), overrun_message_(overrun_message) {}

  Bytes rest() const { return rest_; }

  Bytes take(size_t count) {
    require(count <= rest_.size, overrun_message_);
    const Bytes taken{rest_.data, count};
    rest_ = {rest_.data + count, rest_.size - count};
    return taken;
  }

  void skip(size_t count) { take(count); }
  uint8_t u8() { return take(1).data[0]; }
  uint16_t u16() { return static_cast<uint16_t>(number(2)); }
  uint32_t u32() { return number(4); }

 private:
  uint32_t number(size_t size) {
    const Bytes bytes = take(size);
    uint32_t value = 0;
    for (size_t i = 0; i < size; ++i) {
      value = value << 8 | bytes.data[endian_ == Endian::Big ? i : size - 1 - i];
    }
    return value;
  }

  Bytes rest_;
  Endian endian_;
  const char* overrun_message_;
};

}  // namespace kiln
