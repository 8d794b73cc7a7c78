// The GPU decoders' own threads. torchrun leaves torch one, and checking the scans for a fast GPU takes several.
#pragma once

#include <cstddef>
#include <functional>

namespace kiln::gpu {

// Runs work(0) on this thread, and the rest up to work(count - 1) beside or after it. Once all have ended, it throws
// what the lowest of them threw.
//
// Starting a thread takes as long as decoding a small file, so they stay, asleep, and all callers share them. A call
// never waits for one to be free or awake: it does itself what none has begun.
void run_on_own_threads(size_t count, const std::function<void(size_t)>& work);

}  // namespace kiln::gpu
