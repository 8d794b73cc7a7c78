#pragma once

#include <algorithm>
#include <array>
#include <mutex>

namespace kiln::gpu {

// Finds out, as calls go by, whether a plain way or its alternative is faster on this machine. Any thread may call.
class Trial {
 public:
  struct Turn {
    bool is_alternative = false;
    bool is_timed = false;  // Timing makes a call wait for the GPU, so few are.
  };

  // The two take turns at first. Later each is still timed now and then, since load changes.
  Turn next_turn() {
    const std::lock_guard<std::mutex> lock(mutex_);
    const size_t call = calls_++;
    if (call < 2 * kKept || call % kCallsBetweenRetries < 2) {
      return {call % 2 == 1, true};
    }
    return {ways_[1].typical() < ways_[0].typical(), false};
  }

  void record(bool was_alternative, double cost) {
    const std::lock_guard<std::mutex> lock(mutex_);
    Way& way = ways_[was_alternative];
    way.costs[way.count++ % kKept] = cost;
  }

 private:
  static constexpr size_t kKept = 3;
  static constexpr size_t kCallsBetweenRetries = 16;

  struct Way {
    double typical() const { return std::clamp(costs[0], std::min(costs[1], costs[2]), std::max(costs[1], costs[2])); }

    std::array<double, kKept> costs{};  // the latest, of which the median counts
    size_t count = 0;
  };

  std::mutex mutex_;
  std::array<Way, 2> ways_;
  size_t calls_ = 0;
};

}  // namespace kiln::gpu
