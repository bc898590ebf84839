#include "cpugen/gang/prepare.h"

#include "cpugen/gang/addresses.h"
#include "cpugen/gang/flat_indices.h"

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Transforms/Utils/Local.h>

namespace mekc::cpugen::gang {
namespace {

constexpr StringLiteral interleaved_mark = "mekc.interleaved";

constexpr StringLiteral pause_name = "pause";

bool has_vector_form(Type* type) {
  if (type->isAggregateType())
    return type->isStructTy() && all_of(type->subtypes(), has_vector_form);
  return type->isVoidTy() || type->isLabelTy() ||
         (VectorType::isValidElementType(type) && !type->isX86_FP80Ty());
}

bool has_vector_form(const Instruction& instruction) {
  if (const auto* variable = dyn_cast<AllocaInst>(&instruction)) return variable->isStaticAlloca();
  if (instruction.isTerminator() &&
      !isa<BranchInst, SwitchInst, ReturnInst, UnreachableInst>(instruction))
    return false;
  return has_vector_form(instruction.getType()) &&
         all_of(instruction.operand_values(),
                [](const Value* operand) { return has_vector_form(operand->getType()); });
}

void remove_hints(Function& function) {
  stripDebugInfo(function);
  for (Instruction& instruction : make_early_inc_range(instructions(function)))
    if (const auto* call = dyn_cast<IntrinsicInst>(&instruction);
        call && call->isAssumeLikeIntrinsic() && call->use_empty())
      instruction.eraseFromParent();
}

void unify_exits(Function& function) {
  BasicBlock* exit = BasicBlock::Create(function.getContext(), "exit", &function);
  Builder(exit).CreateRetVoid();
  for (BasicBlock& block : function)
    if (&block != exit && succ_empty(&block))
      ReplaceInstWithInst(block.getTerminator(), BranchInst::Create(exit));
}

/// Whether `value` is computed from something that satisfies `wanted`, without going through
/// memory.
bool derives_from(const Value* value, function_ref<bool(const Value*)> wanted) {
  constexpr std::size_t max_values = 64;
  SmallSetVector<const Value*, 16> slice;
  slice.insert(value);
  for (std::size_t index = 0; index < std::min(slice.size(), max_values); ++index) {
    if (wanted(slice[index])) return true;
    if (const auto* user = dyn_cast<Instruction>(slice[index]); user && !isa<LoadInst>(user))
      slice.insert_range(user->operand_values());
  }
  return false;
}

/// Grid-stride loops and marching stencils jump far from one turn to the next, while the same turn
/// of the next gang is next door.
bool strides_through_memory(const Loop& loop, unsigned width) {
  const auto is_counter = [&](const Value* value) {
    return isa<PHINode>(value) && cast<PHINode>(value)->getParent() == loop.getHeader();
  };
  const auto is_block_size = [](const Value* value) {
    return context_field(value) == Field::block_size;
  };
  const auto is_block_height = [](const Value* value) {
    return context_field(value) == along(Field::block_size, 1);
  };
  // A grid's stride is a product with the block's size. A twin has the other factor as a parameter.
  const bool steps_by_grid = any_of(loop.getHeader()->phis(), [&](const PHINode& phi) {
    return any_of(phi.incoming_values(), [&](const Value* next) {
      const auto* sum = dyn_cast<BinaryOperator>(next);
      if (!sum || sum->getOpcode() != Instruction::Add || !is_contained(sum->operands(), &phi))
        return false;
      const Value* step = sum->getOperand(sum->getOperand(0) == &phi ? 1 : 0);
      return !is_block_size(step) && derives_from(step, is_block_size) &&
             !derives_from(step, is_block_height);
    });
  });
  bool strides = false;
  for (const BasicBlock* block : loop.blocks()) {
    for (const Instruction& instruction : *block) {
      if (is_barrier(&instruction)) return false;
      const Value* pointer = getLoadStorePointerOperand(&instruction);
      if (!pointer || !may_be_global(pointer) || !derives_from(pointer, is_counter)) continue;
      const std::optional<std::int64_t> step = bytes_per_turn(instruction, loop);
      const bool walks = step && std::abs(*step) <= format::warp_size * accessed_bytes(instruction);
      strides |= steps_by_grid || (isa<StoreInst>(instruction) && !walks && width > 1);
    }
  }
  return strides;
}

void add_pauses(Function& function, unsigned width) {
  const DominatorTree dominators(function);
  const LoopInfo loops(dominators);
  for (const Loop* loop : loops) {
    if (!strides_through_memory(*loop, width)) continue;
    Builder b(&*loop->getHeader()->getFirstInsertionPt());
    call_service(b, pause_name, b.getVoidTy(), {});
  }
}

void end_blocks_at_stops(Function& function) {
  for (Instruction* instruction : to_vector(make_pointer_range(instructions(function))))
    if (is_stop(instruction)) SplitBlock(instruction->getParent(), instruction->getNextNode());
}

/// The size that all accesses to a local array have, with the address computations between.
/// Zero if they differ, or if its address is used in any other way.
std::uint64_t common_access_bytes(AllocaInst& variable, SmallVectorImpl<GetElementPtrInst*>& steps,
                                  SmallVectorImpl<MemSetInst*>& fills) {
  const DataLayout& layout = variable.getDataLayout();
  std::uint64_t bytes = 0;
  for (SmallVector<Value*> pointers{&variable}; !pointers.empty();) {
    for (const Use& use : pointers.pop_back_val()->uses()) {
      User* user = use.getUser();
      if (auto* step = dyn_cast<GetElementPtrInst>(user)) {
        steps.push_back(step);
        pointers.push_back(step);
        continue;
      }
      if (auto* fill = dyn_cast<MemSetInst>(user); fill && isa<ConstantInt>(fill->getLength())) {
        fills.push_back(fill);
        continue;
      }
      if (!isa<LoadInst>(user) && !(isa<StoreInst>(user) && use.getOperandNo() == 1)) return 0;
      const std::uint64_t size = layout.getTypeAllocSize(getLoadStoreType(user));
      if ((bytes != 0 && size != bytes) || getLoadStoreAlignment(user).value() < size) return 0;
      bytes = size;
    }
  }
  return bytes;
}

/// Makes an access to the same element in all lanes one contiguous vector.
void interleave(AllocaInst& variable, unsigned width) {
  constexpr std::uint64_t max_filled_elements = 128;
  SmallVector<GetElementPtrInst*> steps;
  SmallVector<MemSetInst*> fills;
  const std::uint64_t bytes = common_access_bytes(variable, steps, fills);
  const auto length_of = [](const MemSetInst* fill) {
    return cast<ConstantInt>(fill->getLength())->getZExtValue();
  };
  if (bytes == 0 || any_of(fills, [&](const MemSetInst* fill) {
        return !isa<ConstantInt>(fill->getValue()) || length_of(fill) % bytes != 0 ||
               fill->getDestAlign().valueOrOne().value() < bytes ||
               length_of(fill) / bytes > max_filled_elements;
      }))
    return;
  for (MemSetInst* fill : fills) {
    Builder b(fill);
    Value* element =
        b.getInt(APInt::getSplat(bytes * 8, cast<ConstantInt>(fill->getValue())->getValue()));
    for (std::uint64_t offset = 0; offset < length_of(fill); offset += bytes)
      b.CreateStore(element, b.CreatePtrAdd(fill->getRawDest(), b.getInt64(offset * width)));
    fill->eraseFromParent();
  }
  for (GetElementPtrInst* step : steps) {
    Builder b(step);
    Value* offset = emitGEPOffset(&b, variable.getDataLayout(), step, true);
    step->replaceAllUsesWith(
        b.CreatePtrAdd(step->getPointerOperand(), b.CreateMul(offset, b.getInt64(width))));
    step->eraseFromParent();
  }
  Constant* size = Builder(&variable).getInt64(bytes);
  variable.setMetadata(interleaved_mark,
                       MDNode::get(variable.getContext(), ConstantAsMetadata::get(size)));
}

/// Such as `threadIdx.x % 32 == 0`, which is often a constant for a whole gang.
bool is_place_in_block(const Value* value, unsigned depth = 2) {
  if (context_field(value) == Field::thread || is_lane(value)) return true;
  const auto* step = dyn_cast<Instruction>(value);
  return step && depth > 0 &&
         (isa<ICmpInst>(step) ||
          is_contained({Instruction::And, Instruction::LShr}, step->getOpcode())) &&
         isa<Constant>(step->getOperand(1)) && is_place_in_block(step->getOperand(0), depth - 1);
}

/// Cheaper to compute again than to carry from block to block, or across a barrier.
bool is_recomputed(const Instruction& instruction, const Instruction& user) {
  if (is_launch_constant(&instruction)) return true;
  if (isa<ZExtInst, SExtInst>(instruction)) return isa<GetElementPtrInst>(user);
  return isa<GetElementPtrInst, AddrSpaceCastInst>(instruction) || context_field(&instruction) ||
         is_place_in_block(&instruction);
}

void recompute_operands(Instruction& user, DenseMap<Value*, Instruction*>& copies) {
  for (Use& use : user.operands()) {
    auto* operand = dyn_cast<Instruction>(use);
    if (!operand || operand->getParent() == user.getParent() || !is_recomputed(*operand, user))
      continue;
    if (!copies.contains(operand)) {
      Instruction* copy = copies[operand] = operand->clone();
      copy->insertBefore(user.getIterator());
      recompute_operands(*copy, copies);
    }
    use.set(copies[operand]);
  }
}

} // namespace

bool prepare(Function& function, unsigned width, const Target& target) {
  remove_hints(function);
  if (!all_of(instructions(function),
              [](const Instruction& instruction) { return has_vector_form(instruction); }))
    return false;
  for (Instruction* instruction : to_vector(
           make_filter_range(make_pointer_range(function.getEntryBlock()), IsaPred<AllocaInst>)))
    interleave(*cast<AllocaInst>(instruction), width);
  recombine_flat_indices(function);
  target.run_passes(function, "lower-switch,fix-irreducible");
  removeUnreachableBlocks(function);
  unify_exits(function);
  add_pauses(function, width);
  end_blocks_at_stops(function);
  localise_addresses(function, target);
  return true;
}

void localise_addresses(Function& function, const Target& target) {
  for (BasicBlock& block : function) {
    DenseMap<Value*, Instruction*> copies;
    for (Instruction& instruction : block)
      if (!isa<PHINode>(instruction)) recompute_operands(instruction, copies);
  }
  EliminateUnreachableBlocks(function);
  target.run_passes(function, "dce,loop-simplify,lcssa");
}

bool is_launch_constant(const Value* value, unsigned depth) {
  const auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction) return true;
  if (const std::optional<Field> field = context_field(value))
    return field >= Field::block_size && (field < Field::block || field >= Field::grid_size);
  if (isa<LoadInst>(value))
    return isa<Argument>(instruction->getOperand(0)->stripInBoundsConstantOffsets());
  return depth > 0 && isa<BinaryOperator, CastInst, CmpInst>(value) &&
         !instruction->isIntDivRem() &&
         all_of(instruction->operand_values(),
                [&](const Value* operand) { return is_launch_constant(operand, depth - 1); });
}

bool is_stop(const Value* value) { return is_barrier(value) || service_name(value) == pause_name; }

bool ends_in_stop(const BasicBlock* block) {
  const Instruction* last = block->getTerminator()->getPrevNode();
  return last && is_stop(last);
}

bool ends_in_barrier(const BasicBlock* block) {
  return ends_in_stop(block) && is_barrier(block->getTerminator()->getPrevNode());
}

std::uint64_t interleaved_element_bytes(const AllocaInst& variable) {
  const MDNode* mark = variable.getMetadata(interleaved_mark);
  return mark ? mdconst::extract<ConstantInt>(mark->getOperand(0))->getZExtValue() : 0;
}

} // namespace mekc::cpugen::gang
