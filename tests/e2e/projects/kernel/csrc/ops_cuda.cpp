#include <ATen/cuda/CUDAContextLight.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

int twice_on_gpu(int number, cudaStream_t stream);

TORCH_LIBRARY(kernel, library) {
  library.def("twice",
              [](int64_t number) -> int64_t { return twice_on_gpu(number, c10::cuda::getCurrentCUDAStream()); });
}
