// Loads and stores of a gang.
#include "cpugen/gang/instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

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
      return consecutive(lanes_.base(pointer_), own_mask(), shape_.stride < 0);
    if (!shape_.varying) return strided();
    const Spread spread = likely_spread(pointer_, lanes_.shapes);
    const bool likely_together = spread.kind == Spread::even && spread.stride == 0 && loads();
    const bool likely_consecutive = spread.kind == Spread::even && spread.stride == size_;
    if (likely_together) return together_if_possible(positions());
    // Lists of indices are often in order, but only a narrow test is worth that chance.
    if (likely_consecutive || (spread.kind == Spread::unknown && single_index()))
      return consecutive_if_possible(positions(), likely_consecutive && spread.wraps);
    return scattered();
  }

private:
  /// Numbers that are as narrow as possible, and stand for the lanes' addresses.
  struct Positions {
    Value* vector;
    Value* shift;      ///< Added to all lanes. Without it, the rows of a stencil share one test.
    std::int64_t step; ///< From one element to the next.
    std::function<Value*(Value*)> address;
    /// If set, a run must start at or below this, or it might wrap round.
    ConstantInt* limit = nullptr;
    bool is_signed = false;
  };

  /// The lanes that continue the position of the first among some.
  struct Run {
    Value *lanes, *lane, *position;
  };

  /// Null if all lanes are active.
  Value* own_mask() const { return lanes_.all_active() ? nullptr : lanes_.mask(); }
  bool loads() const { return isa<LoadInst>(original_); }
  Value* stored() { return lanes_.vector(original_.getOperand(0)); }

  /// No other host thread sees such memory, and it has margins, so idle lanes may touch it too.
  bool is_private_to_worker() const {
    return points_to_shared(pointer_) || isa<AllocaInst>(getUnderlyingObject(pointer_, 0));
  }

  bool has_vector_instructions() const {
    return !original_.isAtomic() && !type_->isStructTy() && size_ <= 8 &&
           original_.getDataLayout().getTypeSizeInBits(type_) == static_cast<unsigned>(size_) * 8 &&
           (lanes_.all_active() || size_ >= 4 || is_private_to_worker() || lanes_.has_avx512);
  }

  /// The store of a step such as `cells[t] += cells[t + half]`, if this access is part of one.
  /// When few lanes are left, each step reads what the last has just written, and the processor
  /// forwards that only from an unmasked store to a load that lies within it.
  const StoreInst* exchanging_store() const {
    const auto is_run_in_shared = [&](const Instruction& access) {
      const Value* pointer = getLoadStorePointerOperand(&access);
      return pointer && points_to_shared(pointer) &&
             lanes_.shapes.of(pointer).stride == accessed_bytes(access);
    };
    if (!is_run_in_shared(original_)) return nullptr;
    bool has_loaded = false;
    for (const Instruction& access : *original_.getParent()) {
      if (!is_run_in_shared(access)) continue;
      if (has_loaded && isa<StoreInst>(access) && !access.comesBefore(&original_))
        return cast<StoreInst>(&access);
      has_loaded |= isa<LoadInst>(access);
    }
    return nullptr;
  }

  /// Loads the aligned lines that a vector lies in, and shifts it out of them.
  Value* load_through_lines(Value* first) {
    constexpr unsigned word_bytes = 4, words = line_bytes / word_bytes;
    Value* skew = b_.CreateAnd(b_.CreatePtrToInt(first, b_.getInt64Ty()), line_bytes - 1);
    Value* start = b_.CreatePtrAdd(first, b_.CreateNeg(skew));
    Type* line = FixedVectorType::get(b_.getInt32Ty(), words);
    Value* skipped = b_.CreateTrunc(b_.CreateUDiv(skew, b_.getInt64(word_bytes)), b_.getInt32Ty());
    Value* picks = b_.CreateAdd(b_.CreateVectorSplat(words, skipped), b_.CreateStepVector(line));
    const unsigned count = lanes_.width * size_ / line_bytes;
    const auto lines = map_to_vector(seq(count + 1), [&](unsigned index) -> Value* {
      return b_.CreateAlignedLoad(line, b_.CreateConstGEP1_32(line, start, index), Align());
    });
    const auto pieces = map_to_vector(seq(count), [&](unsigned index) -> Value* {
      return b_.CreateIntrinsic(
          Intrinsic::x86_avx512_vpermi2var_d_512,
          {b_.CreateFreeze(lines[index]), picks, b_.CreateFreeze(lines[index + 1])});
    });
    return b_.CreateBitCast(count == 1 ? pieces[0] : concatenateVectors(b_, pieces),
                            lanes_.widen(type_));
  }

  /// `mask` is null for all lanes.
  Value* consecutive(Value* first, Value* mask, bool descending = false) {
    const auto ordered = [&](Value* vector) {
      return descending ? b_.CreateVectorReverse(vector) : vector;
    };
    if (descending) first = lanes_.spread(first, -size_, b_.getInt32(lanes_.width - 1));
    Type* vector = lanes_.widen(type_);
    const StoreInst* exchange = mask && lanes_.has_avx512 ? exchanging_store() : nullptr;
    if (exchange && loads() && exchange->getPointerOperand() != pointer_ && !type_->isPointerTy() &&
        size_ >= 4 && lanes_.width >= 16 && getLoadStoreAlignment(&original_) >= Align(4))
      return load_through_lines(first);
    if (loads() && (!mask || is_private_to_worker()))
      return ordered(b_.CreateAlignedLoad(vector, first, Align()));
    if (!mask) return b_.CreateAlignedStore(ordered(stored()), first, Align());
    Value* flags = ordered(lanes_.to_flags(mask));
    if (loads())
      return ordered(
          b_.CreateMaskedLoad(vector, first, Align(), flags, Constant::getNullValue(vector)));
    if ((lanes_.has_avx512 && !exchange) || !is_private_to_worker())
      return b_.CreateMaskedStore(ordered(stored()), first, Align(), flags);
    // Only if it is volatile does LLVM not make a masked store of this again.
    Value* old = b_.CreateAlignedLoad(vector, first, Align(), exchange != nullptr);
    return b_.CreateAlignedStore(b_.CreateSelect(flags, ordered(stored()), old), first, Align());
  }

  /// Touches the lanes' elements in one long vector, with its gaps masked out.
  Value* masked_strided(unsigned step) {
    SmallVector<int> places(lanes_.width * step, lanes_.width);
    for (unsigned lane = 0; lane < lanes_.width; ++lane) places[lane * step] = lane;
    const auto spaced = [&](Value* vector) {
      return b_.CreateShuffleVector(vector, Constant::getNullValue(vector->getType()), places);
    };
    Value *first = lanes_.base(pointer_), *flags = spaced(lanes_.to_flags(lanes_.mask()));
    if (!loads()) return b_.CreateMaskedStore(spaced(stored()), first, Align(), flags);
    Type* span = FixedVectorType::get(type_, places.size());
    return b_.CreateShuffleVector(b_.CreateMaskedLoad(span, first, Align(), flags),
                                  createStrideMask(0, step, lanes_.width));
  }

  Value* strided() {
    const std::int64_t step = shape_.stride / size_;
    const bool is_close = shape_.stride % size_ == 0 && step > 1 && step <= max_interleaving;
    if (!loads() || !lanes_.all_active())
      return is_close && lanes_.has_avx512 ? masked_strided(step)
                                           : emit_per_lane(lanes_, original_);
    Value* first = lanes_.base(pointer_);
    if (const unsigned half = lanes_.width / 2; is_close) {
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

  /// The address computation, if only its last index varies, and that counts elements.
  GetElementPtrInst* single_index() const {
    auto* address = dyn_cast<GetElementPtrInst>(pointer_);
    const bool fits = address && address->getParent() == original_.getParent() &&
                      original_.getDataLayout().getTypeAllocSize(address->getResultElementType()) ==
                          static_cast<unsigned>(size_) &&
                      all_of(drop_end(address->operands()), [&](Value* operand) {
                        return lanes_.shapes.of(operand).is_uniform();
                      });
    if (!fits) return nullptr;
    auto* extension = dyn_cast<CastInst>(address->getOperand(address->getNumOperands() - 1));
    return isa_and_present<ZExtInst, SExtInst>(extension) &&
                   extension->getParent() == original_.getParent() &&
                   extension->getSrcTy()->isIntegerTy(32) && lanes_.shapes.of(extension).varying
               ? address
               : nullptr;
  }

  /// Splits a sum into a varying term and a scalar.
  std::pair<Value*, Value*> without_uniform_terms(Value* index) {
    auto* sum = dyn_cast<BinaryOperator>(index);
    if (sum && sum->getOpcode() == Instruction::Add && sum->getParent() == original_.getParent()) {
      for (const unsigned side : {0, 1}) {
        if (!lanes_.shapes.of(sum->getOperand(side)).is_uniform()) continue;
        const auto [varying, shift] = without_uniform_terms(sum->getOperand(1 - side));
        return {varying, b_.CreateAdd(shift, lanes_.base(sum->getOperand(side)))};
      }
    }
    return {index, b_.getInt32(0)};
  }

  Positions positions() {
    if (GetElementPtrInst* address = single_index()) {
      auto* extension = cast<CastInst>(address->getOperand(address->getNumOperands() - 1));
      const auto fixed = map_to_vector(drop_end(address->operands()),
                                       [&](Value* operand) { return lanes_.base(operand); });
      const auto address_at = [=, this](Value* index) {
        auto operands = fixed;
        operands.push_back(copy_with(b_, *extension, index));
        return copy_with(b_, *address, operands);
      };
      const bool is_signed = isa<SExtInst>(extension);
      const auto [varying, shift] = without_uniform_terms(extension->getOperand(0));
      return {lanes_.vector(varying),
              shift,
              1,
              address_at,
              b_.getInt32((is_signed ? INT32_MAX : UINT32_MAX) - lanes_.width),
              is_signed};
    }
    if (std::optional<Positions> offsets = offsets_in_shared_memory()) return *offsets;
    return {b_.CreatePtrToInt(lanes_.vector(pointer_), lanes_.widen(b_.getInt64Ty())),
            b_.getInt64(0), size_,
            [this](Value* number) { return b_.CreateIntToPtr(number, pointer_->getType()); }};
  }

  /// Shared memory is small, so 32 bits tell its addresses apart.
  std::optional<Positions> offsets_in_shared_memory() {
    SmallMapVector<Value*, APInt, 4> indices;
    APInt constant(64, 0);
    Value* root = pointer_;
    while (context_field(root) != Field::shared) {
      auto* step = dyn_cast<Instruction>(root);
      auto* address = dyn_cast<GetElementPtrInst>(root);
      if (!step || step->getParent() != original_.getParent() ||
          !(address ? address->collectOffset(original_.getDataLayout(), 64, indices, constant)
                    : isa<AddrSpaceCastInst>(step)))
        return std::nullopt;
      root = step->getOperand(0);
    }
    Value* offsets = lanes_.splat(b_.getInt32(0));
    for (const auto& [index, factor] : indices) {
      Value* narrow = b_.CreateSExtOrTrunc(lanes_.vector(index), offsets->getType());
      offsets =
          b_.CreateAdd(offsets, b_.CreateMul(narrow, lanes_.splat(b_.getInt(factor.trunc(32)))));
    }
    return Positions{offsets, b_.getInt(constant.trunc(32)), size_,
                     [this, start = lanes_.base(root)](Value* offset) {
                       return b_.CreatePtrAdd(start, b_.CreateSExt(offset, b_.getInt64Ty()));
                     }};
  }

  /// `among` must not be empty.
  Run run_of(const Positions& positions, Value* among, std::int64_t step) {
    Value* lane = isa<Constant>(among)
                      ? b_.getInt32(0)
                      : b_.CreateBinaryIntrinsic(Intrinsic::cttz, among, b_.getTrue());
    Value* position = b_.CreateFreeze(b_.CreateExtractElement(positions.vector, lane));
    Value* wanted = lanes_.spread(lanes_.spread(position, -step, lane), step);
    Value* found = b_.CreateAnd(lanes_.to_mask(b_.CreateICmpEQ(positions.vector, wanted)), among);
    return {found, lane, b_.CreateAdd(position, positions.shift)};
  }

  Value* does_not_wrap(const Positions& positions, const Run& run) {
    if (!positions.limit) return b_.getTrue();
    return b_.CreateICmp(positions.is_signed ? CmpInst::ICMP_SLE : CmpInst::ICMP_ULE, run.position,
                         positions.limit);
  }

  Value* access_run(const Positions& positions, const Run& run, Value* mask) {
    return consecutive(lanes_.spread(positions.address(run.position), -size_, run.lane), mask);
  }

  Value* either(Value* condition, function_ref<Value*()> likely, function_ref<Value*()> otherwise) {
    BasicBlock *fast = lanes_.new_block(), *slow = lanes_.new_block(), *after = lanes_.new_block();
    b_.CreateCondBr(condition, fast, slow, MDBuilder(b_.getContext()).createBranchWeights(7, 1));
    const auto arm = [&](BasicBlock* block, function_ref<Value*()> emit) {
      b_.SetInsertPoint(block);
      Value* result = lanes_.in_side_branch(emit);
      return std::pair(result, b_.CreateBr(after)->getParent());
    };
    const std::array arms{arm(fast, likely), arm(slow, otherwise)};
    b_.SetInsertPoint(after);
    // A volatile load may have no use, and then gives no vector where it is made lane by lane.
    if (original_.use_empty()) return nullptr;
    PHINode* result = b_.CreatePHI(lanes_.widen(type_), 2);
    for (const auto [value, block] : arms) result->addIncoming(value, block);
    return result;
  }

  /// Clamped and periodic indices are consecutive nearly everywhere. Where a flat index is cut into
  /// rows, a gang often covers the end of one and the start of the next.
  Value* consecutive_if_possible(const Positions& positions, bool tries_two_runs) {
    const Run first = run_of(positions, lanes_.mask(), positions.step);
    Value *rest = b_.CreateXor(first.lanes, lanes_.mask()),
          *is_sound = does_not_wrap(positions, first);
    const auto in_two_runs = [&] {
      // The first run may have failed only by wrapping round, and left no rest.
      Value* others = b_.CreateSelect(is_sound, rest, lanes_.mask());
      const Run second = run_of(positions, others, positions.step);
      Value* covers = b_.CreateAnd(
          {b_.CreateICmpEQ(second.lanes, rest), is_sound, does_not_wrap(positions, second)});
      return either(
          covers,
          [&] {
            Value* earlier = access_run(positions, first, first.lanes);
            Value* later = access_run(positions, second, second.lanes);
            return loads() ? b_.CreateSelect(lanes_.to_flags(first.lanes), earlier, later)
                           : nullptr;
          },
          [&] { return scattered(); });
    };
    return either(
        b_.CreateAnd(b_.CreateIsNull(rest), is_sound),
        [&] { return access_run(positions, first, own_mask()); },
        [&] { return tries_two_runs ? in_two_runs() : scattered(); });
  }

  /// A quotient of neighbouring indices is nearly always the same.
  Value* together_if_possible(const Positions& positions) {
    const Run run = run_of(positions, lanes_.mask(), 0);
    return either(
        b_.CreateICmpEQ(run.lanes, lanes_.mask()),
        [&] {
          return lanes_.splat(
              b_.CreateAlignedLoad(type_, positions.address(run.position), Align()));
        },
        [&] { return scattered(); });
  }

  Lanes& lanes_;
  Builder& b_;
  Instruction& original_;
  Value* pointer_;
  Type* type_;
  std::int64_t size_;
  Shape shape_;
};

} // namespace

Value* emit_load(Lanes& lanes, LoadInst& load) { return Access(lanes, load).emit(); }

void emit_store(Lanes& lanes, StoreInst& store) { Access(lanes, store).emit(); }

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
