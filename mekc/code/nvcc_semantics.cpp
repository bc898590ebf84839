#include "mekc/code/nvcc_semantics.h"

#include "rewriter/addressing.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/NVPTXAddrSpace.h>

namespace mekc {
namespace {

void replace_each(llvm::Module& module,
                  llvm::function_ref<llvm::Value*(llvm::Instruction&)> replacement_of) {
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
      if (llvm::Value* replacement = replacement_of(instruction)) {
        instruction.replaceAllUsesWith(replacement);
        instruction.eraseFromParent();
      }
}

/// Any byte but zero is true, as after `cudaMemset(flags, 0xff, size)`.
llvm::Value* lenient_truth(llvm::Instruction& instruction) {
  if (!llvm::isa<llvm::TruncInst>(instruction) || !instruction.getType()->isIntegerTy(1))
    return nullptr;
  auto* load = llvm::dyn_cast<llvm::LoadInst>(instruction.getOperand(0));
  if (!load || !load->getType()->isIntegerTy(8) ||
      llvm::isa<llvm::AllocaInst>(load->getPointerOperand()))
    return nullptr;
  load->setMetadata(llvm::LLVMContext::MD_range, nullptr);
  return llvm::IRBuilder<>(&instruction).CreateIsNotNull(load);
}

/// A conversion saturates, and one to a narrow type truncates the 32-bit result.
llvm::Value* saturating_conversion(llvm::Instruction& instruction) {
  using namespace llvm::Intrinsic;
  if (!llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(instruction)) return nullptr;
  llvm::Value* number = instruction.getOperand(0);
  llvm::Type *from = number->getType(), *to = instruction.getType();
  if (!(from->isFloatTy() || from->isDoubleTy()) || to->getIntegerBitWidth() > 64) return nullptr;
  // By the source's width, the result's width, and whether the result is unsigned.
  constexpr ID conversions[2][2][2] = {
      {{nvvm_f2i_rz, nvvm_f2ui_rz}, {nvvm_f2ll_rz, nvvm_f2ull_rz}},
      {{nvvm_d2i_rz, nvvm_d2ui_rz}, {nvvm_d2ll_rz, nvvm_d2ull_rz}}};
  llvm::IRBuilder<> code(&instruction);
  const ID conversion = conversions[from->isDoubleTy()][to->getIntegerBitWidth() > 32]
                                   [llvm::isa<llvm::FPToUIInst>(instruction)];
  return code.CreateTrunc(code.CreateIntrinsic(conversion, {number}), to);
}

/// Whether an atomic belongs to a twin that may make it on another device's memory.
bool reaches_peers(const llvm::Instruction& atomic) {
  const llvm::Value* object = llvm::getUnderlyingObject(atomic.getOperand(0), /*MaxLookup=*/0);
  return atomic.getFunction()->hasFnAttribute(rewriter::system_scope_attribute) &&
         object->getType()->getPointerAddressSpace() != llvm::NVPTXAS::ADDRESS_SPACE_SHARED;
}

/// Null for an operation that PTX does not have.
const char* ptx_operation(llvm::AtomicRMWInst::BinOp operation) {
  using enum llvm::AtomicRMWInst::BinOp;
  constexpr std::pair<llvm::AtomicRMWInst::BinOp, const char*> names[] = {
      {Xchg, "exch.b"}, {Add, "add.u"},  {Sub, "add.u"},      {And, "and.b"},     {Or, "or.b"},
      {Xor, "xor.b"},   {Max, "max.s"},  {Min, "min.s"},      {UMax, "max.u"},    {UMin, "min.u"},
      {FAdd, "add.f"},  {FSub, "add.f"}, {UIncWrap, "inc.u"}, {UDecWrap, "dec.u"}};
  for (const auto& [known, name] : names)
    if (known == operation) return name;
  return nullptr;
}

/// LLVM lowers every update with the device's scope. Only those that may need the system's are
/// relaxed here, as the `__nv_atomic_` functions make them.
llvm::Value* system_wide_update(llvm::Instruction& instruction) {
  auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(&instruction);
  if (!update) return nullptr;
  const bool asks_for_it = update->getOrdering() == llvm::AtomicOrdering::Monotonic &&
                           update->getSyncScopeID() == llvm::SyncScope::System &&
                           update->getPointerAddressSpace() != llvm::NVPTXAS::ADDRESS_SPACE_SHARED;
  if (!asks_for_it && !reaches_peers(*update)) return nullptr;
  const unsigned bits = update->getType()->getPrimitiveSizeInBits();
  const char* operation = ptx_operation(update->getOperation());
  if (!operation || (bits != 32 && bits != 64)) return nullptr;
  llvm::IRBuilder<> code(update);
  llvm::Value* operand = update->getValOperand();
  if (update->getOperation() == llvm::AtomicRMWInst::Sub) operand = code.CreateNeg(operand);
  if (update->getOperation() == llvm::AtomicRMWInst::FSub) operand = code.CreateFNeg(operand);
  llvm::Type* word = code.getIntNTy(bits);
  auto* assembly = llvm::InlineAsm::get(
      llvm::FunctionType::get(word, {code.getPtrTy(), word}, false),
      llvm::formatv("atom.sys.{0}{1} $0, [$1], $2;", operation, bits).str(),
      bits == 32 ? "=r,l,r,~{memory}" : "=l,l,l,~{memory}", /*hasSideEffects=*/true);
  return code.CreateBitCast(
      code.CreateCall(assembly,
                      {code.CreateAddrSpaceCast(update->getPointerOperand(), code.getPtrTy()),
                       code.CreateBitCast(operand, word)}),
      update->getType());
}

llvm::SyncScope::ID device_scope(llvm::Module& module) {
  return module.getContext().getOrInsertSyncScopeID("device");
}

} // namespace

void drop_clangs_assumptions(llvm::Module& module) {
  replace_each(module, lenient_truth);
  // Clang's headers make `atomicCAS` from functions such as `__iAtomicCAS`. It keeps its strong
  // order for now, so that the optimiser moves no access across a lock.
  for (llvm::Function& function : module)
    if (function.getName().contains("AtomicCAS") && function.getName().starts_with("_ZL"))
      for (llvm::Instruction& instruction : llvm::instructions(function))
        if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction))
          swap->setSyncScopeID(device_scope(module));
  // An unsigned index may wrap around to an earlier element, as in `row[size_t(-1)]`.
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction : llvm::instructions(function))
      if (auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
          element && !(element->getNumIndices() == 2 && element->hasAllConstantIndices() &&
                       element->getSourceElementType()->isStructTy()))
        element->setNoWrapFlags(element->getNoWrapFlags().withoutNoUnsignedWrap());
}

void define_as_on_gpus(llvm::Module& module) {
  replace_each(module, saturating_conversion);
  // An access through a null pointer must fail, not vanish with the path that leads to it.
  for (llvm::Function& function : module)
    if (!function.isDeclaration()) function.addFnAttr(llvm::Attribute::NullPointerIsValid);
}

void settle_atomics(llvm::Module& module) {
  replace_each(module, system_wide_update);
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction : llvm::instructions(function))
      if (auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&instruction);
          swap && swap->getSyncScopeID() == device_scope(module)) {
        swap->setSuccessOrdering(llvm::AtomicOrdering::Monotonic);
        swap->setFailureOrdering(llvm::AtomicOrdering::Monotonic);
        if (reaches_peers(*swap)) swap->setSyncScopeID(llvm::SyncScope::System);
      }
}

} // namespace mekc
