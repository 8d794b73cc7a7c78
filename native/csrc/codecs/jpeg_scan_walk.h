// Steps through the coded blocks of one scan.
#pragma once

#include <functional>
#include <vector>

#include "codecs/jpeg_huffman.h"

namespace kiln::jpeg {

struct Scan {
  enum class Kind { Sequential, FirstDc, RefinedDc, FirstAc, RefinedAc };

  struct Block {
    const HuffmanTable* dc = nullptr;
    const HuffmanTable* ac = nullptr;
    const HuffmanTable::Group* dc_groups = nullptr;  // These two are for sequential scans.
    const HuffmanTable::Group* ac_groups = nullptr;
  };

  Kind kind = Kind::Sequential;
  std::vector<Block> blocks;  // of one MCU
  size_t mcus = 0;
  unsigned first = 0;  // the band of coefficients
  unsigned last = 63;
  uint64_t* nonzero = nullptr;  // for AC scans: a bit for each coefficient of each block, set by the scans so far
};

// Threads that may share a sequential scan. They do not change the outcome.
struct Threads {
  size_t count = 1;
  std::function<void(size_t count, const std::function<void(size_t)>& work)> run;  // calls work(0) to work(count - 1)
};

// Returns how many bytes the MCUs from `begin` to `end` take. Throws if they are ill-formed or `data` is too short.
// `data` has no stuffed bytes, and kReadAhead readable bytes follow it.
size_t walk(const Scan& scan, size_t begin, size_t end, Bytes data, const Threads& threads);

}  // namespace kiln::jpeg
