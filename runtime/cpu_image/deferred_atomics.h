// The atomics that one host thread has summed up, but not yet applied.
#pragma once

#include "runtime/cpu_image/image_format.h"

#include <vector>

namespace mekong::cpu {

class DeferredAtomics {
public:
  /// Gang code combines an operand with its entry by itself, if the tag matches.
  format::DeferredAtomics* table() { return &table_; }
  /// Otherwise it calls this, which applies what the entry held.
  void replace(format::DeferredAtomic& entry, format::DeferredAtomic atomic);
  void apply_all();
  /// Drops what a kernel that failed has left behind.
  void clear();

private:
  format::DeferredAtomics table_{};
  std::vector<format::DeferredAtomic*> used_;
};

} // namespace mekong::cpu
