// Stands in for HIP and for the device half of ROCm's torch. Device memory is host memory. Each thread has a current
// stream, whose work is done only when someone waits for it.
#include "device.h"

#include <hip/hip_runtime_api.h>

#include <cstdint>

struct ihipStream_t {
  int queued = 0;
};

namespace {

thread_local ihipStream_t current;

}  // namespace

bool has_queued_work() {
  return current.queued > 0;
}

extern "C" {

// Each returns its count since it was last asked.
int double_races() {
  return races.exchange(0);
}

int double_refusals() {
  return refusals.exchange(0);
}

int double_batches() {
  return batches.exchange(0);
}

void double_queue_work() {
  ++current.queued;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  // torch's streams do not block on the null stream.
  if (stream != nullptr) {
    stream->queued = 0;
  }
  return hipSuccess;
}

const char* hipGetErrorString(hipError_t error) {
  return error == hipSuccess ? "no error" : "invalid resource handle";
}

int32_t aoti_torch_get_current_cuda_stream(int32_t, void** stream) {
  *stream = &current;
  return 0;
}

// These three hide torch's own.
int32_t aoti_torch_device_type_cuda() {
  return 0;  // the CPU
}

int32_t aoti_torch_create_device_guard(int32_t, void** guard) {
  *guard = nullptr;
  return 0;
}

int32_t aoti_torch_delete_device_guard(void*) {
  return 0;
}
}
