#include "cpugen/shared_memory.h"

#include "cpugen/cpugen.h"

#include <llvm/IR/ReplaceConstant.h>

namespace mekc::cpugen {
namespace {

/// Whole vectors then never straddle cache lines.
constexpr std::uint64_t array_alignment = 64;

using Offsets = DenseMap<const GlobalVariable*, std::uint64_t>;

std::uint64_t size_of(const GlobalVariable& variable) {
  return variable.getDataLayout().getTypeAllocSize(variable.getValueType());
}

/// Appends the variables that have no offset yet. All dynamic ones lie at the returned end.
std::uint64_t place(ArrayRef<GlobalVariable*> variables, std::uint64_t end, Offsets& offsets) {
  const auto align_for = [&](const GlobalVariable* variable) {
    end = alignTo(end, std::max(array_alignment, variable->getAlign().valueOrOne().value()));
  };
  for (const GlobalVariable* variable : variables) {
    if (variable->isDeclaration() || offsets.contains(variable)) continue;
    align_for(variable);
    offsets[variable] = end;
    end += size_of(*variable);
  }
  for (const GlobalVariable* variable : variables)
    if (variable->isDeclaration()) align_for(variable);
  for (const GlobalVariable* variable : variables) offsets.try_emplace(variable, end);
  return end;
}

} // namespace

void lower_shared_memory(Module& module, MutableArrayRef<KernelCode> codes,
                         ArrayRef<Traits> traits) {
  SmallVector<GlobalVariable*> variables;
  for (GlobalVariable& variable : module.globals())
    if (variable.getAddressSpace() == shared_address_space) variables.push_back(&variable);
  convertUsersOfConstantsToInstructions(SmallVector<Constant*>(variables.begin(), variables.end()));

  // Kernels that call functions share code, and so one layout. Each of the others has its own.
  Offsets common;
  const std::uint64_t common_end = place(variables, format::vote_counter_bytes, common);
  DenseMap<const Function*, Offsets> own;
  for (const auto [code, used] : zip(codes, traits)) {
    for (const GlobalVariable* variable : used.shared_variables)
      if (!variable->isDeclaration() && !variable->hasAttribute(reserved_attribute))
        code.static_shared_bytes += size_of(*variable);
    code.dynamic_shared_offset = used.calls_functions || !code.thread
                                     ? common_end
                                     : place(used.shared_variables.getArrayRef(),
                                             format::vote_counter_bytes, own[code.thread]);
  }

  for (GlobalVariable* variable : variables) {
    DenseMap<Function*, Value*> addresses;
    for (Use& use : make_early_inc_range(variable->uses())) {
      auto* user = dyn_cast<Instruction>(use.getUser());
      if (!user) continue;
      Function* function = user->getFunction();
      Value*& address = addresses[function];
      if (!address) {
        Builder b(&*function->getEntryBlock().getFirstInsertionPt());
        const Offsets& offsets = own.contains(function) ? own[function] : common;
        address = b.CreateAddrSpaceCast(
            b.CreatePtrAdd(read_context(b, Field::shared), b.getInt64(offsets.at(variable))),
            variable->getType());
      }
      use.set(address);
    }
    variable->replaceAllUsesWith(PoisonValue::get(variable->getType()));
    variable->eraseFromParent();
  }
}

} // namespace mekc::cpugen
