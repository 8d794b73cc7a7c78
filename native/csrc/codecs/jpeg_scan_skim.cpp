#include "codecs/jpeg_scan_skim.h"

#include <algorithm>
#include <array>
#include <utility>

namespace kiln::jpeg {
namespace {

using Group = HuffmanTable::Group;

constexpr size_t kParts = 6;  // for each thread
constexpr size_t kMcusToSettle = 12;
constexpr size_t kFewestMcus = 12 * kMcusToSettle;
constexpr size_t kLongestStep = 32;  // in bits

// A state is the count of MCUs, the block within the MCU, and the next coefficient, as digits of these weights.
constexpr unsigned kBlock = 256;
constexpr unsigned kMcu = 1 << 16;
constexpr size_t kStates = 10 * kBlock;

struct Cursor {
  size_t position;
  uint64_t state;
};

// The steps have no branch that depends on the data, except for rare symbols.
class Machine {
 public:
  Machine(const Scan& scan, const uint8_t* data) : scan_(scan), data_(data) {
    for (size_t block = 0; block < scan.blocks.size(); ++block) {
      const size_t base = block * kBlock;
      std::fill_n(&tables_[base], 64, scan.blocks[block].ac_groups);
      tables_[base] = scan.blocks[block].dc_groups;
      const auto next_block = static_cast<int32_t>(block + 1 < scan.blocks.size() ? kBlock : kMcu - base);
      std::fill_n(&carries_[base], kBlock, kNeedsOneSymbol);
      std::fill_n(&carries_[base], 64, 0);
      carries_[base + 64] = next_block - 64;
      for (int32_t digit = Group::kEndsBlock + 1; digit <= Group::kEndsBlock + 64; ++digit) {
        carries_[base + digit] = next_block - digit;
      }
    }
  }

  // Takes each cursor to the first MCU that starts at or after its limit. Returns which of them met a fault.
  std::array<bool, kParts> run(std::array<Cursor, kParts>& cursors, const std::array<size_t, kParts>& limits) {
    faults_ = {};
    for (;;) {
      size_t steps = SIZE_MAX;
      for (size_t part = 0; part < kParts; ++part) {
        steps = std::min(steps, (limits[part] - std::min(limits[part], cursors[part].position)) / kLongestStep);
      }
      if (steps == 0) {
        break;
      }
      cursors = step_all(cursors, steps, std::make_index_sequence<kParts>());
    }
    for (bool is_moving = true; is_moving;) {
      is_moving = false;
      for (size_t part = 0; part < kParts; ++part) {
        if (cursors[part].position < limits[part] || cursors[part].state % kMcu != 0) {
          cursors[part] = step(cursors[part], part);
          is_moving = true;
        }
      }
    }
    return faults_;
  }

 private:
  static constexpr int32_t kNeedsOneSymbol = -1;

  // Unrolled, so that the cursors can stay in registers.
  template <size_t... parts>
  std::array<Cursor, kParts> step_all(std::array<Cursor, kParts> cursors, size_t steps, std::index_sequence<parts...>) {
    for (; steps > 0; --steps) {
      ((cursors[parts] = step(cursors[parts], parts)), ...);
    }
    return cursors;
  }

  Cursor step(Cursor cursor, size_t part) {
    const uint8_t* bytes = data_ + cursor.position / 8;
    const uint32_t word = uint32_t{bytes[0]} << 24 | uint32_t{bytes[1]} << 16 | uint32_t{bytes[2]} << 8 | bytes[3];
    const Group& group = tables_[cursor.state % kMcu][(word << cursor.position % 8) >> (32 - HuffmanTable::kWindow)];
    const uint64_t state = cursor.state + group.advance;
    const int32_t carry = carries_[state % kMcu];
    if (carry == kNeedsOneSymbol) {
      return step_by_symbol(cursor, part);
    }
    return {cursor.position + group.bits, state + carry};
  }

  Cursor step_by_symbol(Cursor cursor, size_t part);

  const Scan& scan_;
  const uint8_t* data_;
  std::array<const Group*, kStates> tables_;
  std::array<int32_t, kStates> carries_;  // what turns a state with a full digit into the next block's
  std::array<bool, kParts> faults_{};
};

Cursor Machine::step_by_symbol(Cursor cursor, size_t part) {
  const Scan::Block& block = scan_.blocks[cursor.state % kMcu / kBlock];
  const HuffmanTable& table = cursor.state % kBlock == 0 ? *block.dc : *block.ac;
  const Group group = table.one_symbol(BitReader(data_, cursor.position).peek(16));
  const uint64_t state = cursor.state + group.advance;
  const int32_t carry = carries_[state % kMcu];
  if (carry == kNeedsOneSymbol) {
    faults_[part] = true;
    return {cursor.position + 1, 0};
  }
  return {cursor.position + group.bits, state + carry};
}

// Writes kParts shortcuts for the bits from `first` to `last`. A guess has `settling` bits to fall into step.
void skim_piece(const Scan& scan, Bytes data, size_t first, size_t last, size_t settling, Shortcut* shortcuts) {
  Machine machine(scan, data.data);
  std::array<Cursor, kParts> cursors;
  std::array<size_t, kParts> limits;
  for (size_t part = 0; part < kParts; ++part) {
    cursors[part] = {first + (last - first) / kParts * part, 0};
    limits[part] = cursors[part].position + settling;
  }
  const bool starts_badly = machine.run(cursors, limits)[0] && first == 0;

  for (size_t part = 0; part < kParts; ++part) {
    limits[part] = part + 1 < kParts ? std::min(last, cursors[part + 1].position) : last;
    if (first > 0 || part > 0) {  // The scan's first part needed no guess.
      shortcuts[part].begin = cursors[part].position;
      cursors[part].state = 0;
    }
  }
  std::array<bool, kParts> faults = machine.run(cursors, limits);
  faults[0] = faults[0] || starts_badly;

  for (size_t part = 0; part < kParts; ++part) {
    const Cursor end = faults[part] ? Cursor{shortcuts[part].begin, 0} : cursors[part];
    shortcuts[part].end = end.position;
    shortcuts[part].mcus = static_cast<size_t>(end.state / kMcu);
  }
}

}  // namespace

std::vector<Shortcut> skim(const Scan& scan, size_t mcus, Bytes data, const Threads& threads) {
  const size_t pieces = std::min(threads.count, mcus / kFewestMcus);
  if (pieces == 0 || data.size == 0) {
    return {};
  }
  std::vector<Shortcut> shortcuts(pieces * kParts);
  const size_t bits = data.size * 8 - 8;  // The last byte may be padded.
  const auto work = [&](size_t piece) {
    skim_piece(scan, data, bits * piece / pieces, bits * (piece + 1) / pieces, bits * kMcusToSettle / mcus,
               &shortcuts[piece * kParts]);
  };
  if (pieces == 1) {
    work(0);
  } else {
    threads.run(pieces, work);
  }
  return shortcuts;
}

}  // namespace kiln::jpeg
