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

/// It only works out a constant, such as the logarithm of a size.
bool is_constant(const llvm::Loop& loop) {
  const auto is_pure = [&](const llvm::Instruction& instruction) {
    return !instruction.mayReadOrWriteMemory() &&
           llvm::all_of(instruction.operand_values(), [&](const llvm::Value* operand) {
             return llvm::isa<llvm::Constant, llvm::BasicBlock>(operand) ||
                    !loop.isLoopInvariant(operand);
           });
  };
  return llvm::all_of(loop.blocks(),
                      [&](const llvm::BasicBlock* block) { return llvm::all_of(*block, is_pure); });
}

/// Whether a shift makes a power of two from it, within so many steps of arithmetic.
bool gives_power_of_two(const llvm::Value& value, unsigned steps) {
  return llvm::any_of(value.users(), [&](const llvm::User* user) {
    const auto* const operation = llvm::dyn_cast<llvm::BinaryOperator>(user);
    if (!operation) return false;
    if (operation->isShift() && operation->getOperand(1) == &value) return true;
    return steps > 0 && gives_power_of_two(*operation, steps - 1);
  });
}

/// The stages of a butterfly network. Their inner loops have trips and strides that are bounded
/// only together: one doubles as the other halves.
bool counts_stages(const llvm::PHINode& phi, const llvm::Loop& loop) {
  if (loop.isInnermost()) return false;
  const auto* const next =
      llvm::dyn_cast<llvm::BinaryOperator>(phi.getIncomingValueForBlock(loop.getLoopLatch()));
  const bool scales = next && (next->isShift() || next->isIntDivRem() ||
                               next->getOpcode() == llvm::Instruction::Mul);
  return scales || gives_power_of_two(phi, 2);
}

/// The fewest trips after which one of the loop's exits is sure to be taken, or 0 if none is known.
/// Other exits may come sooner. Unrolling keeps their tests.
unsigned trip_limit(const llvm::Loop& loop, llvm::ScalarEvolution& evolution) {
  llvm::SmallVector<llvm::BasicBlock*> exiting;
  loop.getExitingBlocks(exiting);
  unsigned limit = 0;
  for (const llvm::BasicBlock* block : exiting) {
    const unsigned trips = evolution.getSmallConstantTripCount(&loop, block);
    if (trips != 0 && (limit == 0 || trips < limit)) limit = trips;
  }
  return limit;
}

} // namespace

bool request_unrolling(llvm::LoopInfo& loops, llvm::ScalarEvolution& evolution) {
  bool requested = false;
  for (llvm::Loop* loop : loops.getLoopsInPreorder()) {
    loop->setLoopID(nullptr);
    if (!loop->isLoopSimplifyForm()) continue;
    const bool has_stages = llvm::any_of(loop->getHeader()->phis(), [&](const llvm::PHINode& phi) {
      return counts_stages(phi, *loop);
    });
    // A loop has no exact count if any exit lacks one, even a `break` that is never taken. Stages
    // have no bounds unless they are unrolled, so for them a limit is enough.
    const unsigned trips =
        has_stages ? trip_limit(*loop, evolution) : evolution.getSmallConstantTripCount(loop);
    if (trips == 0 || trips > max_trips) continue;
    std::size_t size = 0;
    bool helps = has_stages || is_constant(*loop) ||
                 llvm::any_of(loop->getHeader()->phis(), [&](const llvm::PHINode& phi) {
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
