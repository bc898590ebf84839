#include "runtime/cpu_image/image_format.h"
#include "tests/cpugen/harness.h"

#include <catch2/catch.hpp>
#include <driver_types.h>

#include <unistd.h>

#include <algorithm>
#include <cstdio>

using namespace mekc::test;
using Catch::Contains;
using mekong::cpu::Image;
using mekong::cpu::Launch;

namespace {

constexpr const char* source = R"(
    extern "C" __global__ void fill(int* out) {
      out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
    }
    extern "C" __global__ void add_denormals(float* out, float tiny, int in_shared) {
      __shared__ float cell;
      if (threadIdx.x == 0) cell = 0;
      __syncthreads();
      __nvvm_atom_add_gen_f(&cell, tiny);
      __nvvm_atom_add_gen_f(in_shared ? &cell : &out[1], tiny);
      out[8 + threadIdx.x] = __nvvm_atom_add_gen_f(&out[2], tiny);
      __syncthreads();
      if (threadIdx.x == 0) out[0] = cell;
      __nvvm_atom_add_gen_f(&out[3], tiny);
      if (threadIdx.x == 0) __nvvm_atom_add_gen_f(&out[4], -2 * tiny);
      if (threadIdx.x == 0) __nvvm_atom_add_gen_f(&out[5], 2 * tiny);
    }
    __device__ int counter = 5;
    extern "C" __global__ void count() { ++counter; }

    struct alignas(16) Wide { char tag; double value; };
    extern "C" __global__ __attribute__((launch_bounds(128)))
    void mixed(bool flag, Wide wide, short small, double* out) {
      __shared__ double cells[10];
      cells[threadIdx.x] = flag + wide.tag + wide.value + small;
      __syncthreads();
      *out = cells[0];
    }

    namespace mekong { struct Partition { unsigned first[3], end[3], grid[3]; }; }
    template <class T> __global__ void paired(char, T* out) { *out = 0; }
    template <class T> __global__ void paired_mekong_twin(mekong::Partition p, char c, T* out) {
      *out = p.first[0] + 10 * p.end[0] + 100 * p.grid[1] + 1000 * c;
    }
    template __global__ void paired(char, int*);
    template __global__ void paired_mekong_twin(mekong::Partition, char, int*);

    extern "C" __device__ float __nv_sinf(float), __nv_expf(float), __nv_powf(float, float);
    extern "C" __global__ void maths(float* out) {
      float x = threadIdx.x * threadIdx.x * 0.37f;
      for (int k = 0; k < 3; ++k) x = x * 1.1f + __nv_sinf(x * x) * __nv_expf(-x / 99);
      out[threadIdx.x] = __nv_powf(x, 1.3f) - x * x;
    }

    extern "C" __device__ int vprintf(const char*, const char*);
    extern "C" __device__ int printf(const char*, ...);
    extern "C" __global__ void print() {
      if (threadIdx.x % 2)
        printf("%u:%5.2f|%lld|%-*s|%c%%\n", threadIdx.x, 0.5f, -1LL << 40, 3, "ab", 'z');
    }
    extern "C" __device__ void __assertfail(const char*, const char*, unsigned, const char*, unsigned long);
    extern "C" __global__ void insist() {
      if (blockIdx.x == 2 && threadIdx.x == 7) __assertfail("x < 1", "a.cu", 12, "insist", 1);
    }
    extern "C" __global__ void trap() { __syncthreads(); __builtin_trap(); }
    extern "C" __global__ void deadlock() {
      if (threadIdx.x) __syncthreads(); else __nvvm_bar_warp_sync(~0u);
    }

    inline __device__ int prime(int index) {
      static const short primes[] = {2, 3, 5, 7, 11};
      return primes[index];
    }
    extern "C" __global__ void look_up(int* out) { *out = prime(threadIdx.x); }

