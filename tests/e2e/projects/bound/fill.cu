__global__ void fill(float* values) {
  values[threadIdx.x] = 1;
}
