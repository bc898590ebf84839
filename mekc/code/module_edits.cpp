#include "mekc/code/module_edits.h"

#include "analysis/effects/texture_fetches.h"
#include "mekc/code/device_heap.h"
#include "mekc/code/managed_variables.h"
#include "mekc/code/nvcc_semantics.h"
#include "mekc/dialect/builtin_variables.h"
#include "rewriter/ir_requests.h"
#include "rewriter/ir_twins.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

namespace mekc {
namespace {

constexpr unsigned shared_memory = 3; ///< Its address space.

llvm::GlobalVariable* find_in_section(llvm::Module& module, llvm::StringRef section) {
  for (llvm::GlobalVariable& variable : module.globals())
    if (variable.getSection() == section) return &variable;
  return nullptr;
}

/// Clang registers kernels after the file's own constructors, which may launch them. nvcc does it
/// before.
void register_first(llvm::Module& module) {
  constexpr unsigned first_user_priority = 101;
  llvm::transformGlobalCtors(module, [](llvm::Constant* entry) -> llvm::Constant* {
    auto* function = entry->getAggregateElement(1U);
    if (function->getName() != "__cuda_module_ctor") return entry;
    auto* priority =
        llvm::ConstantInt::get(entry->getAggregateElement(0U)->getType(), first_user_priority);
    return llvm::ConstantStruct::get(llvm::cast<llvm::StructType>(entry->getType()),
                                     {priority, function, entry->getAggregateElement(2U)});
  });
}

void reserve_bundle(llvm::Module& module) {
  llvm::GlobalVariable* images = find_in_section(module, ".nv_fatbin");
  if (!images) return;
  images->setSection(bundle_section);
  images->setAlignment(llvm::Align(64));
  images->setNoSanitizeMetadata(); // Its size here is not its final size.
  // Tools would follow this wrapper to the bundle, which they cannot read.
  find_in_section(module, ".nvFatBinSegment")->setSection("");
  llvm::embedBufferInModule(module, {"placeholder", ""}, fatbin_section, llvm::Align(8));
  // Unlike an offloading section, this one must reach the program.
  find_in_section(module, fatbin_section)->setMetadata(llvm::LLVMContext::MD_exclude, nullptr);
}

/// Clang's names follow nvlink's convention, and clash when one file is compiled twice.
void reserve_relocatable_code(llvm::Module& module, const std::string& id) {
  for (llvm::Function& function : module)
    if (function.getName().starts_with("__cudaRegisterLinkedBinary"))
      function.setName(linked_registration_prefix + id);
  for (llvm::GlobalAlias& alias : llvm::make_early_inc_range(module.aliases()))
    if (alias.getName().starts_with("__fatbinwrap")) alias.eraseFromParent();
  for (const char* section : {"__nv_relfatbin", "__nv_module_id", ".nvFatBinSegment"})
    if (llvm::GlobalVariable* variable = find_in_section(module, section)) variable->setSection("");
  llvm::embedBufferInModule(module, {"placeholder", ""}, relocatable_section, llvm::Align(8));
}

/// Linked device code may have a static texture reference of one name from each file. Clang tells
/// other static variables apart like this, but not those.
std::string name_in_image(llvm::StringRef name, const std::string& relocatable_id) {
  return relocatable_id.empty() ? name.str() : name.str() + "__static__" + relocatable_id;
}

/// patches/ keeps a texture object in each texture reference, which makes it an ordinary variable.
void register_textures_as_variables(llvm::Module& module, const std::string& relocatable_id) {
  llvm::Function* register_texture = module.getFunction("__cudaRegisterTexture");
  if (!register_texture) return;
  for (llvm::User* user : llvm::make_early_inc_range(register_texture->users())) {
    auto* call = llvm::cast<llvm::CallInst>(user);
    llvm::IRBuilder<> code(call);
    llvm::Value* no = code.getInt32(0);
    auto* texture = llvm::cast<llvm::GlobalVariable>(call->getArgOperand(1));
    llvm::Value* name = call->getArgOperand(3);
    if (texture->hasLocalLinkage())
      name =
          code.CreateGlobalString(name_in_image(rewriter::text_argument(*call, 3), relocatable_id));
    code.CreateCall(module.getFunction("__cudaRegisterVar"),
                    {call->getArgOperand(0), texture, name, name, no,
                     code.getInt64(sizeof(std::uint64_t)), no, no});
    call->eraseFromParent();
  }
}

void make_textures_variables(llvm::Module& module, const std::string& relocatable_id) {
  llvm::NamedMDNode* annotations = module.getOrInsertNamedMetadata("nvvm.annotations");
  const auto all = llvm::to_vector(annotations->operands());
  annotations->clearOperands();
  for (llvm::MDNode* annotation : all) {
    if (annotation->getNumOperands() < 2 || !annotation->getOperand(1).equalsStr("texture")) {
      annotations->addOperand(annotation);
      continue;
    }
    auto* texture = llvm::mdconst::extract_or_null<llvm::GlobalVariable>(annotation->getOperand(0));
    if (!texture || !texture->hasLocalLinkage()) continue;
    // The host sets it, though Clang has not noticed.
    texture->setLinkage(llvm::GlobalValue::ExternalLinkage);
    texture->setExternallyInitialized(true);
    texture->setName(name_in_image(texture->getName(), relocatable_id));
  }
}

/// The tables of abstract classes point to these, and no library has them for a device.
void define_virtual_stubs(llvm::Module& module) {
  for (const char* name : {"__cxa_pure_virtual", "__cxa_deleted_virtual"}) {
    llvm::Function* stub = module.getFunction(name);
    if (!stub || !stub->isDeclaration()) continue;
    stub->setLinkage(llvm::GlobalValue::InternalLinkage);
    llvm::IRBuilder<> code(llvm::BasicBlock::Create(module.getContext(), "", stub));
    code.CreateIntrinsic(llvm::Intrinsic::trap, {});
    code.CreateUnreachable();
  }
}

/// Outside relocatable code, nvcc defines an `extern __shared__` variable that has a size.
void define_sized_shared_variables(llvm::Module& module) {
  for (llvm::GlobalVariable& variable : module.globals()) {
    llvm::Type* type = variable.getValueType();
    if (!variable.isDeclaration() || variable.getAddressSpace() != shared_memory ||
        !type->isSized() || module.getDataLayout().getTypeAllocSize(type) == 0)
      continue;
    variable.setInitializer(llvm::UndefValue::get(type));
    variable.setLinkage(llvm::GlobalValue::InternalLinkage);
  }
}

/// In relocatable code, Clang renames a static variable once host code mentions it, and leaves the
/// kernels before that point with the old name.
void rejoin_static_variables(llvm::Module& module) {
  std::vector<llvm::GlobalVariable*> stale;
  for (llvm::GlobalVariable& variable : module.globals()) {
    const auto [old_name, file_id] = variable.getName().rsplit("__static__");
    llvm::GlobalVariable* old = file_id.empty() ? nullptr : module.getNamedGlobal(old_name);
    if (!old || !old->isDeclaration()) continue;
    old->replaceAllUsesWith(&variable);
    stale.push_back(old);
  }
  for (llvm::GlobalVariable* old : stale) old->eraseFromParent();
}

} // namespace

void prepare_host_module(llvm::Module& module, const std::string& relocatable_id) {
  lower_managed_variables(module);
  register_textures_as_variables(module, relocatable_id);
  rewriter::resolve_symbols(module, !relocatable_id.empty());
  register_first(module);
  if (relocatable_id.empty())
    reserve_bundle(module);
  else
    reserve_relocatable_code(module, relocatable_id);
}

void prepare_device_module(llvm::Module& module, const std::string& relocatable_id) {
  if (relocatable_id.empty()) define_sized_shared_variables(module);
  lower_builtin_variables(module);
  drop_clangs_assumptions(module);
  rejoin_static_variables(module);
  make_textures_variables(module, relocatable_id);
  analysis::load_copied_references(module);
  mark_managed_variables(module);
  define_virtual_stubs(module);
  rewriter::complete_twins(module);
  use_tracked_heap(module);
}

void strip_line_tables(llvm::Module& module) { llvm::StripDebugInfo(module); }

void report_undefined_symbols(llvm::Module& module) {
  for (const llvm::GlobalValue& symbol : module.global_values()) {
    const llvm::StringRef name = symbol.getName();
    const bool from_driver = name.starts_with("llvm.") || name.starts_with("__") ||
                             llvm::is_contained({"vprintf", "malloc", "free"}, name);
    if (!symbol.isDeclaration() || symbol.use_empty() || from_driver ||
        symbol.hasExternalWeakLinkage() || symbol.getAddressSpace() == shared_memory)
      continue;
    const char* advice = name.starts_with("cuda")
                             ? "kernels cannot call the CUDA runtime or launch kernels"
                             : "one from another file needs -rdc=true, and that file in the link";
    module.getContext().emitError("device symbol '" + llvm::demangle(name) + "' is not defined; " +
                                  advice);
  }
}

void require_ascii_names(llvm::Module& module) {
  for (llvm::GlobalValue& symbol : module.global_values()) {
    if (llvm::isASCII(symbol.getName())) continue;
    const auto* function = llvm::dyn_cast<llvm::Function>(&symbol);
    const bool host_names_it =
        function ? function->getCallingConv() == llvm::CallingConv::PTX_Kernel
                 : !symbol.hasLocalLinkage() && symbol.getAddressSpace() != shared_memory;
    if (host_names_it)
      module.getContext().emitError("'" + llvm::demangle(symbol.getName()) +
                                    "' cannot be in GPU code: the name of a kernel or a device "
                                    "variable, and of each type in it, must be ASCII");
    // Even after an error, since the code generator still runs.
    symbol.setName("mekc_renamed_" + llvm::toHex(symbol.getName()));
  }
}

} // namespace mekc
