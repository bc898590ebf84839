// For MECLUSTER=isolate, where rank 0 has no device and the home device is in rank 1, on the same
// machine. The program then holds addresses of that process, so they must mean nothing in its own.
#pragma once

#include "runtime/cluster/hub.h"

namespace mekong::cluster {

/// Rank 0's side. It sets aside a window of addresses, in which rank 1 then makes its mappings, and
/// reports the program's accesses to it. It lives as long as the process.
class Isolation {
public:
  static constexpr Target home{1, 0};

  /// Call it before rank 1 opens its devices.
  explicit Isolation(Hub& hub);

  /// Ensures that these addresses of rank 1 are inaccessible here, or throws.
  void exclude(Address begin, Offset bytes);
  /// Host memory that lies at one address in both processes.
  void* allocate_shared(Offset bytes);
  void free_shared(void* memory);

private:
  Hub& hub_;
  std::mutex mutex_;
  std::map<Address, Offset> excluded_; ///< What lies outside of the window.
  std::map<void*, Offset> shared_;
};

/// Rank 1's side.
namespace enclosure {

/// Where the next large mapping would end.
Address mapping_top();
/// Fills the gaps above `ceiling`, so that new mappings go just below it.
void fill_above(Address ceiling);
void* map_shared(int process, int file, Offset bytes);
void unmap_shared(void* memory, Offset bytes);

} // namespace enclosure

} // namespace mekong::cluster
