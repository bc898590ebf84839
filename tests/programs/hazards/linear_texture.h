#pragma once

#include "../language/expect.h"

#define OK(call) require_success(#call, call)

/// A texture object over `count` integers.
inline cudaTextureObject_t object_over(int* data, int count) {
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {data, cudaCreateChannelDesc<int>(), count * sizeof(int)};
  const cudaTextureDesc sampling{};
  cudaTextureObject_t object = 0;
  OK(cudaCreateTextureObject(&object, &resource, &sampling, nullptr));
  return object;
}
