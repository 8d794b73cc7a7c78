#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include "abi/abi.h"
#include "codecs/nvjpeg_decoder.h"

namespace kiln {
namespace {

using GetStream = AOTITorchError(int32_t device_index, void** stream);

// Linking to torch's CUDA library would keep this one from loading beside a CPU-only torch.
GetStream* find_get_stream() {
  const char* name = "aoti_torch_get_current_cuda_stream";
  void* symbol = nullptr;
#ifdef _WIN32
  if (HMODULE library = GetModuleHandleW(L"torch_cuda.dll")) {
    symbol = reinterpret_cast<void*>(GetProcAddress(library, name));
  }
#else
  if (void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD)) {
    symbol = dlsym(library, name);
  }
#endif
  require(symbol != nullptr, "Decoding on a GPU needs a CUDA build of torch");
  return reinterpret_cast<GetStream*>(symbol);
}

void* current_stream(int32_t device_index) {
  static GetStream* const get_stream = find_get_stream();
  void* stream = nullptr;
  require(get_stream(device_index, &stream) == AOTI_TORCH_SUCCESS, "torch has no stream for this CUDA device");
  return stream;
}

// Gives an empty tensor for each file that is left to the CPU decoder.
std::vector<Tensor> decode_jpegs_cuda(const std::vector<Tensor>& files, int64_t mode, int64_t max_pixels,
                                      int64_t device) {
  const auto device_index = static_cast<int32_t>(device);
  void* stream = current_stream(device_index);
  const torch::stable::accelerator::DeviceGuard guard(device_index);
  const Tensor nothing = empty_tensor({0}, 1);

  std::vector<Tensor> images;
  std::vector<nvjpeg::Job> jobs;
  for (const Tensor& file : files) {
    nvjpeg::Job& job = jobs.emplace_back(nvjpeg::plan(bytes_of(file), to_read_mode(mode)));
    check_pixel_limit(job.shape, max_pixels);
    if (job.accepted) {
      images.push_back(empty_cuda_tensor({job.shape.channels, job.shape.height, job.shape.width}, device_index));
      job.planes = writable_bytes(images.back());
    } else {
      images.push_back(nothing);
    }
  }

  nvjpeg::decode(jobs, device_index, stream);
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!jobs[i].accepted) {
      images[i] = nothing;
    }
  }
  return images;
}

KILN_OPERATOR(decode_jpegs_cuda, "(Tensor[] files, int mode, int max_pixels, int device) -> Tensor[]")

}  // namespace
}  // namespace kiln
