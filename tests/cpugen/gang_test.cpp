// Cases at the edges of what gang code may reorder, combine or assume.
#include "tests/cpugen/harness.h"

#include <catch2/catch.hpp>

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <numeric>

using namespace mekc::test;
using mekong::cpu::Launch;

namespace {

constexpr const char* source = R"(
    #define ID (blockIdx.x * blockDim.x + threadIdx.x)
    extern "C" __global__ void every_kind(int* ints, long long* longs, float* floats, double* doubles) {
      int value = ID - 100;
      __nvvm_atom_min_gen_i(ints, value);
      __nvvm_atom_max_gen_i(ints + 1, value);
      __nvvm_atom_min_gen_ui((unsigned*)ints + 2, value);
      __nvvm_atom_max_gen_ui((unsigned*)ints + 3, value);
      __nvvm_atom_add_gen_ll(longs, 1LL << 40);
      __nvvm_atom_min_gen_ll(longs + 1, value);
      __nvvm_atom_add_gen_f(floats + ID % 2, 0.5f);
      __nvvm_atom_add_gen_d(doubles, 0.25);
    }
    extern "C" __global__ void add_then_limit(int* cells) {
      __nvvm_atom_add_gen_i(cells + ID, 5);
      __nvvm_atom_min_gen_i(cells + ID, 3);
    }
    extern "C" __global__ void add_then_read(int* cells, const int* same, int* seen) {
      __nvvm_atom_add_gen_i(cells + ID, 5);
      seen[ID] = same[ID];
    }
    extern "C" __global__ void read_then_add(int* cells, const int* same, int turns) {
      for (int turn = 0; turn < turns; ++turn) __nvvm_atom_add_gen_i(cells + ID, same[ID] + 1);
    }
    extern "C" __global__ void count_far_apart(int* bins) {
      __nvvm_atom_add_gen_i(bins + ID % 3 * 4096, 1);
    }
    extern "C" __global__ void count_then_fail(int* bins) {
      if (blockIdx.x == 1) __builtin_trap();
      __nvvm_atom_add_gen_i(bins, 1);
    }

    extern "C" __global__ void sum_rows(const float* in, float* out, int rows, int n) {
      if (ID >= rows) return;
      float sum = 0;
      for (int j = 0; j < n; ++j) sum += in[ID * n + j];
      out[ID] = sum;
    }

    #define ROUNDED(mode) extern "C" __global__ void mode(const float* in, float* out) { \
      float x = in[3 * ID], y = in[3 * ID + 1], z = in[3 * ID + 2];                      \
      out[3 * ID] = __nvvm_add_##mode##_f(x, y);                                         \
      out[3 * ID + 1] = __nvvm_mul_##mode##_f(x, y);                                     \
      out[3 * ID + 2] = __nvvm_fma_##mode##_f(x, y, z);                                  \
    }
    ROUNDED(rz) ROUNDED(rm) ROUNDED(rp))";

const mekong::cpu::Kernel& kernel(std::string_view name) {
  static const auto image = mekong::cpu::Image::load(compile_image(source));
  const mekong::cpu::Kernel* found = image->find_kernel(name);
  REQUIRE(found);
  return *found;
}

const Launch shape{{4, 1, 1}, {50, 1, 1}};

} // namespace

TEST_CASE("deferred atomics of every kind reach memory") {
  std::array<int, 4> ints{0, 0, 7, 0};
  std::array<long long, 2> longs{};
  std::array<float, 2> floats{1, 2};
  double real = 3;
  REQUIRE_FALSE(
      launch(kernel("every_kind"), shape, ints.data(), longs.data(), floats.data(), &real));
  CHECK(ints == std::array{-100, 99, 0, -1});
  CHECK(longs == std::array{200LL << 40, -100LL});
  CHECK(floats == std::array{51.F, 52.F});
  CHECK(real == 53);
}

TEST_CASE("a thread sees its own atomics in order") {
  std::vector<int> cells(200), seen(200);
  REQUIRE_FALSE(launch(kernel("add_then_limit"), shape, cells.data()));
  CHECK(cells == std::vector(200, 3));
  REQUIRE_FALSE(launch(kernel("add_then_read"), shape, cells.data(), cells.data(), seen.data()));
  CHECK(seen == std::vector(200, 8));
  REQUIRE_FALSE(launch(kernel("read_then_add"), shape, cells.data(), cells.data(), 3));
  CHECK(cells == std::vector(200, 71));
}

TEST_CASE("deferred atomics that compete for one entry all count") {
  std::vector<int> bins(2 * 4096 + 1);
  REQUIRE_FALSE(launch(kernel("count_far_apart"), shape, bins.data()));
  CHECK(std::array{bins[0], bins[4096], bins[8192]} == std::array{67, 67, 66});
}

TEST_CASE("a kernel that fails leaves no atomics to the next one") {
  int abandoned = 0;
  REQUIRE(launch(kernel("count_then_fail"), shape, &abandoned));
  const int before = abandoned;
  std::vector<int> cells(200);
  REQUIRE_FALSE(launch(kernel("add_then_limit"), shape, cells.data()));
  CHECK(abandoned == before);
}

TEST_CASE("lanes that walk along rows read nothing beyond the last one") {
  constexpr std::size_t page = 4096, floats_per_page = page / sizeof(float);
  auto* memory = static_cast<float*>(
      mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  float* end = memory + floats_per_page;
  REQUIRE(mprotect(end, page, PROT_NONE) == 0);
  const int rows = 70, n = GENERATE(1, 4, 11);
  float* in = end - std::ptrdiff_t{rows} * n;
  std::iota(in, end, 0.F);
  std::vector<float> out(rows), wanted(rows);
  for (int i = 0; i < rows * n; ++i) wanted[i / n] += in[i];
  CHECK_FALSE(launch(kernel("sum_rows"), shape, in, out.data(), rows, n));
  CHECK(out == wanted);
  munmap(memory, 2 * page);
}

TEST_CASE("directed rounding gives the processor's own results") {
  const auto [name, mode] = GENERATE(
      table<const char*, int>({{"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}}));
  std::vector<float> values{0,        1,        3,     0.1F,         1 + FLT_EPSILON,
                            0x1p-24F, 0x1p-70F, 1e20F, FLT_TRUE_MIN, FLT_MIN,
                            FLT_MAX,  INFINITY};
  for (const float value : std::vector(values)) values.push_back(-value);
  std::vector<float> in;
  for (const float x : values)
    for (const float y : values)
      for (const float z : values) in.insert(in.end(), {x, y, z});
  std::vector<float> out(in.size()), wanted(in.size());
  const unsigned count = values.size();
  REQUIRE_FALSE(
      launch(kernel(name), {{count, 1, 1}, {count * count, 1, 1}}, in.data(), out.data()));

  std::fesetround(mode);
  for (std::size_t i = 0; i < in.size(); i += 3) {
    const volatile float x = in[i], y = in[i + 1], z = in[i + 2];
    const volatile float sum = x + y, product = x * y, fused = std::fma(x, y, z);
    std::ranges::copy(std::array<float, 3>{sum, product, fused}, &wanted[i]);
  }
  std::fesetround(FE_TONEAREST);
  const auto same = [](float x, float y) {
    return std::bit_cast<int>(x) == std::bit_cast<int>(y) || (std::isnan(x) && std::isnan(y));
  };
  CHECK(std::ranges::mismatch(out, wanted, same).in1 - out.begin() == std::ssize(out));
}
