#include "cpugen/traits.h"

#include <llvm/Demangle/Demangle.h>

namespace mekc::cpugen {
namespace {

/// For services, which format text and call the access checker.
constexpr std::uint64_t service_stack_bytes = 64 << 10;
/// The depth of recursion is not known.
constexpr std::uint64_t recursion_stack_bytes = 512 << 10;
constexpr std::uint64_t spill_bytes_per_instruction = 16;

bool polls(const Instruction& instruction) {
  if (instruction.use_empty()) return false;
  // One that expects what it last saw fails only when another thread has succeeded.
  if (const auto* exchange = dyn_cast<AtomicCmpXchgInst>(&instruction))
    return !isa<PHINode>(exchange->getCompareOperand()) &&
           !isa<CastInst>(exchange->getCompareOperand());
  return instruction.isAtomic() || instruction.isVolatile();
}

/// Whether the condition follows from the loop's own progress alone.
bool is_counted(const Loop& loop, const Value* condition) {
  SmallSetVector<const Value*, 16> slice;
  slice.insert(condition);
  bool advances = false;
  for (std::size_t index = 0; index < slice.size(); ++index) {
    const auto* instruction = dyn_cast<Instruction>(slice[index]);
    if (!instruction || !loop.contains(instruction)) continue;
    if (polls(*instruction)) return false;
    if (isa<PHINode>(instruction)) {
      if (instruction->getParent() != loop.getHeader()) return false;
      advances = true;
    }
    slice.insert_range(instruction->operand_values());
  }
  return advances;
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
      traits_.counts_threads |= instruction.isAtomic();
      if (const auto* variable = dyn_cast<AllocaInst>(&instruction))
        traits_.stack_bytes += variable->getAllocationSize(function.getDataLayout())
                                   .value_or(TypeSize::getFixed(recursion_stack_bytes));
      if (const auto* call = dyn_cast<CallInst>(&instruction)) visit(*call);
      for (Value* operand : instruction.operands())
        if (auto* constant = dyn_cast<Constant>(operand)) visit(*constant);
    }
  }

  void visit(const CallInst& call) {
    const Function* callee = call.getCalledFunction();
    if (!callee) reach_targets_of(call);
    if (!callee || (!callee->isDeclaration() && !is_maths_routine(*callee)))
      traits_.calls_functions = traits_.counts_threads = true;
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

  void reach_targets_of(const CallInst& call) {
    for (Function& function : *const_cast<Module*>(call.getModule()))
      if (!function.isDeclaration() && function.hasAddressTaken() &&
          function.getFunctionType() == call.getFunctionType())
        reached_.insert(&function);
  }

  void visit(Constant& constant) {
    if (!seen_.insert(&constant).second) return;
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
  if (none_of(loop.blocks(), [](const BasicBlock* block) { return any_of(*block, polls); }))
    return false;
  SmallVector<BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  const BasicBlock* latch = loop.getLoopLatch();
  return !latch || none_of(exiting, [&](const BasicBlock* block) {
    const auto* branch = dyn_cast<BranchInst>(block->getTerminator());
    return branch && dominators.dominates(block, latch) && is_counted(loop, branch->getCondition());
  });
}

bool is_maths_routine(const Function& function) {
  return function.getName().starts_with("__internal_") || function.getName().starts_with("__nv_");
}

} // namespace mekc::cpugen
