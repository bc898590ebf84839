#include "cpugen/gang/variants.h"

namespace mekc::cpugen::gang {
namespace {

using format::Fit;

/// A loop that spreads a tile's row over the threads of one row then has a few turns at most.
constexpr StringLiteral use_known_rows =
    "instcombine<no-verify-fixpoint>,simplifycfg,loop-unroll<O2;no-partial;no-peeling;no-runtime;"
    "upperbound>,instcombine<no-verify-fixpoint>,simplifycfg";

void assume_row_length(CallInst& call, unsigned length) {
  if (context_field(&call) == Field::block_size)
    call.replaceAllUsesWith(ConstantInt::get(call.getType(), length));
  if (context_field(&call) == Field::thread)
    call.addRangeRetAttr(ConstantRange(APInt(32, 0), APInt(32, length)));
}

/// Derives the thread's indices from its rank, which a flat gang finds in place of the first.
void unflatten(Function& function, ArrayRef<CallInst*> calls) {
  Builder b(&*function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  Value* rest = read_context(b, Field::thread);
  for (const unsigned axis : {0, 1, 2}) {
    Value* size = read_context(b, along(Field::block_size, axis));
    Value* quotient = b.CreateUDiv(rest, size);
    Value* index = axis == 2 ? rest : b.CreateSub(rest, b.CreateMul(quotient, size));
    for (CallInst* call : calls)
      if (context_field(call) == along(Field::thread, axis)) call->replaceAllUsesWith(index);
    rest = quotient;
  }
}

} // namespace

// Several variants are worth their compile time only if the kernel is small. A large one has
// enough to do in parallel without wide vectors.
SmallVector<Variant> variants_for(const Function& thread, const Traits& traits) {
  constexpr unsigned small_instructions = 250, small_tiled_instructions = 700;
  const unsigned size = thread.getInstructionCount();
  const bool has_rows = traits.reads_thread_index[1];
  if (traits.uses_warps) {
    if (has_rows && size <= small_instructions)
      return {{format::warp_size}, {format::warp_size, Fit::flat}};
    return {{format::warp_size}};
  }
  if (has_rows && traits.has_barriers && size <= small_tiled_instructions)
    return {{16}, {16, Fit::exact_rows}, {32, Fit::exact_rows}};
  if (size > small_instructions) return {{16}};
  if (!has_rows) return {{32}};
  if (traits.has_loops) return {{8}, {16}, {32}};
  return {{8}, {16}};
}

void specialise(Function& function, Variant variant, const Target& target) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(function))
    if (context_field(&instruction)) calls.push_back(cast<CallInst>(&instruction));
  if (variant.fit == Fit::flat) unflatten(function, calls);
  if (variant.fit != Fit::exact_rows) return;
  for (CallInst* call : calls) assume_row_length(*call, variant.width);
  target.run_passes(function, use_known_rows);
}

} // namespace mekc::cpugen::gang
