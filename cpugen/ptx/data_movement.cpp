// Moves, loads, stores, atomics and special registers.
#include "cpugen/ptx/numbers.h"

namespace mekc::cpugen::ptx {
namespace {

bool names_shared_space(Operation& op) { return !op.one_of({"shared", "shared::cta"}).empty(); }

/// An address in shared memory may have been cut to its low 32 bits.
Value* shared_pointer(Builder& b, Value* address) {
  Value* base = read_context(b, Field::shared);
  Value* offset = b.CreateSub(coerce(b, address, b.getInt32Ty()), coerce(b, base, b.getInt32Ty()));
  return b.CreatePtrAdd(base, b.CreateSExt(offset, b.getInt64Ty()));
}

Value* address(Operation& op) {
  op.ignore_modifiers_starting_with({"global", "const", "local", "L1::", "L2::"});
  op.has("nc");
  op.one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  op.one_of({"cta", "gpu", "sys"});
  if (names_shared_space(op)) return shared_pointer(op.b, op.raw_input(0));
  return op.input(0, op.b.getPtrTy());
}

/// Whether another thread may be changing the location.
bool is_strong(Operation& op) {
  op.has("weak");
  op.has("mmio");
  return !op.one_of({"volatile", "relaxed", "acquire", "release", "acq_rel", "cv", "cg"}).empty();
}

unsigned vector_length(Operation& op) { return op.has("v4") ? 4 : op.has("v2") ? 2 : 1; }

/// The type that moves a strong access of this many bits in one piece. x86 does that for an aligned
/// 16-byte vector, but would split an i128.
Type* indivisible_type(Builder& b, unsigned bits) {
  if (bits <= 64) return b.getIntNTy(bits);
  return FixedVectorType::get(b.getInt64Ty(), bits / 64);
}

Results load(Operation& op) {
  Builder& b = op.b;
  Value* pointer = address(op);
  Type* type = op.type().storage(b);
  const unsigned count = vector_length(op), bits = type->getPrimitiveSizeInBits();
  Results values;
  if (!is_strong(op)) {
    for (unsigned index = 0; index < count; ++index)
      values.push_back(b.CreateLoad(type, b.CreateConstGEP1_32(type, pointer, index)));
    return values;
  }
  Value* whole = b.CreateBitCast(b.CreateLoad(indivisible_type(b, bits * count), pointer, true),
                                 b.getIntNTy(bits * count));
  if (op.has("acquire")) b.CreateFence(AtomicOrdering::Acquire, SyncScope::SingleThread);
  for (unsigned index = 0; index < count; ++index)
    values.push_back(coerce(b, b.CreateLShr(whole, index * bits), type));
  return values;
}

void store(Operation& op) {
  Builder& b = op.b;
  Value* pointer = address(op);
  Results values;
  for (unsigned index = 0; index < vector_length(op); ++index)
    values.push_back(op.input(index + 1));
  if (!is_strong(op)) {
    for (const auto [index, value] : enumerate(values))
      b.CreateStore(value, b.CreateConstGEP1_32(value->getType(), pointer, index));
    return;
  }
  if (op.has("release")) b.CreateFence(AtomicOrdering::Release, SyncScope::SingleThread);
  Value* whole = pack(b, values);
  b.CreateStore(
      b.CreateBitCast(whole, indivisible_type(b, whole->getType()->getPrimitiveSizeInBits())),
      pointer, true);
}

Value* atomic(Operation& op) {
  Builder& b = op.b;
  constexpr AtomicOrdering ordering = AtomicOrdering::SequentiallyConsistent;
  const NumberType type = op.type();
  Value* pointer = address(op);
  is_strong(op);
  // This keeps gang code from deferring earlier atomics past it.
  if (op.has("release") || op.has("acq_rel"))
    b.CreateFence(AtomicOrdering::Release, SyncScope::SingleThread);
  op.has("noftz");
  if (type.bits > 64) op.refuse();
  if (op.has("cas"))
    return b.CreateExtractValue(
        b.CreateAtomicCmpXchg(pointer, op.input(1), op.input(2), {}, ordering, ordering), 0);
  const AtomicRMWInst::BinOp operation =
      StringSwitch<AtomicRMWInst::BinOp>(
          op.one_of({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch"}))
          .Case("add", type.is_float() ? AtomicRMWInst::FAdd : AtomicRMWInst::Add)
          .Case("min", type.is_signed() ? AtomicRMWInst::Min : AtomicRMWInst::UMin)
          .Case("max", type.is_signed() ? AtomicRMWInst::Max : AtomicRMWInst::UMax)
          .Case("and", AtomicRMWInst::And)
          .Case("or", AtomicRMWInst::Or)
          .Case("xor", AtomicRMWInst::Xor)
          .Case("inc", AtomicRMWInst::UIncWrap)
          .Case("dec", AtomicRMWInst::UDecWrap)
          .Default(AtomicRMWInst::Xchg);
  if (type.is_float() && operation != AtomicRMWInst::FAdd) op.refuse();
  if (!type.is_float() || type.bits > 16)
    return b.CreateAtomicRMW(operation, pointer, op.input(1), {}, ordering);
  // PTX makes only each half of a pair atomic.
  Type* half = type.kind == NumberType::Kind::ieee ? b.getHalfTy() : b.getBFloatTy();
  Results old;
  for (unsigned index = 0; index < type.count; ++index)
    old.push_back(b.CreateAtomicRMW(operation, b.CreateConstGEP1_32(half, pointer, index),
                                    coerce(b, b.CreateLShr(op.input(1), 16 * index), half), {},
                                    ordering));
  return pack(b, old);
}

Results move(Operation& op) {
  Builder& b = op.b;
  const unsigned bits = op.type().bits;
  Results parts;
  if (op.input_count() > 1) {
    for (unsigned index = 0; index < op.input_count(); ++index)
      parts.push_back(op.input(index, b.getIntNTy(bits / op.input_count())));
    return {pack(b, parts)};
  }
  if (op.result_count == 1) return {op.input(0)};
  const unsigned part_bits = bits / op.result_count;
  for (unsigned index = 0; index < op.result_count; ++index)
    parts.push_back(b.CreateTrunc(b.CreateLShr(op.input(0, b.getIntNTy(bits)), index * part_bits),
                                  b.getIntNTy(part_bits)));
  return parts;
}

Value* is_in_space(Operation& op) {
  Builder& b = op.b;
  const auto ask = [&](StringRef service) {
    return b.CreateIsNotNull(call_service(b, service, b.getInt32Ty(), {op.input(0, b.getPtrTy())}));
  };
  if (names_shared_space(op)) return ask("is_shared");
  if (op.has("global")) return ask("is_global");
  if (op.has("local")) return b.CreateNot(b.CreateOr(ask("is_shared"), ask("is_global")));
  op.refuse();
}

/// `cp.async` completes at once, so there is nothing to wait for.
void copy_async(Operation& op) {
  Builder& b = op.b;
  if (!op.has("async")) op.refuse();
  if (!op.one_of({"commit_group", "wait_group", "wait_all"}).empty()) return;
  Value* target = address(op);
  Value* copied = op.word(2);
  // Before a cache policy may come the source's size, or a predicate that makes it empty.
  if (op.input_count() - op.has("L2::cache_hint") > 3) {
    b.CreateMemSet(target, b.getInt8(0), copied, Align(4));
    copied = op.raw_input(3)->getType()->isIntegerTy(1)
                 ? b.CreateSelect(op.flag(3), b.getInt32(0), copied)
                 : op.word(3);
  }
  b.CreateMemCpy(target, Align(4), op.input(1, b.getPtrTy()), Align(4), copied);
}

Value* lane_mask(Builder& b, StringRef relation) {
  Value* own = b.CreateShl(b.getInt32(1), read_lane(b));
  Value* below = b.CreateSub(own, b.getInt32(1));
  if (relation == "eq") return own;
  Value* mask = relation == "lt" || relation == "ge" ? below : b.CreateOr(below, own);
  return relation.starts_with("g") ? b.CreateNot(mask) : mask;
}

} // namespace

std::optional<Results> emit_data_movement(Operation& op) {
  const StringRef opcode = op.opcode();
  if (opcode == "mov") return move(op);
  if (opcode == "ld" || opcode == "ldu") return load(op);
  if (opcode == "atom" || opcode == "red") return Results{atomic(op)};
  if (opcode == "isspacep") return Results{is_in_space(op)};
  if (opcode == "cvta") {
    const bool to_generic = !op.has("to");
    op.one_of({"global", "const", "local", "param"});
    return Results{names_shared_space(op) && to_generic ? shared_pointer(op.b, op.raw_input(0))
                                                        : op.raw_input(0)};
  }
  if (opcode == "st") {
    store(op);
  } else if (opcode == "cp") {
    copy_async(op);
  } else if (is_contained({"prefetch", "prefetchu", "pmevent"}, opcode)) {
    op.ignore_modifiers_starting_with({""});
  } else {
    return std::nullopt;
  }
  return Results{};
}

Value* special_register(Builder& b, StringRef name) {
  const auto [family, axis] = name.split('.');
  const std::optional<Field> field = StringSwitch<std::optional<Field>>(family)
                                         .Case("tid", Field::thread)
                                         .Case("ntid", Field::block_size)
                                         .Case("ctaid", Field::block)
                                         .Case("nctaid", Field::grid_size)
                                         .Default(std::nullopt);
  if (field && is_contained({"x", "y", "z"}, axis)) {
    auto* read = cast<CallInst>(read_context(b, along(*field, axis[0] - 'x')));
    const bool within_block = field == Field::thread || field == Field::block_size;
    read->getCalledFunction()->addRangeRetAttr(ConstantRange(
        APInt(32, family.starts_with("n") ? 1 : 0), APInt(32, within_block ? 1025 : 1U << 31)));
    return read;
  }
  if (name == "laneid") return read_lane(b);
  if (name == "warpid") return b.CreateUDiv(thread_rank(b), b.getInt32(format::warp_size));
  if (is_contained({"warpsize", "WARP_SZ", "nwarpid"}, name)) return b.getInt32(format::warp_size);
  if (name.consume_front("lanemask_") || name.consume_front("lanemask.")) return lane_mask(b, name);
  if (name == "dynamic_smem_size") return read_context(b, Field::dynamic_shared_bytes);
  if (is_contained({"clock", "clock64", "globaltimer", "globaltimer_lo", "globaltimer.lo"}, name))
    return call_service(b, "nanoseconds", b.getInt64Ty(), {});
  // Cooperative groups finds the grid's workspace in these two.
  if (name == "envreg1" || name == "envreg2")
    return b.CreateLShr(coerce(b, read_context(b, Field::grid_workspace), b.getInt64Ty()),
                        name == "envreg1" ? 32 : 0);
  throw Unsupported{"the special register %" + name.str()};
}

} // namespace mekc::cpugen::ptx
