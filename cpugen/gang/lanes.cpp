#include "cpugen/gang/lanes.h"

#include "cpugen/gang/instructions.h"

namespace mekc::cpugen::gang {
namespace {

/// A store that straddles two cache lines cannot be forwarded to the loads of its lanes.
constexpr Align vector_alignment = Align::Constant<64>();

/// Vectors of odd integers, such as i1, are packed in memory. Arrays of them are not.
Type* addressable(Type* type) {
  if (!type->isIntegerTy()) return type;
  return Type::getIntNTy(type->getContext(),
                         std::max<unsigned>(8, PowerOf2Ceil(type->getIntegerBitWidth())));
}

/// Whether a scalar access does this for nothing, so that a narrower operand can be spilled.
bool folds_into_address(const Instruction& instruction, const Shapes& shapes) {
  if (isa<ZExtInst, SExtInst, AddrSpaceCastInst>(instruction)) return true;
  const auto* address = dyn_cast<GetElementPtrInst>(&instruction);
  return address && count_if(address->operand_values(), [&](const Value* operand) {
                      return !shapes.of(operand).is_uniform();
                    }) == 1;
}

/// Whether each lane can make this load just before `user` writes to shared memory. That saves
/// the way through a vector and the stack.
bool can_load_late(const Instruction& instruction, const Instruction& user, const Shapes& shapes) {
  const auto* load = dyn_cast<LoadInst>(&instruction);
  if (!load || !load->isSimple() || shapes.of(load->getOperand(0)).varying ||
      !isa<StoreInst, AtomicRMWInst>(user) ||
      !points_to_shared(user.getOperand(isa<StoreInst>(user) ? 1 : 0)))
    return false;
  // The host cannot pass an address in shared memory.
  const auto* array = dyn_cast<Instruction>(getUnderlyingObject(load->getOperand(0), 0));
  if (!array || !reads_parameter(*array)) return false;
  // If it were made twice, it might see two values.
  for (const Instruction* step = load; step != &user; step = step->user_back())
    if (!step->hasOneUse()) return false;
  return std::none_of(load->getIterator(), user.getIterator(),
                      [](const Instruction& other) { return other.mayWriteToMemory(); });
}

} // namespace

std::uint64_t FrameLayout::reserve(std::uint64_t bytes, Align alignment) {
  widest = std::max(widest, alignment);
  end = alignTo(end, alignment) + bytes;
  return end - bytes;
}

Lanes::Lanes(Builder& builder, const Analysis& analysis, const Surroundings& surroundings,
             FrameLayout& frame, bool has_avx512)
    : b(builder), analysis(analysis), shapes(analysis.shapes), surroundings(surroundings),
      width(analysis.width), has_avx512(has_avx512), gang_start_(builder.GetInsertBlock()),
      kept_(analysis.rounds.kept), frame_(frame) {}

void Lanes::start_block(BasicBlock* block, Value* mask) {
  b.SetInsertPoint(block);
  mask_ = mask;
  local_.clear();
}

BasicBlock* Lanes::new_block() {
  return BasicBlock::Create(b.getContext(), "", gang_start_->getParent());
}

Value* Lanes::to_flags(Value* mask) {
  if (has_avx512)
    return b.CreateBitCast(b.CreateTrunc(mask, b.getIntNTy(width)), widen(b.getInt1Ty()));
  // Otherwise LLVM turns that bitcast into one insertion for each lane.
  Constant* bits = ConstantVector::get(map_to_vector(
      seq(width), [&](unsigned lane) -> Constant* { return b.getInt32(1U << lane); }));
  return b.CreateICmpEQ(b.CreateAnd(splat(mask), bits), bits);
}

Value* Lanes::to_mask(Value* flags) {
  // An idle lane may hold poison, which must not spread to the other bits.
  return b.CreateZExt(b.CreateBitCast(b.CreateFreeze(flags), b.getIntNTy(width)), b.getInt32Ty());
}

Type* Lanes::widen(Type* type) const {
  if (!type->isStructTy()) return FixedVectorType::get(type, width);
  return StructType::get(type->getContext(), map_to_vector(type->subtypes(), [&](Type* field) {
                           return widen(field);
                         }));
}

template <class Field>
Value* Lanes::build_struct(Type* type, Field field) {
  Value* built = PoisonValue::get(type);
  for (unsigned index = 0; index < type->getStructNumElements(); ++index)
    built = b.CreateInsertValue(built, field(index), index);
  return built;
}

Value* Lanes::splat(Value* scalar) {
  if (!scalar->getType()->isStructTy()) return b.CreateVectorSplat(width, scalar);
  return build_struct(widen(scalar->getType()),
                      [&](unsigned index) { return splat(b.CreateExtractValue(scalar, index)); });
}

Value* Lanes::select(Value* flags, Value* chosen, Value* other) {
  if (!chosen->getType()->isStructTy()) return b.CreateSelect(flags, chosen, other);
  return build_struct(chosen->getType(), [&](unsigned index) {
    return select(flags, b.CreateExtractValue(chosen, index), b.CreateExtractValue(other, index));
  });
}

Value* Lanes::spread(Value* base, std::int64_t stride, Value* lane) {
  if (stride == 0) return lane ? base : splat(base);
  const bool is_pointer = base->getType()->isPointerTy();
  Type* type = is_pointer ? b.getInt64Ty() : base->getType();
  Value* offset = nullptr;
  if (lane) {
    offset = b.CreateMul(b.CreateZExtOrTrunc(lane, type), ConstantInt::getSigned(type, stride));
  } else {
    offset = ConstantVector::get(map_to_vector(seq<std::int64_t>(width), [&](std::int64_t index) {
      return ConstantInt::getSigned(type, index * stride);
    }));
  }
  return is_pointer ? b.CreatePtrAdd(base, offset) : b.CreateAdd(lane ? base : splat(base), offset);
}

Value* Lanes::stack_slot(Type* type) {
  BasicBlock& entry = gang_start_->getParent()->getEntryBlock();
  AllocaInst* slot = Builder(&entry, entry.begin()).CreateAlloca(type);
  slot->setAlignment(vector_alignment);
  return slot;
}

Value* Lanes::frame_slot(std::uint64_t bytes, Align alignment) {
  return in_frame(frame_.reserve(bytes, alignment));
}

Value* Lanes::in_frame(std::uint64_t offset) {
  return Builder(gang_start_, gang_start_->begin())
      .CreatePtrAdd(surroundings.frame, b.getInt64(offset));
}

Value* Lanes::slot(const Value* original, bool is_vector) {
  Value*& found = is_vector ? slots_[original].vector : slots_[original].base;
  if (found) return found;
  Type* type = is_vector ? widen(original->getType()) : original->getType();
  const DataLayout& layout = gang_start_->getDataLayout();
  if (!kept_.contains(original)) return found = stack_slot(type);
  const auto [place, is_new] = frame_.offsets.try_emplace({original, is_vector});
  if (is_new)
    place->second = frame_.reserve(layout.getTypeAllocSize(type), layout.getABITypeAlign(type));
  return found = in_frame(place->second);
}

Value* Lanes::base(Value* original) {
  if (isa<Argument>(original)) return surroundings.parameters;
  if (!isa<Instruction>(original)) return original;
  if (Value* known = local_[original].base) return known;
  return local_[original].base = b.CreateLoad(original->getType(), slot(original, false));
}

Value* Lanes::vector(Value* original) {
  if (Value* known = local_[original].vector) return known;
  if (Constant* known = frame_.constant_vectors.lookup(original)) return known;
  Value* built = shapes.has_vector(original)
                     ? b.CreateLoad(widen(original->getType()), slot(original, true))
                     : spread(base(original), shapes.of(original).stride);
  return local_[original].vector = built;
}

Value* Lanes::in_side_branch(function_ref<Value*()> emit) {
  auto known = local_;
  Value* result = emit();
  local_ = std::move(known);
  return result;
}

void Lanes::define(Instruction& original, Forms forms) {
  local_[&original] = forms;
  if (auto* constant = dyn_cast_or_null<Constant>(forms.vector)) {
    frame_.constant_vectors[&original] = constant;
    forms.vector = nullptr;
  }
  if (!original.isUsedOutsideOfBlock(original.getParent())) return;
  if (forms.base) b.CreateStore(forms.base, slot(&original, false));
  if (forms.vector) b.CreateStore(forms.vector, slot(&original, true));
}

Forms Lanes::incoming(const PHINode& phi, const BasicBlock* from) {
  Value* value = phi.getIncomingValueForBlock(from);
  return {shapes.of(&phi).varying ? nullptr : base(value),
          shapes.has_vector(&phi) ? vector(value) : nullptr};
}

void Lanes::assign(const PHINode& phi, Forms forms, Value* mask) {
  if (forms.base) b.CreateStore(forms.base, slot(&phi, false));
  if (!forms.vector) return;
  Value* place = slot(&phi, true);
  if (mask)
    forms.vector =
        select(to_flags(mask), forms.vector, b.CreateLoad(forms.vector->getType(), place));
  b.CreateStore(forms.vector, place);
}

void Lanes::forget(const PHINode& phi) {
  if (shapes.of(&phi).varying && !kept_.contains(&phi))
    b.CreateStore(Constant::getNullValue(widen(phi.getType())), slot(&phi, true));
}

Value* Lanes::scratch(unsigned& taken) {
  constexpr unsigned widest_element_bytes = 32;
  if (taken == scratch_.size())
    scratch_.push_back(stack_slot(ArrayType::get(b.getInt8Ty(), widest_element_bytes * width)));
  return scratch_[taken++];
}

std::function<Value*(Value*)> Lanes::spill(Value* vector, Type* element, unsigned& taken) {
  if (element->isStructTy()) {
    SmallVector<std::function<Value*(Value*)>> fields;
    for (const auto [index, field] : enumerate(element->subtypes()))
      fields.push_back(spill(b.CreateExtractValue(vector, index), field, taken));
    return [=, this](Value* lane) {
      return build_struct(element, [&](unsigned index) { return fields[index](lane); });
    };
  }
  Type* stored = addressable(element);
  Value* place = scratch(taken);
  b.CreateAlignedStore(b.CreateZExt(vector, widen(stored)), place, vector_alignment);
  return [=, this](Value* lane) {
    return b.CreateTrunc(b.CreateLoad(stored, b.CreateGEP(stored, place, lane)), element);
  };
}

std::function<Value*(Value*)> Lanes::spill(Value* vector) {
  unsigned taken = 0;
  return spill(vector, vector->getType()->getScalarType(), taken);
}

/// Stores one lane's result, and loads all of them in `after`.
Value* Lanes::collect(Value* result, Value* lane, BasicBlock* after, unsigned& taken) {
  Type* element = result->getType();
  Builder later(after);
  if (element->isStructTy()) {
    Value* built = PoisonValue::get(widen(element));
    for (unsigned index = 0; index < element->getStructNumElements(); ++index)
      built = later.CreateInsertValue(
          built, collect(b.CreateExtractValue(result, index), lane, after, taken), index);
    return built;
  }
  Type* stored = addressable(element);
  Value* place = scratch(taken);
  b.CreateStore(b.CreateZExt(result, stored), b.CreateGEP(stored, place, lane));
  return later.CreateTrunc(later.CreateAlignedLoad(widen(stored), place, vector_alignment),
                           widen(element));
}

std::function<Value*(Value*)> Lanes::lane_reader(const Use& use, const Instruction& user,
                                                 unsigned& taken) {
  if (const Shape shape = shapes.of(use); !shape.varying && (shape.exact || is_address(use)))
    return
        [this, first = base(use), shape](Value* lane) { return spread(first, shape.stride, lane); };
  const auto* source = cast<Instruction>(use);
  if (source->getParent() != user.getParent() || !shapes.of(use).varying ||
      !(folds_into_address(*source, shapes) || can_load_late(*source, user, shapes)))
    return spill(vector(use), use->getType(), taken);
  SmallVector<std::function<Value*(Value*)>> readers;
  for (const Use& operand : source->operands())
    readers.push_back(lane_reader(operand, user, taken));
  return [=, this](Value* lane) {
    return copy_with(b, *source,
                     map_to_vector(readers, [&](const auto& read) { return read(lane); }));
  };
}

Value* Lanes::for_each_lane(Instruction& original, function_ref<Value*(ArrayRef<Value*>)> body) {
  unsigned taken = 0;
  SmallVector<std::function<Value*(Value*)>> readers;
  for (const Use& use : original.operands()) readers.push_back(lane_reader(use, original, taken));
  BasicBlock *before = b.GetInsertBlock(), *loop = new_block(), *after = new_block();
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  // With all lanes active this counts them. Otherwise it holds those that are left.
  PHINode* progress = b.CreatePHI(b.getInt32Ty(), 2);
  progress->addIncoming(all_active() ? b.getInt32(0) : mask(), before);
  Value* lane = b.CreateZExt(
      all_active() ? progress : b.CreateBinaryIntrinsic(Intrinsic::cttz, progress, b.getTrue()),
      b.getInt64Ty());

  const auto run = [&](Value* which) {
    return body(map_to_vector(readers, [&](const auto& read) { return read(which); }));
  };
  // Counting would take as long as a store does.
  const bool counts_in_shared =
      isa<AtomicRMWInst>(original) && points_to_shared(original.getOperand(0));
  const unsigned most_per_turn = counts_in_shared ? width : 8;
  const unsigned per_turn = all_active() && original.use_empty() && !isa<CallInst>(original)
                                ? std::min(width, most_per_turn)
                                : 1;
  Value* result = run(lane);
  for (unsigned extra = 1; extra < per_turn; ++extra) run(b.CreateAdd(lane, b.getInt64(extra)));
  Value* results = original.use_empty() ? nullptr : collect(result, lane, after, taken);

  Value* next = all_active() ? b.CreateNUWAdd(progress, b.getInt32(per_turn))
                             : b.CreateAnd(progress, b.CreateSub(progress, b.getInt32(1)));
  progress->addIncoming(next, b.GetInsertBlock());
  b.CreateCondBr(b.CreateICmpEQ(next, b.getInt32(all_active() ? width : 0)), after, loop);
  b.SetInsertPoint(after);
  return results;
}

} // namespace mekc::cpugen::gang
