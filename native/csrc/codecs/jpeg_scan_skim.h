// Walks several parts of a sequential scan at once on one thread, and further parts on other threads.
//
// Each step of a walk waits for the one before, which leaves most of a core idle. But Huffman codes fall into step by
// themselves: a walk that starts anywhere soon finds the true MCUs. So each part starts from a guess, and is used only
// if the true walk arrives at exactly that bit.
#pragma once

#include <vector>

#include "codecs/jpeg_scan_walk.h"

namespace kiln::jpeg {

// If an MCU starts at bit `begin`, then `mcus` well-formed ones reach from there to bit `end`.
struct Shortcut {
  size_t begin = 0;
  size_t end = 0;
  size_t mcus = 0;
};

// `data` is as for walk(), and is expected to hold `mcus`. The shortcuts are in order, and may be empty.
std::vector<Shortcut> skim(const Scan& scan, size_t mcus, Bytes data, const Threads& threads);

}  // namespace kiln::jpeg
