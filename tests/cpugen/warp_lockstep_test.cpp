// A warp that passes values through plain memory must get what it gets with __syncwarp() at every
// step, in each form of code.
#include "tests/cpugen/harness.h"

#include <catch2/catch.hpp>

#include <numeric>

using namespace mekc::test;
using mekong::cpu::Image;

namespace {

/// Each body runs on `s`, the warp's own 256 cells, in shared memory and in global memory. `STEP`
/// stands where all its lanes pass, and `l` is the lane among `n`.
constexpr const char* source = R"(
    struct Record { int a, b, c; };
    typedef void Put(int*, int, int);
    __device__ void put(int* s, int at, int value) { s[at] = value; }
    __device__ void put_more(int* s, int at, int value) { s[at] += value; }
    __device__ Put* puts[] = {put, put_more};
    template <bool told>
    __device__ void pass_on(const int* __restrict__ from, int* __restrict__ to, int times) {
      const int value = *from;
      if (told) __nvvm_bar_warp_sync(~0u);
      *to = value + times;
      if (told) __nvvm_bar_warp_sync(~0u);
      if (times > 0) pass_on<told>(from, to, times - 1);
    }

    #define STEP if (told) __nvvm_bar_warp_sync(~0u);
    #define FORM(name, synchronises, cells, rank, ...)                                       \
      extern "C" __global__ void name(int* out, int* memory, int one) {                      \
        constexpr bool told = synchronises;                                                  \
        __shared__ int shared[4 * 256];                                                      \
        const int size = blockDim.x * blockDim.y, t = rank, l = t % 32;                      \
        const int n = size - (t - l) < 32 ? size - (t - l) : 32;                             \
        int* s = cells + t / 32 * 256;                                                       \
        for (int i = l; i < 256; i += n) s[i] = i * i + t / 32;                              \
        __syncthreads();                                                                     \
        int v = 0;                                                                           \
        __VA_ARGS__                                                                          \
        __syncthreads();                                                                     \
        out[blockIdx.x * size + t] = v + 3 * s[l] + 7 * s[l + 32];                           \
      }
    #define RANK threadIdx.y * blockDim.x + threadIdx.x
    #define CASE(name, ...)                                                                  \
      FORM(name##_told, true, shared, RANK, __VA_ARGS__)                                     \
      FORM(name##_shared, false, shared, RANK, __VA_ARGS__)                                  \
      FORM(name##_global, false, memory + blockIdx.x * 1024, threadIdx.x, __VA_ARGS__)

    CASE(fold, for (int d = 16; d > 0; d /= 2) { v = s[l + d]; STEP s[l] += v; STEP })
    CASE(scan, for (int d = one; d < 32; d *= 2) {
      if (l >= d) v = s[l - d];
      STEP if (l >= d) s[l] += v;
      STEP })
    CASE(shift, for (int k = 0; k < 3 * one; ++k) { v = s[l]; STEP s[l + 1] = v + k; STEP })
    CASE(broadcast, if (l == n - 1) s[40] = t; STEP v = s[40];)
    CASE(base, if (l % 8 == 7) s[l - l % 8] = t; STEP v = s[l - l % 8];)
    CASE(pitched, for (int d = 16 * one; d > 0; d /= 2) {
      v = s[(l + d) * one]; STEP s[l * one] += v; STEP })
    CASE(branches, if (l % 3) { if (l > 20) s[l] = -l; } else s[l] = s[l + 64];
      STEP v = s[n - 1 - l];)
    CASE(ragged, for (int k = 0; k < l % 5; ++k) s[l] += k * one; STEP v = s[(l + 17) % n];)
    CASE(clear, s[l] = 0; STEP if (l % 2) s[l / 2] = l;)
    CASE(count, __nvvm_atom_add_gen_i(&s[l % 2], l); STEP v = s[1 - l % 2];)
    CASE(records, Record* r = (Record*)s;
      if (told) { Record own = r[l]; STEP r[l + 1] = own; } else r[l + 1] = r[l];)
    CASE(call, if (l > 3) puts[one](s, l, t); STEP v = s[n - 1 - l];)
    CASE(recursion, pass_on<told>(s + l, s + l + 1, 2 * one);)
    CASE(list, const int at = s[l + 64] % 3 * 16; STEP v = s[at]; STEP s[at] = v + 1;)
    CASE(pointers, int** own = (int**)(s + 128); own[l] = s + l; __syncthreads();
      int* p = own[l]; v = p[0]; STEP p[1] = v + 1;)
    CASE(counted, int k = 0; while (s[k] < 40 * (31 - l)) ++k; __syncthreads();
      v = s[l + k]; STEP s[l + k] = v + 1;)
)";

/// Whether these exchange values depends on the launch. `t` is the thread's rank, and `x` and `y`
/// are its indices in the grid.
constexpr const char* conditional_source = R"(
    struct Record { int a, b, c; };
    struct Arrays { int *a, *b; };
    #define STEP if (told) __nvvm_bar_warp_sync(~0u);
    #define FORM(name, synchronises, ...)                                                    \
      extern "C" __global__ void name(int* a, int* b, Arrays* arrays, int n, int m) {        \
        constexpr bool told = synchronises;                                                  \
        const int x = blockIdx.x * blockDim.x + threadIdx.x;                                 \
        const int y = blockIdx.y * blockDim.y + threadIdx.y;                                 \
        const int t = threadIdx.y * blockDim.x + threadIdx.x;                                \
        int v = 0;                                                                           \
        __VA_ARGS__                                                                          \
      }
    #define CASE(name, ...) FORM(name##_told, true, __VA_ARGS__) FORM(name, false, __VA_ARGS__)

    CASE(moves, v = a[y * n + x]; STEP b[y * n + x] = v + 1;)
    CASE(gathers, v = a[a[t + 64] % 32]; STEP b[t] = v + 1;)
    CASE(loaded, v = arrays->a[t]; STEP arrays->b[t] = v + 1;)
    CASE(chosen, v = arrays[a[64] % 2].a[t]; STEP arrays[a[65] % 2].b[t] = v + 1;)
    CASE(records, if (told) { Record r = ((Record*)a)[t]; STEP ((Record*)b)[t] = r; }
      else ((Record*)b)[t] = ((Record*)a)[t];)
    CASE(planes, for (int k = 0; k < m; ++k) {
      v = a[k * n + t]; STEP a[k * n + t] = 3 * v + t; STEP })
    CASE(windows, for (int k = 0; k < m; ++k) { v = a[t * n + k]; STEP a[t * n + k] = 3 * v + t; STEP })
    CASE(guarded, if (x < n) v = a[y * n + x]; STEP if (x < n) a[y * n + x] = v + 1;)
    CASE(overwrites, a[y * n + x] = t; STEP if (x == 0) a[y * n + m] = v - t;)
    CASE(halo, __shared__ int s[4][18]; s[y][x + 1] = a[t]; STEP
      if (x == 0) s[y][m] = t;
      __syncthreads(); b[t] = s[y][x + 1];)
    CASE(buffers, __shared__ int s[2][4][16]; s[0][y][x] = s[1][y][x] = t; __syncthreads();
      for (int k = 0; k < m; ++k) {
        v = s[k & 1][y ^ 1][x]; STEP s[k / 2 & 1][y][x] = 3 * v + k; __syncthreads();
      }
      b[t] = v;)
    CASE(listed, v = b[a[t] % 5]; STEP b[a[t] % 5] = v + 1;)
    CASE(swizzled, __shared__ int s[32]; s[t ^ m] = a[t]; STEP s[t ^ n] = a[t + 32];
      __syncthreads(); b[t] = s[t];)
    CASE(flat, __shared__ int s[16][7];
      for (int k = 0; k < 2; ++k) { const unsigned i = t + k * n; s[i / 6][i % 6] = a[t + 32 * k]; STEP }
      __syncthreads(); b[t] = s[t / 6u][t % 6u];)
    CASE(strided, __shared__ int s[16][7];
      for (int k = 0, i = t; k < m; ++k, i += n) { s[i / 6][i % 6] = a[t + 32 * k]; STEP }
      __syncthreads(); b[t] = s[t / 6u][t % 6u];)
    CASE(repeats, __syncthreads(); v = a[x]; STEP a[x] = v + 1;)
)";

} // namespace

TEST_CASE("a launch keeps a warp's lockstep just if its arguments call for that") {
  static const auto image = Image::load(compile_image(conditional_source));
  enum Form { fast, slow, either };
  struct Case {
    std::string name;
    int b, n, m; ///< `b` is an offset from `a`.
    Form form;
  };
  constexpr int apart = 2048;
  const Case launched =
      GENERATE(values<Case>({{"moves", apart, 16, 0, fast},      {"moves", 0, 16, 0, fast},
                             {"moves", 64, 16, 0, fast},         {"moves", 3, 16, 0, slow},
                             {"moves", 40, 40, 0, slow},         {"gathers", apart, 0, 0, fast},
                             {"gathers", 0, 0, 0, slow},         {"loaded", 0, 0, 0, fast},
                             {"loaded", 1, 0, 0, slow},          {"chosen", 1, 0, 0, either},
                             {"records", 0, 0, 0, fast},         {"records", 3, 0, 0, slow},
                             {"planes", 0, 32, 5, fast},         {"planes", 0, 7, 5, slow},
                             {"windows", 0, 5, 5, fast},         {"windows", 0, 2, 5, slow},
                             {"guarded", 0, 5, 0, fast},         {"overwrites", 0, 20, 17, fast},
                             {"overwrites", 0, 20, 23, slow},    {"halo", apart, 0, 0, fast},
                             {"halo", apart, 0, 20, slow},       {"buffers", apart, 0, 6, either},
                             {"repeats", 0, 0, 0, either},       {"listed", apart, 0, 0, either},
                             {"swizzled", apart, 16, 1, either}, {"flat", apart, 32, 0, fast},
                             {"flat", apart, 9, 0, slow},        {"strided", apart, 32, 3, fast},
                             {"strided", apart, 9, 3, slow}}));
  CAPTURE(launched.name, launched.b, launched.n, launched.m);
  const auto run = [&](const std::string& name, Checker* checker, Form form) {
    std::vector<int> memory(2 * apart);
    std::iota(memory.rbegin(), memory.rend(), 0);
    int *const a = memory.data(), *const b = a + launched.b;
    const std::array arrays{a, b, a, b};
    const mekong::cpu::Kernel& kernel = *image->find_kernel(name);
    const mekong::cpu::Launch shape{.grid = {1, 1, 1}, .block = {16, 2, 1}, .checker = checker};
    const auto with_arguments = [&](auto use) {
      return use(kernel, shape, a, b, &arrays, launched.n, launched.m);
    };
    if (form != either)
      CHECK(with_arguments([](auto&&... all) { return needs_lockstep(all...); }) == (form == slow));
    REQUIRE_FALSE(with_arguments([](auto&&... all) { return launch(all...); }));
    return memory;
  };
  Checker checker;
  const std::vector<int> wanted = run(launched.name + "_told", &checker, either);
  CHECK((run(launched.name, nullptr, launched.form) == wanted));
  CHECK((run(launched.name, &checker, either) == wanted));
}

TEST_CASE("a warp keeps its lockstep without being told") {
  static const auto image = Image::load(compile_image(source));
  const std::string name =
      GENERATE("fold", "scan", "shift", "broadcast", "branches", "ragged", "clear", "count", "base",
               "pitched", "records", "call", "recursion", "list", "pointers", "counted");
  using Shape = std::array<unsigned, 3>;
  for (const Shape block :
       {Shape{32, 1, 1}, {24, 1, 1}, {80, 1, 1}, {32, 2, 1}, {16, 4, 1}, {8, 4, 1}, {5, 9, 1}}) {
    const auto run = [&](const char* form, Checker* checker) {
      std::vector<int> out(2 * block[0] * block[1]), memory(2 * 1024);
      REQUIRE_FALSE(launch(*image->find_kernel(name + form),
                           {.grid = {2, 1, 1}, .block = block, .checker = checker}, out.data(),
                           memory.data(), 1));
      return out;
    };
    Checker checker;
    const std::vector<int> wanted = run("_told", &checker);
    for (const char* form : {"_shared", "_global"}) {
      if (form == std::string("_global") && block[1] > 1) continue;
      CAPTURE(name, form, block);
      CHECK(run(form, nullptr) == wanted);
      CHECK(run(form, &checker) == wanted);
    }
  }
}
