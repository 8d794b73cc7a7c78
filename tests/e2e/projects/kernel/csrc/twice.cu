#include <cassert>

namespace {

__device__ int result;

__global__ void twice(int number) {
  assert(number >= 0);
  result = 2 * number;
}

}  // namespace

int twice_on_gpu(int number, cudaStream_t stream) {
  twice<<<1, 1, 0, stream>>>(number);
  cudaStreamSynchronize(stream);
  cudaMemcpyFromSymbol(&number, result, sizeof number);
  return number;
}
