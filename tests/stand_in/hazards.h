// Finds pairs of accesses to one byte, one of them a write, that nothing puts in order. Atomic
// and volatile accesses need no order among themselves, as long as they come from one GPU.
#pragma once

#include "tests/stand_in/stand_in.h"

#include <array>
#include <unordered_map>

namespace stand_in {

/// For each stream, how many of its operations come before some point.
class Clock {
public:
  std::size_t operator[](std::size_t stream) const {
    return stream < counts_.size() ? counts_[stream] : 0;
  }
  void advance(std::size_t stream);
  void join(const Clock& other);
  bool covers(const Clock& other) const;

private:
  std::vector<std::size_t> counts_;
};

/// The bytes that one operation reads and writes.
class Accesses {
public:
  static constexpr Address page_bytes = 4096;
  using Bytes = std::array<std::uint64_t, page_bytes / 64>;

  void add(Address begin, std::size_t size, bool writes, bool is_atomic = false);
  /// They need no order with those of the same kernel on other GPUs, since its blocks see to that.
  void allow_peers() { allows_peers_ = true; }
  /// Compares them with those of all earlier operations. `clock` includes the operation itself.
  void commit(const std::string& name, const Gpu& gpu, std::size_t stream,
              const Clock& clock) const;

private:
  /// By four times the page's number, plus 1 for writes and 2 for atomic accesses.
  std::unordered_map<Address, Bytes> pages_;
  std::array<std::pair<Address, Bytes*>, 251> recent_{};
  bool allows_peers_ = false;
};

/// For memory that has been freed.
void forget_accesses(Address begin, Address end);

} // namespace stand_in
