#include "analysis/prepare/stored_calls.h"

#include "analysis/model/words.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Local.h>

namespace mekc::analysis {
namespace {

using mekong::Pointee;

constexpr llvm::StringLiteral number_of_code = "mekc.number_of_code", object_of = "mekc.object_of";
/// Each is inlined.
constexpr std::size_t max_direct_calls = 96;
/// A vtable starts with the offset to the whole object, and with type information.
constexpr unsigned vtable_header_bytes = 2 * sizeof(void*);

struct Target {
  std::size_t candidate;
  llvm::Function* callee;
};

struct StoredCall {
  llvm::CallInst* call;
  llvm::Value* code;              ///< The pointer to the function, or to the vtable.
  std::optional<unsigned> object; ///< The argument that is `this`, in a virtual call.
  std::vector<Target> targets;
};

bool is_vtable(const llvm::Value& value) {
  const auto* table = llvm::dyn_cast<llvm::GlobalVariable>(&value);
  return table && table->getName().starts_with("_ZTV") && table->hasDefinitiveInitializer() &&
         table->getValueType()->isStructTy();
}

/// Whether its address gets anywhere but into calls and vtables.
bool may_be_stored(const llvm::Constant& address) {
  return llvm::any_of(address.uses(), [](const llvm::Use& use) {
    const llvm::User* user = use.getUser();
    if (const auto* call = llvm::dyn_cast<llvm::CallBase>(user)) return !call->isCallee(&use);
    if (llvm::isa<llvm::GlobalVariable>(user))
      return !is_vtable(*user) && !user->getName().starts_with("llvm.");
    return !llvm::isa<llvm::Constant>(user) || may_be_stored(*llvm::cast<llvm::Constant>(user));
  });
}

std::vector<LocatedCode> all_code_of(llvm::Module& module) {
  std::vector<LocatedCode> code;
  for (llvm::Function& function : module)
    if (is_stable(function.getName()) && may_be_stored(function)) code.push_back({&function, 0, 0});
  for (llvm::GlobalVariable& table : module.globals()) {
    if (!is_stable(table.getName()) || !is_vtable(table)) continue;
    // A class has one for each of its bases.
    auto* group = llvm::cast<llvm::StructType>(table.getValueType());
    for (const llvm::TypeSize start :
         module.getDataLayout().getStructLayout(group)->getMemberOffsets())
      code.push_back({&table, unsigned(start.getFixedValue()) + vtable_header_bytes, 0});
  }
  return code;
}

llvm::Function* as_callee(llvm::Constant* entry, const llvm::CallInst& call) {
  auto* callee =
      entry ? llvm::dyn_cast<llvm::Function>(entry->stripPointerCastsAndAliases()) : nullptr;
  return callee && callee->getFunctionType() == call.getFunctionType() &&
                 callee->getCallingConv() == call.getCallingConv() && !callee->isDeclaration() &&
                 !callee->isInterposable() && !callee->getName().starts_with("__cxa_")
             ? callee
             : nullptr;
}

/// It has no targets unless the call has the form of a virtual one, and some vtable fits it.
StoredCall as_virtual_call(llvm::CallInst& call, llvm::ArrayRef<LocatedCode> code) {
  auto* slot = llvm::dyn_cast<llvm::LoadInst>(call.getCalledOperand());
  if (!slot) return {};
  const llvm::DataLayout& layout = call.getDataLayout();
  llvm::APInt offset(layout.getIndexTypeSizeInBits(slot->getPointerOperandType()), 0);
  auto* vtable =
      llvm::dyn_cast<llvm::LoadInst>(slot->getPointerOperand()->stripAndAccumulateConstantOffsets(
          layout, offset, /*AllowNonInbounds=*/true));
  if (!vtable) return {};
  StoredCall found{&call, vtable};
  for (const auto& [index, candidate] : llvm::enumerate(code))
    if (auto* table = llvm::dyn_cast<llvm::GlobalVariable>(candidate.holder))
      if (llvm::Function* callee =
              as_callee(llvm::ConstantFoldLoadFromConst(table->getInitializer(), slot->getType(),
                                                        offset + candidate.offset, layout),
                        call))
        found.targets.push_back({index, callee});
  // A large result's address comes before `this`.
  const unsigned first = call.arg_size() > 1 && call.paramHasAttr(0, llvm::Attribute::StructRet);
  if (!call.arg_empty() && call.getArgOperand(first) == vtable->getPointerOperand())
    found.object = first;
  return found;
}

std::vector<StoredCall> find_stored_calls(llvm::Function& function,
                                          llvm::ArrayRef<LocatedCode> code) {
  std::vector<StoredCall> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (!call || !call->isIndirectCall()) continue;
    if (StoredCall found = as_virtual_call(*call, code); !found.targets.empty()) {
      if (found.object) calls.push_back(std::move(found));
      continue;
    }
    StoredCall& found = calls.emplace_back(call, call->getCalledOperand());
    for (const auto& [index, candidate] : llvm::enumerate(code))
      if (llvm::Function* callee = as_callee(candidate.holder, *call))
        found.targets.push_back({index, callee});
  }
  return calls;
}

/// A twin is simplified in other ways than the analysis's copy, which may hide the form of a call.
bool may_be_virtual(const llvm::CallInst& call, llvm::ArrayRef<LocatedCode> code) {
  return llvm::any_of(code, [&](const LocatedCode& candidate) {
    const auto* table = llvm::dyn_cast<llvm::GlobalVariable>(candidate.holder);
    return table &&
           llvm::any_of(table->getInitializer()->operand_values(), [&](const llvm::Value* part) {
             return llvm::any_of(
                 llvm::cast<llvm::Constant>(part)->operands(), [&](const llvm::Use& entry) {
                   return as_callee(llvm::cast<llvm::Constant>(entry.get()), call) != nullptr;
                 });
           });
  });
}

bool calls_through_pointers(const llvm::Function& function) {
  llvm::SmallSetVector<const llvm::Function*, 8> reached;
  reached.insert(&function);
  for (std::size_t next = 0; next < reached.size(); ++next)
    for (const llvm::Instruction& instruction : llvm::instructions(*reached[next]))
      if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
        if (call->isIndirectCall()) return true;
        if (call->getCalledFunction()) reached.insert(call->getCalledFunction());
      }
  return false;
}

