// A lane decodes on a stream of its own, for one thread at a time. Each clears `accepted` where nvJPEG refuses a file.
#pragma once

#include "codecs/nvjpeg_library.h"

namespace kiln::nvjpeg {

class Stream {
 public:
  Stream();

  operator cudaStream_t() const { return stream_; }

  // Runs `enqueue`. What that puts on this stream comes after the work now on `caller`, because the outputs may be
  // recycled memory that this has yet to read, and before any work that is put there later.
  void run_within(cudaStream_t caller, const std::function<void()>& enqueue) const;

 private:
  gpu::Owned<cudaStream_t, cudaStreamDestroy> stream_;
};

// Asks nvJPEG what it makes of a header.
class Router {
 public:
  explicit Router(int device);

  bool suits_engines(gpu::Job& job);

 private:
  const Library& library_;
  gpu::Owned<nvjpegJpegStream_t, nvjpegJpegStreamDestroy> header_;
};

// Feeds the JPEG engines.
class HardwareLane {
 public:
  explicit HardwareLane(int device);

  // The jobs all have the same number of channels.
  void decode(gpu::Job* const* jobs, size_t count);

  Stream stream;

 private:
  bool submit(gpu::Job* const* jobs, size_t count);

  nvjpegHandle_t library_;
  gpu::Owned<nvjpegJpegState_t, nvjpegJpegStateDestroy> state_;
};

// Decodes on the CUDA cores.
class CoreLane {
 public:
  explicit CoreLane(int device);

  void decode(gpu::Job& job);

  Stream stream;

 private:
  struct Backend {
    Backend(nvjpegHandle_t library, nvjpegBackend_t kind);

    gpu::Owned<nvjpegJpegDecoder_t, nvjpegDecoderDestroy> decoder;
    gpu::Owned<nvjpegBufferPinned_t, nvjpegBufferPinnedDestroy> pinned;
    gpu::Owned<nvjpegBufferDevice_t, nvjpegBufferDeviceDestroy> scratch;
    gpu::Owned<nvjpegJpegState_t, nvjpegJpegStateDestroy> state;
  };

  bool submit(const gpu::Job& job);

  nvjpegHandle_t library_;
  Backend huffman_on_host_;
  Backend huffman_on_device_;
  gpu::Owned<nvjpegJpegStream_t, nvjpegJpegStreamDestroy> file_;
  gpu::Owned<nvjpegDecodeParams_t, nvjpegDecodeParamsDestroy> options_;
};

}  // namespace kiln::nvjpeg
