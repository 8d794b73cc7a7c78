// Note [checking scans]
// GPU decoders do not say when a scan ends too early. nvJPEG reports success, and where its hardware engines stopped,
// the image has the pixels of an earlier one. So the CPU steps through the Huffman codes, which costs a fraction of
// decoding them. A file that is not strictly well-formed goes to libjpeg, which either decodes it or names the fault.
#pragma once

#include <array>
#include <vector>

#include "codecs/jpeg_scan_walk.h"

namespace kiln::jpeg {

struct Layout {
  size_t header_size = 0;             // up to the first scan's data
  bool is_one_baseline_scan = false;  // which is all that hardware engines decode
};

// Throws unless well-formed segments lead to a scan.
Layout read_layout(Bytes file);

// Keeps tables and buffers from one file to the next. For one thread at a time.
class ScanChecker {
 public:
  // Whether the scans hold every bit of every coefficient.
  bool is_whole(Bytes file, const Threads& threads = {});

 private:
  class Pass;

  std::array<HuffmanTable, 8> tables_;  // four for DC, then four for AC
  std::vector<uint8_t> unstuffed_;
};

}  // namespace kiln::jpeg
