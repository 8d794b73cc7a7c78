#include "codecs/nvjpeg_decoder.h"

#include <cuda_runtime_api.h>
#include <nvjpeg.h>

#include <map>
#include <memory>
#include <mutex>

#include "codecs/jpeg_decoder.h"

namespace kiln::nvjpeg {
namespace {

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) {
    throw Error(std::string(call) + " failed: " + cudaGetErrorString(status));
  }
}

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

void check(nvjpegStatus_t status, const char* call) {
  if (status != NVJPEG_STATUS_SUCCESS) {
    throw Error(std::string(call) + " failed: " + describe(status) + " (status " + std::to_string(status) + ")");
  }
}

bool blames_the_file(nvjpegStatus_t status) {
  return status == NVJPEG_STATUS_BAD_JPEG || status == NVJPEG_STATUS_JPEG_NOT_SUPPORTED ||
         status == NVJPEG_STATUS_INCOMPLETE_BITSTREAM;
}

template <typename Handle, auto destroy>
struct Destroy {
  void operator()(Handle handle) const { destroy(handle); }
};

template <typename Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, destroy>>;

// Makes later work on `waiter` wait for what is on `awaited` now. The host does not wait.
void order_streams(cudaStream_t awaited, cudaStream_t waiter) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  const Owned<cudaEvent_t, cudaEventDestroy> owner(event);
  check(cudaEventRecord(event, awaited), "cudaEventRecord");
  check(cudaStreamWaitEvent(waiter, event, 0), "cudaStreamWaitEvent");
}

// The decoder of one device, which must be current whenever it is used.
class Decoder {
 public:
  Decoder() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    stream_.reset(stream);
    nvjpegHandle_t handle = nullptr;
    check(nvjpegCreateSimple(&handle), "nvjpegCreateSimple");
    handle_.reset(handle);
    nvjpegJpegState_t state = nullptr;
    check(nvjpegJpegStateCreate(handle, &state), "nvjpegJpegStateCreate");
    state_.reset(state);
  }

  void decode(std::vector<Job>& jobs, cudaStream_t caller) {
    const std::lock_guard<std::mutex> lock(mutex_);
    // The outputs may be recycled memory that work on the caller's stream has yet to read.
    order_streams(caller, stream_.get());
    try {
      for (Job& job : jobs) {
        job.accepted = job.accepted && knows_subsampling(job.file) && decode_one(job);
      }
      order_streams(stream_.get(), caller);
    } catch (...) {
      cudaStreamSynchronize(stream_.get());  // The caller is about to free the outputs.
      throw;
    }
  }

 private:
  bool knows_subsampling(Bytes file) const {
    int components = 0;
    nvjpegChromaSubsampling_t subsampling = NVJPEG_CSS_UNKNOWN;
    int widths[NVJPEG_MAX_COMPONENT];
    int heights[NVJPEG_MAX_COMPONENT];
    const nvjpegStatus_t status =
        nvjpegGetImageInfo(handle_.get(), file.data, file.size, &components, &subsampling, widths, heights);
    return status == NVJPEG_STATUS_SUCCESS && subsampling != NVJPEG_CSS_UNKNOWN;
  }

  bool decode_one(const Job& job) {
    nvjpegImage_t output{};
    for (int channel = 0; channel < job.shape.channels; ++channel) {
      output.channel[channel] = job.planes + channel * job.shape.height * job.shape.width;
      output.pitch[channel] = static_cast<size_t>(job.shape.width);
    }
    // The state's host buffer is in use until the previous image has reached the device.
    check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
    const nvjpegStatus_t status =
        nvjpegDecode(handle_.get(), state_.get(), job.file.data, job.file.size,
                     job.shape.channels == 1 ? NVJPEG_OUTPUT_Y : NVJPEG_OUTPUT_RGB, &output, stream_.get());
    if (blames_the_file(status)) {
      return false;
    }
    check(status, "nvjpegDecode");
    return true;
  }

  std::mutex mutex_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<nvjpegHandle_t, nvjpegDestroy> handle_;
  Owned<nvjpegJpegState_t, nvjpegJpegStateDestroy> state_;
};

Decoder& decoder_for(int device) {
  static std::mutex mutex;
  // Never destroyed: CUDA may have shut down before this library's destructors run.
  static auto& decoders = *new std::map<int, Decoder>;
  const std::lock_guard<std::mutex> lock(mutex);
  return decoders[device];
}

}  // namespace

Job plan(Bytes file, ReadMode mode) {
  const jpeg::Header header = jpeg::read_header(file, mode);
  return {file, header.shape, header.is_ordinary};
}

void decode(std::vector<Job>& jobs, int device, void* caller_stream) {
  check(cudaSetDevice(device), "cudaSetDevice");
  decoder_for(device).decode(jobs, static_cast<cudaStream_t>(caller_stream));
}

}  // namespace kiln::nvjpeg
