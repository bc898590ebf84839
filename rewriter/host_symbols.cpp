#include "rewriter/ir_requests.h"
#include "rewriter/ir_twins.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>

namespace mekc::rewriter {
namespace {

// The arguments that CUDA's functions for registering kernels and variables have in common.
constexpr unsigned address_argument = 1, symbol_argument = 3;

/// The function in which Clang tells the runtime about this file's kernels and variables.
class Registrations {
public:
  explicit Registrations(llvm::Function& function)
      : module_(*function.getParent()), image_(function.getArg(0)),
        code_(function.back().getTerminator()) {
    for (llvm::Instruction& instruction : llvm::instructions(function))
      if (auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
          call && call->arg_size() > symbol_argument)
        calls_[without_file_hash(text_argument(*call, symbol_argument))] = call;
  }

  /// Null if the symbol is not registered.
  llvm::CallInst* find(llvm::StringRef symbol) const {
    return calls_.lookup(without_file_hash(symbol));
  }

  llvm::CallInst* add_twin(const llvm::CallInst& kernel) {
    auto* call = llvm::cast<llvm::CallInst>(code_.Insert(kernel.clone()));
    llvm::Value* name =
        code_.CreateGlobalString(twin_symbol(text_argument(kernel, symbol_argument)));
    call->setArgOperand(address_argument, new_address());
    call->setArgOperand(symbol_argument - 1, name);
    call->setArgOperand(symbol_argument, name);
    return call;
  }

  llvm::CallInst* add_variable(llvm::StringRef symbol, llvm::Value* size) {
    return calls_[symbol] = register_variable(new_address(), symbol, size);
  }

  /// Several images can have a kernel under one host address, each with a model of its own. A table
  /// of models is therefore registered with its image, as a variable of no size.
  void add_models(llvm::Value* table) { register_variable(table, "", code_.getInt64(0)); }

private:
  llvm::CallInst* register_variable(llvm::Value* address, llvm::StringRef symbol,
                                    llvm::Value* size) {
    llvm::Value *name = code_.CreateGlobalString(symbol), *no = code_.getInt32(0);
    llvm::Type *pointer = code_.getPtrTy(), *flag = no->getType();
    return code_.CreateCall(module_.getOrInsertFunction("__cudaRegisterVar", code_.getVoidTy(),
                                                        pointer, pointer, pointer, pointer, flag,
                                                        size->getType(), flag, flag),
                            {image_, address, name, name, no, size, no, no});
  }

  /// Host addresses serve the runtime only as keys.
  llvm::Value* new_address() {
    auto* key = new llvm::GlobalVariable(code_.getInt8Ty(), /*isConstant=*/false,
                                         llvm::GlobalValue::InternalLinkage, code_.getInt8(0),
                                         "mekong.key");
    module_.insertGlobalVariable(key);
    return key;
  }

  llvm::Module& module_;
  llvm::Value* image_;
  llvm::IRBuilder<> code_;
  llvm::StringMap<llvm::CallInst*> calls_;
};

void resolve(llvm::CallInst& request, const llvm::CallInst* registration) {
  if (!registration) return;
  request.replaceAllUsesWith(registration->getArgOperand(address_argument));
  request.eraseFromParent();
}

} // namespace

void resolve_symbols(llvm::Module& host, bool is_relocatable) {
  llvm::Function* function = host.getFunction("__cuda_register_globals");
  if (!function) return;
  Registrations registrations(*function);
  for (llvm::GlobalVariable& variable : host.globals())
    if (variable.getName().contains("mekong_generated") && variable.getName().ends_with("6modelsE"))
      registrations.add_models(&variable);
  for (llvm::CallInst* request : calls_to(host, "kernel_named"))
    resolve(*request, registrations.find(text_argument(*request, 0)));
  for (llvm::CallInst* request : calls_to(host, "twin_named"))
    if (const llvm::CallInst* kernel = registrations.find(text_argument(*request, 0)))
      resolve(*request, registrations.add_twin(*kernel));
  for (llvm::CallInst* request : calls_to(host, "variable_named")) {
    const llvm::StringRef symbol = text_argument(*request, 0);
    const llvm::CallInst* known = registrations.find(symbol);
    // In linked device code, that name might be another file's.
    resolve(*request, known || is_relocatable
                          ? known
                          : registrations.add_variable(symbol, request->getArgOperand(1)));
  }
}

} // namespace mekc::rewriter
