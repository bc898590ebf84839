#include "analysis/prepare/known_callees.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/CallPromotionUtils.h>

namespace mekc::analysis {
namespace {

/// Each is inlined.
constexpr std::size_t max_callees = 16;

using Values = llvm::SmallSetVector<llvm::Value*, 8>;

/// What the selects and phis that lead to a value choose from.
Values choices_of(llvm::Value& value) {
  Values seen, ends;
  seen.insert(&value);
  for (std::size_t next = 0; next < seen.size(); ++next) {
    llvm::Value* choice = seen[next];
    if (auto* phi = llvm::dyn_cast<llvm::PHINode>(choice))
      seen.insert(phi->value_op_begin(), phi->value_op_end());
    else if (auto* select = llvm::dyn_cast<llvm::SelectInst>(choice))
      seen.insert(select->value_op_begin() + 1, select->value_op_end());
    else
      ends.insert(choice);
  }
  return ends;
}

/// Adds the addresses in an initialiser, apart from those of variables, which cannot be called.
void add_entries(llvm::Constant& part, Values& entries) {
  if (llvm::isa<llvm::ConstantAggregate>(part))
    for (llvm::Value* element : part.operand_values())
      add_entries(*llvm::cast<llvm::Constant>(element), entries);
  else if (!llvm::isa<llvm::ConstantData, llvm::GlobalVariable>(part.stripPointerCasts()))
    entries.insert(&part);
}

/// Adds what a load may find. False unless it reads only memory that never changes.
bool add_loaded(llvm::LoadInst& load, Values& found) {
  const llvm::DataLayout& layout = load.getDataLayout();
  llvm::APInt offset(layout.getIndexTypeSizeInBits(load.getPointerOperandType()), 0);
  llvm::Value* base = load.getPointerOperand()->stripAndAccumulateConstantOffsets(
      layout, offset, /*AllowNonInbounds=*/true);
  for (llvm::Value* address : choices_of(*base)) {
    auto* table =
        llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(address, /*MaxLookup=*/0));
    if (!table || !table->isConstant() || !table->hasDefinitiveInitializer()) return false;
    auto* fixed = llvm::dyn_cast<llvm::Constant>(address);
    if (llvm::Constant* entry =
            fixed ? llvm::ConstantFoldLoadFromConstPtr(fixed, load.getType(), offset, layout)
                  : nullptr)
      found.insert(entry);
    else
      add_entries(*table->getInitializer(), found);
  }
  return true;
}

/// All the functions that a call may go to, or none if they are not known.
llvm::SmallSetVector<llvm::Function*, 8> callees_of(llvm::CallBase& call) {
  Values targets;
  for (llvm::Value* choice : choices_of(*call.getCalledOperand())) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(choice);
    if (!load)
      targets.insert(choice);
    else if (!add_loaded(*load, targets))
      return {};
  }
  llvm::SmallSetVector<llvm::Function*, 8> callees;
  for (llvm::Value* target : targets) {
    // Calling a null pointer ends the launch.
    if (llvm::isa<llvm::ConstantPointerNull>(target->stripPointerCasts())) continue;
    auto* callee = llvm::dyn_cast<llvm::Function>(target->stripPointerCasts());
    if (!callee || callee->getFunctionType() != call.getFunctionType() ||
        !llvm::isLegalToPromote(call, callee))
      return {};
    callees.insert(callee);
  }
  if (callees.size() > max_callees) callees.clear();
  return callees;
}

} // namespace

bool call_known_callees(llvm::Function& kernel) {
  std::vector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(kernel))
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction); call && call->isIndirectCall())
      calls.push_back(call);
  bool found = false;
  for (llvm::CallBase* call : calls) {
    const auto callees = callees_of(*call);
    if (callees.empty()) continue;
    for (llvm::Function* callee : llvm::drop_end(callees))
      llvm::promoteCallWithIfThenElse(*call, callee);
    llvm::promoteCall(*call, callees.back());
    found = true;
  }
  return found;
}

} // namespace mekc::analysis
