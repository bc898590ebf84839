// The values of a gang while its code is being written, and the places where they are kept.
#pragma once

#include "cpugen/gang/analysis.h"

namespace mekc::cpugen::gang {

/// What the code round a gang provides.
struct Surroundings {
  Value* context;
  Value* parameters;
  Value* frame; ///< The gang's own memory, which survives barriers. It starts with a state word.
  std::array<Value*, 3> first_thread;
  Value* block_x;
  Value* existing_lanes;
};

/// A value in the forms that its shape calls for. The others are null.
struct Forms {
  Value* base = nullptr;
  Value* vector = nullptr;
};

/// Where values wait while their gang is stopped. All code for one variant shares this.
struct FrameLayout {
  /// Returns an offset.
  std::uint64_t reserve(std::uint64_t bytes, Align alignment);
  std::uint64_t bytes() const { return alignTo(end, widest); }

  std::uint64_t end = sizeof(std::uint32_t);
  Align widest{64};
  DenseMap<std::pair<const Value*, unsigned>, std::uint64_t> offsets; ///< Of bases, and vectors.
  DenseMap<const Value*, Constant*> constant_vectors;                 ///< These need no place.
};

class Lanes {
public:
  /// `builder` stands in the block with which each gang starts or resumes.
  Lanes(Builder& builder, const Analysis& analysis, const Surroundings& surroundings,
        FrameLayout& frame, bool has_avx512);

  Builder& b;
  const Analysis& analysis;
  const Shapes& shapes;
  const Surroundings& surroundings;
  const unsigned width;
  /// Masks then have registers of their own, and masked accesses are as fast as others.
  const bool has_avx512;

  /// `mask` is an i32 with a bit for each active lane, or null if all are.
  void start_block(BasicBlock* block, Value* mask);
  BasicBlock* new_block();
  bool all_active() const { return !mask_; }
  Value* mask() const { return mask_ ? mask_ : full_mask(); }
  Value* full_mask() const { return b.getInt32(~0U >> (32 - width)); }
  Value* to_flags(Value* mask);
  Value* to_mask(Value* flags);

  /// These two may emit code, and remember it for the rest of the block.
  Value* base(Value* original);
  Value* vector(Value* original);
  /// Runs `emit`, and forgets what it has computed, since later code may not have passed through
  /// it.
  Value* in_side_branch(function_ref<Value*()> emit);
  void define(Instruction& original, Forms forms);

  /// What `phi` receives from the block that is being written.
  Forms incoming(const PHINode& phi, const BasicBlock* from);
  /// With a mask, the other lanes keep what they have.
  void assign(const PHINode& phi, Forms forms, Value* mask);
  /// Tells the optimiser that no lane holds a value of `phi`.
  void forget(const PHINode& phi);

  Type* widen(Type* type) const;
  Value* splat(Value* scalar);
  /// `base + lane × stride` for all lanes, or for the given one.
  Value* spread(Value* base, std::int64_t stride, Value* lane = nullptr);
  Value* select(Value* flags, Value* chosen, Value* other);

  /// Runs `body` on the operands of each active lane in turn, and collects the results.
  Value* for_each_lane(Instruction& original, function_ref<Value*(ArrayRef<Value*>)> body);

  /// Stores a vector, and returns a function that loads one lane, until the next lane loop or
  /// spill.
  std::function<Value*(Value*)> spill(Value* vector);

  Value* stack_slot(Type* type);
  Value* frame_slot(std::uint64_t bytes, Align alignment);

private:
  Value* in_frame(std::uint64_t offset);
  Value* slot(const Value* original, bool is_vector);
  /// Memory for the lanes of one vector, shared by all lane loops. `taken` counts those in use.
  Value* scratch(unsigned& taken);
  /// Gives one lane's value of an operand of `user`.
  std::function<Value*(Value*)> lane_reader(const Use& use, const Instruction& user,
                                            unsigned& taken);
  std::function<Value*(Value*)> spill(Value* vector, Type* element, unsigned& taken);
  Value* collect(Value* result, Value* lane, BasicBlock* after, unsigned& taken);
  template <class Field>
  Value* build_struct(Type* type, Field field);

  BasicBlock* gang_start_;
  const DenseSet<const Value*>& kept_;
  FrameLayout& frame_;
  Value* mask_ = nullptr;
  DenseMap<const Value*, Forms> local_, slots_;
  SmallVector<Value*> scratch_;
};

} // namespace mekc::cpugen::gang
