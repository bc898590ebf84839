#include "cpugen/traits.h"

#include "cpugen/warps/exchanges.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/Demangle/Demangle.h>

namespace mekc::cpugen {
namespace {

/// For services, which format text and call the access checker.
constexpr std::uint64_t service_stack_bytes = 64 << 10;
/// The depth of recursion is not known.
constexpr std::uint64_t recursion_stack_bytes = 512 << 10;
/// Unoptimised machine code gives each value a place of its own.
constexpr std::uint64_t spill_bytes_per_instruction = 32;

/// Whether each turn of `loop` may find here what another thread has written meanwhile.
bool polls(const Instruction& instruction, const Loop& loop) {
  if (instruction.use_empty()) return false;
  // One that expects what it last saw fails only when another thread has succeeded.
  if (const auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction))
    return !isa<PHINode, CastInst>(exchange->getCompareOperand()) ||
           loop.isLoopInvariant(exchange->getCompareOperand());
  return instruction.isAtomic() || instruction.isVolatile();
}

bool reads_strongly(const Function& function) {
  return any_of(instructions(function), [](const Instruction& instruction) {
    return !instruction.use_empty() && (instruction.isAtomic() || instruction.isVolatile());
  });
}

/// Whether it rereads one place in each turn, and so is there to notice a change. After a fence,
/// even a plain load does that.
bool watches(const Instruction& instruction, const Loop& loop, bool has_fence) {
  if (calls_function(instruction))
    return !instruction.use_empty() && any_of(targets_of(cast<CallInst>(instruction)),
                                              [](const auto* to) { return reads_strongly(*to); });
  const bool reads = polls(instruction, loop) ||
                     (has_fence && isa<LoadInst>(instruction) && !reads_parameter(instruction));
  return reads && loop.isLoopInvariant(instruction.getOperand(0));
}

/// Whether the loop is too short for a search that another thread may call off.
bool does_nothing_else(const Loop& loop) {
  constexpr unsigned max_instructions = 24;
  unsigned size = 0, accesses = 0;
  for (const BasicBlock* block : loop.blocks()) {
    size += block->size();
    accesses += count_if(*block, IsaPred<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst>);
  }
  return size <= max_instructions && accesses <= 1;
}

/// Whether some way out of the loop depends on a place that it watches.
bool ends_on_change(const Loop& loop, ArrayRef<BasicBlock*> exiting) {
  const bool has_fence = any_of(
      loop.blocks(), [](const BasicBlock* block) { return any_of(*block, IsaPred<FenceInst>); });
  SmallSetVector<const Value*, 16> slice;
  for (const BasicBlock* block : exiting) slice.insert(block->getTerminator());
  for (std::size_t index = 0; index < slice.size(); ++index) {
    const auto* instruction = dyn_cast<Instruction>(slice[index]);
    if (!instruction || !loop.contains(instruction)) continue;
    if (watches(*instruction, loop, has_fence)) return true;
    slice.insert_range(instruction->operand_values());
  }
  return false;
}

/// Whether the condition follows from the loop's own progress alone.
bool is_counted(const Loop& loop, const Value* condition) {
  SmallSetVector<const Value*, 16> slice;
  slice.insert(condition);
  bool advances = false;
  for (std::size_t index = 0; index < slice.size(); ++index) {
    const auto* instruction = dyn_cast<Instruction>(slice[index]);
    if (!instruction || !loop.contains(instruction)) continue;
    if (polls(*instruction, loop)) return false;
    if (isa<PHINode>(instruction)) {
      if (instruction->getParent() != loop.getHeader()) return false;
      advances = true;
    }
    slice.insert_range(instruction->operand_values());
  }
  return advances;
}

/// Whether it makes a number of a pointer that may not have come from the kernel's parameters.
bool exposes_variable(const Value* value) {
  const auto* const cast = dyn_cast<PtrToIntOperator>(value);
  if (!cast) return false;
  SmallVector<const Value*> objects;
  getUnderlyingObjects(cast->getPointerOperand(), objects, nullptr, 0);
  return !all_of(objects, [](const Value* object) {
    const auto* const source = dyn_cast<Instruction>(object);
    return isa<ConstantPointerNull>(object) || (source && reads_parameter(*source));
  });
}

class Collector {
public:
  Traits collect(Function& thread) {
    traits_.stack_bytes = service_stack_bytes;
    reached_.insert(&thread);
    for (std::size_t index = 0; index < reached_.size(); ++index) visit(*reached_[index]);
    if (traits_.calls_functions) traits_.stack_bytes += recursion_stack_bytes;
    traits_.stack_bytes = alignTo(traits_.stack_bytes, 4096);
    return std::move(traits_);
  }

private:
  void visit(Function& function) {
    const DominatorTree dominators(function);
    const LoopInfo loops(dominators);
    for (const Loop* loop : loops.getLoopsInPreorder())
      traits_.waits |= may_spin(*loop, dominators);
    traits_.has_loops |= !loops.empty() && !is_maths_routine(function);

    for (Instruction& instruction : instructions(function)) {
      traits_.stack_bytes += spill_bytes_per_instruction;
      traits_.uses_warps |= instruction.isVolatile();
      traits_.exchanges |= warps::follows_meeting(instruction);
      traits_.counts_threads |= instruction.isAtomic();
      traits_.sees_addresses |= exposes_variable(&instruction);
      if (const auto* variable = dyn_cast<AllocaInst>(&instruction))
        traits_.stack_bytes += variable->getAllocationSize(function.getDataLayout())
                                   .value_or(TypeSize::getFixed(recursion_stack_bytes));
      if (const auto* call = dyn_cast<CallInst>(&instruction)) visit(*call);
      for (Value* operand : instruction.operands())
        if (auto* constant = dyn_cast<Constant>(operand)) visit(*constant);
    }
  }

