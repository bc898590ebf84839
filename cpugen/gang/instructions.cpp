#include "cpugen/gang/instructions.h"

#include "cpugen/gang/prefetch.h"

#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/VectorUtils.h>

namespace mekc::cpugen::gang {
namespace {

Value* context_value(Lanes& lanes, Field field) {
  const Surroundings& around = lanes.surroundings;
  for (const unsigned axis : {0, 1, 2})
    if (field == along(Field::thread, axis)) return around.first_thread[axis];
  return field == Field::block ? around.block_x : load_context(lanes.b, around.context, field);
}

/// If the lanes straddle the point where the source wraps, favours those that can index an array:
/// the small ones of an unsigned value, and the positive ones of a signed value.
Value* extended_base(Lanes& lanes, CastInst& cast) {
  Builder& b = lanes.b;
  const Shape shape = lanes.shapes.of(&cast);
  const bool last_lane = !shape.exact && isa<ZExtInst>(cast) == (shape.stride > 0);
  Value* anchor = b.getInt32(last_lane ? lanes.width - 1 : 0);
  Value* narrow = lanes.spread(lanes.base(cast.getOperand(0)), shape.stride, anchor);
  return lanes.spread(b.CreateCast(cast.getOpcode(), narrow, cast.getType()), -shape.stride,
                      anchor);
}

/// No kernel writes there, so such a load may leave the loop over gangs.
bool reads_constant_memory(const Instruction& load) {
  const auto* variable = dyn_cast<GlobalVariable>(getUnderlyingObject(load.getOperand(0), 0));
  return variable && variable->getAddressSpace() == constant_address_space && !load.isVolatile();
}

Value* emit_base(Lanes& lanes, Instruction& original) {
  Builder& b = lanes.b;
  if (const std::optional<Field> field = context_field(&original))
    return context_value(lanes, *field);
  if (is_lane(&original)) return b.getInt32(0);
  if (is_first_lane(&original)) {
    Value* operand = original.getOperand(0);
    if (!lanes.shapes.of(operand).varying) return lanes.base(operand);
    return b.CreateFreeze(b.CreateExtractElement(lanes.vector(operand), std::uint64_t{0}));
  }
  if (auto* variable = dyn_cast<AllocaInst>(&original)) {
    const std::uint64_t bytes = std::max<std::uint64_t>(
        private_stride(*variable), *variable->getAllocationSize(original.getDataLayout()));
    return lanes.frame_slot(bytes * lanes.width, std::max(variable->getAlign(), Align(64)));
  }
  const bool is_uniform = lanes.shapes.of(&original).is_uniform();
  if (isa<ZExtInst, SExtInst>(original) && !is_uniform)
    return extended_base(lanes, cast<CastInst>(original));
  const auto operands =
      map_to_vector(original.operands(), [&](Value* operand) { return lanes.base(operand); });
  if (auto* atomic = dyn_cast<AtomicRMWInst>(&original))
    return emit_scalar_atomic(lanes, *atomic, operands[0], operands[1]);
  // The first lane may be idle, and then its bits need not be disjoint.
  if (const auto* either = dyn_cast<PossiblyDisjointInst>(&original);
      either && either->isDisjoint() && !original.getType()->isIntegerTy(1))
    return b.CreateAdd(operands[0], operands[1]);
  Value* copy = copy_with(b, original, operands);
  if (auto* load = dyn_cast<LoadInst>(copy); load && reads_constant_memory(original))
    load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(b.getContext(), {}));
  return copy;
}

/// x86 has no vector division of integers, but that of doubles is exact enough, and never traps.
Value* emit_division(Lanes& lanes, BinaryOperator& division) {
  Builder& b = lanes.b;
  const unsigned opcode = division.getOpcode();
  const bool is_signed = opcode == Instruction::SDiv || opcode == Instruction::SRem;
  Value *dividend = lanes.vector(division.getOperand(0)),
        *divisor = lanes.vector(division.getOperand(1));
  const auto to_real = [&](Value* x) {
    Type* reals = lanes.widen(b.getDoubleTy());
    return is_signed ? b.CreateSIToFP(x, reals) : b.CreateUIToFP(x, reals);
  };
  Value* ratio = b.CreateFDiv(to_real(dividend), to_real(divisor));
  Value* quotient = is_signed ? b.CreateFPToSI(ratio, dividend->getType())
                              : b.CreateFPToUI(ratio, dividend->getType());
  if (opcode == Instruction::SDiv || opcode == Instruction::UDiv) return quotient;
  return b.CreateSub(dividend, b.CreateMul(quotient, divisor));
}

Value* emit_intrinsic(Lanes& lanes, IntrinsicInst& call) {
  const Intrinsic::ID id = call.getIntrinsicID();
  if (id == Intrinsic::prefetch) return nullptr; // Not worth a lane loop.
  if (!isTriviallyVectorizable(id)) return emit_per_lane(lanes, call);
  SmallVector<Value*> arguments;
  for (const auto [index, argument] : enumerate(call.args())) {
    const bool stays_scalar = isVectorIntrinsicWithScalarOpAtArg(id, index, nullptr);
    if (stays_scalar && !lanes.shapes.of(argument).is_uniform()) return emit_per_lane(lanes, call);
    arguments.push_back(stays_scalar ? lanes.base(argument) : lanes.vector(argument));
  }
  return lanes.b.CreateIntrinsic(lanes.widen(call.getType()), id, arguments);
}

bool involves_huge_integers(const Instruction& instruction) {
  return instruction.getType()->isIntegerTy() && instruction.getType()->getIntegerBitWidth() > 64;
}

Value* emit_vector(Lanes& lanes, Instruction& original) {
  if (auto* load = dyn_cast<LoadInst>(&original)) return emit_load(lanes, *load);
  if (auto* atomic = dyn_cast<AtomicRMWInst>(&original)) return emit_atomic(lanes, *atomic);
  if (auto* store = dyn_cast<StoreInst>(&original)) return emit_store(lanes, *store), nullptr;
  if (auto* copy = dyn_cast<MemCpyInst>(&original)) return emit_copy(lanes, *copy), nullptr;
  if (auto* call = dyn_cast<IntrinsicInst>(&original)) return emit_intrinsic(lanes, *call);
  if (isa<CallInst, AtomicCmpXchgInst>(original) || original.getOpcode() == Instruction::FRem ||
      (involves_huge_integers(original) && isa<BinaryOperator>(original)))
    return emit_per_lane(lanes, original);
  if (original.isIntDivRem()) {
    if (original.getType()->getIntegerBitWidth() > 32) return emit_per_lane(lanes, original);
    if (!isSafeToSpeculativelyExecute(&original))
      return emit_division(lanes, cast<BinaryOperator>(original));
  }

  SmallVector<Value*> operands;
  for (const Use& use : original.operands()) {
    const bool may_be_scalar =
        isa<GetElementPtrInst>(original) || (isa<SelectInst>(original) && use.getOperandNo() == 0);
    operands.push_back(may_be_scalar && lanes.shapes.of(use).is_uniform() ? lanes.base(use)
                                                                          : lanes.vector(use));
  }
  if (isa<SelectInst>(original)) return lanes.select(operands[0], operands[1], operands[2]);
  if (isa<GetElementPtrInst>(original) &&
      none_of(operands, [](Value* operand) { return operand->getType()->isVectorTy(); }))
    operands[0] = lanes.splat(operands[0]);
  return copy_with(lanes.b, original, operands, lanes.widen(original.getType()));
}

} // namespace

