#include "cpugen/gang/addresses.h"

#include "cpugen/gang/prepare.h"

#include <llvm/IR/PatternMatch.h>

#include <numeric>

namespace mekc::cpugen::gang {
namespace {

using namespace PatternMatch;

/// Keeps every product and sum of factors far from overflowing.
bool is_small(std::int64_t number) { return number >= -max_stride && number <= max_stride; }

std::optional<std::int64_t> small_constant(const Value* value) {
  const auto* constant = dyn_cast<ConstantInt>(value);
  if (!constant || constant->getBitWidth() > 64 || !is_small(constant->getSExtValue())) return {};
  return constant->getSExtValue();
}

/// What a multiplication or a left shift multiplies its first operand by.
std::optional<std::int64_t> constant_factor(const Value* value) {
  const auto* product = dyn_cast<BinaryOperator>(value);
  const auto operand = product ? small_constant(product->getOperand(1)) : std::nullopt;
  if (operand && product->getOpcode() == Instruction::Mul) return operand;
  if (operand && product->getOpcode() == Instruction::Shl && *operand >= 0 && *operand <= 20)
    return std::int64_t{1} << *operand;
  return std::nullopt;
}

/// Values that are the same for the whole launch are computed where they are used, even in a loop.
bool is_fixed(const Value* value, const Loop& loop) {
  return loop.isLoopInvariant(value) || context_field(value) || is_launch_constant(value);
}

class SpreadGuess {
public:
  explicit SpreadGuess(const Shapes& shapes) : shapes_(shapes) {}

  Spread of(const Value* value) {
    constexpr unsigned max_values = 200;
    if (const Shape shape = shapes_.of(value); !shape.varying) return {Spread::even, shape.stride};
    // A value that depends on itself adds nothing to its own spread.
    if (const auto [known, is_new] = guesses_.try_emplace(value); !is_new) return known->second;
    if (guesses_.size() > max_values) return {Spread::unknown};
    const Spread guess = infer(*cast<Instruction>(value));
    return guesses_[value] = guess;
  }

private:
  static bool is_flat(Spread spread) { return spread.kind == Spread::even && spread.stride == 0; }

  static Spread sum(Spread x, Spread y, std::int64_t factor) {
    if (!is_small(factor) || !is_small(y.stride))
      return {std::max({x.kind, y.kind, Spread::apart})};
    return {std::max(x.kind, y.kind), x.stride + y.stride * factor, x.wraps || y.wraps};
  }

  Spread infer(const Instruction& instruction) {
    const auto operand = [&](unsigned index) { return of(instruction.getOperand(index)); };
    if (const auto factor = constant_factor(&instruction)) return sum({}, operand(0), *factor);
    if (match(&instruction, m_AddLike(m_Value(), m_Value()))) return sum(operand(0), operand(1), 1);
    if (match(&instruction, m_Not(m_Value()))) return sum({}, operand(0), -1);
    switch (instruction.getOpcode()) {
    case Instruction::Sub:
      return sum(operand(0), operand(1), -1);
    case Instruction::GetElementPtr:
      return of_address(cast<GetElementPtrInst>(instruction));
    case Instruction::Mul:
    case Instruction::Shl: {
      const Spread leading = first_uneven(instruction.operands());
      return is_flat(leading) ? leading : Spread{std::max(leading.kind, Spread::apart)};
    }
    case Instruction::UDiv:
    case Instruction::SDiv:
    case Instruction::LShr:
    case Instruction::AShr:
      return {operand(0).kind, 0, true};
    case Instruction::And: // With a negative mask it rounds down.
      if (match(instruction.getOperand(1), m_Negative())) return {operand(0).kind, 0, true};
      [[fallthrough]];
    case Instruction::URem:
    case Instruction::SRem:
      return sum({.wraps = true}, first_uneven(instruction.operands()), 1);
    case Instruction::Select:
      return first_uneven(drop_begin(instruction.operands()));
    default:
      break;
    }
    const Spread leading = first_uneven(instruction.operands());
    const bool passes_on =
        isa<PHINode, FreezeInst, ZExtInst, SExtInst, TruncInst, AddrSpaceCastInst, MinMaxIntrinsic>(
            instruction) ||
        match(&instruction, m_Intrinsic<Intrinsic::abs>());
    return passes_on || (is_flat(leading) && !instruction.mayWriteToMemory())
               ? leading
               : Spread{Spread::unknown};
  }

