// Programs see __NVCC__, but Thrust, CUB and libcu++ must know that the compiler is Clang.
#pragma push_macro("__NVCC__")
#ifdef __MEKC__
#undef __NVCC__
#endif
#include_next <cuda/std/__cccl/compiler.h>
#pragma pop_macro("__NVCC__")