llvm::Value* add_test(llvm::IRBuilderBase& code, llvm::StringRef name, llvm::Type* result,
                      llvm::Value* pointer, unsigned code_addresses) {
  auto* test = llvm::cast<llvm::Function>(
      code.GetInsertBlock()
          ->getModule()
          ->getOrInsertFunction(name, result, code.getPtrTy(), code.getInt32Ty())
          .getCallee());
  // Even with only one target, the pointer has to be checked, so that test must not be dropped.
  test->setMemoryEffects(name == object_of ? llvm::MemoryEffects::none()
                                           : llvm::MemoryEffects::inaccessibleMemOnly());
  test->setDoesNotThrow();
  test->setWillReturn();
  return code.CreateCall(
      test, {code.CreateAddrSpaceCast(pointer, code.getPtrTy()), code.getInt32(code_addresses)});
}

/// The targets' candidates are numbers of code addresses. With `tells_objects_apart`, what one
/// class keeps at some offset is not looked for in the objects of another.
void branch_to_targets(const StoredCall& stored, bool tells_objects_apart) {
  llvm::CallInst& call = *stored.call;
  llvm::BasicBlock* before = call.getParent();
  llvm::BasicBlock* after = before->splitBasicBlock(&call);
  before->getTerminator()->eraseFromParent();
  llvm::IRBuilder<> code(&call);
  llvm::PHINode* result = call.use_empty() ? nullptr : code.CreatePHI(call.getType(), 0);

  unsigned expected = 0;
  for (const Target& target : stored.targets) expected |= 1U << target.candidate;
  code.SetInsertPoint(before);
  llvm::SwitchInst* choice = code.CreateSwitch(
      add_test(code, number_of_code, code.getInt32Ty(), stored.code, expected), after);
  for (const auto [number, callee] : stored.targets) {
    auto* block = llvm::BasicBlock::Create(call.getContext(), "", call.getFunction(), after);
    if (choice->getDefaultDest() == after)
      choice->setDefaultDest(block);
    else
      choice->addCase(code.getInt32(number), block);
    code.SetInsertPoint(block);
    auto* direct = llvm::cast<llvm::CallInst>(call.clone());
    direct->setCalledFunction(callee);
    if (stored.object && tells_objects_apart)
      direct->setArgOperand(*stored.object,
                            add_test(code, object_of, code.getPtrTy(),
                                     call.getArgOperand(*stored.object), 1U << number));
    code.Insert(direct);
    code.CreateBr(after);
    if (result) result->addIncoming(direct, block);
  }
  if (result) call.replaceAllUsesWith(result);
  llvm::Value* slot = call.getCalledOperand();
  call.eraseFromParent();
  llvm::RecursivelyDeleteTriviallyDeadInstructions(slot);
}

} // namespace

