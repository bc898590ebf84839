#include "mekc/code/device_heap.h"

#include <mekong/kernel_model.h>

#include <llvm/IR/IRBuilder.h>
#include <llvm/Support/NVPTXAddrSpace.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace mekc {
namespace {

using mekong::tracked_heap_bytes;

/// That of CUDA's blocks. The count of bytes takes the place of a first block.
constexpr unsigned alignment = 16;

llvm::GlobalVariable& heap_pointer(llvm::Module& module) {
  if (llvm::GlobalVariable* known = module.getNamedGlobal(mekong::tracked_heap_variable))
    return *known;
  auto* type = llvm::PointerType::getUnqual(module.getContext());
  // Several files may bring it to a device link.
  auto* variable = new llvm::GlobalVariable(
      module, type, /*isConstant=*/false, llvm::GlobalValue::WeakAnyLinkage,
      llvm::ConstantPointerNull::get(type), mekong::tracked_heap_variable, nullptr,
      llvm::GlobalValue::NotThreadLocal, llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL,
      /*isExternallyInitialized=*/true);
  llvm::appendToCompilerUsed(module, variable);
  return *variable;
}

/// A function that takes over all uses of the driver's, and passes on to it what it does not
/// handle.
class Wrapper {
public:
  explicit Wrapper(llvm::Function& drivers)
      : function_(*llvm::Function::Create(drivers.getFunctionType(),
                                          llvm::GlobalValue::InternalLinkage,
                                          "mekong_" + drivers.getName(), drivers.getParent())),
        code_(new_block()), fallback_(new_block()) {
    drivers.replaceAllUsesWith(&function_);
    function_.addFnAttr(llvm::Attribute::AlwaysInline);
    llvm::IRBuilder<> passing_on(fallback_);
    llvm::Value* result = passing_on.CreateCall(&drivers, function_.getArg(0));
    passing_on.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
    heap_ = code_.CreateLoad(code_.getPtrTy(), &heap_pointer(*drivers.getParent()));
    go_on_if(code_.CreateIsNotNull(heap_));
  }

  void allocate() {
    llvm::Value* bytes = function_.getArg(0);
    llvm::Value* last_byte = code_.CreateSub(bytes, code_.getInt64(1));
    go_on_if(code_.CreateICmpULT(last_byte, code_.getInt64(tracked_heap_bytes / 2)));
    llvm::Value* size =
        code_.CreateAdd(code_.CreateOr(last_byte, alignment - 1), code_.getInt64(1));
    llvm::Value* start = code_.CreateAdd(
        code_.CreateAtomicRMW(llvm::AtomicRMWInst::Add, heap_, size, llvm::Align(alignment),
                              llvm::AtomicOrdering::Monotonic,
                              code_.getContext().getOrInsertSyncScopeID("device")),
        code_.getInt64(alignment));
    go_on_if(code_.CreateICmpULE(code_.CreateAdd(start, size), code_.getInt64(tracked_heap_bytes)));
    code_.CreateRet(code_.CreatePtrAdd(heap_, start));
  }

  void release() {
    go_on_if(code_.CreateICmpULT(code_.CreatePtrDiff(code_.getInt8Ty(), function_.getArg(0), heap_),
                                 code_.getInt64(tracked_heap_bytes)));
    code_.CreateRetVoid();
  }

private:
  llvm::BasicBlock* new_block() {
    return llvm::BasicBlock::Create(function_.getContext(), "", &function_);
  }
  void go_on_if(llvm::Value* condition) {
    llvm::BasicBlock* next = new_block();
    code_.CreateCondBr(condition, next, fallback_);
    code_.SetInsertPoint(next);
  }

  llvm::Function& function_;
  llvm::IRBuilder<> code_;
  llvm::BasicBlock* fallback_;
  llvm::Value* heap_;
};

} // namespace

void use_tracked_heap(llvm::Module& device) {
  const auto used = [&](const char* name) {
    llvm::Function* function = device.getFunction(name);
    return function && function->isDeclaration() && !function->use_empty() ? function : nullptr;
  };
  if (llvm::Function* allocate = used("malloc")) Wrapper(*allocate).allocate();
  if (llvm::Function* release = used("free")) Wrapper(*release).release();
}

} // namespace mekc
