// One smoothing step, written with each common kind of index. Each kind moves only its halos:
// on 4 devices, 8 rows of 1,024 bytes for each of 5 further steps and for the upload.
// expect: split
// traffic on 4 devices: uploaded=3932160 extra=737280
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

constexpr int width = 256, height = 256, steps = 6;

enum Border { wrapped, clamped, fixed };

__host__ __device__ inline unsigned mix(unsigned up, unsigned left, unsigned right, unsigned down) {
  return up * 3 + left * 5 + right * 7 + down * 11;
}

#define X (blockIdx.x * blockDim.x + threadIdx.x)
#define Y (blockIdx.y * blockDim.y + threadIdx.y)
#define INSIDE(x, y) ((x) > 0 && (y) > 0 && (x) < w - 1 && (y) < h - 1)
#define AROUND(i) mix(in[(i) - w], in[(i) - 1], in[(i) + 1], in[(i) + w])

__global__ void periodic(unsigned* out, const unsigned* in, int w, int h) {
  const int x = X, y = Y;
  if (x < w && y < h)
    out[y * w + x] = mix(in[(y + h - 1) % h * w + x], in[y * w + (x + w - 1) % w],
                         in[y * w + (x + 1) % w], in[(y + 1) % h * w + x]);
}

__global__ void periodic_by_constant(unsigned* out, const unsigned* in, int, int) {
  const unsigned x = X, y = Y;
  out[y * width + x] = mix(in[(y - 1) % height * width + x], in[y * width + (x - 1) % width],
                           in[y * width + (x + 1) % width], in[(y + 1) % height * width + x]);
}

__global__ void periodic_by_mask(unsigned* out, const unsigned* in, int w, int h) {
  const int x = X, y = Y;
  out[y * w + x] = mix(in[((y - 1) & (h - 1)) * w + x], in[y * w + ((x - 1) & (w - 1))],
                       in[y * w + ((x + 1) & (w - 1))], in[((y + 1) & (h - 1)) * w + x]);
}

__global__ void periodic_by_choice(unsigned* out, const unsigned* in, int w, int h) {
  const int x = X, y = Y;
  int up = y - 1, down = y + 1;
  if (up < 0) up += h;
  if (down >= h) down -= h;
  out[y * w + x] = mix(in[up * w + x], in[y * w + (x ? x - 1 : w - 1)],
                       in[y * w + (x == w - 1 ? 0 : x + 1)], in[down * w + x]);
}

__global__ void line_periodic(unsigned* out, const unsigned* in, int w, int h) {
  const int i = X, y = i / w, x = i % w;
  if (i < w * h)
    out[i] = mix(in[(y - 1 + h) % h * w + x], in[y * w + (x - 1 + w) % w], in[y * w + (x + 1) % w],
                 in[(y + 1) % h * w + x]);
}

__device__ unsigned clamped_at(const unsigned* in, int x, int y, int w, int h) {
  return in[min(max(y, 0), h - 1) * w + min(max(x, 0), w - 1)];
}
__global__ void line_clamped(unsigned* out, const unsigned* in, int w, int h) {
  const int i = X, y = i / w, x = i - y * w;
  if (y < h)
    out[y * w + x] = mix(clamped_at(in, x, y - 1, w, h), clamped_at(in, x - 1, y, w, h),
                         clamped_at(in, x + 1, y, w, h), clamped_at(in, x, y + 1, w, h));
}

__global__ void offset_table(unsigned* out, const unsigned* in, int w, int h) {
  const int dx[] = {0, -1, 1, 0}, dy[] = {-1, 0, 0, 1}, weight[] = {3, 5, 7, 11};
  const int x = X, y = Y;
  unsigned sum = 0;
  for (int d = 0; d < 4; ++d) sum += weight[d] * clamped_at(in, x + dx[d], y + dy[d], w, h);
  out[y * w + x] = sum;
}

__global__ void line_flattened(unsigned* out, const unsigned* in, int w, int h) {
  const size_t i = X, y = i / w, x = i % w;
  if (INSIDE(x, y)) out[y * w + x] = AROUND(y * w + x);
}

__global__ void line_chunks(unsigned* out, const unsigned* in, int w, int h) {
  const int chunk = (w * h + gridDim.x - 1) / gridDim.x;
  const int end = min(static_cast<int>(blockIdx.x + 1) * chunk, w * h);
  for (int i = blockIdx.x * chunk + threadIdx.x; i < end; i += blockDim.x)
    if (INSIDE(i % w, i / w)) out[i] = AROUND(i);
}

__global__ void line_row_per_block(unsigned* out, const unsigned* in, int w, int h) {
  const int y = blockIdx.x;
  for (int x = threadIdx.x; x < w; x += blockDim.x)
    if (INSIDE(x, y)) out[y * w + x] = AROUND(y * w + x);
}

