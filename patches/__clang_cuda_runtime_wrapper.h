// Clang includes this before every CUDA source. It adds what nvcc has and Clang lacks.
#pragma once

// Kernels cannot launch kernels, so Thrust and CUB must not count on that under -rdc.
#define CCCL_DISABLE_CDP
#define CUB_DISABLE_CDP

#include <mekc/builtin_variables.h>
#include <mekc/intrinsic_substitutes.h>
#include <mekc/unsynchronised_warp_calls.h>

// Clang reads headers that nvcc does not, such as cuda.h. They use these names, which programs
// define on the command line, as in -DN=1024.
#pragma push_macro("N")
#undef N
#pragma push_macro("V")
#undef V
#pragma push_macro("X")
#undef X
#pragma push_macro("Y")
#undef Y
#pragma push_macro("X1")
#undef X1
#pragma push_macro("X2")
#undef X2
#pragma push_macro("MAT")
#undef MAT

// mekc/intrinsics.h takes these from the toolkit.
#define __ldcg __mekc_unused_ldcg
#define __ldcs __mekc_unused_ldcs
#define __ldcv __mekc_unused_ldcv
#define __stwt __mekc_unused_stwt

// The host compiler's -ffast-math does not reach device code.
#pragma push_macro("__FAST_MATH__")
#undef __FAST_MATH__

#define MEKC_IN_CLANG_HEADERS
#include_next <__clang_cuda_runtime_wrapper.h>
#undef MEKC_IN_CLANG_HEADERS

#pragma pop_macro("__FAST_MATH__")

#undef __ldcg
#undef __ldcs
#undef __ldcv
#undef __stwt

#pragma pop_macro("N")
#pragma pop_macro("V")
#pragma pop_macro("X")
#pragma pop_macro("Y")
#pragma pop_macro("X1")
#pragma pop_macro("X2")
#pragma pop_macro("MAT")

// nvcc's own headers bring these in, and programs rely on that.
#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <new>
#include <stdio.h>
#include <time.h>
#include <utility>

#include <mekc/host_min_max.h>
#include <mekc/intrinsics.h>
#include <mekc/nvcc_builtins.h>
#ifndef MEKC_NO_TEXTURE_REFERENCES
#include <mekc/texture_references.h>
#endif

// The driver finishes these; see mekc/code/managed_variables.h.
#undef __managed__
#define __managed__ __attribute__((device, section("mekc.managed")))