    __device__ void elsewhere();
    extern "C" __global__ void external() { elsewhere(); }
    extern "C" __global__ void unknown_instruction() { asm volatile("griddepcontrol.wait;"); }
    extern "C" __global__ void unknown_modifier(int* out) {
      asm("prmt.b32.f4e %0, %0, %0, %0;" : "+r"(*out));
    })";

const std::vector<std::byte>& image_bytes() {
  static const std::vector<std::byte> bytes = compile_image(source);
  return bytes;
}

const mekong::cpu::Kernel& kernel(std::string_view name) {
  static const std::unique_ptr<Image> image = Image::load(image_bytes());
  const mekong::cpu::Kernel* found = image->find_kernel(name);
  REQUIRE(found);
  return *found;
}

Launch line_of(unsigned blocks, unsigned threads) { return {{blocks, 1, 1}, {threads, 1, 1}}; }

} // namespace

TEST_CASE("each loaded image has variables of its own") {
  const auto first = Image::load(image_bytes()), second = Image::load(image_bytes());
  CHECK_FALSE(launch(*first->find_kernel("count"), line_of(1, 1)));
  CHECK(first->find_variable("counter")[0] == std::byte{6});
  CHECK(second->find_variable("counter")[0] == std::byte{5});
  CHECK(first->find_variable("counter").size() == sizeof(int));
  CHECK(first->find_variable("absent").empty());
  CHECK_FALSE(first->find_kernel("absent"));
}

TEST_CASE("parameters are packed at their natural alignment") {
  const struct alignas(16) {
    char tag = 2;
    double value = 0.5;
  } wide;
  double out = 0;
  CHECK_FALSE(launch(kernel("mixed"), line_of(1, 4), true, wide, short{-10}, &out));
  CHECK(out == -6.5);
  CHECK(kernel("mixed").parameters()[1].offset == 16);
  CHECK(kernel("mixed").static_shared_bytes() == 80);
  CHECK(kernel("mixed").max_threads_per_block() == 128);
}

TEST_CASE("a kernel runs as its twin with the whole grid for a partition") {
  int out = 0;
  CHECK_FALSE(launch(kernel("_Z6pairedIiEvcPT_"), {{2, 3, 1}, {1, 1, 1}}, char{4}, &out));
  CHECK(out == 4320);
}

TEST_CASE("the checker stops an access before it happens") {
  std::array<int, 64> out{};
  Checker checker;
  checker.limit = &out[40];
  Launch shape = line_of(4, 16);
  shape.checker = &checker;
  const auto fault = launch(kernel("fill"), shape, out.data());
  REQUIRE(fault);
  CHECK(fault->cuda_error == cudaErrorIllegalAddress);
  CHECK(std::ranges::count(out, 1) == 40);
  CHECK(checker.last.writes);
  CHECK(checker.last.size == sizeof(int));
  CHECK(checker.last.block[0] == 2);
  CHECK(checker.last.line == 3);
  CHECK(std::string(checker.last.file) == "kernel.cu");
}

TEST_CASE("the checker is not asked about a constant table in an inline function") {
  struct OnlyWrites final : mekong::cpu::AccessChecker {
    bool allows(const Event& event) override { return event.writes; }
  } checker;
  int last = 0;
  CHECK_FALSE(launch(kernel("look_up"), {{1, 1, 1}, {5, 1, 1}, 0, nullptr, &checker}, &last));
  CHECK(last == 11);
}

TEST_CASE("vector, partial, checked and portable code compute the same bits") {
  std::array<unsigned, 45> fast{}, checked{};
  Checker checker;
  Launch shape = line_of(1, fast.size());
  CHECK_FALSE(launch(kernel("maths"), shape, fast.data()));
  shape.checker = &checker;
  CHECK_FALSE(launch(kernel("maths"), shape, checked.data()));
  CHECK(fast == checked);
  CHECK(fast[1] != fast[2]);

  std::array<unsigned, 45> without_avx{};
  const auto portable = Image::load(compile_image(source, "x86-64"));
  CHECK_FALSE(launch(*portable->find_kernel("maths"), line_of(1, fast.size()), without_avx.data()));
  CHECK(fast == without_avx);
  CHECK_NOTHROW(compile_image(source, "x86-64-v4"));
}

