#include "cpugen/thread_code.h"

#include "cpugen/gang/schedule.h"
#include "cpugen/traits.h"
#include "cpugen/warps/exchanges.h"

#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>

namespace mekc::cpugen {
namespace {

bool needs_meeting(const Instruction& instruction) {
  return instruction.isVolatile() || warps::follows_meeting(instruction);
}

/// Sites are numbered within a function, so the scheduler must know who is inside a call.
void count_call(Instruction& call) {
  Builder before(&call), after(call.getNextNode());
  call_service(before, "count_calls", before.getVoidTy(), {before.getInt32(1)});
  call_service(after, "count_calls", after.getVoidTy(), {after.getInt32(-1)});
}

void add_scheduling_points(Function& function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  // With one latch, no thread starts its next turn while others are still in this one.
  if (any_of(instructions(function), needs_meeting))
    for (Loop* loop : to_vector(loops))
      simplifyLoop(loop, &dominators, &loops, nullptr, nullptr, nullptr, false);
  for (const Loop* loop : loops.getLoopsInPreorder()) {
    const bool spins = may_spin(*loop, dominators);
    // Otherwise a thread that skips one turn's meeting would join it with its next turn.
    const bool in_step = any_of(loop->blocks(), [](const BasicBlock* block) {
      return any_of(*block, [](const Instruction& instruction) {
        return needs_meeting(instruction) || service_name(&instruction) == "converge";
      });
    });
    SmallVector<BasicBlock*> latches;
    loop->getLoopLatches(latches);
    for (BasicBlock* latch : latches) {
      Builder b(latch->getTerminator());
      if (in_step) active_lanes(b);
      if (spins) call_service(b, "yield", b.getVoidTy(), {});
    }
  }
  const bool exchanges = any_of(instructions(function), warps::follows_meeting);
  unsigned site = 0;
  for (const gang::Step& step : gang::order_steps(function, loops)) {
    if (!step.block) continue;
    for (Instruction& instruction : *step.block) {
      Builder b(&instruction);
      Value* meeting = needs_meeting(instruction) ? active_lanes(b) : &instruction;
      if (service_name(meeting) == "converge")
        cast<CallInst>(meeting)->setArgOperand(0, b.getInt32(site++));
      if (exchanges && calls_function(instruction)) count_call(instruction);
    }
  }
}

/// The innermost place outside the headers of Clang and the toolkit.
const DILocation* users_location(const Instruction& instruction) {
  const DILocation* location = instruction.getDebugLoc();
  while (location && location->getInlinedAt() &&
         (location->getLine() == 0 || (location->getFilename().contains("/include/") &&
                                       (location->getFilename().contains("cuda") ||
                                        location->getFilename().contains("/usr/")))))
    location = location->getInlinedAt();
  return location;
}

Value* file_name(Builder& b, StringRef file) {
  const std::string name = "mekc.file." + file.str();
  if (Value* known = b.GetInsertBlock()->getModule()->getNamedGlobal(name)) return known;
  return b.CreateGlobalString(file, name);
}

void report_access(Instruction& access, Value* pointer, Value* size, bool writes) {
  if (!may_be_global(pointer)) return;
  Builder b(&access);
  Value* checked = b.CreateIsNotNull(read_context(b, Field::checked));
  b.SetInsertPoint(SplitBlockAndInsertIfThen(
      checked, &access, false, MDBuilder(b.getContext()).createUnlikelyBranchWeights()));
  const DILocation* location = users_location(access);
  std::uint32_t flags = 0;
  if (writes) flags |= format::access_writes;
  if (access.isAtomic() || access.isVolatile()) flags |= format::access_is_atomic;
  call_service(b, "check_access", b.getVoidTy(),
               {b.CreateAddrSpaceCast(pointer, b.getPtrTy()),
                b.CreateZExtOrTrunc(size, b.getInt64Ty()), b.getInt32(flags),
                file_name(b, location ? location->getFilename()
                                      : StringRef(access.getModule()->getSourceFileName())),
                b.getInt32(location ? location->getLine() : 0)});
}

void report_accesses(Instruction& instruction) {
  const auto report = [&](Value* pointer, Type* type, bool writes) {
    const std::uint64_t size = instruction.getDataLayout().getTypeStoreSize(type);
    report_access(instruction, pointer, Builder(&instruction).getInt64(size), writes);
  };
  if (Value* pointer = getLoadStorePointerOperand(&instruction)) {
    report(pointer, getLoadStoreType(&instruction), isa<StoreInst>(instruction));
  } else if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    report(instruction.getOperand(0), instruction.getOperand(1)->getType(), true);
  } else if (auto* bulk = dyn_cast<MemIntrinsic>(&instruction)) {
    if (const auto* copy = dyn_cast<MemTransferInst>(bulk))
      report_access(instruction, copy->getRawSource(), copy->getLength(), false);
    report_access(instruction, bulk->getRawDest(), bulk->getLength(), true);
  } else if (auto* call = dyn_cast<CallInst>(&instruction)) {
    for (unsigned index = 0; index < call->arg_size(); ++index)
      if (call->isByValArgument(index))
        report(call->getArgOperand(index), call->getParamByValType(index), false);
  }
}

void replace_calls(Function& function, function_ref<Value*(Builder&, CallInst&)> replacement_of) {
  for (Instruction& instruction : make_early_inc_range(instructions(function))) {
    auto* call = dyn_cast<CallInst>(&instruction);
    Builder b(&instruction);
    if (Value* replacement = call ? replacement_of(b, *call) : nullptr) {
      call->replaceAllUsesWith(replacement);
      call->eraseFromParent();
    }
  }
}

void resolve_context(Function& function) {
  replace_calls(function, [](Builder& b, CallInst& call) {
    return is_lane(&call) ? b.CreateAnd(thread_rank(b), format::warp_size - 1) : nullptr;
  });
  Value* context = nullptr;
  replace_calls(function, [&](Builder& b, CallInst& call) -> Value* {
    const std::optional<Field> field = context_field(&call);
    if (!field) return nullptr;
    if (!context) {
      Builder entry(&*function.getEntryBlock().getFirstInsertionPt());
      context = call_service(entry, "context", b.getPtrTy(), {});
    }
    return load_context(b, context, *field);
  });
}

} // namespace

void finish_thread_code(Function& function) {
  if (is_maths_routine(function)) return;
  // Static allocations must stay in the entry block when it is split.
  BasicBlock& entry = function.getEntryBlock();
  for (Instruction& instruction : make_early_inc_range(drop_begin(entry)))
    if (auto* variable = dyn_cast<AllocaInst>(&instruction); variable && variable->isStaticAlloca())
      variable->moveBefore(entry.begin());

  add_scheduling_points(function);
  for (Instruction* instruction : to_vector(make_pointer_range(instructions(function))))
    report_accesses(*instruction);
  resolve_context(function);
}

} // namespace mekc::cpugen
