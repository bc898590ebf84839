#include "mekc/code/managed_variables.h"

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

namespace mekc {
namespace {

std::vector<llvm::GlobalVariable*> managed_variables(llvm::Module& module) {
  std::vector<llvm::GlobalVariable*> found;
  for (llvm::GlobalVariable& variable : module.globals())
    if (variable.getSection() == "mekc.managed") found.push_back(&variable);
  return found;
}

/// A null pointer that is defined wherever `variable` is.
llvm::GlobalVariable* add_pointer_like(llvm::GlobalVariable& variable, const char* suffix) {
  auto* type = llvm::PointerType::getUnqual(variable.getContext());
  auto* pointer = new llvm::GlobalVariable(
      *variable.getParent(), type, /*isConstant=*/false, variable.getLinkage(),
      variable.isDeclaration() ? nullptr : llvm::Constant::getNullValue(type),
      variable.getName() + suffix);
  pointer->setVisibility(variable.getVisibility());
  pointer->setComdat(variable.getComdat());
  return pointer;
}

/// Defines `void* f() { if (!address) __cudaInitModule(handle); return address; }`.
llvm::Function* add_accessor(llvm::GlobalVariable& address, llvm::GlobalVariable& handle) {
  llvm::Module& module = *address.getParent();
  llvm::IRBuilder<> code(module.getContext());
  llvm::Type* pointer = code.getPtrTy();
  auto* accessor = llvm::Function::Create(llvm::FunctionType::get(pointer, false),
                                          llvm::GlobalValue::InternalLinkage,
                                          address.getName() + ".get", module);
  const auto add_block = [&] {
    return llvm::BasicBlock::Create(module.getContext(), "", accessor);
  };
  llvm::BasicBlock *entry = add_block(), *first_use = add_block(), *ready = add_block();
  code.SetInsertPoint(entry);
  code.CreateCondBr(code.CreateIsNull(code.CreateLoad(pointer, &address)), first_use, ready);
  code.SetInsertPoint(first_use);
  code.CreateCall(module.getOrInsertFunction("__cudaInitModule", code.getInt8Ty(), pointer),
                  code.CreateLoad(pointer, &handle));
  code.CreateBr(ready);
  code.SetInsertPoint(ready);
  code.CreateRet(code.CreateLoad(pointer, &address));
  return accessor;
}

bool is_registration(const llvm::User* user) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
  return call && call->getCalledOperand()->getName() == "__cudaRegisterVar";
}

/// Whether a constant ends up in one of the user's initialisers, rather than in a kernel model.
bool reaches_user_initialiser(const llvm::User* user) {
  if (const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(user))
    return !variable->getName().starts_with("llvm.") && !variable->getName().contains("mekong") &&
           !variable->getName().contains("mekc");
  return llvm::isa<llvm::Constant>(user) && llvm::any_of(user->users(), reaches_user_initialiser);
}

void lower(llvm::GlobalVariable& variable) {
  llvm::Module& module = *variable.getParent();
  llvm::GlobalVariable* address = add_pointer_like(variable, ".address");
  llvm::GlobalVariable* handle = add_pointer_like(variable, ".module");
  llvm::Function* accessor = add_accessor(*address, *handle);

  llvm::convertUsersOfConstantsToInstructions({&variable});
  for (llvm::Use* use : llvm::to_vector(llvm::make_pointer_range(variable.uses()))) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(use->getUser());
    if (!instruction || use->get() != &variable) continue;
    llvm::IRBuilder<> code(instruction);
    if (is_registration(instruction)) {
      auto* call = llvm::cast<llvm::CallBase>(instruction);
      code.CreateStore(call->getArgOperand(0), handle);
      call->setCalledFunction(
          module.getOrInsertFunction("__cudaRegisterManagedVar", call->getFunctionType()));
      use->set(address);
    } else if (auto* phi = llvm::dyn_cast<llvm::PHINode>(instruction)) {
      llvm::BasicBlock* from = phi->getIncomingBlock(*use);
      code.SetInsertPoint(from->getTerminator());
      phi->setIncomingValueForBlock(from, code.CreateCall(accessor));
    } else {
      use->set(code.CreateCall(accessor));
    }
  }

  variable.removeDeadConstantUsers();
  if (llvm::any_of(variable.users(), reaches_user_initialiser))
    module.getContext().emitError("the address of the __managed__ variable '" +
                                  llvm::demangle(variable.getName()) +
                                  "' is not a constant, so it cannot be in a constant initialiser");
  // A kernel model names the variable by the address under which it was registered.
  variable.replaceAllUsesWith(address);
  address->takeName(&variable);
  variable.eraseFromParent();
}

} // namespace

void lower_managed_variables(llvm::Module& host) {
  for (llvm::GlobalVariable* variable : managed_variables(host)) lower(*variable);
}

void mark_managed_variables(llvm::Module& device) {
  llvm::LLVMContext& context = device.getContext();
  llvm::Constant* yes = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), 1);
  for (llvm::GlobalVariable* variable : managed_variables(device))
    device.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(context, {llvm::ConstantAsMetadata::get(variable),
                                                 llvm::MDString::get(context, "managed"),
                                                 llvm::ConstantAsMetadata::get(yes)}));
}

} // namespace mekc
