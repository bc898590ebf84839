#include "cpugen/gang/variants.h"

#include "cpugen/warps/exchanges.h"

namespace mekc::cpugen::gang {
namespace {

using format::Fit;

/// A loop that spreads a tile's row over the threads of one row then has a few turns at most.
constexpr StringLiteral use_known_rows =
    "instcombine<no-verify-fixpoint>,simplifycfg,loop-unroll<O2;no-partial;no-peeling;no-runtime;"
    "upperbound>,instcombine<no-verify-fixpoint>,simplifycfg";

bool is_factor(const Use& use) {
  const auto* user = cast<Instruction>(use.getUser());
  return isa<CastInst>(user) ? any_of(user->uses(), is_factor)
                             : user->getOpcode() == Instruction::Mul;
}

void assume_row_length(CallInst& call, Variant variant) {
  const unsigned length = variant.row_length;
  // A grid-stride loop is recognised by its product with the block's size.
  if (context_field(&call) == Field::block_size)
    call.replaceUsesWithIf(ConstantInt::get(call.getType(), length), [&](const Use& use) {
      return variant.fit == Fit::exact_rows || !is_factor(use);
    });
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

/// A shared array usually has an element for each thread.
unsigned likely_block_size(const Traits& traits) {
  constexpr unsigned smallest = 64, most_usual = 256, largest = 1024;
  for (const std::uint64_t length : traits.shared_array_lengths)
    if (isPowerOf2_64(length) && length >= smallest && length <= largest) return length;
  return most_usual;
}

std::size_t loops_with_barriers(Function& function) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  return count_if(loops.getLoopsInPreorder(), [](const Loop* loop) {
    return any_of(loop->blocks(), [](const BasicBlock* block) {
      return any_of(make_pointer_range(*block), is_barrier);
    });
  });
}

} // namespace

// Several variants are worth their compile time only if the kernel is small. A large one has
// enough to do in parallel without wide vectors.
SmallVector<Variant> variants_for(const Function& thread, const Traits& traits) {
  constexpr unsigned small_instructions = 250, small_tiled_instructions = 700;
  const unsigned size = thread.getInstructionCount();
  const bool has_rows = traits.reads_thread_index[1];
  const bool has_one_row = traits.has_barriers && !has_rows && !traits.reads_thread_index[2];
  const Variant any_row{format::warp_size, Fit::one_row},
      likely_row{format::warp_size, Fit::one_row, likely_block_size(traits)};
  if (traits.uses_warps) {
    if (has_one_row && size <= small_instructions) return {any_row, likely_row};
    if (has_one_row) return {any_row};
    if (has_rows && size <= small_instructions)
      return {{format::warp_size}, {format::warp_size, Fit::flat}};
    return {{format::warp_size}};
  }
  if (traits.exchanges) {
    const Variant any{format::warp_size}, flat{format::warp_size, Fit::flat};
    if (has_one_row && size <= small_instructions) return {any, any_row, likely_row};
    if (!has_rows && !traits.reads_thread_index[2]) return {any};
    if (size > small_tiled_instructions) return {flat};
    return {any, flat};
  }
  if (has_rows && traits.has_barriers && size <= small_tiled_instructions)
    return {{16}, {16, Fit::exact_rows, 16}, {32, Fit::exact_rows, 32}};
  if (size > small_instructions) return {{16}};
  if (has_one_row) return {{16}, any_row, likely_row};
  if (!has_rows) return {{32}};
  if (traits.has_loops) return {{8}, {16}, {32}};
  return {{8}, {16}};
}

bool specialise(Function& function, Variant variant, const Target& target) {
  SmallVector<CallInst*> calls;
  for (Instruction& instruction : instructions(function))
    if (context_field(&instruction)) calls.push_back(cast<CallInst>(&instruction));
  if (variant.fit == Fit::flat) unflatten(function, calls);
  if (variant.row_length == 0) return true;
  const std::size_t loops_before = loops_with_barriers(function);
  if (variant.fit == Fit::one_row && loops_before == 0) return false;
  for (CallInst* call : calls) assume_row_length(*call, variant);
  warps::protect_exchanges(function, [&] { target.run_passes(function, use_known_rows); });
  // One row's length matters where it counts the rounds, as in a tree.
  return variant.fit == Fit::exact_rows || loops_with_barriers(function) < loops_before;
}

} // namespace mekc::cpugen::gang
