#pragma once

#include <algorithm>
#include <atomic>
#include <exception>
#include <optional>
#include <thread>
#include <vector>

#include "codecs/image.h"

namespace kiln {

struct Failure {
  size_t index;
  std::string reason;
};

// Calls job(0) to job(count - 1) on up to `threads` threads, the caller's among them. After a failure no further job
// starts, and the one with the lowest index is returned, as from a plain loop.
//
// The threads end with the call. A pool, such as torch's own OpenMP, would hang the child of a fork.
template <typename Job>
std::optional<Failure> run_in_parallel(size_t count, int64_t threads, const Job& job) {
  std::vector<std::exception_ptr> errors(count);
  std::atomic<size_t> next{0};
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        job(index);
      } catch (...) {
        errors[index] = std::current_exception();
        next = count;
      }
    }
  };

  std::vector<std::thread> helpers;
  try {
    for (int64_t started = 1; started < std::min(threads, static_cast<int64_t>(count)); ++started) {
      helpers.emplace_back(work);
    }
  } catch (const std::exception&) {
    // The system has no more threads to give, so those that did start do it all.
  }
  work();
  for (std::thread& helper : helpers) {
    helper.join();
  }

  for (size_t index = 0; index < count; ++index) {
    try {
      if (errors[index]) {
        std::rethrow_exception(errors[index]);
      }
    } catch (const std::exception& error) {
      return Failure{index, error.what()};
    }
  }
  return std::nullopt;
}

}  // namespace kiln
