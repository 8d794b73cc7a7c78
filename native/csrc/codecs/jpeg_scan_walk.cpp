#include "codecs/jpeg_scan_walk.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

#include "codecs/jpeg_scan_skim.h"

namespace kiln::jpeg {
namespace {

using Group = HuffmanTable::Group;

constexpr unsigned kCoefficients = 64;

unsigned lowest_bit(uint64_t bits) {
#ifdef _MSC_VER
  unsigned long index = 0;
  _BitScanForward64(&index, bits);
  return index;
#else
  return static_cast<unsigned>(__builtin_ctzll(bits));
#endif
}

unsigned count_bits(uint64_t bits) {
  bits -= (bits >> 1) & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333);
  return static_cast<unsigned>((((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101) >> 56);
}

void skip_dc(BitReader& reader, const HuffmanTable& table) {
  reader.refill();
  reader.drop(table.read(reader));
}

void skip_sequential_block(BitReader& reader, const Scan::Block& block) {
  skip_dc(reader, *block.dc);
  for (unsigned next = 1; next < kCoefficients;) {
    // The bits of a lookup are ready before the refill, which keeps that off the chain of dependent loads.
    Group group = block.ac_groups[reader.peek(HuffmanTable::kWindow)];
    reader.refill();
    const auto fits = [&] { return next + group.advance % Group::kEndsBlock <= kCoefficients; };
    if (!fits()) {
      group = block.ac->one_symbol(reader.peek(16));
      require(fits(), "a bad AC symbol");
    }
    reader.drop(group.bits);
    next += group.advance;
  }
}

size_t walk_sequential(const Scan& scan, size_t mcus, Bytes data, const Threads& threads) {
  BitReader reader(data.data, 0);
  const auto walk_until = [&](size_t position) {
    for (; mcus > 0 && reader.position() < position; --mcus) {
      for (const Scan::Block& block : scan.blocks) {
        skip_sequential_block(reader, block);
      }
    }
  };
  const size_t bits = data.size * 8;
  for (const Shortcut& shortcut : skim(scan, mcus, data, threads)) {
    if (shortcut.end <= bits) {
      walk_until(shortcut.begin);
      if (reader.position() == shortcut.begin && shortcut.mcus <= mcus) {
        reader = BitReader(data.data, shortcut.end);
        mcus -= shortcut.mcus;
      }
    }
  }
  walk_until(bits);
  require(mcus == 0 && reader.position() <= bits, "the scan ends early");
  return (reader.position() + 7) / 8;
}

// The number of blocks, this one included, that an end-of-band symbol covers.
unsigned read_band_run(BitReader& reader, unsigned exponent) {
  const unsigned extra = reader.peek(16) >> (16 - exponent);
  reader.drop(exponent);
  return (1u << exponent) + extra;
}

// Both return how many later blocks have no symbols in this scan.
unsigned skip_first_band(BitReader& reader, const Scan& scan, uint64_t& nonzero) {
  for (unsigned next = scan.first; next <= scan.last; ++next) {
    reader.refill();
    const unsigned symbol = scan.blocks[0].ac->read(reader);
    const unsigned size = symbol & 15;
    if (size == 0 && symbol != kSixteenZeros) {
      return read_band_run(reader, symbol >> 4) - 1;
    }
    next += symbol >> 4;
    require(next <= scan.last && size <= kLargestAcSize, "a bad AC symbol");
    nonzero |= static_cast<uint64_t>(size != 0) << next;
    reader.drop(size);
  }
  return 0;
}

// Runs count only zero coefficients. Each of the others that is passed takes one bit of correction.
unsigned skip_refined_band(BitReader& reader, const Scan& scan, uint64_t band, uint64_t& nonzero) {
  uint64_t zeros = band & ~nonzero;
  for (unsigned next = scan.first; next <= scan.last;) {
    reader.refill();
    const unsigned symbol = scan.blocks[0].ac->read(reader);
    const unsigned run = symbol >> 4;
    const unsigned size = symbol & 15;
    if (size == 0 && symbol != kSixteenZeros) {
      const unsigned blocks = read_band_run(reader, run);
      reader.skip(count_bits((nonzero & band) >> next));
      return blocks - 1;
    }
    for (unsigned passed = 0; passed < run; ++passed) {
      zeros &= zeros - 1;
    }
    require(size <= 1 && zeros != 0, "a bad AC refinement");
    const unsigned landing = lowest_bit(zeros);
    zeros &= zeros - 1;
    nonzero |= static_cast<uint64_t>(size) << landing;
    const unsigned bits = size + landing - next - run;
    if (bits <= 40) {
      reader.drop(bits);
    } else {
      reader.skip(bits);
    }
    next = landing + 1;
  }
  return 0;
}

template <typename SkipMcu>
size_t walk_mcus(size_t begin, size_t end, Bytes data, SkipMcu skip_mcu) {
  BitReader reader(data.data, 0);
  for (size_t mcu = begin; mcu < end; ++mcu) {
    skip_mcu(reader, mcu);
    require(reader.position() <= data.size * 8, "the scan ends early");
  }
  return (reader.position() + 7) / 8;
}

size_t walk_bands(const Scan& scan, size_t begin, size_t end, Bytes data) {
  const uint64_t band = (~uint64_t{0} << scan.first) & (~uint64_t{0} >> (63 - scan.last));
  const bool refines = scan.kind == Scan::Kind::RefinedAc;
  unsigned run = 0;
  const size_t size = walk_mcus(begin, end, data, [&](BitReader& reader, size_t block) {
    uint64_t nonzero = scan.nonzero[block];
    if (run == 0) {
      run = refines ? skip_refined_band(reader, scan, band, nonzero) : skip_first_band(reader, scan, nonzero);
      scan.nonzero[block] = nonzero;
      return;
    }
    --run;
    if (refines) {
      reader.skip(count_bits(nonzero & band));
    }
  });
  require(run == 0, "a run of blocks passes the end");
  return size;
}

}  // namespace

size_t walk(const Scan& scan, size_t begin, size_t end, Bytes data, const Threads& threads) {
  switch (scan.kind) {
    case Scan::Kind::Sequential:
      return walk_sequential(scan, end - begin, data, threads);
    case Scan::Kind::FirstDc:
      return walk_mcus(begin, end, data, [&](BitReader& reader, size_t) {
        for (const Scan::Block& block : scan.blocks) {
          skip_dc(reader, *block.dc);
        }
      });
    case Scan::Kind::RefinedDc:
      return walk_mcus(begin, end, data,
                       [&](BitReader& reader, size_t) { reader.skip(static_cast<unsigned>(scan.blocks.size())); });
    default:
      return walk_bands(scan, begin, end, data);
  }
}

}  // namespace kiln::jpeg