bool call_possible_callees(llvm::Function& kernel, unsigned depth,
                           std::vector<CodeAddress>& addresses) {
  if (llvm::none_of(llvm::instructions(kernel), [](const llvm::Instruction& instruction) {
        const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
        return call && call->isIndirectCall();
      }))
    return false;
  const std::vector<LocatedCode> code = all_code_of(*kernel.getParent());
  std::vector<StoredCall> calls = find_stored_calls(kernel, code);
  std::vector<CodeAddress> all = addresses;
  std::size_t direct_calls = 0;
  for (StoredCall& call : calls) {
    if (depth + 1 == max_stored_call_depth)
      std::erase_if(call.targets,
                    [](const Target& target) { return calls_through_pointers(*target.callee); });
    if (call.targets.empty()) return false;
    direct_calls += call.targets.size();
    for (Target& target : call.targets) {
      const LocatedCode& candidate = code[target.candidate];
      const CodeAddress address{candidate.holder->getName().str(), candidate.offset, depth};
      const auto known = llvm::find_if(all, [&](const CodeAddress& other) {
        return other.symbol == address.symbol && other.offset == address.offset;
      });
      target.candidate = known - all.begin();
      (known == all.end() ? all.emplace_back() : *known) = address;
    }
  }
  if (all.size() > mekong::Addressing::max_code_addresses || direct_calls > max_direct_calls)
    return false;
  addresses = std::move(all);
  for (const StoredCall& call : calls) branch_to_targets(call, true);
  return !calls.empty();
}

bool call_listed_callees(llvm::Function& twin, unsigned depth, llvm::ArrayRef<LocatedCode> listed) {
  bool found = false;
  for (StoredCall& call : find_stored_calls(twin, listed)) {
    std::erase_if(call.targets,
                  [&](const Target& target) { return listed[target.candidate].depth < depth; });
    if (call.targets.empty() || (!call.object && may_be_virtual(*call.call, listed))) continue;
    branch_to_targets(call, false);
    found = true;
  }
  return found;
}

std::optional<CodeTest> as_code_test(const llvm::Value& value) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&value);
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  if (!callee || (callee->getName() != number_of_code && callee->getName() != object_of))
    return std::nullopt;
  return CodeTest{callee->getName() == object_of ? Pointee::object : Pointee::code,
                  call->getArgOperand(0),
                  unsigned(llvm::cast<llvm::ConstantInt>(call->getArgOperand(1))->getZExtValue())};
}

} // namespace mekc::analysis
