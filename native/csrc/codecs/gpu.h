// What the GPU decoders share.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "codecs/image.h"
#include "codecs/jpeg_scans.h"

namespace kiln::gpu {

// Device memory for (C, H, W).
struct Planes {
  uint8_t* data = nullptr;
  size_t row_size = 0;
  size_t plane_size = 0;
};

struct Job {
  Bytes file;
  Shape shape;
  jpeg::Layout layout;
  Planes output;
  std::atomic<bool> is_trusted{false};  // Its scans are whole, or the caller vouches for them.
  std::atomic<bool> accepted{false};    // Once this is cleared, the output is dropped and the CPU decodes the file.
};

// One call: its settings, and the services of the tensor library.
struct Call {
  ReadMode mode;
  int64_t max_pixels;
  bool checks_scans;  // See Note [checking scans].
  int device;         // which is the calling thread's current one
  void* stream;       // the caller's
  size_t threads;

  // Runs work(0) on this thread, and the rest up to work(count - 1) beside or after it. Throws what any of them does.
  std::function<void(size_t count, const std::function<void(size_t)>& work)> run_workers;

  // Gives a job, if it is accepted, an output whose width and height are padded to a multiple of `alignment`. Only for
  // the calling thread, since torch keeps the stream for each.
  std::function<void(size_t job, int64_t alignment)> allocate_output;
};

// Gives the job its shape, and accepts it if it is ordinary. A bad header is left for the CPU decoder to report.
void read_header(Job& job, const Call& call);

// Trusts the job, or rejects it if a scan is damaged.
void check_scans(Job& job, const jpeg::Threads& threads = {});

// An idle T of the device, or a new one, for as long as the lease lasts.
template <typename T>
class Lease {
 public:
  explicit Lease(int device) : device_(device), item_(take(device)) {
    if (!item_) {
      item_ = std::make_unique<T>(device);
    }
  }

  ~Lease() {
    const std::lock_guard<std::mutex> lock(shelf().mutex);
    shelf().idle[device_].push_back(std::move(item_));
  }

  T* operator->() const { return item_.get(); }

 private:
  struct Shelf {
    std::mutex mutex;
    std::map<int, std::vector<std::unique_ptr<T>>> idle;
  };

  static Shelf& shelf() {
    // Never destroyed: the GPU's runtime may have shut down before this library's destructors run.
    static Shelf& instance = *new Shelf;
    return instance;
  }

  static std::unique_ptr<T> take(int device) {
    const std::lock_guard<std::mutex> lock(shelf().mutex);
    auto& idle = shelf().idle[device];
    if (idle.empty()) {
      return nullptr;
    }
    std::unique_ptr<T> item = std::move(idle.back());
    idle.pop_back();
    return item;
  }

  int device_;
  std::unique_ptr<T> item_;
};

// A handle of a C library.
template <typename Handle, auto destroy>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;

  ~Owned() {
    if (handle_ != nullptr) {
      static_cast<void>(destroy(handle_));
    }
  }

  operator Handle() const { return handle_; }

  // For the function that creates it.
  Handle* address() { return &handle_; }

 private:
  Handle handle_ = nullptr;
};

}  // namespace kiln::gpu
