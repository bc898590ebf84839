// Blocks that wait for each other make progress, however few host threads run them.
#include "tests/cpugen/harness.h"

#include <catch2/catch.hpp>
#include <driver_types.h>

#include <future>

using namespace mekc::test;
using namespace mekong::cpu;

namespace {

/// Each kernel counts its blocks in `cells[0]`, and each block writes what it saw there at last.
constexpr const char* source = R"(
    #define KERNEL(name, ...) extern "C" __global__ void name(int* cells) {   \
      __shared__ int own;                                                     \
      const int all = gridDim.x;                                              \
      if (threadIdx.x == 0) { own = blockIdx.x; __VA_ARGS__ }                 \
      __syncthreads();                                                        \
      if (threadIdx.x == blockDim.x - 1) cells[2 + own] = *(volatile int*)cells; }
    #define ARRIVE __nvvm_atom_add_gen_i(cells, 1);

    __device__ int peek(int* cell) { return *(volatile int*)cell; }
    __device__ int (*peeker)(int*) = peek;

    KERNEL(by_atomic, ARRIVE while (__nvvm_atom_add_gen_i(cells, 0) < all) {})
    KERNEL(by_fence, ARRIVE while (*cells < all) __nvvm_membar_gl();)
    KERNEL(by_call, ARRIVE while (peeker(cells) < all) {})
    KERNEL(with_limit, ARRIVE for (int turn = 0; turn < 1 << 30 && peek(cells) < all; ++turn) {})
    KERNEL(backwards, const long turn = all - 1L - blockIdx.x;
      while (__nvvm_atom_cas_gen_i(cells, (int)turn, turn + 1) != (int)turn) {}
      while (peek(cells) < all) {})
    KERNEL(failing, if (blockIdx.x == all - 1) __builtin_trap(); while (peek(cells) == 0) {})
)";

const Image& image() {
  static const auto loaded = Image::load(compile_image(source));
  return *loaded;
}

} // namespace

TEST_CASE("blocks meet at a barrier of their own making") {
  const char* name = GENERATE("by_atomic", "by_fence", "by_call", "with_limit", "backwards");
  // The second grid is more than a multiprocessor holds.
  const int blocks = GENERATE(5, 70);
  CAPTURE(name, blocks);
  std::vector<int> cells(2 + blocks);
  REQUIRE_FALSE(launch(*image().find_kernel(name),
                       {.grid = {unsigned(blocks), 1, 1}, .block = {40, 1, 1}}, cells.data()));
  CHECK(std::vector(cells.begin() + 2, cells.end()) == std::vector(blocks, blocks));
}

TEST_CASE("a fault ends the blocks that wait on other host threads") {
  std::vector<int> cells(2 + 8);
  alignas(64) const int* const parameter = cells.data();
  const Launch shape{{8, 1, 1}, {1, 1, 1}, 0, reinterpret_cast<const std::byte*>(&parameter)};
  BlockSupply supply(0, 8, false);
  const Kernel& kernel = *image().find_kernel("failing");
  const auto run = [&] { return kernel.run_supplied(shape, supply).value_or(Fault{}).cuda_error; };
  std::future<int> other = std::async(std::launch::async, run);
  const int own = run();
  CHECK(own + other.get() == cudaErrorLaunchFailure);
}
