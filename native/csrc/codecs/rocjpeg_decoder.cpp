#include "codecs/rocjpeg_decoder.h"

#include <hip/hip_runtime_api.h>
#include <rocjpeg/rocjpeg.h>

#include <algorithm>
#include <deque>

namespace kiln::rocjpeg {
namespace {

using gpu::Job;

constexpr int64_t kShortestSide = 64;

// rocJPEG's kernels store whole tiles, past the edges of an image.
constexpr int64_t kAlignment = 16;

void check(RocJpegStatus status, const char* call) {
  if (status != ROCJPEG_STATUS_SUCCESS) {
    throw Error(std::string(call) + " failed: " + rocJpegGetErrorName(status));
  }
}

// False if the call refused a file. Throws if it failed for another reason.
bool accepts(RocJpegStatus status, const char* call) {
  if (status == ROCJPEG_STATUS_BAD_JPEG || status == ROCJPEG_STATUS_JPEG_NOT_SUPPORTED) {
    return false;
  }
  check(status, call);
  return true;
}

// Files with one output format, as the arrays that rocJPEG takes.
struct Batch {
  RocJpegOutputFormat format;
  std::vector<Job*> jobs{};
  std::vector<RocJpegStreamHandle> files{};
};

class Decoder {
 public:
  explicit Decoder(int device) {
    check(rocJpegCreate(ROCJPEG_BACKEND_HARDWARE, device, handle_.address()), "rocJpegCreate");
  }

  // The parsed file, which lasts until `slot` is used again, or null if the hardware cannot decode it.
  RocJpegStreamHandle parse(const Job& job, size_t slot) {
    files_.resize(std::max(files_.size(), slot + 1));
    auto& file = files_[slot];
    if (file == nullptr) {
      check(rocJpegStreamCreate(file.address()), "rocJpegStreamCreate");
    }
    if (!accepts(rocJpegStreamParse(job.file.data, job.file.size, file), "rocJpegStreamParse")) {
      return nullptr;
    }
    uint8_t components = 0;
    RocJpegChromaSubsampling subsampling = ROCJPEG_CSS_UNKNOWN;
    uint32_t widths[ROCJPEG_MAX_COMPONENT] = {};
    uint32_t heights[ROCJPEG_MAX_COMPONENT] = {};
    check(rocJpegGetImageInfo(handle_, file, &components, &subsampling, widths, heights), "rocJpegGetImageInfo");
    const bool fits_output = widths[0] == job.shape.width && heights[0] == job.shape.height;
    if (!fits_output || subsampling == ROCJPEG_CSS_411 || subsampling == ROCJPEG_CSS_UNKNOWN) {
      return nullptr;
    }
    return file;
  }

  void decode(Batch& batch) {
    if (batch.jobs.empty()) {
      return;
    }
    // Early releases read one set of parameters for the batch, and later ones a set for each image.
    RocJpegDecodeParams whole_image{};
    whole_image.output_format = batch.format;
    const std::vector<RocJpegDecodeParams> parameters(batch.jobs.size(), whole_image);
    std::vector<RocJpegImage> outputs;
    for (const Job* job : batch.jobs) {
      RocJpegImage& image = outputs.emplace_back();
      for (int channel = 0; channel < job->shape.channels; ++channel) {
        image.channel[channel] = job->output.data + channel * job->output.plane_size;
        image.pitch[channel] = static_cast<uint32_t>(job->output.row_size);
      }
    }
    const int count = static_cast<int>(outputs.size());
    if (accepts(rocJpegDecodeBatched(handle_, batch.files.data(), count, parameters.data(), outputs.data()),
                "rocJpegDecodeBatched")) {
      return;
    }
    // The largest size depends on the GPU, and only decoding reveals it.
    for (size_t i = 0; i < outputs.size(); ++i) {
      batch.jobs[i]->accepted =
          accepts(rocJpegDecode(handle_, batch.files[i], &whole_image, &outputs[i]), "rocJpegDecode");
    }
  }

 private:
  gpu::Owned<RocJpegHandle, rocJpegDestroy> handle_;
  std::deque<gpu::Owned<RocJpegStreamHandle, rocJpegStreamDestroy>> files_;
};

// rocJPEG's parser checks few bounds, so scans are checked before it sees them.
void read_files(std::vector<Job>& jobs, const gpu::Call& call) {
  std::atomic<size_t> next{0};
  call.run_workers(std::min(jobs.size(), call.threads), [&](size_t) {
    for (size_t i = next++; i < jobs.size(); i = next++) {
      Job& job = jobs[i];
      gpu::read_header(job, call);
      job.accepted = job.accepted && job.layout.is_one_baseline_scan &&
                     std::min(job.shape.width, job.shape.height) >= kShortestSide;
      if (job.accepted && call.checks_scans) {
        gpu::check_scans(job);
      }
    }
  });
}

}  // namespace

void decode(std::vector<Job>& jobs, const gpu::Call& call) {
  const gpu::Lease<Decoder> decoder(call.device);
  read_files(jobs, call);

  Batch gray{ROCJPEG_OUTPUT_Y};
  Batch colour{ROCJPEG_OUTPUT_RGB_PLANAR};
  for (size_t i = 0; i < jobs.size(); ++i) {
    const RocJpegStreamHandle file = jobs[i].accepted ? decoder->parse(jobs[i], i) : nullptr;
    jobs[i].accepted = file != nullptr;
    if (file != nullptr) {
      Batch& batch = jobs[i].shape.channels == 1 ? gray : colour;
      batch.jobs.push_back(&jobs[i]);
      batch.files.push_back(file);
    }
  }
  call.allocate_outputs(kAlignment);

  // The outputs may be recycled memory that work on the caller's stream has yet to read. rocJPEG takes no stream: it
  // writes on a private one, and waits for that before it returns.
  const hipError_t status = hipStreamSynchronize(static_cast<hipStream_t>(call.stream));
  if (status != hipSuccess) {
    throw Error(std::string("hipStreamSynchronize failed: ") + hipGetErrorString(status));
  }
  decoder->decode(gray);
  decoder->decode(colour);
}

}  // namespace kiln::rocjpeg
