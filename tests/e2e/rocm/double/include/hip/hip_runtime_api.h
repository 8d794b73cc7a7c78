// The part of HIP that the decoder uses.
#pragma once

#ifndef __HIP_PLATFORM_AMD__
#error "HIP's headers need a platform"
#endif

extern "C" {

enum [[nodiscard]] hipError_t { hipSuccess = 0, hipErrorInvalidHandle = 400 };
using hipStream_t = struct ihipStream_t*;

hipError_t hipStreamSynchronize(hipStream_t stream);
const char* hipGetErrorString(hipError_t error);
}
