#include "codecs/exif.h"
#include "abi/abi.h"

namespace kiln {
namespace {

int64_t exif_orientation(const Tensor& data) {
  return exif::orientation(bytes_of(data));
}

KILN_OPERATOR(exif_orientation, "(Tensor data) -> int")

}  // namespace
}  // namespace kiln
