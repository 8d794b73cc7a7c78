#include "codecs/gpu_threads.h"

#ifndef _WIN32
#include <pthread.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace kiln::gpu {
namespace {

// A thread stays awake this long for the next step of a call, since waking it would take about as long.
constexpr std::chrono::microseconds kPatience{100};

// Waking a thread costs microseconds, so one that begins a worker wakes only this many, and they wake the rest.
constexpr size_t kMostToWake = 4;

template <typename Condition>
bool soon_holds(const Condition& condition) {
  const auto end = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > end) {
      return false;
    }
    std::this_thread::yield();
  }
  return true;
}

// The workers of one call.
struct Group {
  Group(size_t count, const std::function<void(size_t)>& function) : work(function), errors(count), unfinished(count) {}

  void run(size_t worker) {
    try {
      work(worker);
    } catch (...) {
      errors[worker] = std::current_exception();
    }
  }

  const std::function<void(size_t)>& work;
  std::vector<std::exception_ptr> errors;
  size_t begun = 1;
  std::atomic<size_t> unfinished;  // At zero, the caller may destroy the group.
};

class Pool {
 public:
  void run(Group& group) {
    std::unique_lock<std::mutex> lock(mutex_);
    waiting_.push_back(&group);
    has_work_ = true;
    grow_to(group.errors.size() - 1);
    for (size_t worker = 0;; worker = take(group)) {
      work_on(group, worker, lock);
      if (group.begun == group.errors.size()) {
        break;
      }
    }
    lock.unlock();
    const auto is_finished = [&] { return group.unfinished == 0; };
    if (!soon_holds(is_finished)) {
      lock.lock();
      group_finished_.wait(lock, is_finished);
    }
  }

 private:
  struct Helper {
    std::condition_variable alarm;
    bool is_asleep = false;
  };

  void grow_to(size_t threads) {
    try {
      for (; threads_ < threads; ++threads_) {
        helpers_.resize(threads_ + 1);
        std::thread thread([this, helper = &helpers_.back()] { serve(*helper); });
#ifdef __linux__
        pthread_setname_np(thread.native_handle(), "kiln_image");
#endif
        thread.detach();
      }
    } catch (const std::exception&) {
      // The system has no more threads to give, so those that did start do it all.
    }
  }

  void serve(Helper& helper) {
    std::unique_lock<std::mutex> lock(mutex_, std::defer_lock);
    for (;; lock.unlock()) {
      if (!soon_holds([&] { return has_work_ && lock.try_lock(); })) {
        lock.lock();
        helper.is_asleep = waiting_.empty();
        helper.alarm.wait(lock, [&] { return !helper.is_asleep; });
      }
      if (!waiting_.empty()) {
        Group& group = *waiting_.front();
        work_on(group, take(group), lock);
      }
    }
  }

  // The group's next worker.
  size_t take(Group& group) {
    if (group.begun + 1 == group.errors.size()) {
      waiting_.erase(std::find(waiting_.begin(), waiting_.end(), &group));
      has_work_ = !waiting_.empty();
    }
    return group.begun++;
  }

  // Runs a worker without the lock.
  void work_on(Group& group, size_t worker, std::unique_lock<std::mutex>& lock) {
    // Always the first that sleep, so that small calls keep to the same few threads, and those to their cores.
    Helper* woken[kMostToWake] = {};
    size_t to_wake = std::min(kMostToWake, group.errors.size() - group.begun);
    for (auto helper = helpers_.begin(); to_wake > 0 && helper != helpers_.end(); ++helper) {
      if (std::exchange(helper->is_asleep, false)) {
        woken[--to_wake] = &*helper;
      }
    }
    lock.unlock();
    for (Helper* helper : woken) {
      if (helper != nullptr) {
        helper->alarm.notify_one();
      }
    }
    group.run(worker);
    lock.lock();
    if (--group.unfinished == 0) {
      group_finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::deque<Helper> helpers_;
  std::condition_variable group_finished_;
  std::vector<Group*> waiting_;        // those with a worker that has not begun
  std::atomic<bool> has_work_{false};  // whether there are any, to be read without the lock
  size_t threads_ = 0;
};

// Never destroyed, so that nothing waits for a thread at exit. Windows has killed them by then. Their code stays too:
// the package never releases its handle of this library.
Pool* pool = new Pool;

#ifndef _WIN32
// The child of a fork has none of the threads, and one of them may have held the lock.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif

}  // namespace

void run_on_own_threads(size_t count, const std::function<void(size_t)>& work) {
  if (count == 0) {
    return;
  }
  if (count == 1) {
    return work(0);
  }
  Group group(count, work);
  pool->run(group);
  for (const std::exception_ptr& error : group.errors) {
    if (error) {
      std::rethrow_exception(error);
    }
  }
}

}  // namespace kiln::gpu
