// Gangs that skip rounds or share them must give what thread code gives, in blocks of any shape.
#include "tests/cpugen/harness.h"

#include <catch2/catch.hpp>

using namespace mekc::test;

namespace {

constexpr const char* source = R"(
    #define KERNEL(name) extern "C" __global__ void name(const float* in, float* out, int n)
    #define ID (blockIdx.x * blockDim.x + threadIdx.x)
    #define LOAD __shared__ float other[128], cells[128 + 64]; const int t = threadIdx.x; \
      other[t % 128] = 1; cells[t] = in[ID]; __syncthreads();
    #define TREE(guard) for (int s = blockDim.x / 2; s > 0; s /= 2) { \
      if (guard) cells[t] += 3 * cells[t + s];                        \
      __syncthreads(); }

    KERNEL(tree) { LOAD TREE(t < s) if (t == 0) out[blockIdx.x] = cells[0] + other[0]; }
    KERNEL(tree_for_all) { LOAD TREE(t <= s - 1 && t + s < n) out[ID] = cells[0] + cells[t]; }
    KERNEL(tree_after_exits) { LOAD if (t % 7 == 6 || t > 100) return; TREE(s > t) out[ID] = cells[t]; }
    KERNEL(tree_with_sums) {
      LOAD
      float sum = cells[t];
      for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s) cells[t] = sum = sum + cells[t + s];
        __syncthreads();
      }
      out[ID] = sum;
    }
    KERNEL(tree_of_doubles) {
      __shared__ double cells[256];
      cells[threadIdx.x] = in[ID];
      __syncthreads();
      for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
        if (threadIdx.x < s) cells[threadIdx.x] += 3 * cells[threadIdx.x + s];
        __syncthreads();
      }
      out[ID] = cells[threadIdx.x];
    }
    KERNEL(write_then_exchange) {
      LOAD
      if (t < n % 60) { other[t] = t; cells[t] += other[t] * in[t]; }
      __syncthreads();
      out[ID] = cells[t] + other[t % 128];
    }
    KERNEL(growing) {
      LOAD
      for (int s = -2; s < n; s += 11) {
        if (t < s) cells[t] += s;
        __syncthreads();
        if (t == s) cells[t] *= 2;
        __syncthreads();
        if (t / 32 <= s / 40) cells[t] -= 1;
        __syncthreads();
      }
      out[ID] = cells[t];
    }
    KERNEL(first_leave) {
      LOAD
      if (t < n) { out[ID] = cells[t + 1 < blockDim.x ? t + 1 : 0]; return; }
      __syncthreads();
      out[ID] = -1;
    }
    KERNEL(last_leave) {
      LOAD
      if (t >= n) return;
      cells[t] += 1;
      __syncthreads();
      out[ID] = cells[0];
    }
    KERNEL(first_pause) {
      LOAD
      if (t < n) for (int i = ID; i < 2000; i += gridDim.x * blockDim.x) cells[t] += in[i];
      __syncthreads();
      out[ID] = cells[t];
    }
    KERNEL(count_bytes) {
      __shared__ int bins[256];
      for (int i = threadIdx.x; i < 256; i += blockDim.x) bins[i] = 0;
      __syncthreads();
      for (int i = ID; i < 32 * n; i += gridDim.x * blockDim.x)
        __nvvm_atom_add_gen_i(bins + 128 + ((const signed char*)in)[i], 1);
      __syncthreads();
      for (int i = threadIdx.x; i < 256; i += blockDim.x) out[blockIdx.x * 256 + i] = bins[i];
    }

    #define PLACE const int x = threadIdx.x, y = threadIdx.y, z = threadIdx.z,  \
      size = blockDim.x * blockDim.y * blockDim.z,                              \
      rank = (z * blockDim.y + y) * blockDim.x + x, id = blockIdx.x * size + rank;
    #define TILE PLACE __shared__ float tile[20][40];                          \
      for (int i = rank; i < 800; i += size) (&tile[0][0])[i] = in[i + blockIdx.x]; \
      __syncthreads();
    #define FILTER(r) for (int j = 0; j < r; ++j) for (int i = 0; i < r; ++i) \
      sum += in[j * r + i] * tile[y + j][x + i];

    KERNEL(tree_by_rank) {
      TILE
      for (int s = size / 2; s > 0; s /= 2) {
        if (rank < s) (&tile[0][0])[rank] += (&tile[0][0])[rank + s];
        __syncthreads();
      }
      if (x < 3) out[id] = tile[0][x];
    }
    KERNEL(filter) { TILE float sum = z; FILTER(4) out[id] = sum; }
    KERNEL(filter_by_radius) { TILE float sum = z; const int r = n % 5; FILTER(r) out[id] = sum; }
    KERNEL(filter_inside) { TILE if (id >= 7 * n) return; float sum = 0; FILTER(4) out[id] += sum; }
    KERNEL(filter_after_write) {
      TILE
      out[id] += 1;
      if (id < 7 * n) { float sum = 0; FILTER(4) out[id] += sum; }
    }
    KERNEL(filter_repeatedly) {
      TILE
      float sum = 0;
      for (int turn = 0; turn < n % 5; ++turn) {
        if (id < 7 * n) FILTER(4)
        __syncthreads();
        if (z == 0) tile[y][x] = sum / 1000;
        __syncthreads();
      }
      out[id] = sum;
    }
    KERNEL(product) {
      PLACE
      if (id >= 7 * n) return;
      float sum = 0;
      for (int k = 0; k < n % 50; ++k) sum += in[y * 7 + k] * in[k * 40 + x + z];
      out[id] += sum;
    })";

