// A copy of device memory in a file, which also takes the uploads that follow it.
#pragma once

#include "runtime/execute/copier.h"

#include <cstdio>

namespace mekong {

/// The file has no name, and so goes with the process. Its errors are thrown as std::system_error.
class Checkpoint {
public:
  Checkpoint(const std::string& folder, Copier& copier);

  /// Waits for the work that writes it.
  void add(const SharedAllocation& allocation);
  /// Takes back the latest `add`, whose bytes may be wrong.
  void forget(const SharedAllocation& allocation) { starts_.erase(allocation); }
  void clear() { starts_.clear(); }
  bool has(const SharedAllocation& allocation) const { return starts_.contains(allocation); }
  /// Deals the bytes of each allocation to these devices, in equal bands.
  void restore(std::span<const Place> devices);

  /// Returns where they start.
  Offset append(std::span<const std::string_view> rows);
  std::string read(ByteRange bytes);
  Offset size() const { return size_; }

private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  /// A range of an allocation, and bytes of the host, as the operands of a copy.
  Located on_device(const Allocation& allocation, Offset at, Offset bytes) const;
  Located on_host(std::string_view bytes) const;
  void check(bool has_worked) const;

  const std::string& folder_;
  Copier& copier_;
  std::unique_ptr<std::FILE, Close> file_;
  Offset size_ = 0;
  std::map<SharedAllocation, Offset> starts_;
};

} // namespace mekong
