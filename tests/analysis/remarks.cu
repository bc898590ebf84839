// remarks.txt holds what mekc must say about these kernels.
#define GLOBAL(axis) (blockIdx.axis * blockDim.axis + threadIdx.axis)

__constant__ float weights[5][5];
__constant__ int pitch;

struct Mesh {
  float* cells;
  int width;
};

__global__ void heat(const float* in, float* out, int n) {
  const int x = GLOBAL(x), y = GLOBAL(y), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[i] = in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n];
}

__device__ int clamp(int v, int size) { return min(max(v, 0), size - 1); }

__global__ void blur(const float* image, float* out, int w, int h) {
  const int column = GLOBAL(x), row = GLOBAL(y);
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      sum += weights[dy + 2][dx + 2] * image[clamp(row + dy, h) * w + clamp(column + dx, w)];
  out[row * pitch + column] = sum;
}

__global__ void life(Mesh from, float* to) {
  const int x = GLOBAL(x), y = GLOBAL(y), n = from.width;
  to[y * 512 + x] = from.cells[(y + n - 1) % n * n + x] + from.cells[y * n + (x + 1) % n];
}

__global__ void product(const float* a, const float* b, float4* c, int n) {
  const int j = GLOBAL(x), i = GLOBAL(y);
  for (int k = 0; k < n; ++k) c[i * n + j].y += a[i * n + k] * b[k * n + j];
}

__global__ void sparse(const int* starts, const int* columns, const float* x, float* y) {
  const int row = GLOBAL(x);
  for (int p = starts[row]; p < starts[row + 1]; ++p) {
    const int column = columns[p];
    y[row] += x[column];
  }
}

__global__ void warp(const float* in, float* out, float* total, float zoom, int n) {
  for (int i = GLOBAL(x); i < n; i += blockDim.x * gridDim.x) {
    const int source = in[i] * zoom;
    out[i] = in[source];
    atomicAdd(total, out[i]);
  }
}

__global__ void search(const float* keys, float* out, int n) {
  float* found = out + GLOBAL(x);
  while (*found < 0)
    ++found;
  for (int j = 0; j < n; ++j)
    out[blockIdx.x * blockDim.x + threadIdx.x] += keys[j];
}

template <class T>
__global__ void compact(const T* in, T* out, int* count) {
  const int i = GLOBAL(x);
  if (in[i] > 0) out[atomicAdd_system(count, 1)] = in[i];
}
template __global__ void compact(const int*, int*, int*);
template __global__ void compact(const float*, float*, int*);

__global__ void drift(const float* wind, const float* smoke, float* near, float* far) {
  const int x = GLOBAL(x), y = GLOBAL(y);
  const int gust = wind[y * 1000 + x], shift = min(max(gust, -2), 2);
  near[y * 1000 + x] = smoke[y * 1000 + x] + smoke[(y - shift) * 1000 + x - shift];
  far[y * 1000 + x] = smoke[clamp(y - gust, 1000) * 1000 + x];
}

__constant__ int directions[9];

__global__ void stream(const float* from, float* to, int n) {
  const int x = GLOBAL(x);
  for (int q = 0; q < 9; ++q) to[q * n + x] = from[q * n + (x - directions[q] + n) % n];
}

__global__ void draws(int* tickets, int* next) { tickets[GLOBAL(x)] = atomicAdd(next, 1); }
