// Atomics of a gang.
#include "cpugen/gang/instructions.h"

#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace mekc::cpugen::gang {
namespace {

/// What all active lanes add, or otherwise contribute, together. Null if that has no meaning.
Value* combined_operand(Lanes& lanes, AtomicRMWInst& atomic) {
  Builder& b = lanes.b;
  Type* type = atomic.getType();
  const auto values = [&](Value* identity) {
    return b.CreateSelect(lanes.to_flags(lanes.mask()), lanes.vector(atomic.getValOperand()),
                          lanes.splat(identity));
  };
  const unsigned bits = type->getScalarSizeInBits();
  switch (atomic.getOperation()) {
  case AtomicRMWInst::Add:
  case AtomicRMWInst::Sub:
    return b.CreateAddReduce(values(b.getIntN(bits, 0)));
  case AtomicRMWInst::Or:
    return b.CreateOrReduce(values(b.getIntN(bits, 0)));
  case AtomicRMWInst::Max:
    return b.CreateIntMaxReduce(values(b.getInt(APInt::getSignedMinValue(bits))), true);
  case AtomicRMWInst::Min:
    return b.CreateIntMinReduce(values(b.getInt(APInt::getSignedMaxValue(bits))), true);
  case AtomicRMWInst::FAdd: {
    if (bits < 32) return nullptr;
    Value* zero = ConstantFP::getNegativeZero(type);
    CallInst* sum = b.CreateFAddReduce(zero, values(zero));
    sum->setHasAllowReassoc(true);
    return sum;
  }
  default:
    return nullptr;
  }
}

} // namespace

Value* emit_scalar_atomic(Lanes& lanes, AtomicRMWInst& atomic, Value* address, Value* operand) {
  Builder& b = lanes.b;
  if (lanes.analysis.deferral.atomics.contains(&atomic)) {
    emit_deferred_atomic(b, lanes.surroundings.context, atomic, address, operand);
    return nullptr;
  }
  if (!points_to_shared(atomic.getPointerOperand()))
    return copy_with(b, atomic, {address, operand});
  // One host thread runs the whole block, so shared memory needs no locked instructions.
  Value* old = b.CreateLoad(atomic.getType(), address);
  b.CreateStore(buildAtomicRMWValue(atomic.getOperation(), b, old, operand), address);
  return old;
}

Value* emit_atomic(Lanes& lanes, AtomicRMWInst& atomic) {
  if (atomic.use_empty() && lanes.shapes.of(atomic.getPointerOperand()).is_uniform())
    if (Value* operand = combined_operand(lanes, atomic))
      return emit_scalar_atomic(lanes, atomic, lanes.base(atomic.getPointerOperand()), operand),
             nullptr;
  return lanes.for_each_lane(atomic, [&](ArrayRef<Value*> operands) {
    return emit_scalar_atomic(lanes, atomic, operands[0], operands[1]);
  });
}

} // namespace mekc::cpugen::gang
