#include "cpugen/gang/conditions.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::cpugen::gang {
namespace {

/// Tests the lane that is nearest to failing, and that the lanes do not wrap round.
Value* bound_holds(Lanes& lanes, CmpInst::Predicate predicate, Value* index, Value* bound) {
  if (lanes.shapes.of(index).is_uniform()) {
    std::swap(index, bound);
    predicate = CmpInst::getSwappedPredicate(predicate);
  }
  const Shape shape = lanes.shapes.of(index);
  if (shape.varying || !shape.exact || !lanes.shapes.of(bound).is_uniform() ||
      predicate == CmpInst::ICMP_EQ || !index->getType()->isIntegerTy())
    return nullptr;
  Builder& b = lanes.b;
  Value* lowest = lanes.base(index);
  Value* highest = lanes.spread(lowest, shape.stride, b.getInt32(lanes.width - 1));
  if (shape.stride < 0) std::swap(lowest, highest);
  if (predicate == CmpInst::ICMP_NE)
    return b.CreateICmpUGT(b.CreateSub(lanes.base(bound), lowest), b.CreateSub(highest, lowest));
  const bool from_below = ICmpInst::isLT(predicate) || ICmpInst::isLE(predicate);
  Value* holds = b.CreateICmp(predicate, from_below ? highest : lowest, lanes.base(bound));
  if (lanes.shapes.is_aligned_run(index)) return holds;
  return b.CreateAnd(holds, ICmpInst::isSigned(predicate) ? b.CreateICmpSLT(lowest, highest)
                                                          : b.CreateICmpULT(lowest, highest));
}

} // namespace

Value* holds_in_all_lanes(Lanes& lanes, Value* condition, bool outcome, const BasicBlock* block) {
  using namespace PatternMatch;
  Builder& b = lanes.b;
  if (lanes.shapes.of(condition).is_uniform())
    return b.CreateICmpEQ(b.CreateFreeze(lanes.base(condition)), b.getInt1(outcome));
  if (cast<Instruction>(condition)->getParent() != block) return nullptr;
  if (auto* comparison = dyn_cast<ICmpInst>(condition))
    return bound_holds(lanes,
                       outcome ? comparison->getPredicate() : comparison->getInversePredicate(),
                       comparison->getOperand(0), comparison->getOperand(1));
  Value *left = nullptr, *right = nullptr;
  // Where one operand would decide, that is the rare outcome, and not worth a test of its own.
  if (outcome ? !match(condition, m_LogicalAnd(m_Value(left), m_Value(right)))
              : !match(condition, m_LogicalOr(m_Value(left), m_Value(right))))
    return nullptr;
  left = holds_in_all_lanes(lanes, left, outcome, block);
  right = holds_in_all_lanes(lanes, right, outcome, block);
  return left && right ? b.CreateAnd(left, right) : nullptr;
}

} // namespace mekc::cpugen::gang
