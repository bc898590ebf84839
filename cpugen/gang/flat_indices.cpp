#include "cpugen/gang/flat_indices.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::cpugen::gang {
namespace {

using namespace PatternMatch;

/// The widened dividend, if `row` and `column` are its quotient and remainder by `length`.
Value* dividend_of(Builder& b, Value* row, Value* column, std::uint64_t length) {
  Value* dividend = nullptr;
  const auto divisor = m_SpecificInt(length);
  if (match(row, m_ZExt(m_UDiv(m_Value(dividend), divisor))) &&
      match(column, m_ZExt(m_URem(m_Specific(dividend), divisor))))
    return b.CreateZExt(dividend, row->getType());
  // An index of 32 bits holds any length as a positive number.
  if (match(row, m_SExtLike(m_SDiv(m_Value(dividend), divisor))) &&
      dividend->getType()->isIntegerTy(32) && length <= INT32_MAX &&
      match(column, m_SExtLike(m_SRem(m_Specific(dividend), divisor))))
    return b.CreateSExt(dividend, row->getType());
  return nullptr;
}

/// Null if the address has no such indices.
Value* recombined(GetElementPtrInst& address) {
  SmallMapVector<Value*, APInt, 4> indices;
  APInt constant(64, 0);
  Value* root = &address;
  while (indices.size() < 2) {
    auto* step = dyn_cast<GetElementPtrInst>(root);
    if (!step || !step->collectOffset(address.getDataLayout(), 64, indices, constant))
      return nullptr;
    root = step->getPointerOperand();
  }
  if (indices.size() != 2) return nullptr;
  auto row = indices.front(), column = indices.back();
  if (row.second.slt(column.second)) std::swap(row, column);
  if (!column.second.isStrictlyPositive() || !row.second.urem(column.second).isZero() ||
      !row.first->getType()->isIntegerTy(64) || !column.first->getType()->isIntegerTy(64))
    return nullptr;
  Builder b(&address);
  Value* flat =
      dividend_of(b, row.first, column.first, row.second.udiv(column.second).getZExtValue());
  if (!flat) return nullptr;
  return b.CreateGEP(ArrayType::get(b.getInt8Ty(), column.second.getZExtValue()),
                     b.CreatePtrAdd(root, b.getInt(constant)), flat);
}

} // namespace

void recombine_flat_indices(Function& function) {
  for (Instruction& instruction : instructions(function))
    if (auto* address = dyn_cast<GetElementPtrInst>(&instruction))
      if (Value* flat = recombined(*address)) address->replaceAllUsesWith(flat);
}

} // namespace mekc::cpugen::gang
