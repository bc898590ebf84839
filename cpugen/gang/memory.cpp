// Loads, stores and atomics of a gang.
#include "cpugen/device_ops.h"
#include "cpugen/gang/instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Transforms/Utils/LowerAtomic.h>

namespace mekc::cpugen::gang {
namespace {

/// Up to this many elements apart, it pays to load the gaps too.
constexpr std::int64_t max_interleaving = 4;

class Access {
public:
  Access(Lanes& lanes, Instruction& original)
      : lanes_(lanes), b_(lanes.b), original_(original),
        pointer_(getLoadStorePointerOperand(&original)), type_(getLoadStoreType(&original)),
        size_(original.getDataLayout().getTypeAllocSize(type_)), shape_(lanes.shapes.of(pointer_)) {
  }

  /// Returns the loaded vector.
  Value* emit() {
    if (!has_vector_instructions()) return emit_per_lane(lanes_, original_);
    if (!shape_.varying && std::abs(shape_.stride) == size_)
      return consecutive(lanes_.base(pointer_), shape_.stride < 0);
    if (!shape_.varying) return strided();
    const auto index = single_index();
    return index ? consecutive_if_possible(*index) : scattered();
  }

private:
  /// A varying address that moves by one element when this value goes up by one.
  struct Index {
    GetElementPtrInst* address;
    unsigned operand;
    CastInst* extension;
  };

  bool loads() const { return isa<LoadInst>(original_); }
  Value* stored() { return lanes_.vector(original_.getOperand(0)); }

  /// No other host thread sees such memory, and it has margins, so idle lanes may touch it too.
  bool is_private_to_worker() const {
    return points_to_shared(pointer_) || isa<AllocaInst>(getUnderlyingObject(pointer_, 0));
  }

  bool has_vector_instructions() const {
    return !original_.isAtomic() && !type_->isStructTy() && size_ <= 8 &&
           original_.getDataLayout().getTypeSizeInBits(type_) == static_cast<unsigned>(size_) * 8 &&
           (lanes_.all_active() || size_ >= 4 || is_private_to_worker());
  }

  /// The following blocks usually continue each row.
  void prefetch_beyond(Value* first) {
    constexpr std::int64_t line = 64, distance = 128;
    for (std::int64_t offset = 0; offset < size_ * lanes_.width; offset += line)
      b_.CreateIntrinsic(b_.getVoidTy(), Intrinsic::prefetch,
                         {b_.CreatePtrAdd(first, b_.getInt64(distance + offset)), b_.getInt32(0),
                          b_.getInt32(2), b_.getInt32(1)});
  }

  Value* consecutive(Value* first, bool descending) {
    const auto ordered = [&](Value* vector) {
      return descending ? b_.CreateVectorReverse(vector) : vector;
    };
    if (descending) first = lanes_.spread(first, -size_, b_.getInt32(lanes_.width - 1));
    if (lanes_.prefetches && lanes_.all_active() && may_be_global(pointer_)) prefetch_beyond(first);
    Type* vector = lanes_.widen(type_);
    if (lanes_.all_active() && loads())
      return ordered(b_.CreateAlignedLoad(vector, first, Align()));
    if (lanes_.all_active()) return b_.CreateAlignedStore(ordered(stored()), first, Align());
    Value* flags = ordered(lanes_.to_flags(lanes_.mask()));
    if (is_private_to_worker()) {
      Value* old = b_.CreateAlignedLoad(vector, first, Align());
      if (loads()) return ordered(old);
      return b_.CreateAlignedStore(b_.CreateSelect(flags, ordered(stored()), old), first, Align());
    }
    if (!loads()) return b_.CreateMaskedStore(ordered(stored()), first, Align(), flags);
    return ordered(
        b_.CreateMaskedLoad(vector, first, Align(), flags, Constant::getNullValue(vector)));
  }

  Value* strided() {
    if (!loads() || !lanes_.all_active()) return emit_per_lane(lanes_, original_);
    Value* first = lanes_.base(pointer_);
    const unsigned half = lanes_.width / 2;
    if (const std::int64_t step = shape_.stride / size_;
        shape_.stride % size_ == 0 && step > 1 && step <= max_interleaving) {
      // The second load ends at the last lane's element, so neither leaves the array.
      Type* span = FixedVectorType::get(type_, half * step);
      Value* second = b_.CreateConstGEP1_64(type_, first, (half - 1) * step + 1);
      SmallVector<int> picks(createStrideMask(0, step, half));
      picks.append(createStrideMask((half + 1) * step - 1, step, half));
      Value* low = b_.CreateAlignedLoad(span, first, Align());
      return b_.CreateShuffleVector(low, b_.CreateAlignedLoad(span, second, Align()), picks);
    }
    Value* vector = PoisonValue::get(lanes_.widen(type_));
    for (unsigned lane = 0; lane < lanes_.width; ++lane) {
      Value* address = lanes_.spread(first, shape_.stride, b_.getInt32(lane));
      vector = b_.CreateInsertElement(vector, b_.CreateAlignedLoad(type_, address, Align()), lane);
    }
    return vector;
  }

