#pragma once

#include <driver_types.h>

#include <stdexcept>
#include <string>

namespace mekong {

/// A failure that reaches the program as a CUDA error code.
class Error : public std::runtime_error {
public:
  /// A `cause` is printed for the user, so give one only where the code alone would puzzle them.
  explicit Error(cudaError_t code, const std::string& cause = {})
      : std::runtime_error(cause), code_(code) {}
  cudaError_t code() const { return code_; }

private:
  cudaError_t code_;
};

inline void require(bool condition, cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) throw Error(code);
}

} // namespace mekong
