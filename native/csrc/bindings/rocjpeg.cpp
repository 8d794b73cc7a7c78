#include "bindings/gpu.h"
#include "codecs/rocjpeg_decoder.h"
#include "codecs/rocjpeg_library.h"

namespace kiln {
namespace {

void load_and_decode(std::vector<gpu::Job>& jobs, const gpu::Call& call) {
  // A library's dependencies are searched too, so this finds the very HIP runtime that torch uses.
  rocjpeg::load([](const char* name) { return find_in_loaded_library("torch_hip", name); });
  rocjpeg::decode(jobs, call);
}

KILN_GPU_DECODER("torch_hip", load_and_decode)

}  // namespace
}  // namespace kiln
