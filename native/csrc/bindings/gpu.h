// The torch half of a GPU codec. A wheel has one of them, which defines the operator decode_jpegs_cuda.
#pragma once

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>

#include <exception>

#include "abi/abi.h"
#include "codecs/gpu.h"
#include "codecs/gpu_threads.h"

// Gives an empty CPU tensor for each file that is left to the CPU decoder. With `threads` 0, it uses torch's.
#define KILN_GPU_DECODER(torch_library, decode)                                                             \
  std::vector<Tensor> decode_jpegs_cuda(const std::vector<Tensor>& files, int64_t mode, int64_t max_pixels, \
                                        int64_t device, bool check_scans, int64_t threads) {                \
    return decode_on_gpu(torch_library, decode, files, mode, max_pixels, device, check_scans, threads);     \
  }                                                                                                         \
  KILN_OPERATOR(decode_jpegs_cuda,                                                                          \
                "(Tensor[] files, int mode, int max_pixels, int device, bool check_scans, int threads=0) -> Tensor[]")

namespace kiln {

// Linking to torch's GPU library would keep this one from loading beside a CPU-only torch.
inline void* find_in_loaded_library(const std::string& library, const char* name) {
#ifdef _WIN32
  const HMODULE module = GetModuleHandleA((library + ".dll").c_str());
  void* symbol = module ? reinterpret_cast<void*>(GetProcAddress(module, name)) : nullptr;
#else
  void* module = dlopen(("lib" + library + ".so").c_str(), RTLD_LAZY | RTLD_NOLOAD);
  void* symbol = module ? dlsym(module, name) : nullptr;
#endif
  if (symbol == nullptr) {
    throw Error("This wheel's GPU codec needs a build of torch that has " + library);
  }
  return symbol;
}

inline void* current_stream(const char* torch_library, int32_t device) {
  using GetStream = AOTITorchError(int32_t device, void** stream);
  // ROCm's torch keeps this name.
  static auto* const get_stream =
      reinterpret_cast<GetStream*>(find_in_loaded_library(torch_library, "aoti_torch_get_current_cuda_stream"));
  void* stream = nullptr;
  require(get_stream(device, &stream) == AOTI_TORCH_SUCCESS, "torch has no stream for this device");
  return stream;
}

// No exception may pass through torch's frames.
inline void run_on_torch_threads(size_t count, const std::function<void(size_t)>& work) {
  std::vector<std::exception_ptr> errors(count);
  auto run_range = [&](int64_t begin, int64_t end) {
    for (auto worker = static_cast<size_t>(begin); worker < static_cast<size_t>(end); ++worker) {
      try {
        work(worker);
      } catch (...) {
        errors[worker] = std::current_exception();
      }
    }
  };
  const auto callback = [](int64_t begin, int64_t end, void* context) {
    (*static_cast<decltype(run_range)*>(context))(begin, end);
  };
  TORCH_ERROR_CODE_CHECK(torch_parallel_for(0, static_cast<int64_t>(count), 1, callback, &run_range));
  for (const std::exception_ptr& error : errors) {
    if (error) {
      std::rethrow_exception(error);
    }
  }
}

// A (C, H, W) image within planes whose sides are padded to a multiple of `alignment`.
inline Tensor allocate_output(gpu::Job& job, int64_t alignment, int32_t device) {
  const auto padded = [&](int64_t side) { return (side + alignment - 1) / alignment * alignment; };
  const int64_t height = padded(job.shape.height);
  const int64_t width = padded(job.shape.width);
  Tensor image = empty_cuda_tensor({job.shape.channels, height, width}, device);
  job.output = {writable_bytes(image), static_cast<size_t>(width), static_cast<size_t>(height * width)};
  for (const auto& [axis, size] : {std::pair{1, job.shape.height}, std::pair{2, job.shape.width}}) {
    if (padded(size) != size) {
      AtenTensorHandle view = nullptr;
      TORCH_ERROR_CODE_CHECK(aoti_torch_aten_narrow(image.get(), axis, 0, size, &view));
      image = Tensor(view);
    }
  }
  return image;
}

inline std::vector<Tensor> decode_on_gpu(const char* torch_library,
                                         void (*decode)(std::vector<gpu::Job>&, const gpu::Call&),
                                         const std::vector<Tensor>& files, int64_t mode, int64_t max_pixels,
                                         int64_t device, bool check_scans, int64_t threads) {
  std::vector<gpu::Job> jobs(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    jobs[i].file = bytes_of(files[i]);
  }
  const Tensor nothing = empty_tensor({0}, 1);
  std::vector<Tensor> images(files.size(), nothing);

  const auto index = static_cast<int32_t>(device);
  const auto allocate_output_of = [&](size_t job, int64_t alignment) {
    if (jobs[job].accepted) {
      images[job] = allocate_output(jobs[job], alignment, index);
    }
  };
  uint32_t torch_threads = 1;
  TORCH_ERROR_CODE_CHECK(torch_get_num_threads(&torch_threads));
  void* stream = current_stream(torch_library, index);
  const torch::stable::accelerator::DeviceGuard guard(index);
  decode(jobs, {to_read_mode(mode), max_pixels, check_scans, index, stream,
                threads > 0 ? static_cast<size_t>(threads) : torch_threads,
                threads > 0 ? gpu::run_on_own_threads : run_on_torch_threads, allocate_output_of});

  for (size_t i = 0; i < jobs.size(); ++i) {
    if (!jobs[i].accepted) {
      images[i] = nothing;
    }
  }
  return images;
}

}  // namespace kiln
