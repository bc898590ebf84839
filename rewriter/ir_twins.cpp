#include "rewriter/ir_twins.h"

#include "rewriter/addressing.h"
#include "rewriter/code_table.h"
#include "rewriter/grid_shifter.h"
#include "rewriter/ir_requests.h"
#include "rewriter/linear_surfaces.h"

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

llvm::Function& copy_with_partition(llvm::Function& kernel, llvm::StringRef symbol) {
  llvm::LLVMContext& context = kernel.getContext();
  llvm::Function& twin = *copy_with_parameters(kernel, {llvm::PointerType::getUnqual(context)}, 0,
                                               twin_symbol(symbol));
  llvm::Type* partition =
      llvm::ArrayType::get(llvm::Type::getInt32Ty(context), sizeof(Partition) / sizeof(unsigned));
  twin.addParamAttr(0, llvm::Attribute::getWithByValType(context, partition));
  twin.addParamAttr(0, llvm::Attribute::getWithAlignment(context, llvm::Align::Of<Partition>()));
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

unsigned integer_argument(const llvm::CallInst& call, unsigned number) {
  return llvm::cast<llvm::ConstantInt>(call.getArgOperand(number))->getZExtValue();
}

bool flag_argument(const llvm::CallInst& call, unsigned number) {
  return integer_argument(call, number) != 0;
}

/// Carries out a call of `mekong::make_twin`.
void make_twin(llvm::Function& kernel, const llvm::CallInst& request, GridShifter& shifter) {
  static_assert(mekong::TwinGrid::own_blocks == mekong::TwinGrid{});
  const bool takes_whole_grid = flag_argument(request, 1);
  const llvm::StringRef spelled_code = text_argument(request, 5);
  const auto code = locate_code(*kernel.getParent(), spelled_code);
  // With stored calls, the analysis has found that only inlined code reads the grid.
  if (!code || (!takes_whole_grid && code->empty() && !shifter.can_shift(kernel))) return;
  const AddressingNeeds needs{flag_argument(request, 2), flag_argument(request, 3),
                              text_argument(request, 4), *code, integer_argument(request, 6)};
  llvm::Function* source = &kernel;
  if (needs.keeps_home_addresses || needs.splits_over_peers)
    source = copy_with_addressing(kernel, needs);
  if (!source) return;
  llvm::Function& twin = copy_with_partition(*source, kernel.getName());
  if (source != &kernel) source->eraseFromParent();
  takes_whole_grid ? skip_foreign_blocks(twin) : shifter.shift(twin);
  const bool uses_surfaces = needs.keeps_home_addresses && access_surfaces_linearly(twin);
  if (!code->empty()) add_code_table(twin, *code, digest_of(spelled_code));
  // cpugen compiles only the twin if that can stand in for its kernel.
  if (code->empty() && !uses_surfaces) twin.addFnAttr("mekong-twin-of", kernel.getName());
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
    if (llvm::Function* kernel = kernels.lookup(without_file_hash(text_argument(*request, 0))))
      make_twin(*kernel, *request, shifter);
  }
  for (llvm::CallInst* request : calls_to(device, "export_variable")) {
    requesters.insert(request->getFunction());
    if (llvm::GlobalVariable* variable = device.getNamedGlobal(text_argument(*request, 0)))
      export_variable(*variable);
  }
  for (llvm::Function* requester : requesters) remove_function(*requester);
}

} // namespace mekc::rewriter
