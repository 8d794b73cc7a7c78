#pragma once

#include "codecs/gpu.h"

namespace kiln::nvjpeg {

// Encodes planes of the current device on `stream`, into the device memory that `allocate` gives for the file's size.
// Returns false, without allocating, if nvJPEG refuses the image. Any thread may call.
bool encode(const gpu::Planes& planes, const Shape& shape, int quality, int device, void* stream,
            const std::function<uint8_t*(size_t)>& allocate);

}  // namespace kiln::nvjpeg
