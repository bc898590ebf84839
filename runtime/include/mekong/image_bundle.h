// The device code of one object file, which `__cudaRegisterFatBinary` finds where nvcc would have
// put a bare fatbin: this header, the fatbin directly after it, then the CPU image.
#ifndef MEKONG_IMAGE_BUNDLE_H
#define MEKONG_IMAGE_BUNDLE_H

#include <cstdint>

namespace mekong {

struct ImageBundle {
  static constexpr std::uint64_t expected_magic = 0x31474e4f4b454d7fULL; // "\x7fMEKONG1"
  static constexpr std::uint64_t current_version = 1;

  std::uint64_t magic;
  std::uint64_t version;
  std::uint64_t fatbin_size;
  std::uint64_t cpu_image_offset; ///< From the start of this header.
  std::uint64_t cpu_image_size;   ///< Zero if there is none.
  std::uint64_t cpu_architecture; ///< The CPU image's `__CUDA_ARCH__`, divided by ten.
  std::uint64_t reserved[2];
};

} // namespace mekong

#endif
