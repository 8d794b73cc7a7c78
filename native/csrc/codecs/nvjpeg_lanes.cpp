#include "codecs/nvjpeg_lanes.h"

#include <algorithm>

namespace kiln::nvjpeg {
namespace {

// libjpeg upsamples the chroma of narrower images in another way.
constexpr int64_t kNarrowestImage = 5;

// From about this size of file, Huffman decoding is faster on the device than on the host.
constexpr size_t kDeviceHuffmanSize = 200'000;

// Makes later work on `waiter` wait for what is on `awaited` now. The host does not wait.
void order_streams(cudaStream_t awaited, cudaStream_t waiter) {
  gpu::Owned<cudaEvent_t, cudaEventDestroy> event;
  KILN_CHECKED(cudaEventCreateWithFlags, event.address(), cudaEventDisableTiming);
  KILN_CHECKED(cudaEventRecord, event, awaited);
  KILN_CHECKED(cudaStreamWaitEvent, waiter, event, 0);
}

nvjpegOutputFormat_t format_of(const gpu::Job& job) {
  return job.shape.channels == 1 ? NVJPEG_OUTPUT_Y : NVJPEG_OUTPUT_RGB;
}

}  // namespace

Stream::Stream() {
  KILN_CHECKED(cudaStreamCreateWithFlags, stream_.address(), cudaStreamNonBlocking);
}

void Stream::run_within(cudaStream_t caller, const std::function<void()>& enqueue) const {
  order_streams(caller, stream_);
  try {
    enqueue();
    order_streams(stream_, caller);
  } catch (...) {
    cudaStreamSynchronize(stream_);  // The caller is about to free the outputs.
    throw;
  }
}

Router::Router(int device) : library_(Library::of(device)) {
  KILN_CHECKED(nvjpegJpegStreamCreate, library_.cores, header_.address());
}

bool Router::suits_engines(gpu::Job& job) {
  nvjpegChromaSubsampling_t subsampling = NVJPEG_CSS_UNKNOWN;
  // nvJPEG would take time over all that it is given.
  const size_t size = std::min(job.file.size, job.layout.header_size + 64);
  if (nvjpegJpegStreamParseHeader(library_.cores, job.file.data, size, header_) == NVJPEG_STATUS_SUCCESS) {
    KILN_CHECKED(nvjpegJpegStreamGetChromaSubsampling, header_, &subsampling);
  }
  job.accepted = subsampling != NVJPEG_CSS_UNKNOWN && job.shape.width >= kNarrowestImage;
  int refusal = 1;
  if (job.accepted && job.layout.is_one_baseline_scan && library_.engines > 0) {
    KILN_ACCEPTS(nvjpegDecodeBatchedSupported, library_.hardware, header_, &refusal);
  }
  return refusal == 0;
}

HardwareLane::HardwareLane(int device) : library_(Library::of(device).hardware) {
  KILN_CHECKED(nvjpegJpegStateCreate, library_, state_.address());
}

void HardwareLane::decode(gpu::Job* const* jobs, size_t count) {
  if (submit(jobs, count)) {
    return;
  }
  if (count == 1) {
    jobs[0]->accepted = false;
    return;
  }
  // nvJPEG does not say which file it refused.
  decode(jobs, count / 2);
  decode(jobs + count / 2, count - count / 2);
}

bool HardwareLane::submit(gpu::Job* const* jobs, size_t count) {
  std::vector<const uint8_t*> files(count);
  std::vector<size_t> sizes(count);
  std::vector<nvjpegImage_t> outputs(count);
  for (size_t i = 0; i < count; ++i) {
    files[i] = jobs[i]->file.data;
    sizes[i] = jobs[i]->file.size;
    outputs[i] = image_of(jobs[i]->output, jobs[i]->shape.channels);
  }
  // The engines do not obey a stream's waits, so the host has to. This also frees the state from the last batch.
  KILN_CHECKED(cudaStreamSynchronize, stream);
  KILN_CHECKED(nvjpegDecodeBatchedInitialize, library_, state_, static_cast<int>(count), 1, format_of(*jobs[0]));
  return KILN_ACCEPTS(nvjpegDecodeBatched, library_, state_, files.data(), sizes.data(), outputs.data(), stream);
}

CoreLane::Backend::Backend(nvjpegHandle_t library, nvjpegBackend_t kind) {
  KILN_CHECKED(nvjpegDecoderCreate, library, kind, decoder.address());
  KILN_CHECKED(nvjpegBufferPinnedCreate, library, nullptr, pinned.address());
  KILN_CHECKED(nvjpegBufferDeviceCreate, library, nullptr, scratch.address());
  KILN_CHECKED(nvjpegDecoderStateCreate, library, decoder, state.address());
  KILN_CHECKED(nvjpegStateAttachPinnedBuffer, state, pinned);
  KILN_CHECKED(nvjpegStateAttachDeviceBuffer, state, scratch);
}

CoreLane::CoreLane(int device)
    : library_(Library::of(device).cores),
      huffman_on_host_(library_, NVJPEG_BACKEND_HYBRID),
      huffman_on_device_(library_, NVJPEG_BACKEND_GPU_HYBRID) {
  KILN_CHECKED(nvjpegJpegStreamCreate, library_, file_.address());
  KILN_CHECKED(nvjpegDecodeParamsCreate, library_, options_.address());
}

void CoreLane::decode(gpu::Job& job) {
  if (!submit(job)) {
    job.accepted = false;
  }
}

bool CoreLane::submit(const gpu::Job& job) {
  // The host's buffers are in use until the last image has reached the device.
  KILN_CHECKED(cudaStreamSynchronize, stream);
  // A kernel that strays on a damaged scan would break the process's CUDA context.
  const bool on_device = job.is_trusted && job.file.size >= kDeviceHuffmanSize && job.layout.is_one_baseline_scan;
  Backend& backend = on_device ? huffman_on_device_ : huffman_on_host_;
  nvjpegImage_t output = image_of(job.output, job.shape.channels);
  KILN_CHECKED(nvjpegDecodeParamsSetOutputFormat, options_, format_of(job));
  // The device may fetch the scan after the caller has freed the file, so nvJPEG keeps a copy for it.
  const int copies_file = on_device;
  return KILN_ACCEPTS(nvjpegJpegStreamParse, library_, job.file.data, job.file.size, 0, copies_file, file_) &&
         KILN_ACCEPTS(nvjpegDecodeJpegHost, library_, backend.decoder, backend.state, options_, file_) &&
         KILN_ACCEPTS(nvjpegDecodeJpegTransferToDevice, library_, backend.decoder, backend.state, file_, stream) &&
         KILN_ACCEPTS(nvjpegDecodeJpegDevice, library_, backend.decoder, backend.state, &output, stream);
}

}  // namespace kiln::nvjpeg
