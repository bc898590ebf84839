// Passes a batch of sequences again and again through a stack of transformer-like layers with
// causal, linear attention. Every tensor is carved from one arena. Arguments: the sequences and the
// steps.
//
// simulated with: 8192 4
// timed with: 32 24
#include "window.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int T = 32, C = 128, heads = 4, D = C / heads, layers = 2, tile = 16,
              layer_weights = 12 * C * C;
enum Finish { store, rectify, accumulate };

__host__ __device__ inline float noise(unsigned i) {
  return ((i * 2654435761u ^ i >> 3) * 2246822519u >> 20) / 2048.0f - 1;
}

__global__ void randomise(float* out, float scale, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = scale * noise(i);
}

__device__ float warp_sum(float v) {
  for (int distance = 16; distance > 0; distance /= 2)
    v += __shfl_xor_sync(0xffffffff, v, distance);
  return v;
}

__global__ void layer_norm(float* out, const float* in, int rows) {
  const int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0, squares = 0;
  for (int c = lane; c < C; c += 32)
    sum += in[row * C + c], squares += in[row * C + c] * in[row * C + c];
  const float mean = warp_sum(sum) / C, scale = rsqrtf(warp_sum(squares) / C - mean * mean + 1e-5f);
  for (int c = lane; c < C; c += 32) out[row * C + c] = (in[row * C + c] - mean) * scale;
}

// out[rows][columns] from in[rows][inner] x weight[inner][columns].
template <Finish finish>
__global__ void product(float* out, const float* in, const float* weight, int inner, int columns) {
  __shared__ float a[tile][tile], b[tile][tile];
  const int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.x * tile + ty,
            column = blockIdx.y * tile + tx;
  float sum = 0;
  for (int first = 0; first < inner; first += tile) {
    a[ty][tx] = in[row * inner + first + tx];
    b[ty][tx] = weight[(first + ty) * columns + column];
    __syncthreads();
    for (int i = 0; i < tile; i++) sum += a[ty][i] * b[i][tx];
    __syncthreads();
  }
  float& result = out[row * columns + column];
  result = finish == accumulate ? result + sum : finish == rectify ? fmaxf(sum, 0) : sum;
}

// From [sequence][length][3][count][depth] to three tensors of [sequence][count][length][depth],
// for `count` heads.
__global__ void split_heads(float* q, float* k, float* v, const float* qkv, int length, int count,
                            int depth) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int sequence = i / (count * length * depth), head = i / (length * depth) % count,
            t = i / depth % length, d = i % depth;
  const int width = count * depth, from = (sequence * length + t) * 3 * width + head * depth + d;
  q[i] = qkv[from], k[i] = qkv[from + width], v[i] = qkv[from + 2 * width];
}

// A thread follows one feature of one head through time.
__global__ void attend(float* out, const float* q, const float* k, const float* v) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, first = i / D * T * D + i % D;
  float memory = 0;
  for (int t = 0; t < T; t++) {
    memory += k[first + t * D] * v[first + t * D];
    out[first + t * D] = q[first + t * D] * memory / (t + 1);
  }
}

__global__ void join_heads(float* out, const float* in, int length, int count, int depth) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int sequence = i / (count * length * depth), head = i / (length * depth) % count,
            t = i / depth % length, d = i % depth;
  out[((sequence * length + t) * count + head) * depth + d] = in[i];
}

using Row = std::vector<double>;

static Row normed(Row x) {
  double mean = 0, squares = 0;
  for (double v : x) mean += v / C, squares += v * v / C;
  for (double& v : x) v = (v - mean) / std::sqrt(squares - mean * mean + 1e-5);
  return x;
}

// Adds x times the weights that start at `first` to y.
static Row times(const Row& x, int first, Row y) {
  for (size_t i = 0; i < x.size(); i++)
    for (size_t j = 0; j < y.size(); j++) y[j] += x[i] * noise(first + i * y.size() + j) / 16;
  return y;
}

static int count_wrong(const std::vector<float>& got, int passes) {
  int wrong = 0;
  std::vector<Row> memory;
  for (size_t row = 0; row < got.size() / C; row++) {
    if (row % T == 0) memory.assign(passes * layers, Row(C));
    Row x(C), attended(C);
    for (int c = 0; c < C; c++) x[c] = noise(row * C + c);
    for (int l = 0; l < passes * layers; l++) {
      const int w = l % layers * layer_weights;
      const Row qkv = times(normed(x), w, Row(3 * C));
      for (int c = 0; c < C; c++)
        attended[c] = qkv[c] * (memory[l][c] += qkv[C + c] * qkv[2 * C + c]) / (row % T + 1);
      x = times(attended, w + 3 * C * C, x);
      Row hidden = times(normed(x), w + 4 * C * C, Row(4 * C));
      for (double& h : hidden) h = std::fmax(h, 0);
      x = times(hidden, w + 8 * C * C, x);
    }
    for (int c = 0; c < C; c++) wrong += !(std::fabs(got[row * C + c] - x[c]) < 1e-3);
  }
  return wrong;
}

int main(int argc, char** argv) {
  const int sequences = argc > 1 ? atoi(argv[1]) : 2, steps = argc > 2 ? atoi(argv[2]) : 1,
            warm_up = 2;
  const int rows = sequences * T, n = rows * C;
  float* arena;
  check(cudaMalloc(&arena, (layers * (layer_weights + 14 * size_t(n)) + n) * sizeof(float)));
  float *weights = arena, *x = weights + layers * layer_weights;
  randomise<<<layers * layer_weights / 256, 256>>>(weights, 1.0f / 16, layers * layer_weights);
  randomise<<<n / 256, 256>>>(x, 1, n);
  const dim3 square(tile, tile);
  for (int s = 0; s < warm_up + steps; s++) {
    if (s == warm_up) open_window();
    float* unused = x + n;
    auto carve = [&](size_t widths) { return (unused += widths * n) - widths * n; };
    for (const float* w = weights; w < x; w += layer_weights) {
      float *norm1 = carve(1), *qkv = carve(3), *q = carve(1), *k = carve(1), *v = carve(1);
      float *attended = carve(1), *joined = carve(1), *norm2 = carve(1), *hidden = carve(4);
      layer_norm<<<rows / 4, 128>>>(norm1, x, rows);
      product<store><<<dim3(rows / tile, 3 * C / tile), square>>>(qkv, norm1, w, C, 3 * C);
      split_heads<<<n / 256, 256>>>(q, k, v, qkv, T, heads, D);
      attend<<<sequences, C>>>(attended, q, k, v);
      join_heads<<<n / 256, 256>>>(joined, attended, T, heads, D);
      product<accumulate><<<dim3(rows / tile, C / tile), square>>>(x, joined, w + 3 * C * C, C, C);
      layer_norm<<<rows / 4, 128>>>(norm2, x, rows);
      product<rectify>
          <<<dim3(rows / tile, 4 * C / tile), square>>>(hidden, norm2, w + 4 * C * C, C, 4 * C);
      product<accumulate>
          <<<dim3(rows / tile, C / tile), square>>>(x, hidden, w + 8 * C * C, 4 * C, C);
    }
  }
  check(cudaGetLastError());
  close_window();

  std::vector<float> got(argc == 1 ? n : 0);
  if (argc == 1) check(cudaMemcpy(got.data(), x, n * sizeof(float), cudaMemcpyDeviceToHost));
  const bool good = count_wrong(got, warm_up + steps) == 0;
  puts(good ? "PASS" : "FAIL");
  return good ? 0 : 1;
}
