// However a kernel is declared and launched, it gets a twin that means the same.
// expect: split
// flags: -Wall -Wextra -Werror all-warnings -DSTAMP=7 -Dpartition=0
#ifndef __CUDA_ARCH__
#include "host_side.h"
#endif
#include "check.h"
#include "header_kernel.h"

#include "header_kernel.h"

// Words of the generated code, which must not be touched by them.
#define query 1
#define models 2
#define first_thread_x 3

extern "C" __global__ void c_linkage(unsigned* out) { out[SLOT] = PLACE; }

#define KERNEL __global__ void
#define NAME renamed
KERNEL __launch_bounds__(threads) NAME(unsigned* __restrict__ const out) { out[SLOT] = PLACE; }

namespace outer {
constexpr unsigned zero = 0;
inline namespace inner {
__global__ void out_of_line(unsigned* out, int = 0);
}
} // namespace outer
__global__ void outer::out_of_line(unsigned* out, int) { out[SLOT] = PLACE + zero; }

__device__ unsigned results[blocks * threads];
__global__ void no_parameters(void) { results[SLOT] = PLACE; }

#define STEP 0
__global__ void changes_macros(unsigned* out) {
  out[SLOT] = PLACE + STEP;
#undef STEP
#define STEP 5
}

__global__ void knows_its_name(unsigned* out) { out[SLOT] = PLACE + sizeof(__func__) + __LINE__; }
constexpr unsigned name_stamp = sizeof("knows_its_name") + __LINE__ - 1;

__global__ void uses_flag(unsigned* out) { out[SLOT] = PLACE + STAMP + partition; }

__global__ void asks_architecture(unsigned* out) {
#if __CUDA_ARCH__ >= 600
  out[SLOT] = PLACE;
#else
  out[0] = 0;
#endif
}

enum class Mode : char { plain, raised };
typedef struct {
  unsigned value;
} Unnamed;
template <class T, Mode M = Mode::plain, int... Extras>
__global__ void generic(unsigned* out) {
  out[SLOT] = PLACE + (M == Mode::raised ? sizeof(T) : 0) + (0 + ... + Extras);
}
template <class T>
__global__ void special(unsigned* out) {
  out[SLOT] = PLACE;
}
template <>
__global__ void special<double>(unsigned* out) {
  out[SLOT] = PLACE + 100;
}

template <class Body, class... Arguments>
__global__ void for_each(unsigned* out, Body body, Arguments... arguments) {
  body(out, SLOT, PLACE, arguments...);
}

#define DEFINE(name, extra)                                                                        \
  extern "C" __global__ void name(unsigned* out) {                                                 \
    _Pragma("unroll 2") for (int i = 0; i < 4; ++i) out[SLOT] = PLACE + sizeof(__func__) + extra;  \
  }                                                                                                \
  void launch_##name(unsigned* out) { name<<<blocks, threads>>>(out); }
constexpr unsigned doubled = 3;
#define doubled (2 * doubled)
DEFINE(made, doubled)

__device__ unsigned place() { return PLACE; }
#define HEAD(name) template <class T> __global__ void name(T* out)
HEAD(headed) { out[SLOT] = place(); }

__global__ void __launch_bounds__(2 * threads) bounded_ahead(unsigned* out);
__global__ void bounded_ahead(unsigned* out) { out[SLOT] = PLACE; }
template <int Most>
__global__ void __launch_bounds__(Most * 3, 2) generic_ahead(unsigned* out);
template <int Most>
__global__ void generic_ahead(unsigned* out) { out[SLOT] = PLACE; }
template <>
__global__ void generic_ahead<5>(unsigned* out) { out[SLOT] = PLACE; }

int main() {
  check("macro", launch_made, sizeof("made") + 6);
  CHECK(headed<unsigned>);
  CHECK(bounded_ahead);
  CHECK(generic_ahead<threads>);
  CHECK(generic_ahead<5>);
  CHECK(from_header);
  CHECK(c_linkage);
  CHECK(renamed);
  CHECK(outer::out_of_line);
  CHECK(changes_macros);
  CHECK(asks_architecture);
  CHECK(generic<Unnamed>);
  CHECK(special<float>);
  check("no parameters", [](unsigned* out) {
    no_parameters<<<blocks, threads>>>();
    cudaMemcpyFromSymbol(out, results, sizeof results, 0, cudaMemcpyDeviceToDevice);
  });
  check("name", [](unsigned* out) { knows_its_name<<<blocks, threads>>>(out); }, name_stamp);
  check("flag", [](unsigned* out) { uses_flag<<<blocks, threads>>>(out); }, 7);
  check("arguments", [](unsigned* out) { generic<short, Mode::raised, 3, -1><<<blocks, threads>>>(out); }, 4);
  check("specialised", [](unsigned* out) { special<double><<<blocks, threads>>>(out); }, 100);
  
  check("pointer", [](unsigned* out) {
    void (*volatile kernel)(unsigned*) = c_linkage;
    kernel<<<blocks, threads>>>(out);
  });

  unsigned stamp = 0;
#ifndef __CUDA_ARCH__
  stamp = host_side_stamp();
#endif
  check("lambdas", [=](unsigned* out) {
    for_each<<<blocks, threads>>>(out, [] __device__(unsigned* to, unsigned slot, unsigned) { to[slot] = 1; });
    for_each<<<blocks, threads>>>(
        out, [=] __device__(unsigned*, unsigned slot, unsigned place, int less) { out[slot] += place + stamp - less; }, 1);
  }, 9);
  std::puts("PASS");
}
