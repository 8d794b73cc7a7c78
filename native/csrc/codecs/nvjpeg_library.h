// The errors and handles of CUDA and nvJPEG.
#pragma once

#include <cuda_runtime_api.h>
#include <nvjpeg.h>

#include "codecs/gpu.h"

namespace kiln::nvjpeg {

void check(cudaError_t status, const char* call);
void check(nvjpegStatus_t status, const char* call);

#define KILN_CHECKED(function, ...) ::kiln::nvjpeg::check(function(__VA_ARGS__), #function)

// False if the call refused its input. Throws if it failed for a reason that another input would meet too.
bool accepts(nvjpegStatus_t status, const char* call);

#define KILN_ACCEPTS(function, ...) ::kiln::nvjpeg::accepts(function(__VA_ARGS__), #function)

// A device's handles, which all threads share.
struct Library {
  // The device must be current.
  static const Library& of(int device);

  Library();

  gpu::Owned<nvjpegHandle_t, nvjpegDestroy> cores;
  gpu::Owned<nvjpegHandle_t, nvjpegDestroy> hardware;  // null if the GPU has no JPEG engines
  size_t engines = 0;
};

nvjpegImage_t image_of(const gpu::Planes& planes, int channels);

}  // namespace kiln::nvjpeg
