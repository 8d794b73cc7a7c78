#include "bindings/gpu.h"
#include "codecs/rocjpeg_decoder.h"

namespace kiln {
namespace {

KILN_GPU_DECODER("torch_hip", rocjpeg::decode)

}  // namespace
}  // namespace kiln
