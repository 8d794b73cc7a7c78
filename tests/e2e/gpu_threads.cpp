// Exercises the GPU decoders' threads, which need no GPU. It ends with some asleep and some awake, and must not hang.
#include "codecs/gpu_threads.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

using kiln::gpu::run_on_own_threads;

void expect(bool holds, const char* claim) {
  if (!holds) {
    std::printf("It is not true that %s\n", claim);
    std::exit(1);
  }
}

void wait_until_all_have_begun(std::atomic<size_t>& begun, size_t count) {
  for (++begun; begun < count;) {
    std::this_thread::yield();
  }
}

// Hangs unless the workers run side by side.
void meet(size_t count) {
  std::atomic<size_t> begun{0};
  run_on_own_threads(count, [&](size_t) { wait_until_all_have_begun(begun, count); });
}

void call_repeatedly() {
  const std::thread::id caller = std::this_thread::get_id();
  for (size_t call = 0; call < 300; ++call) {
    const size_t count = call % 6;
    std::vector<int> runs(count);
    std::string error;
    try {
      run_on_own_threads(count, [&](size_t worker) {
        expect(worker > 0 || std::this_thread::get_id() == caller, "the caller is worker 0");
        ++runs[worker];
        if (worker >= 2) {
          throw std::runtime_error(std::to_string(worker));
        }
      });
    } catch (const std::runtime_error& thrown) {
      error = thrown.what();
    }
    expect(runs == std::vector<int>(count, 1), "each worker runs once");
    expect(error == (count > 2 ? "2" : ""), "the lowest worker's error is thrown");
  }
}

}  // namespace

// In a library, as the threads are in the wheel.
extern "C" int exercise() {
  meet(5);

  std::vector<std::thread> callers;
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back(call_repeatedly);
  }
  for (std::thread& caller : callers) {
    caller.join();
  }

  // A call ends while another holds every thread.
  std::atomic<size_t> begun{0};
  std::thread hog([&] { run_on_own_threads(5, [&](size_t) { wait_until_all_have_begun(begun, 6); }); });
  while (begun < 5) {
    std::this_thread::yield();
  }
  call_repeatedly();
  ++begun;
  hog.join();

#ifndef _WIN32
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meet(3);
    return 0;
  }
  int status = -1;
  expect(waitpid(child, &status, 0) == child && status == 0, "the child of a fork gets threads of its own");
#endif

  meet(2);
  std::puts("All is well");
  std::fflush(stdout);
  return 0;
}
