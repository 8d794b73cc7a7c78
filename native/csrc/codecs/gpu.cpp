#include "codecs/gpu.h"

#include "codecs/jpeg_decoder.h"

namespace kiln::gpu {
namespace {

struct Checker : jpeg::ScanChecker {
  explicit Checker(int /*device*/) {}
};

}  // namespace

void read_header(Job& job, const Call& call) {
  try {
    const jpeg::Header header = jpeg::read_header(job.file, call.mode);
    check_pixel_limit(header.shape, call.max_pixels);
    job.shape = header.shape;
    job.is_trusted = !call.checks_scans;
    job.layout = jpeg::read_layout(job.file);
    job.accepted = header.is_ordinary;
  } catch (const Error&) {
    job.accepted = false;
  }
}

void check_scans(Job& job, const jpeg::Threads& threads) {
  if (Lease<Checker>(0)->is_whole(job.file, threads)) {
    job.is_trusted = true;
  } else {
    job.accepted = false;
  }
}

}  // namespace kiln::gpu
