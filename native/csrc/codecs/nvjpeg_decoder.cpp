// Spreads a batch over the JPEG engines and the CUDA cores. The first threads feed the engines. Meanwhile the others
// check scans, decode what the engines cannot, and then take large files from the engines' queue.
// The constants come from measurements on an H100.
#include "codecs/nvjpeg_decoder.h"

#include <algorithm>
#include <chrono>
#include <optional>

#include "codecs/gpu_trial.h"
#include "codecs/nvjpeg_lanes.h"

namespace kiln::nvjpeg {
namespace {

using Clock = std::chrono::steady_clock;
using gpu::Job;
using gpu::Lease;

constexpr size_t kHeadersForEachThread = 16;
constexpr size_t kMostHeaderThreads = 4;  // They read faster than the caller allocates the outputs.

// With small files, the engines' interrupts can take up a whole core, and a thread that lands there holds up the call.
// So these get no more threads than it takes to keep up with the engines.
constexpr size_t kSmallFile = 100'000;
constexpr size_t kMostThreadsForSmallFiles = 10;

// One thread checks a file about as fast as one engine decodes it, so a lone file gets a thread for this many bytes.
constexpr size_t kBytesForEachChecker = 100'000;
constexpr size_t kMostCheckersOfOneFile = 4;

// On a slow or busy host, nvJPEG takes longer to submit a small file than the engines take to decode it, and several
// feeders help. On a fast host, or with large files, they get in each other's way. So a Trial decides.
constexpr size_t kMostFeeders = 3;
constexpr size_t kSizeForOneFeeder = 400'000;

// On smaller files or batches, the launches of the CUDA cores slow the engines by more than the cores add.
constexpr size_t kLargeFile = 300'000;
constexpr size_t kSmallestSharedBatch = 128;

// The cores leave the last files of a queue, which the engines finish sooner.
constexpr size_t kFilesLeftToEngines = 8;

// A wave has a file for each engine. This bounds nvJPEG's own memory.
constexpr size_t kMostWaves = 64;

struct SharedList {
  Job* take() {
    const size_t index = next++;
    return index < jobs.size() ? jobs[index] : nullptr;
  }

  std::vector<Job*> jobs;
  std::atomic<size_t> next{0};
};

// The files that suit the engines, largest first, so that those of a wave take equally long.
class HardwareQueue {
 public:
  struct Batch {
    Job* const* jobs;
    size_t count;
  };

  HardwareQueue(std::vector<Job*> jobs, size_t engines, size_t threads)
      : jobs_(std::move(jobs)), engines_(engines), threads_(threads) {
    std::sort(jobs_.begin(), jobs_.end(), [](const Job* a, const Job* b) {
      return std::pair(a->shape.channels, a->file.size) > std::pair(b->shape.channels, b->file.size);
    });
    for (const Job* job : jobs_) {
      bytes_left_ += job->file.size;
    }
    if (!jobs_.empty()) {
      const size_t for_their_size = kSizeForOneFeeder / (bytes_left_ / jobs_.size());
      feeders_ = std::max<size_t>(1, std::min({kMostFeeders, for_their_size, jobs_.size() / engines, threads}));
    }
  }

  size_t feeders() const { return feeders_; }
  size_t files() const { return jobs_.size(); }
  size_t bytes() const { return bytes_left_; }  // before any are taken
  void keep_one_feeder() { feeders_ = 1; }

  // Files of one format. While the cores could help, a fifth of what is left stays in the queue.
  Batch take_for_engines() {
    const std::lock_guard<std::mutex> lock(mutex_);
    const size_t first = next_;
    const size_t files = can_share() ? (jobs_.size() - first) * 4 / 5 : jobs_.size();
    const size_t waves = std::min(kMostWaves, files / feeders_ / engines_ + 1);
    const size_t end = std::min(jobs_.size(), first + waves * engines_);
    while (next_ < end && jobs_[next_]->shape.channels == jobs_[first]->shape.channels) {
      take();
    }
    return {jobs_.data() + first, next_ - first};
  }

  Job* take_for_cores() {
    const std::lock_guard<std::mutex> lock(mutex_);
    return can_share() ? take() : nullptr;
  }

 private:
  bool can_share() const {
    const size_t size = next_ < jobs_.size() ? jobs_[next_]->file.size : 0;
    return threads_ > feeders_ && size >= kLargeFile && jobs_.size() >= kSmallestSharedBatch &&
           bytes_left_ > kFilesLeftToEngines * size;
  }

  Job* take() {
    bytes_left_ -= jobs_[next_]->file.size;
    return jobs_[next_++];
  }

