// A batch of Fourier transforms, cut into ranges of the batch. A single large transform of several
// dimensions becomes two batches.
#pragma once

#include "runtime/libraries/descriptor.h"

#include <cufft.h>

namespace mekong::libraries {

/// What a plan was made from.
struct FftShape {
  /// Of the input or the output, in its own elements.
  struct Layout {
    int embedding[3]{}, stride = 1, distance = 0;
    auto operator<=>(const Layout&) const = default;
  };

  int rank = 0, sizes[3]{};
  cufftType type = CUFFT_C2C;
  int is_packed = 1; ///< The layouts were not given, and depend on whether it runs in place.
  Layout input, output;

  auto operator<=>(const FftShape&) const = default;
  bool has_real_input() const { return type == CUFFT_R2C || type == CUFFT_D2Z; }
  bool has_real_output() const { return type == CUFFT_C2R || type == CUFFT_Z2D; }
};

/// `T` is the type of a real number, which is also the unit of its footprints.
template <class T>
struct Transform {
  static constexpr const char* names[] = {"idata", "odata"};
  static constexpr unsigned element_bytes = sizeof(T);
  enum : unsigned { input, output };

  void* arrays[2];
  Tiling batch;
  FftShape shape;
  int direction, is_in_place;

  Grid grid() const { return {batch.tiles(), 1, 1}; }
  /// The repeats are the halves of a number, three axes from the innermost on, and the batch.
  Elements part(unsigned array, const Partition& blocks) const;
  void touch(const Partition& blocks, Touches& touches) const;
  double work(const Partition& blocks) const;

  static const char* obstacle_on_cpus() { return nullptr; }
  void run_on_cpu(const Partition& blocks) const;
  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const;
};

/// `T` goes with the shape's type.
template <class T>
cudaError_t launch_transform(const FftShape& shape, int batch, void* input, void* output,
                             int direction, cudaStream_t stream);

} // namespace mekong::libraries
