#include "cpugen/warps/accesses.h"

#include "cpugen/traits.h"

namespace mekc::cpugen::warps {
namespace {

SmallVector<Function*> called_functions(Module& module, const DenseSet<const Function*>& kernels) {
  SmallVector<Function*> functions;
  for (Function& function : module)
    if (!function.isDeclaration() && !is_maths_routine(function) && !kernels.contains(&function))
      functions.push_back(&function);
  return functions;
}

SmallVector<const CallInst*> calls_in(const Function& function) {
  SmallVector<const CallInst*> calls;
  for (const Instruction& instruction : instructions(function))
    if (calls_function(instruction)) calls.push_back(cast<CallInst>(&instruction));
  return calls;
}

bool is_private(const Value* pointer) {
  SmallVector<const Value*> objects;
  getUnderlyingObjects(pointer, objects, nullptr, 0);
  return all_of(objects, [](const Value* object) {
    return isa<ConstantData>(object) || (!may_be_global(object) && !points_to_shared(object));
  });
}

} // namespace

void for_each_access(const Instruction& instruction,
                     function_ref<void(AccessKind, const Value*, std::int64_t)> visit) {
  const DataLayout& layout = instruction.getDataLayout();
  if (const Value* pointer = getLoadStorePointerOperand(&instruction)) {
    visit(instruction.isAtomic()       ? AccessKind::atomic
          : isa<LoadInst>(instruction) ? AccessKind::read
                                       : AccessKind::write,
          pointer, layout.getTypeStoreSize(getLoadStoreType(&instruction)));
  } else if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    visit(AccessKind::atomic, instruction.getOperand(0),
          layout.getTypeStoreSize(instruction.getOperand(1)->getType()));
  } else if (const auto* bulk = dyn_cast<MemIntrinsic>(&instruction)) {
    const auto* length = dyn_cast<ConstantInt>(bulk->getLength());
    const std::int64_t bytes = length ? length->getSExtValue() : 0;
    if (const auto* copy = dyn_cast<MemTransferInst>(bulk))
      visit(AccessKind::read, copy->getRawSource(), bytes);
    visit(AccessKind::write, bulk->getRawDest(), bytes);
  } else if (const auto* call = dyn_cast<CallInst>(&instruction)) {
    for (unsigned index = 0; index < call->arg_size(); ++index)
      if (call->isByValArgument(index))
        visit(AccessKind::read, call->getArgOperand(index),
              layout.getTypeStoreSize(call->getParamByValType(index)));
  }
}

SmallVector<const Value*> common_objects(const Value* pointer) {
  SmallVector<const Value*> objects;
  // Barriers count their votes at the start of shared memory.
  if (context_field(pointer) == Field::shared) return objects;
  getUnderlyingObjects(pointer, objects, nullptr, 0);
  erase_if(objects, [](const Value* object) {
    const auto* variable = dyn_cast<GlobalVariable>(object);
    return is_private(object) || (variable && variable->isConstant()) ||
           object->getType()->getPointerAddressSpace() == constant_address_space;
  });
  return objects;
}

void mark_private_parameters(Module& module, const DenseSet<const Function*>& kernels) {
  const SmallVector<Function*> functions = called_functions(module, kernels);
  if (functions.empty()) return;
  // All are private until a call shows otherwise, so that recursion can pass its pointers on.
  for (Function* function : functions) {
    for (Argument& parameter : function->args()) {
      // `__restrict__` says nothing about other threads.
      parameter.removeAttr(Attribute::NoAlias);
      if (parameter.getType()->isPointerTy()) set_private(parameter, true);
    }
  }
  std::vector<std::pair<const Value*, Argument*>> passed;
  for (const Function& caller : module)
    for (const CallInst* call : calls_in(caller))
      for (Function* callee : targets_of(*call))
        for (const auto [argument, parameter] : zip(call->args(), callee->args()))
          if (argument->getType()->isPointerTy()) passed.emplace_back(argument, &parameter);
  while (std::erase_if(passed, [](const auto& pair) {
    if (is_private(pair.first)) return false;
    set_private(*pair.second, false);
    return true;
  })) {
  }
}

CallEffects::CallEffects(Module& module, const DenseSet<const Function*>& kernels) {
  std::vector<std::pair<const Function*, const CallInst*>> calls;
  for (const Function* function : called_functions(module, kernels)) {
    std::set<AccessKind>& kinds = effects_[function];
    for (const Instruction& instruction : instructions(*function))
      for_each_access(instruction, [&](AccessKind kind, const Value* pointer, std::int64_t) {
        if (!common_objects(pointer).empty()) kinds.insert(kind);
      });
    for (const CallInst* call : calls_in(*function)) calls.emplace_back(function, call);
  }
  for (bool has_grown = true; std::exchange(has_grown, false);)
    for (const auto& [caller, call] : calls)
      for (const AccessKind kind : of(*call)) has_grown |= effects_[caller].insert(kind).second;
}

std::set<AccessKind> CallEffects::of(const CallInst& call) const {
  std::set<AccessKind> kinds;
  for (const Function* callee : targets_of(call)) kinds.merge(effects_.lookup(callee));
  return kinds;
}

} // namespace mekc::cpugen::warps
