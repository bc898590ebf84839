// The atomics that one host thread has summed up, but not yet applied.
#pragma once

#include "runtime/cpu_image/image_format.h"

#include <vector>

namespace mekong::cpu {

class DeferredAtomics {
public:
  /// Gang code combines an operand with its entry by itself, if the tag matches.
  format::DeferredAtomic* table() { return table_.data(); }
  /// Otherwise it calls this, which applies what the entry held.
  void replace(format::DeferredAtomic& entry, format::DeferredAtomic atomic);
  void apply_all();
  /// Drops what a kernel that failed has left behind.
  void clear();

private:
  std::vector<format::DeferredAtomic> table_{format::DeferredAtomic::table_size};
  std::vector<format::DeferredAtomic*> used_;
};

} // namespace mekong::cpu
