#include "analysis/effects/surface_accesses.h"

#include "analysis/effects/inline_ptx.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

namespace mekc::analysis {
namespace {

using mekong::TextureShape;

struct Geometry {
  llvm::StringLiteral name;
  TextureShape shape;
  unsigned coordinates;
  std::array<int, 3> axes; ///< Which of those gives each part of the place.
};

constexpr std::array<Geometry, 5> geometries{{{"1d", TextureShape::line, 1, {0, -1, -1}},
                                              {"2d", TextureShape::plane, 2, {0, 1, -1}},
                                              {"3d", TextureShape::volume, 4, {0, 1, 2}},
                                              {"a1d", TextureShape::layers, 2, {1, -1, 0}},
                                              {"a2d", TextureShape::layers, 4, {1, 2, 0}}}};

/// The numbers after the dollar signs.
llvm::SmallVector<unsigned> operand_numbers(llvm::StringRef text) {
  llvm::SmallVector<unsigned> numbers;
  for (llvm::StringRef rest : llvm::drop_begin(llvm::split(text, '$')))
    if (unsigned number = 0; !rest.consumeInteger(10, number)) numbers.push_back(number);
  return numbers;
}

bool can_hold(const llvm::Type* type, unsigned bytes) {
  return type->isIntegerTy() ||
         (type->isFloatingPointTy() && type->getPrimitiveSizeInBits() == std::uint64_t{8} * bytes);
}

} // namespace

std::optional<SurfaceAccess> as_surface_access(llvm::Instruction& instruction) {
  static const llvm::Regex pattern("^su(ld|st)\\.b\\.([123]d|a[12]d)\\.(v([24])\\.)?b(8|16|32|64)"
                                   "\\.(trap|clamp|zero) (([][{}, ]|\\$[0-9]+|\\$[()])*);$");
  auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  llvm::SmallVector<llvm::StringRef> groups;
  if (!call || !call->isInlineAsm() || !pattern.match(ptx_text(*call), &groups))
    return std::nullopt;
  const Geometry& geometry = *std::ranges::find(geometries, groups[2], &Geometry::name);
  using enum SurfaceAccess::Boundary;
  SurfaceAccess access{call, geometry.shape,
                       groups[6] == "trap"    ? trap
                       : groups[6] == "clamp" ? clamp
                                              : zero,
                       unsigned(std::stoi(groups[5].str())) / 8,
                       groups[4].empty() ? 1 : unsigned(std::stoi(groups[4].str()))};

  // A read's results have the first numbers, in their order, and are no operands of the call.
  const llvm::SmallVector<unsigned> numbers = operand_numbers(groups[7]);
  const unsigned results = groups[1] == "ld" ? access.element_count : 0;
  llvm::Type* const type = call->getType();
  llvm::SmallVector<llvm::Type*, 4> elements(type->subtypes());
  if (!type->isStructTy() && !type->isVoidTy()) elements = {type};
  if (numbers.size() != 1 + geometry.coordinates + access.element_count ||
      access.bytes() > mekong::surface_step_bytes || elements.size() != results ||
      !llvm::equal(llvm::ArrayRef(numbers).take_front(results + 1), llvm::seq(results + 1)))
    return std::nullopt;
  llvm::SmallVector<llvm::Value*> operands;
  for (const unsigned number : llvm::drop_begin(numbers, results + 1)) {
    if (number <= results || number - results >= call->arg_size()) return std::nullopt;
    operands.push_back(call->getArgOperand(number - results));
  }
  for (const auto [axis, position] : llvm::enumerate(geometry.axes)) {
    if (position < 0) continue;
    access.place[axis] = operands[position];
    if (!operands[position]->getType()->isIntegerTy(32)) return std::nullopt;
  }
  access.written.assign(operands.begin() + geometry.coordinates, operands.end());
  for (const llvm::Value* value : access.written) elements.push_back(value->getType());
  if (llvm::any_of(elements,
                   [&](const llvm::Type* of) { return !can_hold(of, access.element_bytes); }))
    return std::nullopt;
  return access;
}

} // namespace mekc::analysis
