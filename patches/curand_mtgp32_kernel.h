// Clang always includes this header, but a toolkit need not have cuRAND.
#if __has_include_next(<curand_mtgp32_kernel.h>)
// It declares `threadIdx` and `blockDim` again, so Clang gives their types other names here.
#pragma push_macro("dim3")
#pragma push_macro("uint3")
#undef dim3
#undef uint3
#include_next <curand_mtgp32_kernel.h>
#pragma pop_macro("dim3")
#pragma pop_macro("uint3")
#endif
