#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <new>

namespace mekong::cpu {

/// Whether `address` lies in the `size` bytes at `begin`.
inline bool lies_within(const void* address, const void* begin, std::size_t size) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(begin) < size;
}

/// Scratch memory that only grows, and is backed when it is touched.
class Mapping {
public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { release(); }

  /// Growing loses the contents. Throws std::bad_alloc.
  std::byte* reserve(std::size_t bytes) {
    if (bytes + 2 * margin > size_) {
      release();
      void* start = mmap(nullptr, bytes + 2 * margin, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      if (start == MAP_FAILED) throw std::bad_alloc();
      start_ = static_cast<std::byte*>(start);
      size_ = bytes + 2 * margin;
      madvise(start_, size_, MADV_NOHUGEPAGE);
    }
    return start_ + margin;
  }

  bool contains(const void* address) const { return lies_within(address, start_, size_); }

private:
  /// Real kernels read a little outside their shared arrays, which a GPU forgives.
  static constexpr std::size_t margin = std::size_t{64} << 10;

  void release() {
    if (start_) munmap(start_, size_);
    start_ = nullptr;
    size_ = 0;
  }

  std::byte* start_ = nullptr;
  std::size_t size_ = 0;
};

} // namespace mekong::cpu
