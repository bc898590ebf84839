// Sizes that pass through floating point, such as `ceil(n / 16.0f)`. Rounding differs between
// devices, so they are only known to lie near the exact quotient.
#include "analysis/evaluator.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::analysis {
namespace {

using namespace llvm::PatternMatch;

constexpr unsigned max_factors = 3;

const llvm::Value* without_widening(const llvm::Value* number) {
  while (llvm::isa<llvm::FPExtInst, llvm::FPTruncInst>(number))
    number = llvm::cast<llvm::User>(number)->getOperand(0);
  return number;
}

const llvm::Value* without_rounding(const llvm::Value* number) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(without_widening(number));
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  const bool rounds =
      callee && llvm::is_contained({"__nv_ceil", "__nv_ceilf", "__nv_floor", "__nv_floorf"},
                                   callee->getName());
  return rounds ? call->getArgOperand(0) : number;
}

bool is_conversion(const llvm::Value& number) {
  return llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(number) &&
         (number.getType()->isFloatTy() || number.getType()->isDoubleTy());
}

} // namespace

/// Multiplies `above / below` by a product or quotient of launch values and whole constants.
bool Evaluator::collect_ratio(const llvm::Value& wide, Polynomial& above, Polynomial& below,
                              Facts& facts, unsigned depth) {
  const llvm::Value& number = *without_widening(&wide);
  const llvm::Value *a = nullptr, *b = nullptr;
  if (depth > max_factors || !(wide.getType()->isFloatTy() || wide.getType()->isDoubleTy()))
    return false;
  if (match(&number, m_FMul(m_Value(a), m_Value(b))))
    return collect_ratio(*a, above, below, facts, depth + 1) &&
           collect_ratio(*b, above, below, facts, depth + 1);
  if (match(&number, m_FDiv(m_Value(a), m_Value(b))))
    return collect_ratio(*a, above, below, facts, depth + 1) &&

           collect_ratio(*b, below, above, facts, depth + 1);

  if (const auto* constant = llvm::dyn_cast<llvm::ConstantFP>(&number)) {
    llvm::APSInt whole(/*BitWidth=*/12, /*isUnsigned=*/true);
    bool is_exact = false;
    constant->getValue().convertToInteger(whole, llvm::APFloat::rmTowardZero, &is_exact);
    above = above * Integer(whole.getZExtValue());
    return is_exact;
  }
  if (!is_conversion(number)) return false;
  const Value factor =
      operand(llvm::cast<llvm::User>(number), 0, llvm::isa<llvm::SIToFPInst>(number));
  if (factor.pieces.size() != 1 || !symbols_.is_uniform(factor.pieces.front().value)) return false;
  facts.merge(factor.facts);
  above = above * factor.pieces.front().value;
  return true;
}

std::optional<Value> Evaluator::near_integer(const llvm::Value& number, const llvm::Value& user) {
  Polynomial above = Integer(1), below = Integer(1);
  Facts facts{.exact = false};
  if (!collect_ratio(*without_rounding(&number), above, below, facts, 0)) return std::nullopt;
  // Within these limits a few roundings of a float are worth less than one.
  const Polynomial quotient = symbols_.launch_value("floor_quotient", {above, below}, {});
  require(facts, {sets_.everything(), below}, {1, Interval::infinity}, user);
  require(facts, {sets_.everything(), quotient}, {0, two_to(19)}, user);
  return Value{bounded_by(user, quotient - Integer(1), quotient + Integer(2)).pieces, facts};
}

/// A loop such as `for (int tile = 0; tile < ceil(n / 16.0f); ++tile)`.
Region Evaluator::compare_floats(const llvm::FCmpInst& comparison, bool outcome) {
  const llvm::Value& index = *without_widening(comparison.getOperand(0));
  const llvm::CmpInst::Predicate predicate = comparison.getPredicate();
  if (!outcome || !is_conversion(index) ||
      (predicate != llvm::CmpInst::FCMP_OLT && predicate != llvm::CmpInst::FCMP_OLE))
    return unconstrained();
  const std::optional<Value> limit = near_integer(*comparison.getOperand(1), comparison);
  if (!limit) return unconstrained();

  const Value count = operand(llvm::cast<llvm::User>(index), 0, llvm::isa<llvm::SIToFPInst>(index));
  Region result{sets_.nothing(), limit->facts};
  result.facts.merge(count.facts);
  const Piece& bound = limit->pieces.front();
  for (const Piece& piece : count.pieces)
    result.set = result.set.unite(
        piece.where.intersect(bound.where).intersect(sets_.at_most(piece.value, bound.value)));
  return result;
}

} // namespace mekc::analysis
