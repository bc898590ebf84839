// The loads and stores of an `AccessGroup`.
#include "cpugen/gang/instructions.h"

#include <llvm/Analysis/VectorUtils.h>

namespace mekc::cpugen::gang {
namespace {

/// Loads a short vector for each lane, and sorts their elements by member.
void emit_loads(Lanes& lanes, const AccessGroup& group) {
  Builder& b = lanes.b;
  Value* pointer = group.leader->getOperand(0);
  const Shape shape = lanes.shapes.of(pointer);
  const std::int64_t size = accessed_bytes(*group.leader), count = group.members.size();
  const std::int64_t lead = (find(group.members, group.leader) - group.members.begin()) * size;

  std::function<Value*(Value*)> address_of = [&](Value* lane) {
    return lanes.spread(lanes.base(pointer), shape.stride, lane);
  };
  if (shape.varying || !lanes.all_active()) {
    // Idle lanes read the context, which is long enough.
    Value* harmless = b.CreateAddrSpaceCast(
        b.CreatePtrAdd(lanes.surroundings.context, b.getInt64(lead)), pointer->getType());
    Value* addresses =
        shape.varying ? lanes.vector(pointer) : lanes.spread(lanes.base(pointer), shape.stride);
    if (!lanes.all_active())
      addresses = b.CreateSelect(lanes.to_flags(lanes.mask()), addresses, lanes.splat(harmless));
    address_of = lanes.spill(addresses);
  }

  Type* piece = FixedVectorType::get(getLoadStoreType(group.leader), count);
  const unsigned padded = PowerOf2Ceil(count);
  const auto pieces = map_to_vector(seq(lanes.width), [&](unsigned lane) {
    Value* first = b.CreatePtrAdd(address_of(b.getInt64(lane)), b.getInt64(-lead));
    return b.CreateShuffleVector(b.CreateAlignedLoad(piece, first, Align()),
                                 createSequentialMask(0, count, padded - count));
  });
  Value* all = concatenateVectors(b, pieces);
  for (const auto [index, member] : enumerate(group.members)) {
    Value* column = b.CreateShuffleVector(all, createStrideMask(index, padded, lanes.width));
    lanes.define(*member, {nullptr, b.CreateBitCast(column, lanes.widen(member->getType()))});
  }
}

/// The members leave no gaps between the lanes, so they make one long vector.
void emit_stores(Lanes& lanes, const AccessGroup& group) {
  Builder& b = lanes.b;
  if (!lanes.all_active() && !lanes.has_avx512) {
    for (Instruction* member : group.members) emit_per_lane(lanes, *member);
    return;
  }
  Type* column = lanes.widen(getLoadStoreType(group.leader));
  const auto columns = map_to_vector(group.members, [&](const Instruction* member) {
    return b.CreateBitCast(lanes.vector(member->getOperand(0)), column);
  });
  Value* all = b.CreateShuffleVector(concatenateVectors(b, columns),
                                     createInterleaveMask(lanes.width, columns.size()));
  Value* first = lanes.base(group.members[0]->getOperand(1));
  if (lanes.all_active()) {
    b.CreateAlignedStore(all, first, Align());
    return;
  }
  b.CreateMaskedStore(all, first, Align(),
                      b.CreateShuffleVector(lanes.to_flags(lanes.mask()),
                                            createReplicatedMask(columns.size(), lanes.width)));
}

} // namespace

void emit_group(Lanes& lanes, const AccessGroup& group) {
  isa<LoadInst>(group.leader) ? emit_loads(lanes, group) : emit_stores(lanes, group);
}

} // namespace mekc::cpugen::gang
