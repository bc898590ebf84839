// Clang includes this before every CUDA source. It adds what nvcc has and Clang lacks.
#pragma once

// Kernels cannot launch kernels, so Thrust and CUB must not count on that under -rdc.
#define CCCL_DISABLE_CDP
#define CUB_DISABLE_CDP

#include <mekc/unsynchronised_warp_calls.h>

#include_next <__clang_cuda_runtime_wrapper.h>

// nvcc's own headers bring these in, and programs rely on that.
#include <assert.h>
#include <ctype.h>
#include <math.h>
#include <new>
#include <stdio.h>
#include <time.h>
#include <utility>

#include <mekc/host_min_max.h>
#include <mekc/nvcc_builtins.h>
#ifndef MEKC_NO_TEXTURE_REFERENCES
#include <mekc/texture_references.h>
#endif

// The driver finishes these; see mekc/managed_variables.h.
#undef __managed__
#define __managed__ __attribute__((device, section("mekc.managed")))
