#include "mekc/code/gpu_tuning.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolutionExpressions.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/OptBisect.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/BuryPointer.h>
#include <llvm/Transforms/Scalar/InferAddressSpaces.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace mekc {
namespace {

constexpr std::uint64_t widest_access = 16, longest_copy = 128;
constexpr unsigned global_memory = 1, shared_memory = 3; ///< Their address spaces.

bool has_unroll_pragma(const llvm::MDNode& loop) {
  return llvm::any_of(llvm::drop_begin(loop.operands()), [](const llvm::MDOperand& operand) {
    const auto* property = llvm::dyn_cast<llvm::MDTuple>(operand);
    const auto* name = property && property->getNumOperands() > 0
                           ? llvm::dyn_cast<llvm::MDString>(property->getOperand(0))
                           : nullptr;
    return name && name->getString().starts_with("llvm.loop.unroll.");
  });
}

/// The code generator would copy a `float4` in two halves, and never through the read-only cache.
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

/// Zero, the generic space, unless all that `pointer` may point into lies in one other.
unsigned address_space_of(const llvm::Value* pointer) {
  llvm::SmallVector<const llvm::Value*> objects;
  llvm::getUnderlyingObjects(pointer, objects, nullptr, /*MaxLookup=*/0);
  const auto spaces = llvm::map_to_vector(objects, [](const llvm::Value* object) -> unsigned {
    const auto* argument = llvm::dyn_cast<llvm::Argument>(object);
    if (argument && argument->getParent()->getCallingConv() == llvm::CallingConv::PTX_Kernel &&
        !argument->hasByValAttr())
      return global_memory;
    return object->getType()->getPointerAddressSpace();
  });
  return !spaces.empty() && llvm::all_equal(spaces) ? spaces.front() : 0;
}

/// LLVM infers the address space of every access but a matrix fragment's.
void name_address_space(llvm::IntrinsicInst& access) {
  llvm::Value* pointer = access.getArgOperand(0);
  const unsigned space = address_space_of(pointer);
  if (space != global_memory && space != shared_memory) return;
  llvm::IRBuilder<> code(&access);
  llvm::Type* type = code.getPtrTy(space);
  llvm::Function* specific =
      llvm::Intrinsic::getOrInsertDeclaration(access.getModule(), access.getIntrinsicID(), {type});
  access.setArgOperand(0, code.CreateAddrSpaceCast(pointer, type));
  access.setCalledFunction(specific);
}

/// LLVM would forbid ptxas to unroll a loop that it has unrolled itself.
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

/// Has a short loop unrolled if that makes the length of a loop within it a constant, as in the
/// elimination of a small matrix. LLVM does not foresee that the inner loops will vanish too.
struct UnrollTrianglesPass : llvm::PassInfoMixin<UnrollTrianglesPass> {
  static llvm::PreservedAnalyses run(llvm::Loop& loop, llvm::LoopAnalysisManager& /*analyses*/,
                                     llvm::LoopStandardAnalysisResults& results,
                                     llvm::LPMUpdater& /*updater*/) {
    constexpr std::size_t most_turns = 8, most_instructions = 2000;
    const auto follows_turn = [&](const llvm::Loop* inner) {
      const auto* length =
          llvm::dyn_cast<llvm::SCEVAddRecExpr>(results.SE.getBackedgeTakenCount(inner));
      return length && length->getLoop() == &loop &&
             llvm::all_of(length->operands(), llvm::IsaPred<llvm::SCEVConstant>);
    };
    if (llvm::hasUnrollTransformation(&loop) != llvm::TM_Unspecified ||
        llvm::none_of(loop, follows_turn))
      return llvm::PreservedAnalyses::all();
    const std::size_t turns = results.SE.getSmallConstantTripCount(&loop);
    std::size_t instructions = 0;
    for (const llvm::BasicBlock* block : loop.blocks()) instructions += turns * block->size();
    if (turns != 0 && turns <= most_turns && instructions <= most_instructions)
      llvm::addStringMetadataToLoop(&loop, "llvm.loop.unroll.full", 1);
    return llvm::PreservedAnalyses::all();
  }
};

/// Two passes for straight-line code compare each address with all before it. One of them then
/// chains the addresses, which slows later passes too. Functions with very many go without both.
class QuadraticPassGate : public llvm::OptPassGate {
public:
  explicit QuadraticPassGate(const llvm::Module& module) {
    constexpr int most_addresses = 400;
    const auto is_computed_address = [](const llvm::Instruction& instruction) {
      const auto* address = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
      return address && !address->hasAllConstantIndices();
    };
    for (const llvm::Function& function : module)
      if (llvm::count_if(llvm::instructions(function), is_computed_address) > most_addresses)
        spared_.insert(("function (" + function.getName() + ")").str());
  }

  bool isEnabled() const override { return !spared_.empty(); }
  bool shouldRunPass(llvm::StringRef pass, llvm::StringRef subject) const override {
    return !llvm::is_contained({"slsr", "nary-reassociate"}, pass) || !spared_.contains(subject);
  }

private:
  llvm::StringSet<> spared_;
};

} // namespace

void tune_unoptimised(llvm::Module& module) {
  leave_unrolling_open(module);
  // A copy of `inside ? array[i] : local` would keep the local in memory, but a load does not.
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
      if (auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&instruction);
          copy && llvm::isa<llvm::PHINode>(copy->getRawSource()))
        widen(*copy);
}

void tune_pipeline(llvm::PassBuilder& builder) {
  // LLVM would tell shared memory from global memory only after optimising. Until then each store
  // to one would force the loads from the other to be repeated, and could not leave its loop.
  builder.registerCGSCCOptimizerLateEPCallback([](llvm::CGSCCPassManager& passes, auto) {
    passes.addPass(llvm::createCGSCCToFunctionPassAdaptor(llvm::InferAddressSpacesPass()));
  });
  builder.registerLateLoopOptimizationsEPCallback(
      [](llvm::LoopPassManager& passes, auto) { passes.addPass(UnrollTrianglesPass()); });
}

void tune_optimised(llvm::Module& module) {
  for (llvm::Function& function : module)
    for (llvm::Instruction& instruction :
         llvm::make_early_inc_range(llvm::instructions(function))) {
      auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (!call) continue;
      const llvm::StringRef name = call->getCalledFunction()->getName();
      if (auto* operation = llvm::dyn_cast<llvm::MemIntrinsic>(call))
        widen(*operation);
      else if (name.starts_with("llvm.nvvm.wmma.") && name.ends_with(".p0"))
        name_address_space(*call);
    }
  auto gate = std::make_unique<QuadraticPassGate>(module);
  module.getContext().setOptPassGate(*gate);
  llvm::BuryPointer(std::move(gate));
}

} // namespace mekc
