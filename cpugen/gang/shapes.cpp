#include "cpugen/gang/shapes.h"

#include "cpugen/gang/prefetch.h"
#include "cpugen/gang/prepare.h"

#include <llvm/IR/GetElementPtrTypeIterator.h>

namespace mekc::cpugen::gang {
namespace {

constexpr Shape uniform{}, varying{true};

Shape affine(const Type* type, __int128 stride, bool exact) {
  const bool holds_index = type->isPointerTy() || type->isIntegerTy(32) || type->isIntegerTy(64);
  if (!holds_index || stride > max_stride || stride < -max_stride || (stride == 0 && !exact))
    return varying;
  return {false, static_cast<std::int64_t>(stride), exact};
}

Shape merge(Shape x, Shape y) {
  if (x.varying || y.varying || x.stride != y.stride) return varying;
  return {false, x.stride, x.exact && y.exact};
}

std::optional<std::int64_t> constant_of(const Value* value) {
  const auto* constant = dyn_cast<ConstantInt>(value);
  return constant ? constant->getValue().trySExtValue() : std::nullopt;
}

bool is_sum(const Instruction& instruction) {
  const auto* either = dyn_cast<PossiblyDisjointInst>(&instruction);
  return instruction.getOpcode() == Instruction::Add || (either && either->isDisjoint());
}

} // namespace

bool is_address(const Use& use) {
  const User* user = use.getUser();
  if (isa<LoadInst, AtomicRMWInst, AtomicCmpXchgInst>(user)) return use.getOperandNo() == 0;
  if (isa<StoreInst>(user)) return use.getOperandNo() == 1;
  return isa<MemIntrinsic>(user) && use->getType()->isPointerTy();
}

std::uint64_t private_stride(const AllocaInst& variable) {
  if (const std::uint64_t element = interleaved_element_bytes(variable)) return element;
  return alignTo(std::max<std::uint64_t>(*variable.getAllocationSize(variable.getDataLayout()), 1),
                 variable.getAlign());
}

Shapes::Shapes(Schedule& schedule, unsigned width, bool whole_gangs)
    : schedule_(schedule), width_(width), whole_gangs_(whole_gangs) {
  SmallVector<const Instruction*> ordered;
  for (const Step& step : schedule.steps())
    if (step.block) append_range(ordered, make_pointer_range(*step.block));

  for (bool changed = true; changed;) {
    changed = false;
    for (const Instruction* instruction : ordered) {
      const Shape inferred = infer(*instruction);
      const auto [known, is_new] = shapes_.try_emplace(instruction, inferred);
      const Shape merged = merge(known->second, inferred);
      changed |= is_new || merged != known->second;
      known->second = merged;
    }
    while (schedule.propagate([&](const BranchInst& branch) { return diverges(branch); }))
      changed = true;
  }
  for (const Instruction* instruction : ordered)
    if (of(instruction).varying)
      for (const Use& use : instruction->operands())
        if (!is_address(use)) note_use_of_vector(use);
}

void Shapes::note_use_of_vector(const Value* value) {
  if (of(value).exact || !inexact_in_use_.insert(value).second) return;
  for (const Value* operand : cast<Instruction>(value)->operands()) note_use_of_vector(operand);
}

Shape Shapes::infer(const Instruction& instruction) const {
  if (width_ == 1) return uniform;
  if (const auto* phi = dyn_cast<PHINode>(&instruction)) return infer_phi(*phi);
  if (const auto* call = dyn_cast<CallInst>(&instruction)) return infer_call(*call);
  if (const auto* variable = dyn_cast<AllocaInst>(&instruction))
    return {false, static_cast<std::int64_t>(private_stride(*variable))};
  if (isa<AtomicRMWInst, AtomicCmpXchgInst>(instruction)) return varying;
  const auto operands = instruction.operand_values();
  if (all_of(operands, [&](const Value* value) { return of(value).is_uniform(); })) return uniform;
  if (any_of(operands, [&](const Value* value) { return of(value).varying; })) return varying;
  if (const auto* address = dyn_cast<GetElementPtrInst>(&instruction))
    return infer_address(*address);
  if (const auto* cast = dyn_cast<CastInst>(&instruction)) return infer_cast(*cast);
  if (isa<FreezeInst>(instruction)) return of(instruction.getOperand(0));
  if (isa<SelectInst>(instruction))
    return merge(of(instruction.getOperand(1)), of(instruction.getOperand(2)));
  return isa<BinaryOperator, ICmpInst>(instruction) ? infer_arithmetic(instruction) : varying;
}

Shape Shapes::infer_phi(const PHINode& phi) const {
  if (schedule_.step_of(phi.getParent()).joins) return varying;
  std::optional<Shape> shape;
  for (const Value* incoming : phi.incoming_values())
    if (!isa<Instruction>(incoming) || shapes_.contains(incoming))
      shape = merge(shape.value_or(of(incoming)), of(incoming));
  return shape.value_or(varying);
}

Shape Shapes::infer_call(const CallInst& call) const {
  if (context_field(&call) == Field::thread || is_lane(&call)) return {false, 1};
  const auto is_uniform = [&](const Value* value) { return of(value).is_uniform(); };
  const StringRef service = service_name(&call);
  if (service == "converge" || is_stop(&call) || is_first_lane(&call)) return uniform;
  if (service == "ballot") return is_uniform(call.getArgOperand(0)) ? uniform : varying;
  if (service == "shuffle") return is_uniform(call.getArgOperand(2)) ? uniform : varying;
  const bool idempotent = call.doesNotAccessMemory() || isa<MemIntrinsic>(call) ||
                          call.getIntrinsicID() == Intrinsic::prefetch;
  return idempotent && all_of(call.args(), is_uniform) ? uniform : varying;
}

Shape Shapes::infer_address(const GetElementPtrInst& address) const {
  __int128 stride = of(address.getPointerOperand()).stride;
  bool exact = of(address.getPointerOperand()).exact;
  for (auto index = gep_type_begin(address); index != gep_type_end(address); ++index) {
    const Shape shape = of(index.getOperand());
    if (shape.is_uniform()) continue;
    if (!index.getOperand()->getType()->isIntegerTy(64)) return varying;
    stride += static_cast<__int128>(shape.stride) *
              index.getSequentialElementStride(address.getDataLayout()).getFixedValue();
    exact &= shape.exact;
  }
  return affine(address.getType(), stride, exact);
}

Shape Shapes::infer_cast(const CastInst& cast) const {
  const Shape source = of(cast.getOperand(0));
  if (isa<ZExtInst, SExtInst>(cast))
    return affine(cast.getType(), source.stride, is_aligned_run(cast.getOperand(0)));
  if (isa<TruncInst, PtrToIntInst, AddrSpaceCastInst>(cast) ||
      (isa<IntToPtrInst>(cast) && cast.getSrcTy()->isIntegerTy(64)))
    return affine(cast.getType(), source.stride, source.exact || cast.getType()->isIntegerTy(32));
  return varying;
}

Shape Shapes::infer_arithmetic(const Instruction& instruction) const {
  const Shape left = of(instruction.getOperand(0)), right = of(instruction.getOperand(1));
  const auto with_stride = [&](__int128 stride) {
    return affine(instruction.getType(), stride, left.exact && right.exact);
  };
  const unsigned opcode = instruction.getOpcode();
  if (is_sum(instruction)) return with_stride(left.stride + right.stride);
  if (opcode == Instruction::Sub) return with_stride(left.stride - right.stride);
  const std::optional<std::int64_t> constant = constant_of(instruction.getOperand(1));
  if (!constant) return varying;
  const __int128 stride = left.stride;
  if (opcode == Instruction::Mul) return with_stride(stride * *constant);
  if (opcode == Instruction::Shl && *constant >= 0 && *constant < 32)
    return with_stride(stride << *constant);
  if (opcode == Instruction::Xor && constant == -1) return with_stride(-stride);
  return infer_from_alignment(instruction);
}

/// Such as `threadIdx.x / 32`, `threadIdx.x % 32` and `threadIdx.x < 32`.
Shape Shapes::infer_from_alignment(const Instruction& instruction) const {
  if (!is_aligned_run(instruction.getOperand(0))) return varying;
  const std::int64_t constant = *constant_of(instruction.getOperand(1));
  const bool low_bits_clear = (constant & (width_ - 1)) == 0;
  const bool low_bits_set = (~constant & (width_ - 1)) == 0;
  if (const auto* comparison = dyn_cast<ICmpInst>(&instruction)) {
    const CmpInst::Predicate predicate = comparison->getPredicate();
    return (ICmpInst::isLT(predicate) && low_bits_clear) ||
                   (ICmpInst::isGT(predicate) && low_bits_set)
               ? uniform
               : varying;
  }
  if (instruction.getOpcode() == Instruction::And)
    return low_bits_clear ? uniform : low_bits_set ? Shape{false, 1} : varying;
  if (instruction.isShift() && instruction.getOpcode() != Instruction::Shl)
    return constant >= Log2_32(width_) ? uniform : varying;
  return varying;
}

bool Shapes::is_aligned_run(const Value* value) const {
  return of(value) == Shape{false, 1} && trailing_zeros_of_base(value, 0) >= Log2_32(width_);
}

unsigned Shapes::trailing_zeros_of_base(const Value* value, unsigned depth) const {
  constexpr unsigned max_depth = 6;
  if (const auto* constant = dyn_cast<ConstantInt>(value))
    return constant->getValue().countr_zero();
  const std::optional<Field> field = context_field(value);
  if (field == Field::thread || is_lane(value) || (field == Field::block_size && whole_gangs_))
    return Log2_32(width_);
  const auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction || depth == max_depth) return 0;
  const auto zeros = [&](unsigned index) {
    return trailing_zeros_of_base(instruction->getOperand(index), depth + 1);
  };
  const unsigned opcode = instruction->getOpcode();
  if (is_sum(*instruction) || opcode == Instruction::Sub) return std::min(zeros(0), zeros(1));
  if (opcode == Instruction::Mul) return zeros(0) + zeros(1);
  if (opcode == Instruction::And) return std::max(zeros(0), zeros(1));
  if (opcode == Instruction::Shl)
    return zeros(0) + constant_of(instruction->getOperand(1)).value_or(0);
  return isa<ZExtInst, SExtInst, TruncInst>(instruction) ? zeros(0) : 0;
}

} // namespace mekc::cpugen::gang
