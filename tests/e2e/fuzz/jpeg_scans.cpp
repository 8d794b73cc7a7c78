#include "codecs/jpeg_scans.h"

#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // What earlier files left in a checker must not change its verdict.
  static kiln::jpeg::ScanChecker used;
  const bool is_whole = kiln::jpeg::ScanChecker().is_whole({data, size});
  kiln::expect(is_whole == used.is_whole({data, size}));
  // Nor must the number of threads.
  const auto in_reverse = [](size_t count, const std::function<void(size_t)>& work) {
    while (count > 0) {
      work(--count);
    }
  };
  kiln::expect(is_whole == used.is_whole({data, size}, {3, in_reverse}));
  try {
    kiln::expect(kiln::jpeg::read_layout({data, size}).header_size <= size);
  } catch (const kiln::Error&) {
    kiln::expect(!is_whole);
  }
  return 0;
}
