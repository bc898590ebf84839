// Clang always includes this header, but a toolkit need not have cuRAND.
#if __has_include_next(<curand_mtgp32_kernel.h>)
#include_next <curand_mtgp32_kernel.h>
#endif
