#include "cpugen/gang/prepare.h"

#include <llvm/Analysis/Utils/Local.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/Transforms/Utils/Local.h>

namespace mekc::cpugen::gang {
namespace {

constexpr StringLiteral interleaved_mark = "mekc.interleaved";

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

void end_blocks_at_barriers(Function& function) {
  for (Instruction* instruction : to_vector(make_pointer_range(instructions(function))))
    if (is_barrier(instruction)) SplitBlock(instruction->getParent(), instruction->getNextNode());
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

/// Cheaper to compute again than to carry from block to block, or across a barrier.
bool is_recomputed(const Instruction& instruction, const Instruction& user) {
  if (const auto* load = dyn_cast<LoadInst>(&instruction))
    return isa<Argument>(load->getPointerOperand()->stripInBoundsConstantOffsets());
  if (isa<ZExtInst, SExtInst>(instruction)) return isa<GetElementPtrInst>(user);
  return isa<GetElementPtrInst, AddrSpaceCastInst>(instruction) || context_field(&instruction) ||
         is_lane(&instruction);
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
  target.run_passes(function, "lower-switch,fix-irreducible");
  removeUnreachableBlocks(function);
  unify_exits(function);
  end_blocks_at_barriers(function);
  for (BasicBlock& block : function) {
    DenseMap<Value*, Instruction*> copies;
    for (Instruction& instruction : block)
      if (!isa<PHINode>(instruction)) recompute_operands(instruction, copies);
  }
  EliminateUnreachableBlocks(function);
  target.run_passes(function, "dce,loop-simplify,lcssa");
  return true;
}

std::uint64_t interleaved_element_bytes(const AllocaInst& variable) {
  const MDNode* mark = variable.getMetadata(interleaved_mark);
  return mark ? mdconst::extract<ConstantInt>(mark->getOperand(0))->getZExtValue() : 0;
}

} // namespace mekc::cpugen::gang
