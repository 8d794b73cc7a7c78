// JPEG's Huffman codes, for stepping over coefficients without computing them.
#pragma once

#include <array>
#include <vector>

#include "codecs/image.h"

namespace kiln::jpeg {

// Reads bits from data that has no stuffed bytes. It checks no bounds: see kReadAhead.
class BitReader {
 public:
  BitReader(const uint8_t* data, size_t position) : start_(data), next_(data + position / 8) {
    refill();
    drop(position % 8);
  }

  // Makes at least 56 bits ready.
  void refill() {
    const auto at = [this](int index) { return static_cast<uint64_t>(next_[index]) << (56 - 8 * index); };
    bits_ |= (at(0) | at(1) | at(2) | at(3) | at(4) | at(5) | at(6) | at(7)) >> ready_;
    next_ += (63 - ready_) >> 3;
    ready_ |= 56;
  }

  // From 1 to 32 of the ready bits.
  unsigned peek(unsigned count) const { return static_cast<unsigned>(bits_ >> (64 - count)); }

  void drop(unsigned count) {
    bits_ <<= count;
    ready_ -= count;
  }

  // Up to 64 bits, ready or not.
  void skip(unsigned count) {
    refill();
    drop(count / 2);
    refill();
    drop(count - count / 2);
  }

  size_t position() const { return static_cast<size_t>(next_ - start_) * 8 - ready_; }

 private:
  const uint8_t* start_;
  const uint8_t* next_;
  uint64_t bits_ = 0;
  unsigned ready_ = 0;
};

// A walk compares its position with the end once in each MCU, which has at most ten blocks of 64 symbols of 31 bits.
constexpr size_t kReadAhead = 10 * 256 + 32;

constexpr unsigned kSixteenZeros = 0xF0;
constexpr unsigned kLargestAcSize = 10;

class HuffmanTable {
 public:
  static constexpr unsigned kWindow = 12;

  // Symbols of a sequential scan: a block's DC symbol, or all of its AC symbols whose codes lie in the window.
  struct Group {
    static constexpr uint8_t kEndsBlock = 128;
    static constexpr uint8_t kUnknown = 65;  // passes the end of any block, so that the walk takes one symbol instead

    uint8_t bits;
    uint8_t advance;  // in coefficients. The end-of-block symbol counts as one, and adds kEndsBlock.
  };

  // `definition` is the 16 counts and the symbols of a DHT segment. Throws if they are no prefix code.
  void define(Bytes definition, bool is_dc);

  // Takes one symbol from at least 16 ready bits. Throws at a code that is not in the table.
  unsigned read(BitReader& reader) const {
    const Code code = find_code(reader.peek(16));
    require(code.length > 0, "an unknown Huffman code");
    reader.drop(code.length);
    return code.symbol;
  }

  // The first symbol in 16 bits. If it is ill-formed, its advance is kUnknown.
  Group one_symbol(unsigned window) const;

  // Indexed by the next kWindow bits.
  const Group* groups();

 private:
  static constexpr unsigned kShortCode = 9;

  struct Code {
    uint8_t length;
    uint8_t symbol;
  };

  Code find_code(unsigned window) const {
    const Code code = short_codes_[window >> (16 - kShortCode)];
    return code.length > 0 ? code : find_long_code(window);
  }

  Code find_long_code(unsigned window) const;
  Group group_of(Code code) const;
  void fill_groups(Group* entries, unsigned width, Group before) const;

  std::vector<uint8_t> definition_;
  bool is_dc_ = false;
  std::array<Code, 1 << kShortCode> short_codes_{};
  std::vector<Group> groups_;
};

}  // namespace kiln::jpeg
