#pragma once

#include "codecs/gpu.h"

namespace kiln::rocjpeg {

// Waits for the caller's stream, and returns when the images are complete. Any thread may call, after `load`.
void decode(std::vector<gpu::Job>& jobs, const gpu::Call& call);

}  // namespace kiln::rocjpeg
