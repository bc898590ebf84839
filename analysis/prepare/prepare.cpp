#include "analysis/prepare/prepare.h"

#include "analysis/prepare/bit_fields.h"
#include "analysis/prepare/known_callees.h"
#include "analysis/prepare/local_fields.h"
#include "analysis/prepare/pinned_loads.h"
#include "analysis/prepare/saturating_loops.h"
#include "analysis/prepare/stored_calls.h"
#include "analysis/prepare/tidying.h"
#include "analysis/prepare/unrolling.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Transforms/Scalar/LoopUnrollPass.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace mekc::analysis {
namespace {

constexpr unsigned max_instructions = 100'000;
/// How many calls through pointers may lie within one another.
constexpr unsigned max_pointer_depth = 8;

std::vector<llvm::CallBase*> calls_in(llvm::Function& function) {
  std::vector<llvm::CallBase*> calls;
  for (llvm::Instruction& instruction : llvm::instructions(function))
    if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) calls.push_back(call);
  return calls;
}

/// A weak definition may lose to another one when device code is linked.
bool has_known_body(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  return callee && !callee->isDeclaration() && !callee->isInterposable();
}

/// Whether only loads and copies use the memory behind `pointer`, apart from `initialiser`.
bool is_only_read(const llvm::Value& pointer, const llvm::User* initialiser = nullptr) {
  return llvm::all_of(pointer.uses(), [&](const llvm::Use& use) {
    const llvm::User* user = use.getUser();
    if (user == initialiser || llvm::isa<llvm::LoadInst>(user)) return true;
    if (const auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(user))
      return &use == &copy->getRawSourceUse();
    return llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst>(user) &&
           is_only_read(*user, initialiser);
  });
}

/// Gives a struct argument that the kernel changes a local copy, so that the argument never does.
void copy_written_arguments(llvm::Function& kernel) {
  llvm::IRBuilder<> builder(&*kernel.getEntryBlock().begin());
  for (llvm::Argument& argument : kernel.args()) {
    if (!argument.hasByValAttr() || is_only_read(argument)) continue;
    llvm::AllocaInst* copy = builder.CreateAlloca(argument.getParamByValType());
    argument.replaceAllUsesWith(copy);
    builder.CreateMemCpy(copy, copy->getAlign(), &argument, argument.getParamAlign(),
                         kernel.getDataLayout().getTypeAllocSize(argument.getParamByValType()));
  }
}

bool never_changes(const llvm::Value& pointer) {
  const llvm::Value* object = llvm::getUnderlyingObject(&pointer);
  if (const auto* argument = llvm::dyn_cast<llvm::Argument>(object))
    return argument->hasByValAttr() && is_only_read(*argument);
  const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(object);
  return variable && variable->isConstant() && variable->hasDefinitiveInitializer();
}

/// A local that is indexed at run time cannot be promoted. If it is just a copy of an argument or a
/// constant table, the original serves instead.
bool forward_one_copy(llvm::Function& kernel) {
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    auto* copy = llvm::dyn_cast<llvm::MemCpyInst>(&instruction);
    if (!copy) continue;
    auto* local = llvm::dyn_cast<llvm::AllocaInst>(copy->getRawDest());
    llvm::Value* source = copy->getRawSource();
    const auto* length = llvm::dyn_cast<llvm::ConstantInt>(copy->getLength());
    if (!local || !length || !llvm::isa<llvm::Argument, llvm::Constant>(source) ||
        source->getType() != local->getType() || !never_changes(*source) ||
        local->getAllocationSize(kernel.getDataLayout()) !=
            llvm::TypeSize::getFixed(length->getZExtValue()) ||
        !is_only_read(*local, copy))
      continue;
    copy->eraseFromParent();
    local->replaceAllUsesWith(source);
    return true;
  }
  return false;
}

/// Whether an instruction gives the same result wherever it stands, given the same operands.
bool is_pure(const llvm::Instruction& instruction) {
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
    const llvm::Value* object = llvm::getUnderlyingObject(load->getPointerOperand());
    const auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(object);
    return load->getType()->isIntOrPtrTy() && load->isSimple() &&
           (variable ? variable->isConstant() : never_changes(*object));
  }
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
    const llvm::Function* callee = call->getCalledFunction();
    const llvm::StringRef name = callee ? callee->getName() : "";
    return name.contains("tid.") || name.contains("ctaid.") || name.ends_with("mul24");
  }
  if (llvm::isa<llvm::ICmpInst, llvm::SelectInst>(instruction))
    return instruction.getType()->isIntegerTy(1);
  return llvm::isa<llvm::BinaryOperator, llvm::CastInst, llvm::GetElementPtrInst>(instruction);
}

/// Moves what never changes out of loops, so that an increment can be read off before its loop.
/// This code never runs, so it does not matter that some of it was conditional.
void hoist_invariants(llvm::Function& kernel) {
  const llvm::DominatorTree dominators(kernel);
  const llvm::LoopInfo loops(dominators);
  for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&kernel))
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(*block)) {
      const llvm::Loop* loop = loops.getLoopFor(block);
      for (; loop && loop->getLoopPreheader() && loop->hasLoopInvariantOperands(&instruction) &&
             is_pure(instruction);
           loop = loop->getParentLoop())
        instruction.moveBefore(loop->getLoopPreheader()->getTerminator()->getIterator());
    }
}

