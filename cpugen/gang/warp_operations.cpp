// Shuffles and votes in a gang that is a whole warp.
#include "cpugen/device_ops.h"
#include "cpugen/gang/instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace mekc::cpugen::gang {
namespace {

Value* shuffle(Lanes& lanes, CallInst& call) {
  Builder& b = lanes.b;
  Value* source = call.getArgOperand(2);
  // As with fibers, a lane that takes no part gives zero.
  Value* values = lanes.vector(call.getArgOperand(1));
  if (!lanes.all_active())
    values = b.CreateSelect(lanes.to_flags(lanes.mask()), values,
                            Constant::getNullValue(values->getType()));
  if (lanes.shapes.of(source).is_uniform())
    return b.CreateExtractElement(values, b.CreateAnd(lanes.base(source), lanes.width - 1));

  Value* sources = b.CreateAnd(lanes.vector(source), lanes.width - 1);
  if (isa<Constant>(sources) && !isa<ConstantExpr>(sources))
    return b.CreateShuffleVector(values, values, sources);
  if (lanes.has_avx512) {
    const auto half = [&](Value* vector, unsigned which) {
      return b.CreateShuffleVector(vector, createSequentialMask(16 * which, 16, 0));
    };
    const auto picked = [&](unsigned which) -> Value* {
      return b.CreateIntrinsic(
          Intrinsic::x86_avx512_vpermi2var_d_512,
          {half(values, 0), b.CreateFreeze(half(sources, which)), half(values, 1)});
    };
    return concatenateVectors(b, {picked(0), picked(1)});
  }
  Value* table = lanes.stack_slot(values->getType());
  b.CreateAlignedStore(values, table, Align(4));
  return b.CreateMaskedGather(
      values->getType(), b.CreateGEP(b.getInt32Ty(), table, b.CreateFreeze(sources)), Align(4));
}

Value* ballot(Lanes& lanes, CallInst& call) {
  Builder& b = lanes.b;
  Value* members = call.getArgOperand(0);
  Value* votes = b.CreateAnd(lanes.to_mask(b.CreateIsNotNull(lanes.vector(call.getArgOperand(1)))),
                             lanes.mask());
  if (!lanes.shapes.of(&call).varying) return b.CreateAnd(votes, lanes.base(members));
  return b.CreateAnd(lanes.splat(votes), lanes.vector(members));
}

Value* match(Lanes& lanes, CallInst& call) {
  Builder& b = lanes.b;
  Value* values = lanes.vector(call.getArgOperand(1));
  return lanes.for_each_lane(call, [&](ArrayRef<Value*> own) {
    Value* equal = lanes.to_mask(b.CreateICmpEQ(values, lanes.splat(own[1])));
    return b.CreateAnd(b.CreateAnd(equal, lanes.mask()), own[0]);
  });
}

} // namespace

Value* emit_warp_operation(Lanes& lanes, CallInst& call) {
  const StringRef service = service_name(&call);
  if (service == "shuffle") return shuffle(lanes, call);
  if (service == "ballot") return ballot(lanes, call);
  return service == "match" ? match(lanes, call) : lanes.mask();
}

} // namespace mekc::cpugen::gang
