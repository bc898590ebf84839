#include "rewriter/linear_surfaces.h"

#include "analysis/effects/surface_accesses.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

namespace mekc::rewriter {
namespace {

using analysis::SurfaceAccess;
using mekong::SurfaceLayout;

/// Nothing is mapped there, so an access is the same error as one outside of a surface.
constexpr std::uint64_t illegal_address = 256;

class Lowering {
public:
  explicit Lowering(const SurfaceAccess& access)
      : access_(access), call_(*access.call), code_(access.call),
        element_(code_.getIntNTy(8 * access.element_bytes)),
        texel_(llvm::FixedVectorType::get(element_, access.element_count)) {}

  void run() {
    const auto [address, is_made] = locate();
    llvm::BasicBlock* const skipping = call_.getParent();
    code_.SetInsertPoint(llvm::SplitBlockAndInsertIfThen(is_made, call_.getIterator(), false));
    access_.written.empty() ? read(address, skipping) : write(address);
    call_.eraseFromParent();
  }

private:
  /// The address, and whether to access it.
  std::pair<llvm::Value*, llvm::Value*> locate() {
    llvm::Value* const is_null = code_.CreateIsNull(call_.getArgOperand(0));
    llvm::Value* const number = code_.CreateSelect(
        is_null, code_.getInt64(0), code_.CreateSub(call_.getArgOperand(0), code_.getInt64(1)));
    llvm::Function& twin = *call_.getFunction();
    llvm::Value* const layout = code_.CreatePtrAdd(
        twin.getArg(twin.arg_size() - 1),
        code_.CreateAdd(code_.getInt64(offsetof(mekong::Addressing, surfaces)),
                        code_.CreateMul(number, code_.getInt64(sizeof(SurfaceLayout)))));
    const auto field = [&](std::size_t offset) -> llvm::Value* {
      return code_.CreateLoad(code_.getInt64Ty(),
                              code_.CreatePtrAdd(layout, code_.getInt64(offset)));
    };

    const std::uint64_t bytes = access_.bytes();
    llvm::Value* const rows = field(offsetof(SurfaceLayout, rows));
    const std::array lasts{
        code_.CreateSub(code_.CreateAnd(field(offsetof(SurfaceLayout, row_bytes)), ~(bytes - 1)),
                        code_.getInt64(bytes)),
        code_.CreateSub(rows, code_.getInt64(1)),
        code_.CreateSub(field(offsetof(SurfaceLayout, slices)), code_.getInt64(1))};
    std::array<llvm::Value*, 3> place{};
    llvm::Value* is_outside = code_.getFalse();
    for (auto [at, given, last] : llvm::zip_equal(place, access_.place, lasts)) {
      at = given ? code_.CreateSExt(given, code_.getInt64Ty()) : code_.getInt64(0);
      if (access_.boundary == SurfaceAccess::Boundary::clamp)
        at = code_.CreateBinaryIntrinsic(
            llvm::Intrinsic::smin,
            code_.CreateBinaryIntrinsic(llvm::Intrinsic::smax, at, code_.getInt64(0)), last);
      is_outside =
          code_.CreateOr({is_outside, code_.CreateIsNeg(at), code_.CreateICmpSGT(at, last)});
    }

    llvm::Value* const row = code_.CreateAdd(code_.CreateMul(place[2], rows), place[1]);
    llvm::Value* const address =
        code_.CreateAdd(code_.CreateAdd(field(offsetof(SurfaceLayout, address)), place[0]),
                        code_.CreateMul(row, field(offsetof(SurfaceLayout, row_pitch))));
    llvm::Value* fails = code_.CreateOr(
        is_null, code_.CreateIsNotNull(code_.CreateAnd(access_.place[0], bytes - 1)));
    if (access_.boundary == SurfaceAccess::Boundary::trap)
      fails = code_.CreateOr(fails, is_outside);
    return {
        code_.CreateIntToPtr(code_.CreateSelect(fails, code_.getInt64(illegal_address), address),
                             code_.getPtrTy()),
        code_.CreateOr(fails, code_.CreateNot(is_outside))};
  }

  llvm::Value* converted(llvm::Value* value, llvm::Type* type) {
    return value->getType()->isIntegerTy() && type->isIntegerTy()
               ? code_.CreateZExtOrTrunc(value, type)
               : code_.CreateBitCast(value, type);
  }

  void write(llvm::Value* address) {
    llvm::Value* texel = llvm::PoisonValue::get(texel_);
    for (const auto [index, value] : llvm::enumerate(access_.written))
      texel = code_.CreateInsertElement(texel, converted(value, element_), index);
    code_.CreateAlignedStore(texel, address, llvm::Align(access_.bytes()));
  }

  void read(llvm::Value* address, llvm::BasicBlock* skipping) {
    llvm::LoadInst* const loaded =
        code_.CreateAlignedLoad(texel_, address, llvm::Align(access_.bytes()));
    code_.SetInsertPoint(&call_);
    llvm::PHINode* const texel = code_.CreatePHI(texel_, 2);
    texel->addIncoming(loaded, loaded->getParent());
    texel->addIncoming(llvm::Constant::getNullValue(texel_), skipping);
    llvm::Type* const type = call_.getType();
    llvm::Value* result = llvm::PoisonValue::get(type);
    for (const unsigned index : llvm::seq(access_.element_count)) {
      llvm::Value* const element = code_.CreateExtractElement(texel, index);
      result = type->isStructTy()
                   ? code_.CreateInsertValue(
                         result, converted(element, type->getStructElementType(index)), index)
                   : converted(element, type);
    }
    call_.replaceAllUsesWith(result);
  }

  const SurfaceAccess& access_;
  llvm::CallInst& call_;
  llvm::IRBuilder<> code_;
  llvm::Type *element_, *texel_;
};

} // namespace

bool access_surfaces_linearly(llvm::Function& twin) {
  std::vector<llvm::Instruction*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(twin))
    if (analysis::as_surface_access(instruction)) calls.push_back(&instruction);
  // One's result may be another's operand, so each is looked at only when its turn comes.
  for (llvm::Instruction* call : calls) Lowering(*analysis::as_surface_access(*call)).run();
  return !calls.empty();
}

} // namespace mekc::rewriter