void erase_lifetime_markers(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function)))
    if (instruction.isLifetimeStartOrEnd()) instruction.eraseFromParent();
}

} // namespace

struct Preparer::Passes {
  Passes() {
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
  }

  void run(llvm::Function& function, llvm::StringRef pipeline) {
    llvm::FunctionPassManager manager;
    llvm::cantFail(builder.parsePassPipeline(manager, pipeline));
    manager.run(function, functions);
    functions.clear();
  }

  bool unroll(llvm::Function& function) {
    run(function, "loop-simplify,lcssa");
    const bool wanted =
        request_unrolling(functions.getResult<llvm::LoopAnalysis>(function),
                          functions.getResult<llvm::ScalarEvolutionAnalysis>(function));
    if (wanted)
      llvm::LoopUnrollPass(llvm::LoopUnrollOptions(2, /*OnlyWhenForced=*/true))
          .run(function, functions);
    functions.clear();
    return wanted;
  }

  llvm::PassBuilder builder;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
};

Preparer::Preparer() : passes_(std::make_unique<Passes>()) {}
Preparer::~Preparer() = default;

Preparer::State Preparer::flatten(llvm::Function& function) {
  if (const auto [known, is_new] = states_.try_emplace(&function, State::in_progress); !is_new)
    return known->second;

  erase_prefetches(function);
  // Every optimiser finds the loads that are this plainly unused.
  passes_->run(function, "sroa,dce");
  pin_loads(function);
  std::vector<llvm::CallBase*> calls = calls_in(function);
  for (unsigned round = 0; round == 0 || (round < max_pointer_depth && !calls.empty()); ++round) {
    if (!inline_calls(function, calls)) return states_[&function] = State::too_large;
    erase_lifetime_markers(function);
    passes_->run(function, "sroa");
    dissolve_aggregates(function);
    passes_->run(function, "sroa,dce");
    pin_loads(function);
    const bool calls_pointer =
        llvm::any_of(calls_in(function), std::mem_fn(&llvm::CallBase::isIndirectCall));
    passes_->run(function,
                 calls_pointer ? "early-cse,instsimplify,simplifycfg" : "instsimplify,simplifycfg");
    // A function that was handed down as an argument, or through a vtable, may be known by now.
    calls = calls_in(function);
    std::erase_if(calls, [&](const llvm::CallBase* call) {
      return !has_known_body(*call) || recursive_.contains(call->getCalledFunction());
    });
  }
  return states_[&function] = State::ready;
}

/// False if that would make `function` too large.
bool Preparer::inline_calls(llvm::Function& function, llvm::ArrayRef<llvm::CallBase*> calls) {
  unsigned size = function.getInstructionCount();
  std::vector<llvm::CallBase*> chosen;
  for (llvm::CallBase* call : calls) {
    if (!has_known_body(*call)) continue;
    llvm::Function& callee = *call->getCalledFunction();
    const State state = flatten(callee);
    if (state == State::in_progress) {
      recursive_.insert(&callee);
      continue;
    }
    size += callee.getInstructionCount();
    if (state == State::too_large || size > max_instructions) return false;
    chosen.push_back(call);
  }
  for (llvm::CallBase* call : chosen) {
    llvm::InlineFunctionInfo scratch;
    llvm::InlineFunction(*call, scratch, /*MergeAttributes=*/false, /*CalleeAAR=*/nullptr,
                         /*InsertLifetime=*/false);
  }
  return true;
}

bool Preparer::prepare(llvm::Function& kernel, std::vector<CodeAddress>& code_addresses) {
  for (unsigned depth = 0, stored_depth = 0;; ++depth) {
    if (flatten(kernel) != State::ready) return false;
    while (forward_one_copy(kernel)) {
    }
    if (depth == max_pointer_depth) break;
    if (!call_known_callees(kernel)) {
      if (stored_depth == max_stored_call_depth ||
          !call_possible_callees(kernel, stored_depth, code_addresses))
        break;
      ++stored_depth;
    }
    states_.erase(&kernel);
  }
  // Once for each level of a small nest.
  for (int level = 0;
       level < 3 && kernel.getInstructionCount() < max_instructions / 10 && passes_->unroll(kernel);
       ++level)
    passes_->run(kernel, "instsimplify,simplifycfg,sroa");
  copy_written_arguments(kernel);
  passes_->run(kernel, "sroa,dce");
  pin_loads(kernel);
  passes_->run(kernel, "early-cse,instsimplify,simplifycfg,sroa,early-cse");
  pin_loads(kernel);
  if (forward_local_fields(kernel)) passes_->run(kernel, "early-cse,instsimplify");
  // A cooperative group of any kind keeps its kind in one, and branches on that.
  if (forward_bit_fields(kernel)) passes_->run(kernel, "instsimplify,simplifycfg");
  passes_->run(kernel, "dce,lower-switch,loop-simplify");
  unpin_loads(kernel);
  hoist_invariants(kernel);
  pin_loads(kernel);
  passes_->run(kernel, "early-cse,lcssa");
  break_saturating_loops(kernel);
  unpin_loads(kernel);
  return true;
}

} // namespace mekc::analysis
