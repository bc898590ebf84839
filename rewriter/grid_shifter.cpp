#include "rewriter/grid_shifter.h"

#include "analysis/effects/inline_ptx.h"

#include <mekong/kernel_model.h>

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <array>

namespace mekc::rewriter {
namespace {

constexpr unsigned axes = 3;

/// A "view" has one value for each of these: the partition's first block, then the grid's size.
constexpr std::array<llvm::Intrinsic::ID, std::size_t{2} * axes> grid_registers{
    llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x,  llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
    llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_z,  llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_x,
    llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_y, llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_z};

/// `mekong::block_index`, which needs the hardware's own index.
bool is_source_shift(const llvm::Function* function) {
  return function && function->getName().starts_with("_ZN6mekongL11block_index");
}

/// Null unless the call is known to run this function, with just its parameters.
llvm::Function* callee_of(const llvm::CallBase& call) {
  auto* callee =
      llvm::dyn_cast<llvm::Function>(call.getCalledOperand()->stripPointerCastsAndAliases());
  return callee && callee->getFunctionType() == call.getFunctionType() ? callee : nullptr;
}

template <class Function>
auto calls_in(Function& function) {
  llvm::SmallVector<decltype(llvm::cast<llvm::CallInst>(&function.front().front()))> calls;
  for (auto& instruction : llvm::instructions(function))
    if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) calls.push_back(call);
  return calls;
}

using Callers = llvm::DenseMap<const llvm::Function*, llvm::SmallVector<const llvm::Function*>>;

void add_callers(llvm::DenseSet<const llvm::Function*>& functions, Callers& callers) {
  llvm::SmallVector<const llvm::Function*> pending(functions.begin(), functions.end());
  while (!pending.empty())
    for (const llvm::Function* caller : callers[pending.pop_back_val()])
      if (functions.insert(caller).second) pending.push_back(caller);
}

} // namespace

GridShifter::GridShifter(llvm::Module& module) {
  Callers callers;
  for (const llvm::Function& function : module) {
    if (llvm::is_contained(grid_registers, function.getIntrinsicID())) readers_.insert(&function);
    if (is_source_shift(&function)) continue;
    for (const llvm::CallInst* call : calls_in(function)) {
      if (const llvm::Function* callee = callee_of(*call))
        callers[callee].push_back(&function);
      else if (!call->isInlineAsm() || analysis::ptx_text(*call).contains("ctaid"))
        opaque_.insert(&function);
    }
  }
  add_callers(readers_, callers);
  for (const llvm::Function* reader : readers_)
    if (reader->isVarArg()) opaque_.insert(reader);
  add_callers(opaque_, callers);
}

bool GridShifter::shadows_grid(const llvm::Function& function) {
  return function.getCallingConv() == llvm::CallingConv::PTX_Kernel &&
         llvm::any_of(calls_in(function), [](const llvm::CallInst* call) {
           return is_source_shift(call->getCalledFunction());
         });
}

void GridShifter::shift(llvm::Function& twin) {
  llvm::IRBuilder<> code(&twin.front(), twin.front().getFirstNonPHIOrDbgOrAlloca());
  llvm::SmallVector<llvm::Value*> view;
  for (const std::size_t member :
       {offsetof(mekong::Partition, first), offsetof(mekong::Partition, grid)})
    for (unsigned axis = 0; axis < axes; ++axis)
      view.push_back(load_from_partition(code, member, axis));
  shift(twin, view);
}

void GridShifter::shift(llvm::Function& function, llvm::ArrayRef<llvm::Value*> view) {
  for (llvm::CallInst* call : calls_in(function)) {
    llvm::Function* callee = callee_of(*call);
    if (!readers_.contains(callee)) continue;
    llvm::IRBuilder<> code(call);
    const std::size_t read =
        llvm::find(grid_registers, callee->getIntrinsicID()) - grid_registers.begin();
    llvm::Value* result = nullptr;
    if (read < axes) {
      result = code.CreateAdd(code.Insert(call->clone()), view[read], "", /*HasNUW=*/true,
                              /*HasNSW=*/true);
    } else if (read < view.size()) {
      result = view[read];
    } else {
      llvm::SmallVector<llvm::Value*> arguments(call->args());
      llvm::append_range(arguments, view);
      llvm::SmallVector<llvm::OperandBundleDef> bundles;
      call->getOperandBundlesAsDefs(bundles);
      llvm::CallInst* shifted = code.CreateCall(shifted_copy(*callee), arguments, bundles);
      shifted->setAttributes(call->getAttributes());
      shifted->setCallingConv(call->getCallingConv());
      shifted->copyIRFlags(call);
      result = shifted;
    }
    call->replaceAllUsesWith(result);
    call->eraseFromParent();
  }
}

llvm::Function* GridShifter::shifted_copy(llvm::Function& reader) {
  if (llvm::Function* known = copies_.lookup(&reader)) return known;
  const llvm::SmallVector<llvm::Type*> types(grid_registers.size(),
                                             llvm::Type::getInt32Ty(reader.getContext()));
  llvm::Function* copy =
      copy_with_parameters(reader, types, reader.arg_size(), reader.getName() + "_mekong_clone");
  copy->setLinkage(llvm::GlobalValue::InternalLinkage);
  copies_[&reader] = copy;
  shift(*copy, llvm::to_vector_of<llvm::Value*>(
                   llvm::make_pointer_range(llvm::drop_begin(copy->args(), reader.arg_size()))));
  return copy;
}

llvm::Function* copy_with_parameters(llvm::Function& function, llvm::ArrayRef<llvm::Type*> added,
                                     unsigned position, const llvm::Twine& name) {
  llvm::SmallVector<llvm::Type*> types(function.getFunctionType()->params());
  types.insert(types.begin() + position, added.begin(), added.end());
  llvm::Function* copy =
      llvm::Function::Create(llvm::FunctionType::get(function.getReturnType(), types, false),
                             function.getLinkage(), name, function.getParent());
  llvm::ValueToValueMapTy values;
  for (llvm::Argument& argument : function.args()) {
    const unsigned number = argument.getArgNo();
    values[&argument] = copy->getArg(number < position ? number : number + added.size());
  }
  llvm::SmallVector<llvm::ReturnInst*> returns;
  llvm::CloneFunctionInto(copy, &function, values, llvm::CloneFunctionChangeType::LocalChangesOnly,
                          returns);
  return copy;
}

llvm::Value* load_from_partition(llvm::IRBuilderBase& code, std::size_t offset, unsigned axis) {
  llvm::Value* partition = code.GetInsertBlock()->getParent()->getArg(0);
  return code.CreateLoad(code.getInt32Ty(),
                         code.CreateConstInBoundsGEP1_64(code.getInt8Ty(), partition,
                                                         offset + axis * sizeof(unsigned)));
}

} // namespace mekc::rewriter