  Spread of_address(const GetElementPtrInst& address) {
    SmallMapVector<Value*, APInt, 4> indices;
    APInt constant(64, 0);
    if (!address.collectOffset(address.getDataLayout(), 64, indices, constant))
      return {Spread::unknown};
    Spread spread = of(address.getPointerOperand());
    for (const auto& [index, factor] : indices)
      if (!shapes_.of(index).is_uniform()) spread = sum(spread, of(index), factor.getSExtValue());
    return spread;
  }

  template <class Values>
  Spread first_uneven(Values values) {
    Spread flat;
    for (const Value* value : values) {
      const Spread spread = of(value);
      if (!is_flat(spread)) return spread;
      flat.wraps |= spread.wraps;
    }
    return flat;
  }

  const Shapes& shapes_;
  DenseMap<const Value*, Spread> guesses_;
};

} // namespace

LinearAddress::LinearAddress(const Value* pointer, const DataLayout& layout) {
  add(pointer, 1, layout, 0);
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
}

void LinearAddress::add(const Value* value, std::int64_t factor, const DataLayout& layout,
                        unsigned depth) {
  constexpr unsigned max_depth = 14;
  const auto add_part = [&](const Value* part, std::int64_t times) {
    add(part, factor * times, layout, depth + 1);
  };
  const auto operand = [&](unsigned index) { return cast<User>(value)->getOperand(index); };
  if (depth == max_depth || !is_small(factor)) {
    terms[value] += factor;
    return;
  }
  if (const auto number = small_constant(value)) {
    constant += factor * *number;
    return;
  }
  if (const auto times = constant_factor(value)) return add_part(operand(0), *times);
  if (isa<AddrSpaceCastOperator>(value)) return add_part(operand(0), 1);
  if (const bool subtracts = match(value, m_Sub(m_Value(), m_Value()));
      subtracts || match(value, m_AddLike(m_Value(), m_Value()))) {
    add_part(operand(0), 1);
    return add_part(operand(1), subtracts ? -1 : 1);
  }
  if (isa<ZExtInst, SExtInst>(value) && operand(0)->getType()->isIntegerTy(32)) {
    index_bytes = std::gcd(index_bytes, factor);
    return add_part(operand(0), 1);
  }
  SmallMapVector<Value*, APInt, 4> indices;
  APInt offset(64, 0);
  const auto* address = dyn_cast<GEPOperator>(value);
  if (!address || !address->collectOffset(layout, 64, indices, offset) ||
      !is_small(offset.getSExtValue()) || any_of(indices, [](const auto& index) {
        return !index.first->getType()->isIntegerTy(64) || !is_small(index.second.getSExtValue());
      })) {
    terms[value] += factor;
    return;
  }
  constant += offset.getSExtValue();
  add_part(address->getPointerOperand(), 1);
  for (const auto& [index, times] : indices) add_part(index, times.getSExtValue());
}

Value* induction_step(const PHINode& phi, const Loop& loop) {
  if (phi.getParent() != loop.getHeader() || !loop.getLoopLatch()) return nullptr;
  Value* step = nullptr;
  const bool adds = match(phi.getIncomingValueForBlock(loop.getLoopLatch()),
                          m_c_Add(m_Specific(&phi), m_Value(step)));
  return adds && is_fixed(step, loop) ? step : nullptr;
}

std::optional<std::int64_t> bytes_per_turn(const Instruction& access, const Loop& loop) {
  const DataLayout& layout = access.getDataLayout();
  std::int64_t bytes = 0;
  for (const auto [term, factor] :
       LinearAddress(getLoadStorePointerOperand(&access), layout).terms) {
    if (is_fixed(term, loop)) continue;
    const auto* phi = dyn_cast<PHINode>(term);
    if (!phi || phi->getParent() != loop.getHeader() || !loop.getLoopLatch()) return std::nullopt;
    const LinearAddress next(phi->getIncomingValueForBlock(loop.getLoopLatch()), layout);
    if (next.terms != decltype(next.terms){{phi, 1}} || !is_small(next.constant))
      return std::nullopt;
    bytes += factor * next.constant;
  }
  return bytes;
}

Spread likely_spread(const Value* value, const Shapes& shapes) {
  return SpreadGuess(shapes).of(value);
}

std::int64_t accessed_bytes(const Instruction& access) {
  return access.getDataLayout().getTypeAllocSize(getLoadStoreType(&access));
}

} // namespace mekc::cpugen::gang
