#include "codecs/exif.h"
#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const int orientation = kiln::exif::orientation({data, size});
  kiln::expect(orientation >= 1 && orientation <= 8);
  return 0;
}
