#include "cpugen/warps/exchanges.h"

#include "cpugen/traits.h"
#include "cpugen/warps/launch_test.h"

#include <llvm/Transforms/Utils/LoopUtils.h>

namespace mekc::cpugen::warps {
namespace {

using Kind = AccessKind;

constexpr StringLiteral exchange_mark = "mekc.exchange", meeting_mark = "mekc.meeting";

void set_mark(Instruction& instruction, StringRef mark) {
  instruction.setMetadata(mark, MDNode::get(instruction.getContext(), {}));
}

/// LLVM neither moves, merges nor drops a volatile access.
void set_marked_volatile(Function& function, bool is_volatile) {
  for (Instruction& instruction : instructions(function)) {
    if (!instruction.hasMetadata(exchange_mark)) continue;
    if (auto* load = dyn_cast<LoadInst>(&instruction)) load->setVolatile(is_volatile);
    if (auto* store = dyn_cast<StoreInst>(&instruction)) store->setVolatile(is_volatile);
  }
}

bool synchronises_warp(const Instruction& instruction) {
  if (is_barrier(&instruction)) return true;
  const auto* members =
      is_warp_operation(&instruction) ? dyn_cast<ConstantInt>(instruction.getOperand(0)) : nullptr;
  return members && members->isMinusOne();
}

/// Gives each value that leaves a loop a phi, since threads may leave in different turns.
LoopInfo closed_loops(const DominatorTree& dominators) {
  LoopInfo loops(dominators);
  for (Loop* loop : loops) formLCSSARecursively(*loop, dominators, &loops, nullptr);
  return loops;
}

class Finder {
public:
  /// With `tests_launches`, whatever a launch could not rule out is an exchange too.
  Finder(Function& function, bool is_kernel, const CallEffects& calls, bool tests_launches)
      : dominators_(function), loops_(closed_loops(dominators_)),
        conflicts_(function, dominators_, loops_, is_kernel), calls_(calls) {
    if (tests_launches) launch_test_.emplace(function, dominators_, loops_, conflicts_);
    for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function)) {
      first_stretches_[block] = stretches_.size();
      stretches_.emplace_back();
      for (Instruction& instruction : *block) {
        instruction.setMetadata(exchange_mark, nullptr);
        if (synchronises_warp(instruction)) stretches_.emplace_back();
        list_accesses(instruction);
      }
      stretches_.back().ended_block = block;
    }
    for (unsigned index = 0; index < stretches_.size(); ++index) compare_with_later_ones(index);
  }

  bool has_exchanges() const { return !followers_.empty(); }
  Constant* write_launch_test() { return launch_test_ ? launch_test_->write() : nullptr; }

  void mark_accesses() const {
    for (const Access* access : involved_) {
      Instruction& instruction = *access->instruction;
      // A volatile vector would not be taken apart, and then rules out gang code.
      if (isa<LoadInst, StoreInst>(instruction) && !instruction.isVolatile() &&
          !getLoadStoreType(&instruction)->isVectorTy() &&
          !getLoadStoreType(&instruction)->isAggregateType())
        set_mark(instruction, exchange_mark);
    }
  }

  /// One meeting serves all the accesses after it that do not conflict with each other.
  void mark_meetings() const {
    for (const Stretch& stretch : stretches_) {
      const Access* met = nullptr;
      for (const Access& access : stretch.accesses) {
        const auto conflicts = [&](const Access& earlier) {
          return (undecided_.contains(&access) &&
                  (earlier.kind != Kind::read || access.kind != Kind::read)) ||
                 conflicts_.between(earlier, access, false);
        };
        if (!followers_.contains(&access) || (met && std::none_of(met, &access, conflicts)))
          continue;
        met = &access;
        set_mark(*access.instruction, meeting_mark);
        auto* copy = dyn_cast<MemTransferInst>(access.instruction);
        // A gang copies lane by lane, so all lanes must have read before the first one writes.
        if (copy && access.bytes != 0 && met != stretch.accesses.data() &&
            std::prev(met)->instruction == copy && conflicts(*std::prev(met)))
          set_mark(*copy_through_local_variable(*copy), meeting_mark);
      }
    }
  }

private:
  /// A part of a basic block in which the warp does not synchronise.
  struct Stretch {
    std::vector<Access> accesses;
    const BasicBlock* ended_block = nullptr; ///< Null if it ends in a synchronisation.
  };

  void list_accesses(Instruction& instruction) {
    std::vector<Access>& accesses = stretches_.back().accesses;
    for_each_access(instruction, [&](Kind kind, const Value* pointer, std::int64_t bytes) {
      if (std::optional<Access> access = conflicts_.describe(instruction, kind, pointer, bytes))
        accesses.push_back(std::move(*access));
    });
    if (calls_function(instruction))
      for (const Kind kind : calls_.of(cast<CallInst>(instruction)))
        accesses.push_back({.instruction = &instruction, .kind = kind, .is_anywhere = true});
  }

