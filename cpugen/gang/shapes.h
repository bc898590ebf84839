// How each value differs between the lanes of a gang.
#pragma once

#include "cpugen/gang/schedule.h"

namespace mekc::cpugen::gang {

/// Either anything, or `base + lane × stride` in the active lanes.
struct Shape {
  bool varying = false;
  std::int64_t stride = 0;
  /// False after a 32-bit value that may wrap round within the gang has been widened. The formula
  /// then holds for every lane that can be the index of an array, so it serves only for addresses.
  bool exact = true;

  bool is_uniform() const { return !varying && stride == 0; }
  bool operator==(const Shape&) const = default;
};

/// No affine value steps further than this from lane to lane.
constexpr std::int64_t max_stride = 1 << 20;

/// Whether the instruction only reads or writes memory through this operand.
bool is_address(const Use& use);
/// Bytes from one lane's copy of a local variable to the next one's.
std::uint64_t private_stride(const AllocaInst& variable);

class Shapes {
public:
  /// Also completes `schedule`: divergence of values and of control depend on each other.
  /// With `whole_gangs`, the width divides the block's size along x.
  Shapes(Schedule& schedule, unsigned width, bool whole_gangs);

  Shape of(const Value* value) const { return shapes_.lookup(value); }
  bool diverges(const BranchInst& branch) const {
    return branch.isConditional() && !of(branch.getCondition()).is_uniform();
  }
  /// Whether the value is computed for all lanes, rather than only as a base or not at all.
  bool has_vector(const Value* value) const {
    return of(value).varying || inexact_in_use_.contains(value);
  }

  /// Whether the lanes hold an aligned run of consecutive numbers.
  bool is_aligned_run(const Value* value) const;

private:
  Shape infer(const Instruction& instruction) const;
  Shape infer_phi(const PHINode& phi) const;
  Shape infer_call(const CallInst& call) const;
  Shape infer_address(const GetElementPtrInst& address) const;
  Shape infer_cast(const CastInst& cast) const;
  Shape infer_arithmetic(const Instruction& instruction) const;
  Shape infer_from_alignment(const Instruction& instruction) const;

  unsigned trailing_zeros_of_base(const Value* value, unsigned depth) const;
  void note_use_of_vector(const Value* value);

  const Schedule& schedule_;
  unsigned width_;
  bool whole_gangs_;
  DenseMap<const Value*, Shape> shapes_;
  DenseSet<const Value*> inexact_in_use_;
};

} // namespace mekc::cpugen::gang
