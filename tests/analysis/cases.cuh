// Makes a kernel and a host function from each case.
#pragma once

#include "index_cases.h"

using mekc::tests::Precision;
using mekc::tests::Recorder;
using mekc::tests::Thread;

template <class Case>
__global__ void run(int* in, int* out, int n, int m, int k) {
  const Thread t{{blockIdx.x, blockIdx.y, blockIdx.z},
                 {threadIdx.x, threadIdx.y, threadIdx.z},
                 {blockDim.x, blockDim.y, blockDim.z},
                 {gridDim.x, gridDim.y, gridDim.z}};
  Case::body(t, in, out, n, m, k);
}

template <class Case>
bool add_case(std::vector<mekc::tests::IndexCase>& cases, const char* name, unsigned rank,
              Precision precision) {
  cases.push_back({name, reinterpret_cast<const void*>(run<Case>), rank, precision,
                   Case::template body<Recorder>});
  return true;
}

#define CASE_IN(cases, name, rank, precision)                                                      \
  struct name {                                                                                    \
    template <class Pointer>                                                                       \
    static __host__ __device__ void body(const Thread& t, Pointer in, Pointer out, int n, int m,   \
                                         int k);                                                   \
  };                                                                                               \
  const bool name##_added = add_case<name>(cases, #name, rank, Precision::precision);              \
  template <class Pointer>                                                                         \
  __host__ __device__ void name::body(const Thread& t, Pointer in, Pointer out, int n, int m,      \
                                      int k)

#define CASE(name, rank, precision) CASE_IN(mekc::tests::index_cases(), name, rank, precision)
#define WORK_CASE(name, rank) CASE_IN(mekc::tests::work_cases(), name, rank, superset)

#define GLOBAL(axis) (t.block_index.axis * t.block_size.axis + t.thread_index.axis)
#define STRIDE(axis) (t.block_size.axis * t.grid_size.axis)