  void visit(const CallInst& call) {
    if (calls_function(call)) {
      reached_.insert_range(targets_of(call));
      traits_.calls_functions = traits_.counts_threads = true;
    }
    if (const std::optional<StringRef> feature = unsupported_feature(&call)) refuse(feature->str());
    for (const unsigned axis : {0, 1, 2})
      traits_.reads_thread_index[axis] |= context_field(&call) == along(Field::thread, axis);
    traits_.uses_warps |= is_warp_operation(&call) || is_lane(&call);

    const StringRef service = service_name(&call);
    traits_.counts_threads |= !service.empty() && !call.doesNotAccessMemory();
    traits_.has_barriers |= is_barrier(&call);
    const auto is_zero = [](const Use& use) {
      return isa<Constant>(use) && cast<Constant>(use)->isNullValue();
    };
    traits_.waits |= service == "exit_thread" || service == "barrier_arrive" ||
                     (is_barrier(&call) && !all_of(call.args(), is_zero));
  }

  void visit(Constant& constant) {
    if (!seen_.insert(&constant).second) return;
    traits_.sees_addresses |= exposes_variable(&constant);
    if (auto* function = dyn_cast<Function>(&constant)) {
      if (!function->isDeclaration()) reached_.insert(function);
    } else if (auto* variable = dyn_cast<GlobalVariable>(&constant)) {
      if (variable->getAddressSpace() == shared_address_space) {
        traits_.shared_variables.insert(variable);
        if (const auto* array = dyn_cast<ArrayType>(variable->getValueType()))
          traits_.shared_array_lengths.push_back(array->getNumElements());
      } else if (variable->isDeclaration() && !variable->hasExternalWeakLinkage()) {
        refuse("the external variable " + demangle(variable->getName()));
      }
    } else {
      for (Value* operand : constant.operands()) visit(*cast<Constant>(operand));
    }
  }

  void refuse(const std::string& feature) {
    if (traits_.unsupported_feature.empty()) traits_.unsupported_feature = feature;
  }

  Traits traits_;
  SetVector<Function*> reached_;
  DenseSet<Constant*> seen_;
};

} // namespace

Traits traits_of(Function& thread) { return Collector().collect(thread); }

bool may_spin(const Loop& loop, const DominatorTree& dominators) {
  SmallVector<BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  const bool watches_memory = ends_on_change(loop, exiting);
  // Such a loop waits even if it counts its turns, so as to give up at last.
  if (watches_memory && does_nothing_else(loop)) return true;
  if (!watches_memory && none_of(loop.blocks(), [&](const BasicBlock* block) {
        return any_of(*block, [&](const Instruction& step) { return polls(step, loop); });
      }))
    return false;
  const BasicBlock* latch = loop.getLoopLatch();
  return !latch || none_of(exiting, [&](const BasicBlock* block) {
    const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    return branch && dominators.dominates(block, latch) && is_counted(loop, branch->getCondition());
  });
}

bool calls_function(const Instruction& instruction) {
  const auto* call = dyn_cast<CallInst>(&instruction);
  if (!call) return false;
  const Function* callee = call->getCalledFunction();
  return !callee || (!callee->isDeclaration() && !is_maths_routine(*callee));
}

SmallVector<Function*> targets_of(const CallInst& call) {
  if (Function* callee = call.getCalledFunction()) return {callee};
  SmallVector<Function*> targets;
  for (Function& function : *const_cast<Module*>(call.getModule()))
    if (!function.isDeclaration() && function.hasAddressTaken() &&
        function.getFunctionType() == call.getFunctionType())
      targets.push_back(&function);
  return targets;
}

bool is_maths_routine(const Function& function) {
  return function.getName().starts_with("__internal_") || function.getName().starts_with("__nv_");
}

} // namespace mekc::cpugen
