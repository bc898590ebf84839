// Barriers, fences and the operations of a warp.
#include "cpugen/ptx/numbers.h"

namespace mekc::cpugen::ptx {
namespace {

Value* ballot(Builder& b, Value* lanes, Value* vote) {
  return call_service(b, "ballot", b.getInt32Ty(), {lanes, b.CreateZExt(vote, b.getInt32Ty())});
}

/// The member mask, which is the last operand, or what older code means by leaving it out.
Value* members(Operation& op) {
  return op.has("sync") ? op.word(op.input_count() - 1) : active_lanes(op.b);
}

Results shuffle(Operation& op) {
  Builder& b = op.b;
  const StringRef mode = op.one_of({"up", "down", "bfly", "idx"});
  Value* lane = read_lane(b);
  Value* operand = b.CreateAnd(op.word(1), 31);
  Value* segment_bits = b.CreateAnd(b.CreateLShr(op.word(2), 8), 31);
  Value* segment = b.CreateAnd(lane, segment_bits);
  const auto in_segment = [&](Value* index) {
    return b.CreateOr(segment, b.CreateAnd(index, b.CreateXor(segment_bits, 31)));
  };
  Value* limit = in_segment(op.word(2));
  Value* source = mode == "up"     ? b.CreateSub(lane, operand)
                  : mode == "down" ? b.CreateAdd(lane, operand)
                  : mode == "bfly" ? b.CreateXor(lane, operand)
                                   : in_segment(operand);
  Value* valid = mode == "up" ? b.CreateICmpSGE(source, limit) : b.CreateICmpSLE(source, limit);
  return {call_service(b, "shuffle", b.getInt32Ty(),
                       {members(op), op.word(0), b.CreateSelect(valid, source, lane)}),
          valid};
}

Value* vote(Operation& op) {
  Builder& b = op.b;
  Value* lanes = members(op);
  if (op.has("ballot")) return ballot(b, lanes, op.flag(0));
  if (op.has("any")) return b.CreateIsNotNull(ballot(b, lanes, op.flag(0)));
  Value* all = b.CreateIsNull(ballot(b, lanes, b.CreateNot(op.flag(0))));
  if (op.one_of({"all", "uni"}) == "all") return all;
  return b.CreateOr(all, b.CreateIsNull(ballot(b, lanes, op.flag(0))));
}

Results match(Operation& op) {
  Builder& b = op.b;
  Value* lanes = members(op);
  Value* equal =
      call_service(b, "match", b.getInt32Ty(), {lanes, b.CreateZExt(op.input(0), b.getInt64Ty())});
  if (op.one_of({"any", "all"}) == "any") return {equal};
  Value* all = b.CreateICmpEQ(equal, ballot(b, lanes, b.getTrue()));
  return {b.CreateSelect(all, lanes, b.getInt32(0)), all};
}

/// `redux`: every member takes in every other member's value.
Value* reduce(Operation& op) {
  Builder& b = op.b;
  if (op.type().is_float()) op.refuse();
  const std::string combine = op.one_of({"add", "min", "max", "and", "or", "xor"}).str() +
                              (op.type().is_signed() ? ".s32" : ".u32");
  Value* lanes = members(op);
  Value* present = ballot(b, lanes, b.getTrue());
  Value* result = op.word(0);
  for (unsigned distance = 1; distance < format::warp_size; ++distance) {
    Value* source = b.CreateXor(read_lane(b), distance);
    Value* other = call_service(b, "shuffle", b.getInt32Ty(), {lanes, op.word(0), source});
    result = b.CreateSelect(b.CreateTrunc(b.CreateLShr(present, source), b.getInt1Ty()),
                            Operation(b, combine, {result, other}).emit()[0], result);
  }
  return result;
}

/// A barrier that also counts votes, in the word at the start of shared memory.
Value* voting_barrier(Operation& op) {
  Builder& b = op.b;
  if (op.input_count() != 2) op.refuse();
  const StringRef kind = op.one_of({"popc", "and", "or"});
  Value* counter = read_context(b, Field::shared);
  Value* vote = kind == "and" ? b.CreateNot(op.flag(1)) : op.flag(1);
  b.CreateAtomicRMW(AtomicRMWInst::Add, counter, b.CreateZExt(vote, b.getInt32Ty()), {},
                    AtomicOrdering::Monotonic);
  block_barrier(b);
  Value* count = b.CreateLoad(b.getInt32Ty(), counter);
  block_barrier(b);
  b.CreateStore(b.getInt32(0), counter);
  block_barrier(b);
  if (kind == "popc") return count;
  return kind == "and" ? b.CreateIsNull(count) : b.CreateIsNotNull(count);
}

Results barrier(Operation& op) {
  Builder& b = op.b;
  op.has("cta");
  op.has("aligned");
  if (op.has("red")) return {voting_barrier(op)};
  const bool waits = op.one_of({"sync", "arrive"}) == "sync";
  if (op.has("warp")) {
    ballot(b, op.word(0), b.getTrue());
  } else {
    call_service(b, waits ? "barrier" : "barrier_arrive", b.getVoidTy(),
                 {op.word(0), op.input_count() > 1 ? op.word(1) : b.getInt32(0)});
  }
  return {};
}

void fence(Operation& op) {
  op.one_of({"sc", "acq_rel", "acquire", "release"});
  // A block never leaves its host thread.
  const bool within_block = op.one_of({"cta", "gl", "gpu", "sys"}) == "cta";
  op.b.CreateFence(AtomicOrdering::SequentiallyConsistent,
                   within_block ? SyncScope::SingleThread : SyncScope::System);
}

} // namespace

std::optional<Results> emit_synchronisation(Operation& op) {
  Builder& b = op.b;
  const StringRef opcode = op.opcode();
  if (opcode == "shfl") return shuffle(op);
  if (opcode == "vote") return Results{vote(op)};
  if (opcode == "match") return match(op);
  if (opcode == "redux") return Results{reduce(op)};
  if (opcode == "activemask") return Results{active_lanes(b)};
  if (opcode == "bar" || opcode == "barrier") return barrier(op);
  if (opcode == "membar" || opcode == "fence") {
    fence(op);
  } else if (opcode == "trap" || opcode == "brkpt") {
    call_service(b, "trap", b.getVoidTy(), {})->setDoesNotReturn();
  } else if (opcode == "exit") {
    call_service(b, "exit_thread", b.getVoidTy(), {})->setDoesNotReturn();
  } else if (opcode != "nanosleep") { // PTX allows a sleep of no length.
    return std::nullopt;
  }
  return Results{};
}

} // namespace mekc::cpugen::ptx
