#include "mekc/code/reserved_shared.h"

#include "cpugen/cpugen.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/NVPTXAddrSpace.h>

namespace mekc {
namespace {

/// The header asserts that it needs no more.
constexpr unsigned reserved_bytes = 288;

bool finds_reserved_memory(const llvm::Instruction& instruction) {
  const auto* const call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  return call && call->isInlineAsm() && call->getType()->isIntegerTy(64) &&
         llvm::cast<llvm::InlineAsm>(call->getCalledOperand())
             ->getAsmString()
             .contains("%reserved_smem_offset_1");
}

} // namespace

void declare_reserved_shared_memory(llvm::Module& module) {
  llvm::GlobalVariable* memory = nullptr;
  for (llvm::Function& function : module)
    for (llvm::Instruction& call : llvm::make_early_inc_range(llvm::instructions(function))) {
      if (!finds_reserved_memory(call)) continue;
      llvm::IRBuilder<> b(&call);
      if (!memory) {
        llvm::Type* const type = llvm::ArrayType::get(b.getInt64Ty(), reserved_bytes / 8);
        memory = new llvm::GlobalVariable(module, type, false, llvm::GlobalValue::InternalLinkage,
                                          llvm::UndefValue::get(type), "mekc.reserved_shared",
                                          nullptr, llvm::GlobalValue::NotThreadLocal,
                                          llvm::NVPTXAS::ADDRESS_SPACE_SHARED);
        memory->setAlignment(llvm::Align(8));
        memory->addAttribute(cpugen::reserved_attribute);
      }
      call.replaceAllUsesWith(
          b.CreatePtrToInt(b.CreateAddrSpaceCast(memory, b.getPtrTy()), call.getType()));
      call.eraseFromParent();
    }
}

} // namespace mekc
