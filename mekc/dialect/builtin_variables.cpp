#include "mekc/dialect/builtin_variables.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>
#include <llvm/Support/FormatVariadic.h>

#include <array>

namespace mekc {
namespace {

using namespace llvm::Intrinsic;

struct Builtin {
  const char* name;
  std::array<ID, 3> registers;
};

constexpr Builtin builtins[] = {
    {"threadIdx", {nvvm_read_ptx_sreg_tid_x, nvvm_read_ptx_sreg_tid_y, nvvm_read_ptx_sreg_tid_z}},
    {"blockIdx",
     {nvvm_read_ptx_sreg_ctaid_x, nvvm_read_ptx_sreg_ctaid_y, nvvm_read_ptx_sreg_ctaid_z}},
    {"blockDim", {nvvm_read_ptx_sreg_ntid_x, nvvm_read_ptx_sreg_ntid_y, nvvm_read_ptx_sreg_ntid_z}},
    {"gridDim",
     {nvvm_read_ptx_sreg_nctaid_x, nvvm_read_ptx_sreg_nctaid_y, nvvm_read_ptx_sreg_nctaid_z}}};

/// It has the name of Clang's own accessor. By that the analysis tells a read of the variable,
/// which a twin can shadow, from other reads of the register.
llvm::Function* accessor(llvm::Module& module, const Builtin& builtin, unsigned axis) {
  const std::string type = llvm::formatv("__cuda_builtin_{0}_t", builtin.name);
  const std::string name =
      llvm::formatv("_ZN{0}{1}17__fetch_builtin_{2}Ev", type.size(), type, "xyz"[axis]);
  if (llvm::Function* known = module.getFunction(name)) return known;
  llvm::IRBuilder<> code(module.getContext());
  auto* function = llvm::Function::Create(llvm::FunctionType::get(code.getInt32Ty(), false),
                                          llvm::GlobalValue::InternalLinkage, name, module);
  function->addFnAttr(llvm::Attribute::AlwaysInline);
  function->setDoesNotThrow();
  code.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", function));
  code.CreateRet(code.CreateIntrinsic(builtin.registers.at(axis), {}));
  return function;
}

void replace_loads_of_members(llvm::GlobalVariable& variable, const Builtin& builtin) {
  llvm::Module& module = *variable.getParent();
  std::vector<llvm::User*> users(variable.user_begin(), variable.user_end());
  while (!users.empty()) {
    llvm::User* user = users.back();
    users.pop_back();
    if (llvm::isa<llvm::ConstantExpr>(user)) llvm::append_range(users, user->users());
    auto* load = llvm::dyn_cast<llvm::LoadInst>(user);
    if (!load || !load->getType()->isIntegerTy(32)) continue;
    llvm::APInt offset(64, 0);
    const llvm::Value* base = load->getPointerOperand()->stripAndAccumulateConstantOffsets(
        module.getDataLayout(), offset, /*AllowNonInbounds=*/true);
    if (base != &variable || offset.urem(4) != 0 || offset.uge(12)) continue;
    load->replaceAllUsesWith(
        llvm::IRBuilder<>(load).CreateCall(accessor(module, builtin, offset.getZExtValue() / 4)));
    load->eraseFromParent();
  }
}

/// For a function that copies the variable, or refers to it.
llvm::Value* local_copy(llvm::Function& function, const Builtin& builtin) {
  llvm::IRBuilder<> code(&*function.getEntryBlock().begin());
  llvm::Value* copy = code.CreateAlloca(llvm::ArrayType::get(code.getInt32Ty(), 3));
  for (unsigned axis = 0; axis < 3; ++axis)
    code.CreateStore(code.CreateCall(accessor(*function.getParent(), builtin, axis)),
                     code.CreateConstInBoundsGEP1_32(code.getInt32Ty(), copy, axis));
  return copy;
}

void lower(llvm::GlobalVariable& variable, const Builtin& builtin) {
  replace_loads_of_members(variable, builtin);
  variable.removeDeadConstantUsers();
  llvm::convertUsersOfConstantsToInstructions({&variable});
  llvm::DenseMap<llvm::Function*, llvm::Value*> copies;
  for (llvm::User* user : llvm::to_vector(variable.users())) {
    auto* generic = llvm::dyn_cast<llvm::AddrSpaceCastInst>(user);
    if (!generic) continue;
    llvm::Value*& copy = copies[generic->getFunction()];
    if (!copy) copy = local_copy(*generic->getFunction(), builtin);
    generic->replaceAllUsesWith(copy);
    generic->eraseFromParent();
  }
  variable.removeDeadConstantUsers();
  if (variable.use_empty()) variable.eraseFromParent();
}

} // namespace

void lower_builtin_variables(llvm::Module& device) {
  for (const Builtin& builtin : builtins)
    if (llvm::GlobalVariable* variable = device.getNamedGlobal(builtin.name))
      lower(*variable, builtin);
}

} // namespace mekc
