// Textbook kernels, written for a GPU. opencl.cpp defines the few words that make them OpenCL too.

__global__ void triad(GLOBAL float* a, GLOBAL const float* b, GLOBAL const float* c, float s,
                      int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = b[i] + s * c[i];
}

__global__ void heat(GLOBAL const float* in, GLOBAL float* out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
    int i = y * n + x;
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
  }
}

__global__ void nbody(GLOBAL const float4* body, GLOBAL float* force, int n) {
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

__global__ void matmul(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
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

__global__ void naive_matmul(GLOBAL const float* a, GLOBAL const float* b, GLOBAL float* c, int n) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || col >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = sum;
}

// Each thread marches along z, with three planes in registers.
__global__ void marching(GLOBAL const float* in, GLOBAL float* out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || x >= n - 1 || y < 1 || y >= n - 1) return;
  int plane = n * n, i = plane + y * n + x;
  float below = in[i - plane], here = in[i];
  for (int z = 1; z < n - 1; z++, i += plane) {
    float above = in[i + plane];
    out[i] = 0.4f * here + 0.1f * (below + above + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
    below = here, here = above;
  }
}

__device__ float normal_distribution(float d) {
  float k = 1.0f / (1.0f + 0.2316419f * fabsf(d));
  float tail =
      0.39894228f * expf(-0.5f * d * d) * k *
      (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.8212560f + k * 1.3302744f))));
  return d > 0 ? 1.0f - tail : tail;
}

__global__ void options(GLOBAL const float* price, GLOBAL const float* years, GLOBAL float* call,
                        int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float s = 5 + 25 * price[i], t = 0.25f + 5 * years[i], spread = 0.3f * sqrtf(t);
    float d = (logf(s / 20) + 0.065f * t) / spread;
    call[i] = s * normal_distribution(d) - 20 * expf(-0.02f * t) * normal_distribution(d - spread);
  }
}

__global__ void waves(GLOBAL const float* in, GLOBAL float* out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float x = in[i];
    out[i] = sinf(20 * x) * cosf(3 * x) + tanhf(x - 0.5f) + powf(x + 1, 1.7f);
  }
}

__global__ void mandelbrot(GLOBAL int* out, int n, int limit) {
  int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
  float cx = 3.0f * px / n - 2, cy = 3.0f * py / n - 1.5f, x = 0, y = 0;
  int turns = 0;
  for (; turns < limit && x * x + y * y < 4; turns++) {
    float next = x * x - y * y + cx;
    y = 2 * x * y + cy, x = next;
  }
  out[py * n + px] = turns;
}

// A matrix times a vector, with a warp for each row.
__global__ void warp_rows(GLOBAL const float* a, GLOBAL const float* x, GLOBAL float* y, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  float sum = 0;
  for (int j = lane; j < n; j += 32) sum += a[row * n + j] * x[j];
#ifdef __OPENCL_VERSION__ // PoCL has no shuffles.
  __shared__ float sums[256];
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (lane == 0)
    for (int other = 1; other < 32; other++) sum += sums[threadIdx.x + other];
#else
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(~0u, sum, distance);
#endif
  if (lane == 0) y[row] = sum;
}

// The same with a thread for each row.
__global__ void thread_rows(GLOBAL const float* a, GLOBAL const float* x, GLOBAL float* y, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int j = 0; j < n; j++) sum += a[row * n + j] * x[j];
  y[row] = sum;
}

__global__ void sparse(GLOBAL const int* starts, GLOBAL const int* columns,
                       GLOBAL const float* values, GLOBAL const float* x, GLOBAL float* y, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  float sum = 0;
  for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
  y[row] = sum;
}

// A 5 x 5 filter with clamped borders, on a tile in shared memory.
__global__ void filter(GLOBAL const float* in, GLOBAL const float* weights, GLOBAL float* out,
                       int n) {
  __shared__ float tile[20][20];
  int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * 16, top = blockIdx.y * 16;
  for (int y = ty; y < 20; y += 16)
    for (int x = tx; x < 20; x += 16)
      tile[y][x] = in[min(max(top + y - 2, 0), n - 1) * n + min(max(left + x - 2, 0), n - 1)];
  __syncthreads();
  float sum = 0;
  for (int y = 0; y < 5; y++)
    for (int x = 0; x < 5; x++) sum += weights[y * 5 + x] * tile[ty + y][tx + x];
  out[(top + ty) * n + left + tx] = sum;
}

// 17 taps along one axis. The first threads of a block also load its halo.
__global__ void taps(GLOBAL const float* in, GLOBAL const float* weights, GLOBAL float* out,
                     int n) {
  __shared__ float line[256 + 16];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  line[t + 8] = in[i];
  if (t < 8) {
    line[t] = i >= 8 ? in[i - 8] : 0;
    line[t + 264] = i + 256 < n ? in[i + 256] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 17; k++) sum += weights[k] * line[t + k];
  out[i] = sum;
}

__global__ void tree_sum(GLOBAL const float* in, GLOBAL float* sums, int n) {
  __shared__ float partial[256];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  partial[t] = i < n ? in[i] : 0;
  __syncthreads();
  for (int half_size = blockDim.x / 2; half_size > 0; half_size /= 2) {
    if (t < half_size) partial[t] += partial[t + half_size];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

__global__ void histogram(GLOBAL const unsigned char* in, GLOBAL int* counts, int n) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[in[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

__global__ void transposed(GLOBAL const float* in, GLOBAL float* out, int n) {
  __shared__ float tile[32][33];
  int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int j = 0; j < 32; j += 8) tile[ty + j][tx] = in[(top + ty + j) * n + left + tx];
  __syncthreads();
  for (int j = 0; j < 32; j += 8) out[(left + ty + j) * n + top + tx] = tile[tx][ty + j];
}
