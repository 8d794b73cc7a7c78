#include "codecs/jpeg_huffman.h"

#include <algorithm>

namespace kiln::jpeg {
namespace {

constexpr unsigned kLongestCode = 16;

// Calls visit(code, length, symbol) for each code of at most `longest` bits, shortest first.
template <typename Visit>
void for_each_code(const uint8_t* definition, unsigned longest, Visit visit) {
  const uint8_t* symbol = definition + kLongestCode;
  for (unsigned length = 1, code = 0; length <= longest; ++length, code <<= 1) {
    for (unsigned left = definition[length - 1]; left > 0; --left) {
      visit(code++, length, *symbol++);
    }
  }
}

}  // namespace

void HuffmanTable::define(Bytes definition, bool is_dc) {
  // Most files have the tables that the standard suggests.
  if (std::equal(definition_.begin(), definition_.end(), definition.data, definition.data + definition.size)) {
    return;
  }
  is_dc_ = is_dc;
  definition_.clear();
  groups_.clear();
  short_codes_.fill({});
  for_each_code(definition.data, kLongestCode, [&](unsigned code, unsigned length, uint8_t symbol) {
    require(code + 1 < 1u << length, "too many Huffman codes");
    require(!is_dc || symbol <= 11, "a DC difference is too long");
    if (length <= kShortCode) {
      const unsigned spare = kShortCode - length;
      std::fill_n(&short_codes_[code << spare], 1u << spare, Code{static_cast<uint8_t>(length), symbol});
    }
  });
  definition_.assign(definition.data, definition.data + definition.size);
}

HuffmanTable::Code HuffmanTable::find_long_code(unsigned window) const {
  const uint8_t* symbols = definition_.data() + kLongestCode;
  for (unsigned length = 1, first = 0; length <= kLongestCode; ++length) {
    const unsigned count = definition_[length - 1];
    const unsigned index = (window >> (kLongestCode - length)) - first;
    if (index < count) {
      return {static_cast<uint8_t>(length), symbols[index]};
    }
    symbols += count;
    first = (first + count) << 1;
  }
  return {0, 0};
}

HuffmanTable::Group HuffmanTable::group_of(Code code) const {
  const unsigned size = code.symbol & 15;
  const auto bits = static_cast<uint8_t>(code.length + size);
  if (code.length > 0 && is_dc_) {
    return {bits, 1};
  }
  if (code.length > 0 && code.symbol == 0) {
    return {bits, Group::kEndsBlock + 1};
  }
  const bool is_valid = code.length > 0 && size <= kLargestAcSize && (size > 0 || code.symbol == kSixteenZeros);
  return is_valid ? Group{bits, static_cast<uint8_t>((code.symbol >> 4) + 1)} : Group{0, Group::kUnknown};
}

HuffmanTable::Group HuffmanTable::one_symbol(unsigned window) const {
  return group_of(find_code(window));
}

const HuffmanTable::Group* HuffmanTable::groups() {
  if (groups_.empty()) {
    groups_.resize(1 << kWindow);
    fill_groups(groups_.data(), kWindow, {0, 0});
  }
  return groups_.data();
}

// Fills the entries of the windows that begin with the symbols of `before` and have `width` bits left.
void HuffmanTable::fill_groups(Group* entries, unsigned width, Group before) const {
  std::fill_n(entries, 1u << width, before.bits == 0 ? Group{0, Group::kUnknown} : before);
  for_each_code(definition_.data(), width, [&](unsigned code, unsigned length, uint8_t symbol) {
    const Group added = group_of({static_cast<uint8_t>(length), symbol});
    // This keeps a coefficient's index plus the advance under kEndsBlock.
    if (before.advance + added.advance % Group::kEndsBlock >= 64) {
      return;
    }
    const Group group{static_cast<uint8_t>(before.bits + added.bits),
                      static_cast<uint8_t>(before.advance + added.advance)};
    const unsigned size = symbol & 15;
    const unsigned spare = width - length;
    Group* const first = entries + (code << spare);
    if (is_dc_ || symbol == 0 || size >= spare) {
      std::fill_n(first, 1u << spare, group);
      return;
    }
    // What follows does not depend on the coefficient's value.
    const unsigned rest = spare - size;
    fill_groups(first, rest, group);
    for (unsigned value = 1; value < 1u << size; ++value) {
      std::copy_n(first, 1u << rest, first + (value << rest));
    }
  });
}

}  // namespace kiln::jpeg
