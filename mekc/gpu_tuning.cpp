#include "mekc/gpu_tuning.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

namespace mekc {
namespace {

constexpr std::uint64_t widest_access = 16, longest_copy = 128;

bool has_unroll_pragma(const llvm::MDNode& loop) {
  return llvm::any_of(llvm::drop_begin(loop.operands()), [](const llvm::MDOperand& operand) {
    const auto* property = llvm::dyn_cast<llvm::MDTuple>(operand);
    const auto* name = property && property->getNumOperands() > 0
                           ? llvm::dyn_cast<llvm::MDString>(property->getOperand(0))
                           : nullptr;
    return name && name->getString().starts_with("llvm.loop.unroll.");
  });
}

void widen(llvm::MemIntrinsic& operation) {
  const auto* length = llvm::dyn_cast<llvm::ConstantInt>(operation.getLength());
  auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&operation);
  auto* fill = llvm::dyn_cast<llvm::MemSetInst>(&operation);
  const auto* byte = fill ? llvm::dyn_cast<llvm::ConstantInt>(fill->getValue()) : nullptr;
  if (!length || length->getZExtValue() > longest_copy || operation.isVolatile() ||
      (!copy && !byte))
    return;
  const llvm::Align to = operation.getDestAlign().valueOrOne();
  const llvm::Align from = copy ? copy->getSourceAlign().valueOrOne() : to;
  // Either side is accessed as widely as its own alignment allows, once the code generator has
  // split what is too wide for it.
  const std::uint64_t size = length->getZExtValue();
  if (std::min(to, from) < 4 || size % 4 != 0) return;

  llvm::IRBuilder<> code(&operation);
  std::vector<std::pair<std::uint64_t, llvm::Value*>> pieces;
  for (std::uint64_t offset = 0; offset < size;) {
    const std::uint64_t width = std::min(widest_access, std::bit_floor(size - offset));
    llvm::Type* type = code.getInt32Ty();
    if (width > 4) type = llvm::FixedVectorType::get(type, width / 4);
    llvm::Value* piece = nullptr;
    if (copy)
      piece = code.CreateAlignedLoad(
          type, code.CreateConstInBoundsGEP1_64(code.getInt8Ty(), copy->getRawSource(), offset),
          llvm::commonAlignment(from, offset));
    else
      piece = llvm::ConstantInt::get(type, llvm::APInt::getSplat(32, byte->getValue()));
    pieces.emplace_back(offset, piece);
    offset += width;
  }
  // All loads come first, since the two ranges may overlap.
  for (const auto& [offset, piece] : pieces)
    code.CreateAlignedStore(
        piece, code.CreateConstInBoundsGEP1_64(code.getInt8Ty(), operation.getRawDest(), offset),
        llvm::commonAlignment(to, offset));
  operation.eraseFromParent();
}

} // namespace

void leave_unrolling_open(llvm::Module& module) {
  llvm::LLVMContext& context = module.getContext();
  const auto property = [&](const char* name, auto... values) {
    return llvm::MDNode::get(context, {llvm::MDString::get(context, name), values...});
  };
  // With follow-ups, a loop gets just these properties after it is unrolled.
  const std::array followups{
      property("llvm.loop.unroll.followup_unrolled", property("llvm.loop.unroll.runtime.disable")),
      property("llvm.loop.unroll.followup_remainder", property("llvm.loop.unroll.disable"))};
  llvm::DenseMap<llvm::MDNode*, llvm::MDNode*> replacements;
  for (llvm::Function& function : module)
    for (llvm::BasicBlock& block : function) {
      llvm::MDNode* loop = block.getTerminator()->getMetadata(llvm::LLVMContext::MD_loop);
      if (!loop || has_unroll_pragma(*loop)) continue;
      llvm::MDNode*& opened = replacements[loop];
      if (!opened)
        opened =
            llvm::makePostTransformationMetadata(context, loop, {}, {followups[0], followups[1]});
      block.getTerminator()->setMetadata(llvm::LLVMContext::MD_loop, opened);
    }
}

void widen_block_copies(llvm::Module& module) {
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
      if (auto* operation = llvm::dyn_cast<llvm::MemIntrinsic>(&instruction)) widen(*operation);
}

} // namespace mekc
