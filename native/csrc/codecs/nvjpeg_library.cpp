#include "codecs/nvjpeg_library.h"

#include <algorithm>

namespace kiln::nvjpeg {
namespace {

// Chroma is then upsampled as libjpeg does it, at no cost in speed.
constexpr unsigned kFlags = NVJPEG_FLAGS_UPSAMPLING_WITH_INTERPOLATION;

constexpr size_t kBufferStep = 1 << 20;

const char* describe(nvjpegStatus_t status) {
  switch (status) {
    case NVJPEG_STATUS_NOT_INITIALIZED:
      return "not initialized";
    case NVJPEG_STATUS_INVALID_PARAMETER:
      return "invalid parameter";
    case NVJPEG_STATUS_ALLOCATOR_FAILURE:
      return "out of memory";
    case NVJPEG_STATUS_EXECUTION_FAILED:
      return "execution failed";
    case NVJPEG_STATUS_ARCH_MISMATCH:
      return "this GPU is not supported";
    default:
      return "internal error";
  }
}

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) {
    throw Error(std::string(call) + " failed: " + cudaGetErrorString(status));
  }
}

void check(nvjpegStatus_t status, const char* call) {
  if (status != NVJPEG_STATUS_SUCCESS) {
    throw Error(std::string(call) + " failed: " + describe(status) + " (status " + std::to_string(status) + ")");
  }
}

bool accepts(nvjpegStatus_t status, const char* call) {
  switch (status) {
    case NVJPEG_STATUS_BAD_JPEG:
    case NVJPEG_STATUS_JPEG_NOT_SUPPORTED:
    case NVJPEG_STATUS_IMPLEMENTATION_NOT_SUPPORTED:
    case NVJPEG_STATUS_INCOMPLETE_BITSTREAM:
      return false;
    default:
      check(status, call);
      return true;
  }
}

const Library& Library::of(int device) {
  static std::mutex mutex;
  // Never destroyed: CUDA may have shut down before this library's destructors run.
  static auto& libraries = *new std::map<int, Library>;
  const std::lock_guard<std::mutex> lock(mutex);
  return libraries[device];
}

Library::Library() {
  KILN_CHECKED(nvjpegCreateEx, NVJPEG_BACKEND_DEFAULT, nullptr, nullptr, kFlags, cores.address());
  // A lane's buffers grow in these steps. Each time they do, the whole device has to wait.
  KILN_CHECKED(nvjpegSetDeviceMemoryPadding, kBufferStep, cores);
  KILN_CHECKED(nvjpegSetPinnedMemoryPadding, kBufferStep, cores);
  // The engines can be missing for many reasons: the model, a partition, a container without the video driver.
  nvjpegHandle_t handle = nullptr;
  if (nvjpegCreateEx(NVJPEG_BACKEND_HARDWARE, nullptr, nullptr, kFlags, &handle) == NVJPEG_STATUS_SUCCESS) {
    *hardware.address() = handle;
    unsigned units = 0;
    unsigned cores_in_each = 0;
    KILN_CHECKED(nvjpegGetHardwareDecoderInfo, handle, &units, &cores_in_each);
    engines = std::max(1u, units * cores_in_each);
  }
}

nvjpegImage_t image_of(const gpu::Planes& planes, int channels) {
  nvjpegImage_t image{};
  for (int channel = 0; channel < channels; ++channel) {
    image.channel[channel] = planes.data + channel * planes.plane_size;
    image.pitch[channel] = planes.row_size;
  }
  return image;
}

}  // namespace kiln::nvjpeg