__global__ void line_marching(unsigned* out, const unsigned* in, int w, int h) {
  const int x = blockIdx.x;
  if (threadIdx.x > 0 || x < 1 || x >= w - 1) return;
  in += w + x;
  for (unsigned* to = out + w + x; to < out + (h - 1) * w; to += w, in += w) *to = AROUND(0);
}

__global__ void striding(unsigned* out, const unsigned* in, int w, int h) {
  for (int y = Y; y < h; y += gridDim.y * blockDim.y)
    for (int x = X; x < w; x += gridDim.x * blockDim.x)
      if (INSIDE(x, y)) out[y * w + x] = AROUND(y * w + x);
}

struct Extent {
  int w, h;
};
__constant__ Extent extent;
__global__ void constant_extent(unsigned* out, const unsigned* in, int, int) {
  const int x = X, y = Y, w = extent.w, h = extent.h;
  if (INSIDE(x, y)) out[y * w + x] = AROUND(y * w + x);
}

__global__ void flattened_grid(unsigned* out, const unsigned* in, int w, int h) {
  const int block = blockIdx.y * gridDim.x + blockIdx.x;
  const int i = block * blockDim.x * blockDim.y + threadIdx.y * blockDim.x + threadIdx.x;
  if (INSIDE(i % w, i / w)) out[i] = AROUND(i);
}

__global__ void shared_tile(unsigned* out, const unsigned* in, int w, int h) {
  __shared__ unsigned tile[18 * 18];
  const int left = blockIdx.x * 16 - 1, top = blockIdx.y * 16 - 1;
  for (int t = threadIdx.y * 16 + threadIdx.x; t < 18 * 18; t += 256)
    tile[t] = clamped_at(in, left + t % 18, top + t / 18, w, h);
  __syncthreads();
  const int t = (threadIdx.y + 1) * 18 + threadIdx.x + 1;
  out[Y * w + X] = mix(tile[t - 18], tile[t - 1], tile[t + 1], tile[t + 18]);
}

std::vector<unsigned> expected(std::vector<unsigned> field, Border border) {
  const auto at = [&](int x, int y) {
    if (border == wrapped) return field[(y + height) % height * width + (x + width) % width];
    return field[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)];
  };
  const int w = width, h = height;
  for (int step = 0; step < steps; ++step) {
    std::vector<unsigned> next(field.size());
    for (int y = 0; y < h; ++y)
      for (int x = 0; x < w; ++x)
        if (border != fixed || INSIDE(x, y))
          next[y * w + x] = mix(at(x, y - 1), at(x - 1, y), at(x + 1, y), at(x, y + 1));
        else if (step % 2) next[y * w + x] = (y * w + x) * 2654435761U;
    field = next;
  }
  return field;
}

struct Case {
  const char* name;
  void (*kernel)(unsigned*, const unsigned*, int, int);
  Border border;
};
#define CASE(kernel, border) Case{#kernel, kernel, border}

bool passes(const Case& subject) {
  constexpr size_t bytes = width * height * sizeof(unsigned);
  std::vector<unsigned> start(width * height), result(width * height);
  for (size_t i = 0; i < start.size(); ++i) start[i] = i * 2654435761U;
  unsigned *from = nullptr, *to = nullptr;
  cudaMalloc(&from, bytes);
  cudaMalloc(&to, bytes);
  cudaMemcpy(from, start.data(), bytes, cudaMemcpyHostToDevice);
  cudaMemset(to, 0, bytes);
  const bool is_line = std::strncmp(subject.name, "line", 4) == 0;
  const dim3 grid = is_line ? dim3(256) : dim3(16, 16);
  for (int step = 0; step < steps; ++step, std::swap(from, to))
    subject.kernel<<<grid, grid>>>(to, from, width, height);
  cudaMemcpy(result.data(), from, bytes, cudaMemcpyDeviceToHost);
  cudaFree(from);
  cudaFree(to);
  return result == expected(start, subject.border);
}

int main(int argc, char** argv) {
  const Extent size{width, height};
  cudaMemcpyToSymbol(extent, &size, sizeof size);
  for (const Case& subject :
       {CASE(periodic, wrapped), CASE(periodic_by_constant, wrapped), CASE(periodic_by_mask, wrapped),
        CASE(periodic_by_choice, wrapped), CASE(line_periodic, wrapped), CASE(line_clamped, clamped),
        CASE(offset_table, clamped), CASE(shared_tile, clamped), CASE(line_flattened, fixed),
        CASE(line_chunks, fixed), CASE(line_row_per_block, fixed), CASE(line_marching, fixed),
        CASE(striding, fixed), CASE(constant_extent, fixed), CASE(flattened_grid, fixed)}) {
    if (argc > 1 && std::strcmp(argv[1], subject.name) != 0) continue;
    if (!passes(subject)) {
      std::printf("FAIL: %s\n", subject.name);
      return 1;
    }
  }
  std::puts("PASS");
}
