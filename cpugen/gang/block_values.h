// Computes, before a round, values on which all gangs of a block agree.
#pragma once

#include "cpugen/device_ops.h"

namespace mekc::cpugen::gang {

/// Whether `BlockValues` can compute `value`, given those that satisfy `is_known`.
bool is_block_value(const Value* value, function_ref<bool(const Value*)> is_known);

class BlockValues {
public:
  BlockValues(Builder& b, Value* context, Value* parameters, Value* block_x)
      : b_(&b), context_(context), parameters_(parameters), block_x_(block_x) {}

  /// Null if gangs may disagree, or the value depends on one that is not known.
  Value* get(Value* original);
  /// With null, the value is no longer known.
  void set(const Value* original, Value* value) { known_[original] = value; }

private:
  Value* compute(Value* original);

  Builder* b_;
  Value *context_, *parameters_, *block_x_;
  DenseMap<const Value*, Value*> known_;
};

} // namespace mekc::cpugen::gang