  Value* scattered() {
    if (!loads() || !lanes_.all_active()) return emit_per_lane(lanes_, original_);
    return b_.CreateMaskedGather(lanes_.widen(type_), lanes_.vector(pointer_), Align());
  }

  std::optional<Index> single_index() const {
    auto* address = dyn_cast<GetElementPtrInst>(pointer_);
    if (!address || address->getParent() != original_.getParent() ||
        original_.getDataLayout().getTypeAllocSize(address->getResultElementType()) !=
            static_cast<unsigned>(size_) ||
        !all_of(drop_end(address->operands()),
                [&](Value* operand) { return lanes_.shapes.of(operand).is_uniform(); }))
      return std::nullopt;
    const unsigned last = address->getNumOperands() - 1;
    if (!lanes_.shapes.of(address->getOperand(last)).varying) return std::nullopt;
    auto* extension = dyn_cast<CastInst>(address->getOperand(last));
    const bool from_32_bits = isa_and_present<ZExtInst, SExtInst>(extension) &&
                              extension->getParent() == original_.getParent() &&
                              extension->getSrcTy()->isIntegerTy(32);
    return Index{address, last, from_32_bits ? extension : nullptr};
  }

  /// Clamped, wrapped and divided indices are consecutive nearly everywhere.
  Value* consecutive_if_possible(Index index) {
    Value* indices = lanes_.vector(index.extension ? index.extension->getOperand(0)
                                                   : index.address->getOperand(index.operand));
    auto operands = map_to_vector(drop_end(index.address->operands()),
                                  [&](Value* operand) { return lanes_.base(operand); });
    if (!loads()) stored(); // Both branches use it.
    Value* first = b_.CreateFreeze(b_.CreateExtractElement(indices, std::uint64_t{0}));
    Value* misplaced = lanes_.to_mask(b_.CreateICmpNE(indices, lanes_.spread(first, 1)));
    Value* in_order = b_.CreateIsNull(b_.CreateAnd(misplaced, lanes_.mask()));
    if (index.extension) // Neither kind of extension wraps below this.
      in_order =
          b_.CreateAnd(in_order, b_.CreateICmpULT(first, b_.getInt32(INT32_MAX - lanes_.width)));
    BasicBlock *fast = lanes_.new_block(), *slow = lanes_.new_block(), *after = lanes_.new_block();
    b_.CreateCondBr(in_order, fast, slow);

    b_.SetInsertPoint(fast);
    operands.push_back(index.extension ? copy_with(b_, *index.extension, first) : first);
    Value* quick = consecutive(copy_with(b_, *index.address, operands), false);
    b_.CreateBr(after);
    b_.SetInsertPoint(slow);
    Value* general = scattered();
    slow = b_.CreateBr(after)->getParent();
    b_.SetInsertPoint(after);
    if (!loads()) return nullptr;
    PHINode* result = b_.CreatePHI(quick->getType(), 2);
    result->addIncoming(quick, fast);
    result->addIncoming(general, slow);
    return result;
  }

  Lanes& lanes_;
  Builder& b_;
  Instruction& original_;
  Value* pointer_;
  Type* type_;
  std::int64_t size_;
  Shape shape_;
};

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

Value* emit_load(Lanes& lanes, LoadInst& load) { return Access(lanes, load).emit(); }

void emit_store(Lanes& lanes, StoreInst& store) { Access(lanes, store).emit(); }

Value* emit_atomic(Lanes& lanes, AtomicRMWInst& atomic) {
  Builder& b = lanes.b;
  // One host thread runs the whole block, so shared memory needs no locked instructions.
  const auto update = [&](ArrayRef<Value*> operands) -> Value* {
    if (!points_to_shared(atomic.getPointerOperand())) return copy_with(b, atomic, operands);
    Value* old = b.CreateLoad(atomic.getType(), operands[0]);
    b.CreateStore(buildAtomicRMWValue(atomic.getOperation(), b, old, operands[1]), operands[0]);
    return old;
  };
  if (atomic.use_empty() && lanes.shapes.of(atomic.getPointerOperand()).is_uniform())
    if (Value* operand = combined_operand(lanes, atomic))
      return update({lanes.base(atomic.getPointerOperand()), operand}), nullptr;
  return lanes.for_each_lane(atomic, update);
}

void emit_copy(Lanes& lanes, MemCpyInst& copy) {
  const auto* length = dyn_cast<ConstantInt>(copy.getLength());
  const auto is_dense = [&](const Value* pointer) {
    const Shape shape = lanes.shapes.of(pointer);
    return !shape.varying && shape.stride == length->getSExtValue();
  };
  if (!lanes.all_active() || !length || !is_dense(copy.getRawDest()) ||
      !is_dense(copy.getRawSource())) {
    emit_per_lane(lanes, copy);
    return;
  }
  Value* target = lanes.base(copy.getRawDest());
  lanes.b.CreateMemMove(target, Align(), lanes.base(copy.getRawSource()), Align(),
                        length->getZExtValue() * lanes.width);
}

} // namespace mekc::cpugen::gang
