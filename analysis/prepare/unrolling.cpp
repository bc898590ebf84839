#include "analysis/prepare/unrolling.h"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Transforms/Utils/LoopUtils.h>

namespace mekc::analysis {
namespace {

constexpr unsigned max_trips = 28, max_unrolled_instructions = 4000;

bool indexes_own_array(llvm::Instruction& instruction, const llvm::Loop& loop) {
  const llvm::Value* pointer = llvm::getLoadStorePointerOperand(&instruction);
  if (!pointer || loop.isLoopInvariant(pointer) ||
      !llvm::getLoadStoreType(&instruction)->isIntOrPtrTy())
    return false;
  const llvm::Value* object = llvm::getUnderlyingObject(pointer);
  const auto* argument = llvm::dyn_cast<llvm::Argument>(object);
  return llvm::isa<llvm::AllocaInst>(object) || (argument && argument->hasByValAttr());
}

/// As in `*p++` within two loops.
bool continues_outer_variable(const llvm::PHINode& phi, const llvm::Loop& loop) {
  const auto* start =
      llvm::dyn_cast<llvm::PHINode>(phi.getIncomingValueForBlock(loop.getLoopPreheader()));
  const auto is_address = [](const llvm::User* user) {
    return llvm::isa<llvm::GetElementPtrInst, llvm::SExtInst, llvm::ZExtInst>(user);
  };
  return start && loop.getParentLoop() && start->getParent() == loop.getParentLoop()->getHeader() &&
         llvm::any_of(phi.users(), is_address);
}

} // namespace

bool request_unrolling(llvm::LoopInfo& loops, llvm::ScalarEvolution& evolution) {
  bool requested = false;
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    loop->setLoopID(nullptr);
    const unsigned trips = evolution.getSmallConstantTripCount(loop);
    if (trips == 0 || trips > max_trips || !loop->isLoopSimplifyForm()) continue;
    std::size_t size = 0;
    bool helps = llvm::any_of(loop->getHeader()->phis(), [&](const llvm::PHINode& phi) {
      return continues_outer_variable(phi, *loop);
    });
    for (llvm::BasicBlock* block : loop->blocks()) {
      size += block->size();
      for (llvm::Instruction& instruction : *block) helps |= indexes_own_array(instruction, *loop);
    }
    if (!helps || size * trips > max_unrolled_instructions) continue;
    llvm::addStringMetadataToLoop(loop, "llvm.loop.unroll.count", trips);
    requested = true;
  }
  return requested;
}

} // namespace mekc::analysis