const mekong::cpu::Image& image(bool native) {
  static const auto own = mekong::cpu::Image::load(compile_image(source));
  if (native || !__builtin_cpu_supports("avx2")) return *own;
  static const auto without_avx512 = mekong::cpu::Image::load(compile_image(source, "x86-64-v3"));
  return *without_avx512;
}

void compare_with_thread_code(const char* name, std::array<unsigned, 3> block) {
  std::vector<float> in(4096);
  for (unsigned i = 0; i < in.size(); ++i) in[i] = static_cast<float>(i * i * 31 % 997) / 7;
  for (const bool native : {true, false}) {
    for (const int n : {0, 1, 32, 43, 64, 99, 503}) {
      const auto run = [&](Checker* checker) {
        std::vector<float> out(2048);
        REQUIRE_FALSE(launch(*image(native).find_kernel(name),
                             {.grid = {3, 1, 1}, .block = block, .checker = checker}, in.data(),
                             out.data(), n));
        return out;
      };
      CAPTURE(name, block, native, n);
      Checker checker;
      REQUIRE((run(nullptr) == run(&checker)));
    }
  }
}

} // namespace

TEST_CASE("gangs skip only the rounds in which they are idle") {
  for (const char* name : {"tree", "tree_for_all", "tree_after_exits", "tree_with_sums",
                           "tree_of_doubles", "write_then_exchange", "growing", "first_leave",
                           "last_leave", "first_pause", "count_bytes", "tree_by_rank"})
    for (const unsigned size : {1, 16, 32, 50, 96, 128, 192})
      compare_with_thread_code(name, {size, 1, 1});
}

TEST_CASE("a tree is right in a block of the size that its array suggests") {
  compare_with_thread_code("tree_of_doubles", {256, 1, 1});
}

TEST_CASE("gangs in lockstep give what they give one by one") {
  for (const char* name : {"tree_by_rank", "filter", "filter_by_radius", "filter_inside",
                           "filter_after_write", "filter_repeatedly", "product"})
    for (const auto block : std::initializer_list<std::array<unsigned, 3>>{
             {16, 16, 1}, {16, 6, 2}, {16, 1, 5}, {16, 3, 1}, {32, 8, 1}, {32, 3, 2}, {20, 9, 1}})
      compare_with_thread_code(name, block);
}
