#include "cpugen/thread_code.h"

#include "cpugen/gang/schedule.h"
#include "cpugen/traits.h"
#include "cpugen/warps/exchanges.h"

#include <mekong/kernel_model.h>

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/Transforms/Utils/Cloning.h>
#include <llvm/Transforms/Utils/LoopSimplify.h>

namespace mekc::cpugen {
namespace {

constexpr StringLiteral report_mark = "mekc.report";

bool needs_meeting(const Instruction& instruction) {
  return instruction.isVolatile() || warps::follows_meeting(instruction);
}

bool is_seen_by_others(const Value* pointer) {
  return points_to_shared(pointer) || may_be_global(pointer);
}

/// Whether threads meet before it in a launch that needs their lockstep everywhere.
bool may_need_meeting(const Instruction& instruction) {
  if (!isa<LoadInst, StoreInst, AtomicRMWInst, AtomicCmpXchgInst, MemIntrinsic>(instruction))
    return false;
  if (const auto* copy = dyn_cast<MemTransferInst>(&instruction))
    if (is_seen_by_others(copy->getRawSource())) return true;
  return is_seen_by_others(instruction.getOperand(isa<StoreInst>(instruction) ? 1 : 0));
}

/// Calls a service in launches that are checked or kept in lockstep; see `guard_reports`.
CallInst* report(Builder& b, StringRef service, ArrayRef<Value*> arguments) {
  CallInst* call = call_service(b, service, b.getVoidTy(), arguments);
  call->setMetadata(report_mark, MDNode::get(b.getContext(), {}));
  return call;
}

/// Sites are numbered within a function, so the scheduler must know who is inside a call.
void count_call(Instruction& call, bool always) {
  for (const auto [place, change] : {std::pair(&call, 1), {call.getNextNode(), -1}}) {
    Builder b(place);
    CallInst* count = report(b, "count_calls", {b.getInt32(change)});
    if (always) count->setMetadata(report_mark, nullptr);
  }
}

/// So that threads can meet between the two.
void part_reads_from_writes(Function& function) {
  // A GPU copies more than this in a loop, and a fiber's stack has little to spare.
  constexpr std::uint64_t max_bytes = 128;
  for (Instruction& instruction : instructions(function)) {
    auto* copy = dyn_cast<MemTransferInst>(&instruction);
    const auto* length = copy ? dyn_cast<ConstantInt>(copy->getLength()) : nullptr;
    if (length && length->getZExtValue() <= max_bytes && may_be_global(copy->getRawSource()) &&
        may_be_global(copy->getRawDest()))
      warps::copy_through_local_variable(*copy);
  }
}

void add_scheduling_points(Function& function) {
  DominatorTree dominators(function);
  LoopInfo loops(dominators);
  // With one latch, no thread starts its next turn while others are still in this one.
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
    const bool may_be_in_step = any_of(loop->blocks(), [](const BasicBlock* block) {
      return any_of(*block, may_need_meeting) || any_of(*block, calls_function);
    });
    SmallVector<BasicBlock*> latches;
    loop->getLoopLatches(latches);
    for (BasicBlock* latch : latches) {
      Builder b(latch->getTerminator());
      if (in_step)
        active_lanes(b);
      else if (may_be_in_step)
        report(b, "keep_step", {b.getInt32(0)});
      if (spins) call_service(b, "yield", b.getVoidTy(), {});
    }
  }
  const bool exchanges = any_of(instructions(function), warps::follows_meeting);
  unsigned site = 0;
  for (const gang::Step& step : gang::order_steps(function, loops)) {
    if (!step.block) continue;
    for (Instruction& instruction : *step.block) {
      Builder b(&instruction);
      Value* meeting = &instruction;
      if (needs_meeting(instruction))
        meeting = active_lanes(b);
      else if (may_need_meeting(instruction))
        meeting = report(b, "keep_step", {b.getInt32(0)});
      if (is_contained({"converge", "keep_step"}, service_name(meeting)))
        cast<CallInst>(meeting)->setArgOperand(0, b.getInt32(site++));
      if (calls_function(instruction)) count_call(instruction, exchanges);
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
  if (!may_be_global(pointer) ||
      getUnderlyingObject(pointer)->getName() == mekong::tracked_heap_variable)
    return;
  Builder b(&access);
  const DILocation* location = users_location(access);
  std::uint32_t flags = 0;
  if (writes) flags |= format::access_writes;
  if (access.isAtomic() || access.isVolatile()) flags |= format::access_is_atomic;
  report(b, "check_access",
         {b.CreateAddrSpaceCast(pointer, b.getPtrTy()), b.CreateZExtOrTrunc(size, b.getInt64Ty()),
          b.getInt32(flags),
          file_name(b, location ? location->getFilename()
                                : StringRef(access.getModule()->getSourceFileName())),
          b.getInt32(location ? location->getLine() : 0)});
}

void report_accesses(Instruction& instruction) {
  const auto report_value = [&](Value* pointer, Type* type, bool writes) {
    const std::uint64_t size = instruction.getDataLayout().getTypeStoreSize(type);
    report_access(instruction, pointer, Builder(&instruction).getInt64(size), writes);
  };
  if (Value* pointer = getLoadStorePointerOperand(&instruction)) {
    report_value(pointer, getLoadStoreType(&instruction), isa<StoreInst>(instruction));
  } else if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) {
    report_value(instruction.getOperand(0), instruction.getOperand(1)->getType(), true);
  } else if (auto* bulk = dyn_cast<MemIntrinsic>(&instruction)) {
    if (const auto* copy = dyn_cast<MemTransferInst>(bulk))
      report_access(instruction, copy->getRawSource(), copy->getLength(), false);
    report_access(instruction, bulk->getRawDest(), bulk->getLength(), true);
  } else if (auto* call = dyn_cast<CallInst>(&instruction)) {
    for (unsigned index = 0; index < call->arg_size(); ++index)
      if (call->isByValArgument(index))
        report_value(call->getArgOperand(index), call->getParamByValType(index), false);
  }
}

/// Puts each run of reports behind one test.
void guard_reports(Function& function) {
  Instruction* end_of_run = nullptr;
  const Instruction* after_run = nullptr;
  for (Instruction* call : to_vector(make_pointer_range(instructions(function)))) {
    if (!call->hasMetadata(report_mark)) continue;
    const bool continues = call == after_run;
    after_run = call->getNextNode();
    Builder b(call);
    if (!continues)
      end_of_run =
          SplitBlockAndInsertIfThen(b.CreateIsNotNull(read_context(b, Field::checked)), call, false,
                                    MDBuilder(b.getContext()).createUnlikelyBranchWeights());
    call->moveBefore(end_of_run->getIterator());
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

void prepare(Function& function) {
  // Static allocations must stay in the entry block when it is split.
  BasicBlock& entry = function.getEntryBlock();
  for (Instruction& instruction : make_early_inc_range(drop_begin(entry)))
    if (auto* variable = dyn_cast<AllocaInst>(&instruction); variable && variable->isStaticAlloca())
      variable->moveBefore(entry.begin());

  part_reads_from_writes(function);
  add_scheduling_points(function);
}

void report_all_accesses(Function& function) {
  for (Instruction* instruction : to_vector(make_pointer_range(instructions(function))))
    report_accesses(*instruction);
}

/// A function that runs one of the two forms, as the launch asks.
Function* write_choice(Function& plain, Function& checked) {
  Function* entry = Function::Create(plain.getFunctionType(), plain.getLinkage(),
                                     plain.getName() + ".entry", plain.getParent());
  entry->copyAttributesFrom(&plain);
  Builder b(BasicBlock::Create(plain.getContext(), "", entry));
  Value* is_checked = b.CreateIsNotNull(read_context(b, Field::checked));
  b.CreateCall(plain.getFunctionType(), b.CreateSelect(is_checked, &checked, &plain),
               entry->getArg(0))
      ->setTailCall();
  b.CreateRetVoid();
  return entry;
}

} // namespace

void finish_thread_code(Function& function) {
  if (is_maths_routine(function)) return;
  prepare(function);
  report_all_accesses(function);
  guard_reports(function);
  resolve_context(function);
}

ThreadCodes finish_as_two_forms(Function& kernel) {
  kernel.removeFnAttr(Attribute::AlwaysInline);
  kernel.addFnAttr(Attribute::NoInline);
  prepare(kernel);
  ValueToValueMapTy copies;
  Function* checked = CloneFunction(&kernel, copies);
  report_all_accesses(*checked);
  for (Instruction& instruction : make_early_inc_range(instructions(kernel)))
    if (instruction.hasMetadata(report_mark)) instruction.eraseFromParent();
  const ThreadCodes forms{write_choice(kernel, *checked), &kernel, checked};
  for (Function* function : {forms.entry, forms.plain, forms.checked}) resolve_context(*function);
  return forms;
}

} // namespace mekc::cpugen