  void compare(const Access& earlier, ArrayRef<Access> later_ones, bool across_turns) {
    for (const Access& later : later_ones) {
      if (earlier.kind == Kind::read && later.kind == Kind::read) continue;
      if (involved_.contains(&earlier) && (launch_test_ ? undecided_ : followers_).contains(&later))
        continue;
      const bool is_expected = conflicts_.between(earlier, later, across_turns);
      if (!is_expected && (!launch_test_ || launch_test_->add(earlier, later, across_turns)))
        continue;
      if (!is_expected) undecided_.insert(&later);
      involved_.insert(&earlier);
      involved_.insert(&later);
      followers_.insert(&later);
    }
  }

  void compare_with_later_ones(unsigned start) {
    const ArrayRef<Access> own = stretches_[start].accesses;
    if (own.empty()) return;
    for (const auto [index, access] : enumerate(own))
      compare(access, own.drop_front(index + 1), false);

    // Stretches are in topological order, so an edge to an earlier one goes round a loop.
    DenseSet<std::pair<unsigned, unsigned>> seen;
    for (SmallVector<std::pair<unsigned, bool>> pending{{start, false}}; !pending.empty();) {
      const auto [from, has_turned] = pending.pop_back_val();
      if (!stretches_[from].ended_block) continue;
      for (const BasicBlock* successor : successors(stretches_[from].ended_block)) {
        const unsigned to = first_stretches_.at(successor);
        const bool across_turns = has_turned || to <= from;
        if (!seen.insert({to, across_turns}).second) continue;
        for (const Access& access : own) compare(access, stretches_[to].accesses, across_turns);
        pending.emplace_back(to, across_turns);
      }
    }
  }

  const DominatorTree dominators_;
  const LoopInfo loops_;
  Conflicts conflicts_;
  std::optional<LaunchTest> launch_test_;
  const CallEffects& calls_;
  std::vector<Stretch> stretches_;
  DenseMap<const BasicBlock*, unsigned> first_stretches_;
  DenseSet<const Access*> involved_, followers_; ///< Followers conflict with an earlier access.
  DenseSet<const Access*> undecided_; ///< Followers that no launch can show to be harmless.
};

} // namespace

Exchanges::Exchanges(Module& module, ArrayRef<Function*> kernels)
    : module_(module), kernels_(from_range, kernels) {
  mark_private_parameters(module, kernels_);
  mark(false);
}

void Exchanges::protect_during(function_ref<void()> optimise) {
  for (Function& function : module_) set_marked_volatile(function, true);
  optimise();
  for (Function& function : module_) set_marked_volatile(function, false);
  mark(false);
}

DenseMap<const Function*, Constant*> Exchanges::place_meetings() {
  innocent_.clear();
  mark(true);
  return std::move(launch_tests_);
}

void Exchanges::mark(bool with_meetings) {
  SmallVector<Function*> functions;
  for (Function& function : module_)
    if (!function.isDeclaration() && !is_maths_routine(function) && !innocent_.contains(&function))
      functions.push_back(&function);
  // Nearly everything has been inlined. What is left is recursive, or called through pointers.
  const CallEffects calls(module_, kernels_);
  for (Function* function : functions) {
    const bool is_kernel = kernels_.contains(function);
    Finder finder(*function, is_kernel, calls, is_kernel && with_meetings);
    if (is_kernel && !finder.has_exchanges()) innocent_.insert(function);
    finder.mark_accesses();
    if (!with_meetings) continue;
    launch_tests_[function] = finder.write_launch_test();
    finder.mark_meetings();
  }
}

void protect_exchanges(Function& function, function_ref<void()> optimise) {
  set_marked_volatile(function, true);
  optimise();
  set_marked_volatile(function, false);
}

CallInst* copy_through_local_variable(MemTransferInst& copy) {
  Builder entry(&*copy.getFunction()->getEntryBlock().begin()), b(&copy);
  AllocaInst* local = entry.CreateAlloca(
      ArrayType::get(b.getInt8Ty(), cast<ConstantInt>(copy.getLength())->getZExtValue()));
  local->setAlignment(copy.getSourceAlign().valueOrOne());
  CallInst* read = b.CreateMemCpy(local, local->getAlign(), copy.getRawSource(),
                                  copy.getSourceAlign(), copy.getLength());
  copy.setArgOperand(1, b.CreateAddrSpaceCast(local, copy.getRawSource()->getType()));
  return read;
}

bool follows_meeting(const Instruction& instruction) {
  return instruction.hasMetadata(meeting_mark);
}

} // namespace mekc::cpugen::warps
