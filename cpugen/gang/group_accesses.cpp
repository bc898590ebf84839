// The loads and stores of an `AccessGroup`.
#include "cpugen/gang/instructions.h"
#include "cpugen/gang/prefetch.h"

#include <llvm/Analysis/VectorUtils.h>

namespace mekc::cpugen::gang {
namespace {

/// The address, if it adds an offset that all lanes share, and that a loop changes, to the lanes'
/// rows.
GetElementPtrInst* place_in_rows(const Lanes& lanes, Instruction& load) {
  auto* sum = dyn_cast<GetElementPtrInst>(load.getOperand(0));
  const Loop* loop = lanes.analysis.loops.getLoopFor(load.getParent());
  const bool fits = sum && loop && sum->getParent() == load.getParent() &&
                    sum->getNumIndices() == 1 && sum->getSourceElementType()->isIntegerTy(8) &&
                    lanes.shapes.of(sum->getPointerOperand()).varying &&
                    lanes.shapes.of(sum->getOperand(1)).is_uniform() &&
                    !loop->isLoopInvariant(sum->getOperand(1));
  return fits ? sum : nullptr;
}

/// The processor's own prefetchers do not keep up with a row for each lane.
void prefetch_rows(Lanes& lanes, Value* offset, function_ref<Value*(Value*)> address_of) {
  constexpr unsigned lines_ahead = 4;
  Builder& b = lanes.b;
  BasicBlock *new_line = lanes.new_block(), *after = lanes.new_block();
  b.CreateCondBr(b.CreateIsNull(b.CreateAnd(offset, line_bytes - 1)), new_line, after);
  b.SetInsertPoint(new_line);
  for (const unsigned lane : seq(lanes.width))
    emit_prefetch(b, address_of(b.getInt64(lane)), lines_ahead * line_bytes, Cache::second_level);
  b.CreateBr(after);
  b.SetInsertPoint(after);
}

/// Sorts pieces of four words by member. Within each 128 bits, that needs only the cheapest
/// shuffles, and the pieces can be loaded straight into their places.
SmallVector<Value*> transpose_quads(Builder& b, ArrayRef<Value*> pieces) {
  const unsigned width = pieces.size();
  const auto zip = [&](Value* x, Value* y, std::array<unsigned, 4> picks) {
    return b.CreateShuffleVector(x, y, map_to_vector(seq(width), [&](unsigned lane) -> int {
                                   const unsigned pick = picks[lane % 4];
                                   return pick / 4 * width + lane / 4 * 4 + pick % 4;
                                 }));
  };
  const auto rows = map_to_vector(seq(4U), [&](unsigned first) {
    return concatenateVectors(
        b, map_to_vector(seq(width / 4), [&](unsigned quad) { return pieces[4 * quad + first]; }));
  });
  SmallVector<Value*> columns;
  for (const unsigned half : {0, 2}) {
    const std::array picks{half, half + 4, half + 1, half + 5};
    Value *upper = b.CreateFreeze(zip(rows[0], rows[1], picks)),
          *lower = b.CreateFreeze(zip(rows[2], rows[3], picks));
    columns.append({zip(upper, lower, {0, 1, 4, 5}), zip(upper, lower, {2, 3, 6, 7})});
  }
  return columns;
}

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
  if (GetElementPtrInst* sum = place_in_rows(lanes, *group.leader); sum && lanes.all_active()) {
    // Taking the rows out of their vector can then leave the loop.
    Value *rows = lanes.vector(sum->getPointerOperand()), *offset = lanes.base(sum->getOperand(1));
    address_of = [&b, rows, offset](Value* lane) {
      return b.CreatePtrAdd(b.CreateExtractElement(rows, lane), offset);
    };
    if (may_be_global(pointer)) prefetch_rows(lanes, offset, address_of);
  } else if (shape.varying || !lanes.all_active()) {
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
  SmallVector<Value*> columns;
  if (padded == 4 && size == 4) {
    columns = transpose_quads(b, pieces);
  } else {
    Value* all = concatenateVectors(b, pieces);
    for (const unsigned index : seq(padded))
      columns.push_back(b.CreateShuffleVector(all, createStrideMask(index, padded, lanes.width)));
  }
  for (const auto [member, column] : zip(group.members, columns))
    lanes.define(*member, {nullptr, b.CreateBitCast(column, lanes.widen(member->getType()))});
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
