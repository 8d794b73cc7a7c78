// What the double's two halves share.
#pragma once

#include <atomic>

inline std::atomic<int> races;
inline std::atomic<int> refusals;
inline std::atomic<int> batches;

// Device 0 works, and device 1 has no JPEG engine.
constexpr int kDevicesWithEngine = 1;

// Whether a stream that this thread could have been given has work that is not done.
bool has_queued_work();
