#include "rewriter/ir_twins.h"

#include "rewriter/grid_shifter.h"
#include "rewriter/ir_requests.h"

#include <mekong/kernel_model.h>

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace mekc::rewriter {
namespace {

using mekong::Partition;

void remove_function(llvm::Function& function) {
  llvm::removeFromUsedLists(*function.getParent(),
                            [&](const llvm::Constant* used) { return used == &function; });
  function.replaceAllUsesWith(llvm::Constant::getNullValue(function.getType()));
  function.eraseFromParent();
}

llvm::Function& copy_with_partition(llvm::Function& kernel) {
  llvm::LLVMContext& context = kernel.getContext();
  llvm::Function& twin = *copy_with_parameters(kernel, {llvm::PointerType::getUnqual(context)}, 0,
                                               twin_symbol(kernel.getName()));
  llvm::Type* partition =
      llvm::ArrayType::get(llvm::Type::getInt32Ty(context), sizeof(Partition) / sizeof(unsigned));
  twin.addParamAttr(0, llvm::Attribute::getWithByValType(context, partition));
  twin.addParamAttr(0, llvm::Attribute::getWithAlignment(context, llvm::Align::Of<Partition>()));
  // cpugen compiles a kernel and its twin only once.
  twin.addFnAttr("mekong-twin-of", kernel.getName());
  return twin;
}

/// For a twin that is launched with the whole grid.
void skip_foreign_blocks(llvm::Function& twin) {
  const llvm::BasicBlock::iterator body = twin.front().getFirstNonPHIOrDbgOrAlloca();
  llvm::IRBuilder<> code(&twin.front(), body);
  llvm::Value* is_foreign = code.getFalse();
  unsigned axis = 0;
  for (const llvm::Intrinsic::ID block_index :
       {llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x, llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_y,
        llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_z}) {
    llvm::Value* block = code.CreateIntrinsic(block_index, {});
    llvm::Value* first = load_from_partition(code, offsetof(Partition, first), axis);
    llvm::Value* end = load_from_partition(code, offsetof(Partition, end), axis++);
    is_foreign = code.CreateOr(is_foreign, code.CreateICmpULT(block, first));
    is_foreign = code.CreateOr(is_foreign, code.CreateICmpUGE(block, end));
  }
  llvm::Instruction* end = llvm::SplitBlockAndInsertIfThen(is_foreign, body, /*Unreachable=*/true);
  llvm::ReplaceInstWithInst(end, llvm::ReturnInst::Create(twin.getContext()));
}

/// The runtime finds a variable by its name, and copies to it.
void export_variable(llvm::GlobalVariable& variable) {
  variable.setLinkage(llvm::GlobalValue::ExternalLinkage);
  variable.setComdat(nullptr);
  variable.setExternallyInitialized(true);
}

} // namespace

// Where a twin cannot be right it is left out, and the runtime then runs its kernel whole.
void complete_twins(llvm::Module& device) {
  GridShifter shifter(device);
  llvm::SmallVector<llvm::Function*> from_source;
  llvm::StringMap<llvm::Function*> kernels;
  for (llvm::Function& function : device) {
    if (function.isDeclaration() || function.getCallingConv() != llvm::CallingConv::PTX_Kernel)
      continue;
    if (GridShifter::shadows_grid(function))
      from_source.push_back(&function);
    else
      kernels[without_file_hash(function.getName())] = &function;
  }

  // The syntax tree does not show every call, so the IR has the last word on a twin from source.
  for (llvm::Function* twin : from_source)
    shifter.can_shift(*twin) ? shifter.shift(*twin) : remove_function(*twin);

  llvm::SetVector<llvm::Function*> requesters;
  for (llvm::CallInst* request : calls_to(device, "make_twin")) {
    requesters.insert(request->getFunction());
    llvm::Function* kernel = kernels.lookup(without_file_hash(text_argument(*request, 0)));
    const auto* grid = llvm::dyn_cast<llvm::ConstantInt>(request->getArgOperand(1));
    if (!kernel || !grid) continue;
    if (static_cast<mekong::TwinGrid>(grid->getZExtValue()) == mekong::TwinGrid::whole)
      skip_foreign_blocks(copy_with_partition(*kernel));
    else if (shifter.can_shift(*kernel))
      shifter.shift(copy_with_partition(*kernel));
  }
  for (llvm::CallInst* request : calls_to(device, "export_variable")) {
    requesters.insert(request->getFunction());
    if (llvm::GlobalVariable* variable = device.getNamedGlobal(text_argument(*request, 0)))
      export_variable(*variable);
  }
  for (llvm::Function* requester : requesters) remove_function(*requester);
}

} // namespace mekc::rewriter