Value* copy_with(Builder& b, const Instruction& original, ArrayRef<Value*> operands, Type* type) {
  Instruction* copy = original.clone();
  for (const auto [index, operand] : enumerate(operands)) copy->setOperand(index, operand);
  if (type) copy->mutateType(type);
  copy->dropPoisonGeneratingAnnotations();
  copy->dropUnknownNonDebugMetadata();
  b.Insert(copy);
  Constant* folded = ConstantFoldInstruction(copy, original.getDataLayout());
  if (!folded) return copy;
  copy->eraseFromParent();
  return folded;
}

Value* emit_per_lane(Lanes& lanes, Instruction& original) {
  return lanes.for_each_lane(
      original, [&](ArrayRef<Value*> operands) { return copy_with(lanes.b, original, operands); });
}

void emit_instruction(Lanes& lanes, Instruction& original) {
  if (lanes.analysis.deferral.observers.contains(&original)) {
    Value* pointer = getLoadStorePointerOperand(&original);
    emit_observation(lanes.b, lanes.surroundings.context, lanes.base(pointer),
                     std::abs(lanes.shapes.of(pointer).stride) * lanes.width);
  }
  if (const AccessGroup* group = lanes.analysis.groups.of(original)) {
    if (group->leader == &original) emit_group(lanes, *group);
    return;
  }
  const bool varying = lanes.shapes.of(&original).varying;
  Forms forms;
  if (is_warp_operation(&original)) {
    if (original.use_empty()) return; // A gang is always in step.
    // Freezing hides that the result is a constant when all lanes are active. It is not otherwise.
    (varying ? forms.vector : forms.base) =
        lanes.b.CreateFreeze(emit_warp_operation(lanes, cast<CallInst>(original)));
  } else {
    if (!varying) forms.base = emit_base(lanes, original);
    if (lanes.shapes.has_vector(&original)) forms.vector = emit_vector(lanes, original);
  }
  if (!original.use_empty()) lanes.define(original, forms);
}

} // namespace mekc::cpugen::gang
