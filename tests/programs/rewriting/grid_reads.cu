// Every way of reading blockIdx and gridDim gives the whole grid's values in a split launch.
// Kernels named own_* need only their own blocks launched, and those named whole_* the whole grid.
// expect: split
#include "check.h"

#include <cooperative_groups.h>

__global__ void own_plain(unsigned* out) { out[SLOT] = PLACE; }
__global__ void own_copies(unsigned* out) {
  const dim3 grid = gridDim;
  const uint3 block = blockIdx;
  out[SLOT] = 1000 * grid.x + block.x;
}

namespace maths {
__device__ unsigned block_number() { return blockIdx.x; }
template <class T>
static __device__ __forceinline__ T place(T scale, T more = 0) {
  return scale * gridDim.x + block_number() + more;
}
} // namespace maths
using maths::place;
__global__ void own_helpers(unsigned* out) { out[SLOT] = place(1000U); }
template <class T>
__global__ void own_template_helpers(T* out) {
  out[maths::block_number() * blockDim.x + threadIdx.x] = maths::place<T>(1000, 0);
}

__global__ void whole_qualified(unsigned* out) { out[SLOT] = 1000 * gridDim.x + ::blockIdx.x; }

__device__ unsigned with_default(unsigned place = PLACE) { return place; }
__global__ void whole_default_argument(unsigned* out) { out[SLOT] = with_default(); }

struct Position {
  unsigned place = PLACE;
  __device__ unsigned again() const { return PLACE; }
};
__global__ void whole_member_initialiser(unsigned* out) { out[SLOT] = Position{}.place; }
__global__ void whole_array_filler(unsigned* out) {
  const Position positions[2] = {};
  out[SLOT] = positions[threadIdx.x % 2].place;
}

template <bool Sets>
__device__ unsigned& remembered() {
  __shared__ unsigned value[threads];
  if constexpr (Sets) value[threadIdx.x] = PLACE;
  return value[threadIdx.x];
}
__device__ unsigned recall() { return remembered<false>(); }
__global__ void whole_helper_with_storage(unsigned* out) {
  remembered<false>() = remembered<true>();
  out[SLOT] = recall();
}

__global__ void whole_method(unsigned* out) { out[SLOT] = Position{0}.again(); }

__global__ void whole_lambda(unsigned* out) {
  out[SLOT] = [] { return PLACE; }();
}
__global__ void whole_helper_in_lambda(unsigned* out) {
  out[SLOT] = [] { return place(1000U); }();
}
__global__ void whole_local_class(unsigned* out) {
  struct Local {
    __device__ static unsigned get() { return PLACE; }
  };
  out[SLOT] = Local::get();
}

#define PLACE_BY_HELPER place(1000U)
__global__ void whole_helper_in_macro(unsigned* out) { out[SLOT] = PLACE_BY_HELPER; }

__device__ unsigned defined_later();
__global__ void whole_later_helper(unsigned* out) { out[SLOT] = defined_later(); }
__device__ unsigned defined_later() { return PLACE; }

__device__ unsigned overloaded(int) { return PLACE; }
__device__ unsigned overloaded(float) { return 0; }
__global__ void whole_overloaded_helper(unsigned* out) { out[SLOT] = overloaded(1) + overloaded(1.0F); }

__global__ void whole_cooperative_groups(unsigned* out) {
  out[SLOT] = 1000 * gridDim.x + cooperative_groups::this_thread_block().group_index().x;
}

__global__ void whole_inline_ptx(unsigned* out) {
  unsigned block = 0;
  asm("mov.u32 %0, %%ctaid.x;" : "=r"(block));
  out[SLOT] = 1000 * gridDim.x + block;
}

__global__ void whole_own_variable(unsigned* out) {
  const unsigned slot = SLOT, place = PLACE;
  const unsigned gridDim = place;
  out[slot] = gridDim;
}

int main() {
  CHECK(own_plain);
  CHECK(own_copies);
  CHECK(own_helpers);
  CHECK(own_template_helpers);
  CHECK(whole_qualified);
  CHECK(whole_default_argument);
  CHECK(whole_member_initialiser);
  CHECK(whole_array_filler);
  CHECK(whole_helper_with_storage);
  CHECK(whole_method);
  CHECK(whole_lambda);
  CHECK(whole_helper_in_lambda);
  CHECK(whole_local_class);
  CHECK(whole_helper_in_macro);
  CHECK(whole_later_helper);
  CHECK(whole_overloaded_helper);
  CHECK(whole_cooperative_groups);
  CHECK(whole_inline_ptx);
  CHECK(whole_own_variable);
  std::puts("PASS");
}
