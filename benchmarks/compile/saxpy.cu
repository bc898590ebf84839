#include <cstdio>

__global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

int main() {
  constexpr int n = 1024;
  float host[n], *x, *y;
  for (float& value : host) value = 1;
  cudaMalloc(&x, sizeof host);
  cudaMalloc(&y, sizeof host);
  cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
  cudaMemcpy(y, host, sizeof host, cudaMemcpyHostToDevice);
  saxpy<<<n / 128, 128>>>(n, 2, x, y);
  cudaMemcpy(host, y, sizeof host, cudaMemcpyDeviceToHost);
  std::puts(host[0] == 3 && host[n - 1] == 3 ? "PASS" : "FAIL");
}
