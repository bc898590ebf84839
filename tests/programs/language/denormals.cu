// With flushing, single-precision denormals count as signed zeros, while doubles and PTX without
// .ftz keep theirs. None of it depends on the host's floating-point environment.
// flags: -ftz=true
#include "expect.h"

#include <cfenv>
#include <xmmintrin.h>

__device__ float smallest = -0x1p-126F, denormal = 0x1p-140F, big = 0x1p20F, three = 3;
__device__ double tiny = 0x1p-1030;

__device__ int single_result(int which) {
  switch (which % 8) {
  case 0:
    return __float_as_int(smallest / big);
  case 1:
    return __float_as_int(denormal * big);
  case 2:
    return __float_as_int(sqrtf(denormal));
  case 3:
    return denormal > 0;
  case 4:
    return __float_as_int(fmaf(smallest, 0.25F, denormal));
  case 5:
    return __float_as_int(denormal); // A move changes nothing.
  case 6:
    return __float_as_int(1 / three);
  default:
    return __float_as_int(big / denormal);
  }
}

__global__ void singles(int* out) { out[rank_in_grid()] = single_result(rank_in_block()); }

__global__ void beside_doubles(int* out) {
  out[rank_in_grid()] = single_result(rank_in_block()) ^ __double2hiint(tiny * three);
}

__global__ void beside_ptx(int* out) {
  float kept;
  asm("mul.f32 %0, %1, %2;" : "=f"(kept) : "f"(denormal), "f"(three));
  out[rank_in_grid()] = single_result(rank_in_block()) ^ __float_as_int(kept);
}

int main() {
  std::fesetround(FE_DOWNWARD);
  _mm_setcsr(_mm_getcsr() | 0x8040);
  const unsigned wanted[] = {1U << 31, 0, 0, 0, 1U << 31, 0x200, 0x3eaaaaab, 0x7f800000};
  EXPECT(singles, return wanted[t % 8]);
  EXPECT(beside_doubles, return wanted[t % 8] ^ 0x3000);
  EXPECT(beside_ptx, return wanted[t % 8] ^ 0x600);
  return verdict();
}
