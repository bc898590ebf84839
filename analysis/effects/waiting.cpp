#include "analysis/effects/waiting.h"

#include "analysis/effects/device_heap.h"
#include "analysis/effects/inline_ptx.h"
#include "analysis/effects/probing.h"
#include "analysis/effects/pure_calls.h"
#include "analysis/effects/retry_loops.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetOperations.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CFG.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>

namespace mekc::analysis {
namespace {

using llvm::BasicBlock;
using llvm::Instruction;

llvm::StringRef callee_name(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call && call->getCalledFunction() ? call->getCalledFunction()->getName() : "";
}

bool may_wait_inside(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  if (!call) return false;
  if (call->isInlineAsm()) return effect_of_ptx(*call).may_wait;
  const llvm::StringRef name = callee_name(*call);
  if (name.starts_with("llvm."))
    return (name.contains("barrier.cluster") &&
            call->getFunction()->hasFnAttribute("nvvm.cluster_dim")) ||
           name.contains("griddepcontrol");
  return !name.starts_with("__nv_") && !only_computes(*call) && !as_code_test(*call) &&
         !llvm::is_contained({"vprintf", "__assertfail", "malloc", "free"}, name);
}

bool may_be_global(const llvm::Value& pointer, const Pointers& pointers) {
  const Origins origins = pointers.origins(pointer);
  if (origins.unknown || !origins.buffers.empty()) return true;
  // A block may hand the others an address in the heap, and wait there.
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(&pointer, objects, nullptr, /*MaxLookup=*/0);
  return llvm::any_of(llvm::make_pointee_range(objects), is_heap_call);
}

/// Whether it may return what another block has written meanwhile. After a fence, any load may.
bool polls(const Instruction& instruction, bool is_fenced, const Pointers& pointers) {
  if (instruction.use_empty()) return false;
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  if (call && call->isInlineAsm()) {
    const PtxEffect effect = effect_of_ptx(*call);
    const auto is_global = [&](const auto& access) {
      return may_be_global(*access.first, pointers);
    };
    return effect.polls && (effect.rejection || llvm::any_of(effect.accesses, is_global));
  }
  const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction);
  if (load ? load->isSimple() && !is_fenced
           : !instruction.isAtomic() && !callee_name(instruction).starts_with("llvm.nvvm.atomic."))
    return false;
  return may_be_global(*instruction.getOperand(0), pointers);
}

/// The instructions of a loop on which its number of iterations may depend.
class ExitSlice {
public:
  ExitSlice(const llvm::Loop& loop, const llvm::DominatorTree& dominators, const Pointers& pointers)
      : loop_(loop), dominators_(dominators), pointers_(pointers) {
    for (const BasicBlock* block : loop.blocks())
      if (loop.isLoopExiting(block) && !only_traps(*block)) add_effect(*block->getTerminator());
    for (std::size_t next = 0; next < slice_.size(); ++next) follow(*slice_[next]);
  }

  bool contains(const Instruction* instruction) const { return slice_.contains(instruction); }

private:
  /// Nothing waits for a failed assertion.
  bool only_traps(const BasicBlock& exiting) const {
    return llvm::all_of(llvm::successors(&exiting), [&](const BasicBlock* next) {
      return loop_.contains(next) || llvm::isa<llvm::UnreachableInst>(next->getTerminator());
    });
  }

  /// The branches that decide by which way `block` is reached from `top`.
  void add_branches(const BasicBlock& top, const BasicBlock& block) {
    llvm::SmallSetVector<const BasicBlock*, 8> between;
    between.insert(&block);
    for (std::size_t next = 0; next < between.size(); ++next)
      if (between[next] != &top)
        for (const BasicBlock* from : llvm::predecessors(between[next]))
          if (loop_.contains(from)) between.insert(from), slice_.insert(from->getTerminator());
  }

  /// For an instruction of which it also matters whether it executes.
  void add_effect(const Instruction& instruction) {
    slice_.insert(&instruction);
    const BasicBlock* latch = loop_.getLoopLatch();
    if (!latch || !dominators_.dominates(instruction.getParent(), latch))
      add_branches(*loop_.getHeader(), *instruction.getParent());
  }

