#include <torch/library.h>

namespace {

int64_t twice(int64_t number) {
  TORCH_CHECK(number >= 0, "negative, says ", __FILE__);
  return 2 * number;
}

}  // namespace

TORCH_LIBRARY(kernel, library) {
  library.def("twice", &twice);
}
