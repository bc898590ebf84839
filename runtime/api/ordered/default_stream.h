// The files in this folder are compiled twice, the second time with
// CUDA_API_PER_THREAD_DEFAULT_STREAM, under which CUDA's header appends `_ptds` or `_ptsz` to the
// name of each of their entry points. Everything else in them must have internal linkage.
#pragma once

#include "runtime/api/graphs/capture.h"

namespace mekong::api {

/// Says which stream a null handle means.
static inline cudaStream_t or_default(cudaStream_t stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  return stream ? stream : cudaStreamPerThread;
#else
  return stream;
#endif
}

} // namespace mekong::api
