// Four textbook kernels, written for a GPU. baseline.cpp does the same work on a CPU.
#include "measure.h"
#include <utility>

__global__ void triad(float* a, const float* b, const float* c, float s, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = b[i] + s * c[i];
}

__global__ void heat(const float* in, float* out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
    int i = y * n + x;
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
  }
}

__global__ void nbody(const float4* body, float* force, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = body[i];
  float fx = 0, fy = 0, fz = 0;
  for (int j = 0; j < n; j++) {
    float4 q = body[j];
    float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
    float inverse = 1.0f / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
    float pull = q.w * inverse * inverse * inverse;
    fx += dx * pull, fy += dy * pull, fz += dz * pull;
  }
  force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
}

__global__ void matmul(const float* a, const float* b, float* c, int n) {
  __shared__ float ta[16][16], tb[16][16];
  int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx;
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    ta[ty][tx] = a[row * n + t + tx];
    tb[ty][tx] = b[(t + ty) * n + col];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += ta[ty][k] * tb[k][tx];
    __syncthreads();
  }
  c[row * n + col] = sum;
}

int main() {
  {
    int n = 12000001;
    float *a = upload(noise(n, 1)), *b = upload(noise(n, 2)), *c = upload(noise(n, 3));
    double time = seconds([&] {
      for (int r = 0; r < 10; r++, std::swap(a, b))
        triad<<<(n + 255) / 256, 256>>>(a, b, c, 0.5f, n);
      cudaDeviceSynchronize();
    });
    report("triad", time, download(b, n));
  }
  {
    int n = 3000;
    float *a = upload(noise(n * n, 4)), *b = upload(noise(n * n, 4));
    double time = seconds([&] {
      for (int r = 0; r < 20; r++, std::swap(a, b))
        heat<<<dim3((n + 31) / 32, (n + 7) / 8), dim3(32, 8)>>>(a, b, n);
      cudaDeviceSynchronize();
    });
    report("heat", time, download(a, n * n));
  }
  {
    int n = 16000;
    float *body = upload(noise(4 * n, 5)), *force = upload(noise(3 * n, 6));
    double time = seconds([&] {
      nbody<<<(n + 127) / 128, 128>>>((const float4*)body, force, n);
      cudaDeviceSynchronize();
    });
    report("nbody", time, download(force, 3 * n));
  }
  {
    int n = 1200;
    float *a = upload(noise(n * n, 7)), *b = upload(noise(n * n, 8)), *c = upload(noise(n * n, 9));
    double time = seconds([&] {
      matmul<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(a, b, c, n);
      cudaDeviceSynchronize();
    });
    report("matmul", time, download(c, n * n));
  }
  return cudaGetLastError() != cudaSuccess;
}