TEST_CASE("printf formats like the C library's") {
  const std::unique_ptr<FILE, int (*)(FILE*)> capture(std::tmpfile(), std::fclose);
  std::fflush(stdout);
  const int original = dup(STDOUT_FILENO);
  dup2(fileno(capture.get()), STDOUT_FILENO);
  launch(kernel("print"), line_of(1, 4));
  std::fflush(stdout);
  dup2(original, STDOUT_FILENO);
  close(original);
  std::array<char, 200> text{};
  CHECK(pread(fileno(capture.get()), text.data(), text.size() - 1, 0) > 0);
  CHECK(std::string(text.data()) ==
        "1: 0.50|-1099511627776|ab |z%\n3: 0.50|-1099511627776|ab |z%\n");
}

TEST_CASE("a kernel that fails or cannot run says why") {
  const auto [name, error, message] = GENERATE(table<const char*, int, const char*>({
      {"insist", cudaErrorAssert,
       "a.cu:12: insist: block: [2,0,0], thread: [7,0,0] Assertion `x < 1` failed."},
      {"trap", cudaErrorLaunchFailure, "trap"},
      {"deadlock", cudaErrorLaunchFailure, "deadlock"},
      {"external", cudaErrorNotSupported, "external function elsewhere()"},
      {"unknown_instruction", cudaErrorNotSupported, "griddepcontrol.wait"},
      {"unknown_modifier", cudaErrorNotSupported, "prmt.b32.f4e"},
  }));
  const auto fault = launch(kernel(name), line_of(4, 32));
  REQUIRE(fault);
  CHECK(fault->cuda_error == error);
  CHECK_THAT(fault->message, Contains(message));
  CHECK(kernel(name).unsupported_feature().empty() == (error != cudaErrorNotSupported));
}

TEST_CASE("an image that cannot run here is refused with the cause") {
  std::vector<std::byte> bytes = compile_image("", "x86-64-v2");
  CHECK_NOTHROW(Image::load(bytes));
  CHECK_THROWS_WITH(Image::load({}), Contains("not a shared object"));
  CHECK_THROWS_WITH(Image::load(std::span(bytes).first(bytes.size() / 2)), Contains("truncated"));

  const mekong::cpu::format::Table empty{.version = mekong::cpu::format::version, .isa_level = 2};
  const auto table = std::ranges::search(bytes, std::as_bytes(std::span(&empty, 1)));
  REQUIRE_FALSE(table.empty());
  table[offsetof(mekong::cpu::format::Table, isa_level)] = std::byte{9};
  CHECK_THROWS_WITH(Image::load(bytes), Contains("built for x86-64-v9"));
  table[0] = std::byte{99};
  CHECK_THROWS_WITH(Image::load(bytes), Contains("format version 99"));

  CHECK_THROWS_WITH(compile_image("", "abacus"), Contains("unknown processor 'abacus'"));
}

TEST_CASE("atomic additions flush denormals in global memory, and not in shared memory") {
  constexpr float tiny = 0x1p-127F;
  const auto image = Image::load(image_bytes());
  Checker checker;
  const bool is_checked = GENERATE(false, true);
  const int in_shared = GENERATE(0, 1);
  std::array<float, 40> out{0, 0, tiny, 0, 3 * tiny, tiny};
  REQUIRE_FALSE(
      launch(*image->find_kernel("add_denormals"),
             {.grid = {1, 1, 1}, .block = {32, 1, 1}, .checker = is_checked ? &checker : nullptr},
             out.data(), tiny, in_shared));
  CHECK(std::vector(out.begin(), out.begin() + 6) ==
        std::vector<float>{(in_shared ? 64.0F : 32.0F) * tiny, 0, 0, 0, 0, 2 * tiny});
}
