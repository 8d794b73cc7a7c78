#pragma once

#include "codecs/gpu.h"

namespace kiln::nvjpeg {

// Decodes after the work already on the caller's stream, and before any that is put there later. Any thread may call.
void decode(std::vector<gpu::Job>& jobs, const gpu::Call& call);

}  // namespace kiln::nvjpeg
