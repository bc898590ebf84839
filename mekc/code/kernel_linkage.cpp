#include "mekc/code/kernel_linkage.h"

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

namespace mekc {
namespace {

std::vector<llvm::GlobalObject*> registered_by(llvm::Module& host, llvm::StringRef registration) {
  std::vector<llvm::GlobalObject*> symbols;
  if (llvm::Function* function = host.getFunction(registration))
    for (llvm::User* user : function->users())
      if (auto* call = llvm::dyn_cast<llvm::CallBase>(user))
        if (auto* symbol = llvm::dyn_cast<llvm::GlobalObject>(call->getArgOperand(1));
            symbol && !symbol->isDeclaration() && !symbol->hasLocalLinkage())
          symbols.push_back(symbol);
  return symbols;
}

/// Each file has its own device code for an instance of a template, which sees that file's
/// variables. A weak alias still serves files that only declare an explicit instantiation.
void make_private_to_file(llvm::GlobalObject& stub) {
  const bool is_explicit = stub.hasWeakLinkage();
  const llvm::GlobalValue::VisibilityTypes visibility = stub.getVisibility();
  stub.setComdat(nullptr);
  stub.setLinkage(llvm::GlobalValue::InternalLinkage);
  const std::string name = stub.getName().str();
  stub.setName(name + ".own");
  if (is_explicit)
    llvm::GlobalAlias::create(llvm::GlobalValue::WeakAnyLinkage, name, &stub)
        ->setVisibility(visibility);
}

} // namespace

void set_kernel_linkage(llvm::Module& host, const DeviceOptions& options) {
  // nvcc hides these, so that two libraries may use one name. Protected ones stay apart too, and
  // other libraries can still name them.
  if (options.hidden_entities)
    for (const char* registration : {"__cudaRegisterFunction", "__cudaRegisterVar"})
      for (llvm::GlobalObject* symbol : registered_by(host, registration))
        if (symbol->hasDefaultVisibility())
          symbol->setVisibility(llvm::GlobalValue::ProtectedVisibility);

  if (options.static_template_stubs && !options.relocatable)
    for (llvm::GlobalObject* stub : registered_by(host, "__cudaRegisterFunction"))
      if (stub->isWeakForLinker()) make_private_to_file(*stub);
}

} // namespace mekc
