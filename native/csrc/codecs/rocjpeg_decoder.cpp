#include "codecs/rocjpeg_decoder.h"

#include <algorithm>
#include <deque>

#include "codecs/rocjpeg_library.h"

namespace kiln::rocjpeg {
namespace {

using gpu::Job;

constexpr int64_t kShortestSide = 64;

// rocJPEG's kernels store whole tiles, past the edges of an image.
constexpr int64_t kAlignment = 16;

void check(Status status, const char* call) {
  if (status != Status::kSuccess) {
    throw Error(std::string(call) + " failed: " + library().error_name(status));
  }
}

// False if the call refused a file. Throws if it failed for another reason.
bool accepts(Status status, const char* call) {
  if (status == Status::kBadJpeg || status == Status::kJpegNotSupported) {
    return false;
  }
  check(status, call);
  return true;
}

// Files with one output format, as the arrays that rocJPEG takes.
struct Batch {
  Format format;
  std::vector<Job*> jobs{};
  std::vector<Handle> files{};
};

class Decoder {
 public:
  explicit Decoder(int device) {
    check(library().create(Backend::kHardware, device, handle_.address()), "rocJpegCreate");
  }

  // The parsed file, which lasts until `slot` is used again, or null if the hardware cannot decode it.
  Handle parse(const Job& job, size_t slot) {
    files_.resize(std::max(files_.size(), slot + 1));
    auto& file = files_[slot];
    if (file == nullptr) {
      check(library().create_file(file.address()), "rocJpegStreamCreate");
    }
    if (!accepts(library().parse(job.file.data, job.file.size, file), "rocJpegStreamParse")) {
      return nullptr;
    }
    uint8_t components = 0;
    Subsampling subsampling = Subsampling::kUnknown;
    uint32_t widths[kMaxComponents] = {};
    uint32_t heights[kMaxComponents] = {};
    check(library().describe(handle_, file, &components, &subsampling, widths, heights), "rocJpegGetImageInfo");
    const bool fits_output = widths[0] == job.shape.width && heights[0] == job.shape.height;
    if (!fits_output || subsampling == Subsampling::k411 || subsampling == Subsampling::kUnknown) {
      return nullptr;
    }
    return file;
  }

  void decode(Batch& batch) {
    if (batch.jobs.empty()) {
      return;
    }
    // Early releases read one set of parameters for the batch, and later ones a set for each image.
    Parameters whole_image{};
    whole_image.format = batch.format;
    const std::vector<Parameters> parameters(batch.jobs.size(), whole_image);
    std::vector<Output> outputs;
    for (const Job* job : batch.jobs) {
      Output& image = outputs.emplace_back();
      for (int channel = 0; channel < job->shape.channels; ++channel) {
        image.planes[channel] = job->output.data + channel * job->output.plane_size;
        image.row_sizes[channel] = static_cast<uint32_t>(job->output.row_size);
      }
    }
    const int count = static_cast<int>(outputs.size());
    if (accepts(library().decode_batch(handle_, batch.files.data(), count, parameters.data(), outputs.data()),
                "rocJpegDecodeBatched")) {
      return;
    }
    // The largest size depends on the GPU, and only decoding reveals it.
    for (size_t i = 0; i < outputs.size(); ++i) {
      batch.jobs[i]->accepted =
          accepts(library().decode(handle_, batch.files[i], &whole_image, &outputs[i]), "rocJpegDecode");
    }
  }

 private:
  static void destroy(Handle decoder) { library().destroy(decoder); }
  static void destroy_file(Handle file) { library().destroy_file(file); }

  gpu::Owned<Handle, destroy> handle_;
  std::deque<gpu::Owned<Handle, destroy_file>> files_;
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

  Batch gray{Format::kGray};
  Batch colour{Format::kRgbPlanar};
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Handle file = jobs[i].accepted ? decoder->parse(jobs[i], i) : nullptr;
    jobs[i].accepted = file != nullptr;
    if (file != nullptr) {
      Batch& batch = jobs[i].shape.channels == 1 ? gray : colour;
      batch.jobs.push_back(&jobs[i]);
      batch.files.push_back(file);
    }
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    call.allocate_output(i, kAlignment);
  }

  // The outputs may be recycled memory that work on the caller's stream has yet to read. rocJPEG takes no stream: it
  // writes on a private one, and waits for that before it returns.
  const HipStatus status = library().wait_for_stream(call.stream);
  if (status != HipStatus::kSuccess) {
    throw Error(std::string("hipStreamSynchronize failed: ") + library().hip_error_text(status));
  }
  decoder->decode(gray);
  decoder->decode(colour);
}

}  // namespace kiln::rocjpeg
