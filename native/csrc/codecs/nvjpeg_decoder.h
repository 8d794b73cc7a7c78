#pragma once

#include <vector>

#include "codecs/image.h"

namespace kiln::nvjpeg {

struct Job {
  Bytes file;
  Shape shape;
  bool accepted;              // false if the file is left to the CPU decoder
  uint8_t* planes = nullptr;  // device memory for (C, H, W), which the caller gives to each accepted job
};

// Reads the header on the CPU, and throws as the CPU decoder would.
Job plan(Bytes file, ReadMode mode);

// Decodes after the work already on `caller_stream` (a cudaStream_t), and before any that is queued there later.
// Clears `accepted` where nvJPEG refuses a file. Any thread may call it.
void decode(std::vector<Job>& jobs, int device, void* caller_stream);

}  // namespace kiln::nvjpeg