  bool may_write(const Instruction& writer, const Origins& read) const {
    if (!writer.mayWriteToMemory()) return false;
    const auto* store = llvm::dyn_cast<llvm::StoreInst>(&writer);
    return llvm::any_of(writer.operand_values(), [&](const llvm::Value* operand) {
      if (!operand->getType()->isPointerTy() || llvm::isa<llvm::Function>(operand) ||
          (store && operand != store->getPointerOperand()))
        return false;
      const Origins written = pointers_.origins(*operand);
      return written.unknown || read.unknown || (written.other && read.other) ||
             llvm::set_intersects(written.buffers, read.buffers);
    });
  }

  void follow(const Instruction& instruction) {
    for (const llvm::Value* operand : instruction.operand_values())
      if (!loop_.isLoopInvariant(operand)) slice_.insert(llvm::cast<Instruction>(operand));
    const BasicBlock& block = *instruction.getParent();
    if (llvm::isa<llvm::PHINode>(instruction) && &block != loop_.getHeader())
      add_branches(*dominators_.getNode(&block)->getIDom()->getBlock(), block);
    if (!instruction.mayReadFromMemory()) return;
    // One thread often polls for its block, and tells the others through shared memory.
    for (const llvm::Value* operand : instruction.operand_values()) {
      if (!operand->getType()->isPointerTy() || llvm::isa<llvm::Function>(operand)) continue;
      const Origins read = pointers_.origins(*operand);
      for (const BasicBlock* other : loop_.blocks())
        for (const Instruction& writer : *other)
          if (!contains(&writer) && may_write(writer, read)) add_effect(writer);
    }
  }

  const llvm::Loop& loop_;
  const llvm::DominatorTree& dominators_;
  const Pointers& pointers_;
  llvm::SetVector<const Instruction*> slice_;
};

const Instruction* wait_in(const llvm::Loop& loop, const llvm::DominatorTree& dominators,
                           const Pointers& pointers) {
  const bool is_fenced = llvm::any_of(
      loop.blocks(), [](const BasicBlock* block) { return llvm::any_of(*block, is_fence); });
  llvm::SmallVector<const Instruction*> polling;
  for (const BasicBlock* block : loop.blocks())
    for (const Instruction& instruction : *block) {
      const auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction);
      if (swap && is_retry_loop(loop, *swap, dominators)) return nullptr;
      if (polls(instruction, is_fenced, pointers)) polling.push_back(&instruction);
    }
  if (polling.empty()) return nullptr;
  const ExitSlice slice(loop, dominators, pointers);
  if (loop.hasNoExitBlocks()) return polling.front();
  llvm::erase_if(polling, [&](const Instruction* poll) { return !slice.contains(poll); });
  return polling.empty() || only_probes(loop, polling, pointers) ? nullptr : polling.front();
}

} // namespace

bool is_fence(const Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  if (call && call->isInlineAsm()) return effect_of_ptx(*call).fences;
  const llvm::StringRef name = callee_name(instruction);
  return llvm::isa<llvm::FenceInst>(instruction) || name.starts_with("llvm.nvvm.fence") ||
         name == "llvm.nvvm.membar.gl" || name == "llvm.nvvm.membar.sys";
}

const Instruction* find_wait(llvm::Function& kernel, const Pointers& pointers) {
  const llvm::DominatorTree dominators(kernel);
  const llvm::LoopInfo loops(dominators);
  llvm::ReversePostOrderTraversal<const llvm::Function*> order(&kernel);
  const bool has_hidden_loops = llvm::containsIrreducibleCFG<const BasicBlock*>(order, loops);
  const bool is_fenced = has_hidden_loops && llvm::any_of(llvm::instructions(kernel), is_fence);
  for (const Instruction& instruction : llvm::instructions(kernel))
    if (may_wait_inside(instruction) ||
        (has_hidden_loops && polls(instruction, is_fenced, pointers)))
      return &instruction;
  for (const llvm::Loop* loop : loops.getLoopsInPreorder())
    if (const Instruction* poll = wait_in(*loop, dominators, pointers)) return poll;
  return nullptr;
}

} // namespace mekc::analysis
