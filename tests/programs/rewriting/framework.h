// Launchers such as those of portability frameworks, which come from system folders.
#pragma once
#pragma GCC system_header

namespace framework {

template <class Body>
__global__ void each(const Body body) {
  body(blockIdx.x * blockDim.x + threadIdx.x);
}

template <class Body, unsigned Most>
__global__ void __launch_bounds__(Most) each(const Body body) {
  body(blockIdx.x * blockDim.x + threadIdx.x);
}

/// Its pointer is returned in nested structs.
struct Span {
  struct Reference {
    struct {
      unsigned* address;
    } place;
    __device__ void operator=(unsigned value) const { *place.address = value; }
  };
  __device__ Reference operator[](unsigned index) const { return {{data + index}}; }
  unsigned* data;
};

} // namespace framework
