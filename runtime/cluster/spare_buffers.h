// The memory of large messages is used again. The allocator would hand it back to the system, and
// mapping it anew takes longer than a copy between ranks does.
#pragma once

#include <mutex>
#include <string>
#include <vector>

namespace mekong::cluster {

/// Any thread may use it.
class SpareBuffers {
public:
  /// It is never destroyed, since messages still arrive while the process exits.
  static SpareBuffers& of_process() {
    static SpareBuffers& buffers = *new SpareBuffers;
    return buffers;
  }

  /// Its contents are arbitrary.
  std::string take(std::size_t size) {
    std::string buffer;
    if (size >= min_bytes) {
      const std::lock_guard lock(mutex_);
      // The latest is the likeliest to be in a cache.
      if (!spare_.empty()) {
        buffer = std::move(spare_.back());
        spare_.pop_back();
        spare_bytes_ -= buffer.capacity();
      }
    }
    buffer.resize(size);
    return buffer;
  }

  void give_back(std::string buffer) {
    if (buffer.capacity() < min_bytes) return;
    const std::lock_guard lock(mutex_);
    if (spare_bytes_ + buffer.capacity() > max_spare_bytes) return;
    spare_bytes_ += buffer.capacity();
    spare_.push_back(std::move(buffer));
  }

private:
  static constexpr std::size_t min_bytes = 64 << 10, max_spare_bytes = 32 << 20;

  std::mutex mutex_;
  std::vector<std::string> spare_;
  std::size_t spare_bytes_ = 0;
};

} // namespace mekong::cluster
