#include <libdeflate.h>
#include <torch/library.h>

#include <sstream>

#if __has_include(<openssl/ssl.h>)
#error the headers of the host, or of what Python itself uses, are in sight
#endif

namespace {

int64_t checksum(std::string text) {
  TORCH_CHECK(!text.empty(), "nothing to sum");
  std::ostringstream copy;  // its constructor is newer than manylinux_2_28's libstdc++
  copy << text;
  return libdeflate_crc32(0, copy.str().data(), text.size());
}

}  // namespace

TORCH_LIBRARY(legacy, library) {
  library.def("checksum", &checksum);
}
