#pragma once

#include <cstdlib>
#include <optional>
#include <vector>

#include "codecs/image.h"

namespace kiln {

// The pixels that `decode` gives in memory that held `filling`, or nothing if it refuses the file. Two fillings give
// different pixels if any is left unwritten.
template <typename Decode>
std::optional<std::vector<uint8_t>> pixels_over(uint8_t filling, const Decode& decode) {
  struct Sink final : PixelSink {
    explicit Sink(uint8_t value) : PixelSink(1 << 16), filling(value) {}

    uint8_t* allocate(const Shape& shape) override {
      size = shape.row_size() * shape.height * shape.frames;
      memory.assign(size + shape.spare_bytes, filling);
      return memory.data();
    }

    uint8_t filling;
    size_t size = 0;
    std::vector<uint8_t> memory;
  } sink(filling);

  try {
    decode(sink);
  } catch (const Error&) {
    return std::nullopt;
  }
  sink.memory.resize(sink.size);
  return std::move(sink.memory);
}

inline void expect(bool condition) {
  if (!condition) {
    std::abort();
  }
}

}  // namespace kiln