  std::mutex mutex_;
  std::vector<Job*> jobs_;
  size_t engines_;
  size_t threads_;
  size_t feeders_ = 0;
  size_t next_ = 0;
  size_t bytes_left_ = 0;
};

// Batches of about the same length share a trial.
gpu::Trial& feeder_trial(size_t files) {
  static std::array<gpu::Trial, 3> trials;
  return trials[files < 48 ? 0 : files < 160 ? 1 : 2];
}

// Reads the headers, and meanwhile allocates the outputs. Returns a flag for each job.
std::vector<char> find_those_for_engines(std::vector<Job>& jobs, const gpu::Call& call) {
  std::vector<char> suits_engines(jobs.size());
  std::atomic<size_t> next{0};
  std::vector<std::atomic<bool>> is_read(jobs.size());
  size_t allocated = 0;
  const auto allocate_outputs = [&] {
    for (; allocated < jobs.size() && is_read[allocated]; ++allocated) {
      call.allocate_output(allocated, 1);
    }
  };
  const size_t most_workers = std::min(kMostHeaderThreads, call.threads);
  call.run_workers(std::clamp<size_t>(jobs.size() / kHeadersForEachThread, 1, most_workers), [&](size_t worker) {
    KILN_CHECKED(cudaSetDevice, call.device);
    const Lease<Router> router(call.device);
    for (size_t i = next++; i < jobs.size(); i = next++) {
      gpu::read_header(jobs[i], call);
      suits_engines[i] = jobs[i].accepted && router->suits_engines(jobs[i]);
      is_read[i] = true;
      if (worker == 0) {
        allocate_outputs();
      }
    }
  });
  allocate_outputs();
  return suits_engines;
}

size_t useful_threads(const std::vector<Job*>& for_engines, const std::vector<Job*>& for_cores, bool checks_scans) {
  const size_t files = for_engines.size() + for_cores.size();
  size_t bytes = 0;
  for (const Job* job : for_engines) {
    bytes += job->file.size;
  }
  // A lone file is checked in the time that its feeder would wait for the engines.
  if (for_cores.empty() && files == 1) {
    return 1;
  }
  if (for_cores.empty() && bytes < files * kSmallFile) {
    return std::min(kMostThreadsForSmallFiles, checks_scans ? files + 1 : files);
  }
  return checks_scans ? 2 * files : files;
}

// The engines start on files that are not checked yet. Damage does them no harm, and its output is dropped.
// Returns when the caller's earlier work ended.
Clock::time_point feed_engines(const Lease<HardwareLane>& lane, HardwareQueue& queue, const gpu::Call& call) {
  Clock::time_point start;
  lane->stream.run_within(static_cast<cudaStream_t>(call.stream), [&] {
    KILN_CHECKED(cudaStreamSynchronize, lane->stream);
    start = Clock::now();
    for (auto batch = queue.take_for_engines(); batch.count > 0; batch = queue.take_for_engines()) {
      lane->decode(batch.jobs, batch.count);
    }
  });
  return start;
}

void feed_cores(SharedList& own, HardwareQueue& queue, const gpu::Call& call) {
  const auto take = [&] {
    Job* job = own.take();
    return job != nullptr ? job : queue.take_for_cores();
  };
  Job* job = take();
  if (job == nullptr) {
    return;
  }
  const Lease<CoreLane> lane(call.device);
  lane->stream.run_within(static_cast<cudaStream_t>(call.stream), [&] {
    for (; job != nullptr; job = take()) {
      if (job->accepted) {
        lane->decode(*job);
      }
    }
  });
}

}  // namespace

void decode(std::vector<Job>& jobs, const gpu::Call& call) {
  const std::vector<char> suits_engines = find_those_for_engines(jobs, call);

  std::vector<Job*> for_engines;
  SharedList for_cores;
  SharedList unchecked;
  for (size_t i = 0; i < jobs.size(); ++i) {
    Job& job = jobs[i];
    if (!job.accepted) {
      continue;
    }
    (suits_engines[i] ? for_engines : for_cores.jobs).push_back(&job);
    if (!job.is_trusted) {
      unchecked.jobs.push_back(&job);
    }
  }
  const size_t workers = std::min(call.threads, useful_threads(for_engines, for_cores.jobs, call.checks_scans));
  HardwareQueue queue(std::move(for_engines), Library::of(call.device).engines, workers);
  const auto bytes = static_cast<double>(queue.bytes());
  gpu::Trial* const trial = queue.feeders() > 1 ? &feeder_trial(queue.files()) : nullptr;
  const gpu::Trial::Turn turn = trial != nullptr ? trial->next_turn() : gpu::Trial::Turn{};
  if (trial != nullptr && !turn.is_alternative) {
    queue.keep_one_feeder();
  }

  std::array<std::optional<Lease<HardwareLane>>, kMostFeeders> lanes;
  std::array<Clock::time_point, kMostFeeders> starts;
  call.run_workers(workers, [&](size_t worker) {
    KILN_CHECKED(cudaSetDevice, call.device);
    if (worker < queue.feeders()) {
      starts[worker] = feed_engines(lanes[worker].emplace(call.device), queue, call);
    }
    if (worker == 0 && workers > 1) {
      feed_cores(for_cores, queue, call);
    }
    while (Job* job = unchecked.take()) {
      const size_t most = workers == 1 ? std::min(kMostCheckersOfOneFile, call.threads) : 1;
      gpu::check_scans(*job, {std::clamp<size_t>(job->file.size / kBytesForEachChecker, 1, most), call.run_workers});
    }
    feed_cores(for_cores, queue, call);
  });
  if (turn.is_timed) {
    // Several feeders return sooner than one, even where the engines then finish later.
    for (size_t feeder = 0; feeder < queue.feeders(); ++feeder) {
      KILN_CHECKED(cudaStreamSynchronize, (*lanes[feeder])->stream);
    }
    trial->record(turn.is_alternative, std::chrono::duration<double>(Clock::now() - starts[0]).count() / bytes);
  }
}

}  // namespace kiln::nvjpeg
