#include "cpugen/gang/block_values.h"

#include "cpugen/gang/instructions.h"
#include "cpugen/gang/prepare.h"

namespace mekc::cpugen::gang {

bool is_block_value(const Value* value, function_ref<bool(const Value*)> is_known) {
  constexpr std::size_t max_values = 32;
  SmallSetVector<const Value*, 16> slice;
  slice.insert(value);
  for (std::size_t index = 0; index < slice.size(); ++index) {
    const auto* instruction = dyn_cast<Instruction>(slice[index]);
    if (!instruction || is_known(instruction)) continue;
    if (const std::optional<Field> field = context_field(instruction)) {
      if (field < Field::block_size) return false;
      continue;
    }
    const bool is_harmless = isa<LoadInst>(instruction)
                                 ? is_launch_constant(instruction)
                                 : isa<BinaryOperator, CastInst, CmpInst, SelectInst,
                                       GetElementPtrInst, MinMaxIntrinsic>(instruction) &&
                                       isSafeToSpeculativelyExecute(instruction);
    if (!is_harmless || slice.size() > max_values) return false;
    slice.insert_range(instruction->operand_values());
  }
  return true;
}

Value* BlockValues::get(Value* original) {
  const auto is_known = [&](const Value* value) { return known_.lookup(value) != nullptr; };
  return is_block_value(original, is_known) ? compute(original) : nullptr;
}

Value* BlockValues::compute(Value* original) {
  if (isa<Argument>(original)) return parameters_;
  const auto* instruction = dyn_cast<Instruction>(original);
  if (!instruction) return original;
  if (Value* known = known_.lookup(original)) return known;
  if (const std::optional<Field> field = context_field(original))
    return field == Field::block ? block_x_ : load_context(*b_, context_, *field);
  Value* copy = copy_with(
      *b_, *instruction,
      map_to_vector(instruction->operands(), [&](Value* operand) { return compute(operand); }));
  return known_[original] = copy;
}

} // namespace mekc::cpugen::gang
