#include "cpugen/warps/flat_tiles.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::cpugen::warps {
namespace {

using namespace PatternMatch;

constexpr std::uint64_t max_width_bits = 16;

/// The row or the column of a flat index.
struct Subscript {
  const Value* index = nullptr;
  std::uint64_t width = 0;
  bool is_row = false;
  bool rounds_to_zero = false;
};

std::optional<Subscript> subscript_of(const Value* value) {
  Subscript found;
  std::uint64_t number = 0;
  if (!value || !match(value, m_BinOp(m_Value(found.index), m_ConstantInt(number))) ||
      number == 0 || number >> max_width_bits != 0)
    return std::nullopt;
  const auto* operation = cast<BinaryOperator>(value);
  const unsigned opcode = operation->getOpcode();
  const bool shifts = is_contained({Instruction::LShr, Instruction::AShr}, opcode);
  if (operation->isIntDivRem())
    found.width = number;
  else if (shifts && number <= max_width_bits)
    found.width = std::uint64_t{1} << number;
  else if (opcode == Instruction::And && isMask_64(number))
    found.width = number + 1;
  else
    return std::nullopt;
  found.is_row = shifts || is_contained({Instruction::UDiv, Instruction::SDiv}, opcode);
  found.rounds_to_zero = is_contained({Instruction::SDiv, Instruction::SRem}, opcode);
  return found;
}

} // namespace

std::optional<FlatAccess> flatten(const Access& access, Polynomials& polynomials) {
  FlatAccess::Layout layout;
  Polynomial address = access.common, index;
  for (const auto& [product, coefficient] : access.own) {
    const std::optional<Subscript> subscript =
        product.size() == 1 ? subscript_of(polynomials[product[0]].value) : std::nullopt;
    if (!subscript) {
      add(address, {{product, coefficient}});
      continue;
    }
    const auto width = static_cast<std::int64_t>(subscript->width);
    if (layout.width != 0 && (layout.width != width || index != polynomials.of(subscript->index) ||
                              layout.rounds_to_zero != subscript->rounds_to_zero))
      return std::nullopt;
    index = polynomials.of(subscript->index);
    layout.width = width;
    layout.rounds_to_zero = subscript->rounds_to_zero;
    // A column is the index, less `width` for each row.
    layout.padding_bytes += subscript->is_row ? coefficient : -coefficient * width;
    if (!subscript->is_row) add(address, index, coefficient);
  }

  // The address must grow with the index, by at least the size of the access, and nothing else
  // may move it.
  const auto own = find_if(index, [&](const auto& term) { return polynomials.varies(term.first); });
  if (own == index.end() || !address.contains(own->first)) return std::nullopt;
  layout.element_bytes = address.at(own->first) / own->second;
  layout.start = address;
  add(layout.start, index, -layout.element_bytes);
  if (layout.padding_bytes < 0 || layout.element_bytes < access.bytes ||
      any_of(
          make_first_range(layout.start),
          [&](const Product& product) {
            return polynomials.varies(product) || polynomials.changes_in_loop(product);
          }))
    return std::nullopt;

  FlatAccess flat{access, std::move(layout)};
  flat.access.own = flat.access.common = {};
  for (const auto& term : address)
    (polynomials.varies(term.first) ? flat.access.own : flat.access.common).insert(term);
  return flat;
}

} // namespace mekc::cpugen::warps
