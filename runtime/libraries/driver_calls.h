// What the part of a call needs from the driver on a GPU, where its stream's context is current.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace mekong::libraries {

/// Null if the driver lacks it.
void* find_in_driver(const char* name, int version);

/// Calls the form that the function had in that version of CUDA. False if it fails.
#define MEKONG_CALL_DRIVER(function, version, ...)                                                 \
  [&] {                                                                                            \
    static const auto found = reinterpret_cast<decltype(&(function))>(                             \
        mekong::libraries::find_in_driver(#function, version));                                    \
    return found && found(__VA_ARGS__) == CUDA_SUCCESS;                                            \
  }()

/// Device memory for the work in one stream, beside the program's. It stays until more is needed.
class Workspace {
public:
  /// Null if there is no room.
  void* at_least(std::size_t bytes, CUstream stream);

private:
  CUdeviceptr memory_ = 0;
  std::size_t bytes_ = 0;
};

} // namespace mekong::libraries
