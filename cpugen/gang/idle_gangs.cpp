#include "cpugen/gang/idle_gangs.h"

#include "cpugen/gang/prepare.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::cpugen::gang {
namespace {

using namespace PatternMatch;

/// More threads than any block has, and far from overflowing.
constexpr unsigned all_threads = 1 << 16;
constexpr unsigned max_shift = 10, max_visited_blocks = 24;

/// In a block of one row.
bool is_zero(const Value* value) {
  const Value *left = nullptr, *right = nullptr;
  if (match(value, m_Mul(m_Value(left), m_Value(right)))) return is_zero(left) || is_zero(right);
  if (match(value, m_Add(m_Value(left), m_Value(right)))) return is_zero(left) && is_zero(right);
  return context_field(value) == along(Field::thread, 1) ||
         context_field(value) == along(Field::thread, 2);
}

/// The k for which `value` is `threadIdx.x >> k` in a block of one row.
std::optional<unsigned> shift_of_thread_index(const Value* value) {
  if (context_field(value) == Field::thread) return 0;
  const Value *left = nullptr, *right = nullptr;
  if (match(value, m_ZExtOrSExt(m_Value(left)))) return shift_of_thread_index(left);
  if (match(value, m_Add(m_Value(left), m_Value(right))) && (is_zero(left) || is_zero(right)))
    return shift_of_thread_index(is_zero(left) ? right : left);
  std::uint64_t shift = 0;
  if (!match(value, m_Shr(m_Value(left), m_ConstantInt(shift)))) return std::nullopt;
  const std::optional<unsigned> inner = shift_of_thread_index(left);
  return inner && *inner + shift <= max_shift ? std::optional<unsigned>(*inner + shift)
                                              : std::nullopt;
}

/// Follows the last threads of a block through a round.
class Scout {
public:
  Scout(Builder& b, const Rounds& rounds) : b_(b), rounds_(rounds) {}

  /// `changes_frame` says that the way so far has computed a value that a gang keeps.
  std::optional<IdleThreads> follow(const BasicBlock& from, BasicBlock& block, BlockValues values,
                                    bool changes_frame) {
    if (++visited_blocks_ > max_visited_blocks) return std::nullopt;
    const auto arriving = map_to_vector(block.phis(), [&](const PHINode& phi) {
      return values.get(phi.getIncomingValueForBlock(&from));
    });
    for (const auto [index, instruction] : enumerate(block)) {
      if (instruction.mayHaveSideEffects() && !is_barrier(&instruction)) return std::nullopt;
      changes_frame |= rounds_.kept.contains(&instruction);
      values.set(&instruction, index < arriving.size() ? arriving[index] : nullptr);
    }
    if (succ_empty(&block)) return IdleThreads{b_.getInt32(0), b_.getInt32(0)};
    if (ends_in_stop(&block)) {
      const Rounds::Stop& stop = rounds_.stop_after(&block);
      if (changes_frame || !stop.shares_states) return std::nullopt;
      return IdleThreads{b_.getInt32(0), b_.getInt32(1U << stop.round)};
    }

    const auto& branch = *cast<BranchInst>(block.getTerminator());
    const auto take = [&](bool outcome) {
      return follow(block, *branch.getSuccessor(outcome ? 0 : 1), values, changes_frame);
    };
    if (branch.isUnconditional()) return take(true);
    if (Value* condition = values.get(branch.getCondition())) {
      const std::optional<IdleThreads> taken = take(true);
      return select(condition, taken, take(false));
    }
    for (const bool outcome : {false, true}) {
      Value* first = first_with(branch.getCondition(), outcome, values);
      if (!first) continue;
      std::optional<IdleThreads> idle = take(outcome);
      if (idle) idle->first = later_of(idle->first, first);
      return idle;
    }
    return std::nullopt;
  }

private:
  std::optional<IdleThreads> select(Value* condition, std::optional<IdleThreads> taken,
                                    std::optional<IdleThreads> other) {
    if (!taken && !other) return std::nullopt;
    const IdleThreads none{b_.getInt32(all_threads), (taken ? taken : other)->awaited};
    const IdleThreads x = taken.value_or(none), y = other.value_or(none);
    return IdleThreads{b_.CreateSelect(condition, x.first, y.first),
                       b_.CreateSelect(condition, x.awaited, y.awaited)};
  }

  Value* later_of(Value* x, Value* y) {
    return match(x, m_Zero()) ? y : b_.CreateSelect(b_.CreateICmpUGT(x, y), x, y);
  }

  /// A thread from which on `condition` always equals `outcome`. Null if none is known.
  Value* first_with(Value* condition, bool outcome, BlockValues& values) {
    Value *left = nullptr, *right = nullptr;
    if (outcome ? match(condition, m_LogicalOr(m_Value(left), m_Value(right)))
                : match(condition, m_LogicalAnd(m_Value(left), m_Value(right)))) {
      Value* first = first_with(left, outcome, values);
      return first ? first : first_with(right, outcome, values);
    }
    CmpPredicate matched;
    if (!match(condition, m_ICmp(matched, m_Value(left), m_Value(right)))) return nullptr;
    CmpInst::Predicate fails =
        outcome ? CmpInst::getInversePredicate(matched) : CmpInst::Predicate{matched};
    if (!shift_of_thread_index(left)) {
      std::swap(left, right);
      fails = CmpInst::getSwappedPredicate(fails);
    }
    const std::optional<unsigned> shift = shift_of_thread_index(left);
    const bool includes_bound = ICmpInst::isLE(fails) || fails == CmpInst::ICMP_EQ;
    Value* bound = shift && (includes_bound || ICmpInst::isLT(fails)) ? values.get(right) : nullptr;
    if (!bound) return nullptr;
    // A negative bound counts as a large one, which only skips less.
    Value* most = ConstantInt::get(bound->getType(), all_threads);
    bound = b_.CreateSelect(b_.CreateICmpULT(bound, most), bound, most);
    bound = b_.CreateAdd(b_.CreateTrunc(bound, b_.getInt32Ty()), b_.getInt32(includes_bound));
    return b_.CreateShl(bound, *shift);
  }

  Builder& b_;
  const Rounds& rounds_;
  unsigned visited_blocks_ = 0;
};

} // namespace

std::optional<IdleThreads> find_idle_threads(Builder& b, const Rounds& rounds, BasicBlock& stop,
                                             const BlockValues& values) {
  if (!rounds.stop_after(&stop).shares_states) return std::nullopt;
  return Scout(b, rounds).follow(stop, *stop.getSingleSuccessor(), values, false);
}

} // namespace mekc::cpugen::gang
