#include "cpugen/gang/gang_loops.h"

#include "cpugen/gang/idle_gangs.h"
#include "cpugen/gang/lockstep.h"

#include <deque>

namespace mekc::cpugen::gang {
namespace {

class GangLoops {
public:
  GangLoops(Builder& b, const LoopSite& site)
      : b_(b), site_(site), analysis_(site.analysis), rounds_(analysis_.rounds),
        run_(b.GetInsertBlock()->getParent()) {}

  bool has_lockstep = false;

  void write(const Round& round) {
    Value* count = read(Field::gang_count);
    const std::optional<IdleThreads> idle = idle_threads(round);
    Value* busy = idle ? gangs_before(idle->first) : nullptr;
    const auto* first_idle = idle ? dyn_cast<ConstantInt>(idle->first) : nullptr;
    // Without a loop, the gang's thread indices and masks are constants.
    if (first_idle && first_idle->getZExtValue() <= analysis_.width && rounds_.all_arrive &&
        is_one_row())
      return write_gang(b_.getInt32(0), round);
    BasicBlock* done = new_block(b_);
    emit_loop(b_, write_lockstep(round, done), 1, [&](Value* index) {
      write_gang(index, round);
      if (!idle) return count;
      if (rounds_.all_arrive) return busy;
      return b_.CreateSelect(
          b_.CreateICmpEQ(b_.CreateLoad(b_.getInt32Ty(), round.awaited), idle->awaited), busy,
          count);
    });
    b_.CreateBr(done);
    b_.SetInsertPoint(done);
  }

private:
  /// Runs gangs side by side for as long as they agree. Goes to `done` if that was all of them,
  /// and otherwise returns the first that is left.
  Value* write_lockstep(const Round& round, BasicBlock* done) {
    const auto* number = dyn_cast<ConstantInt>(round.number);
    const std::optional<Lockstep> plan =
        number && !(site_.flags & format::streams)
            ? plan_lockstep(analysis_, number->getZExtValue(), site_.has_avx512)
            : std::nullopt;
    if (!plan) return b_.getInt32(0);
    has_lockstep = true;
    BasicBlock *before = b_.GetInsertBlock(), *loop = new_block(b_), *passed = new_block(b_),
               *refused = new_block(b_);
    const auto require = [&](Value* condition) {
      BasicBlock* next = new_block(b_);
      b_.CreateCondBr(condition, next, refused);
      b_.SetInsertPoint(next);
    };
    b_.CreateBr(loop);
    b_.SetInsertPoint(loop);
    PHINode* index = b_.CreatePHI(b_.getInt32Ty(), 2);
    Value *end = b_.CreateNUWAdd(index, b_.getInt32(plan->gangs)), *count = read(Field::gang_count);
    index->addIncoming(b_.getInt32(0), before);
    index->addIncoming(end, passed);
    require(b_.CreateICmpULE(end, count));

    SmallVector<Surroundings> around;
    for (unsigned place = 0; place < plan->gangs; ++place)
      around.push_back(surroundings_of(b_.CreateNUWAdd(index, b_.getInt32(place))));
    if (analysis_.fit == format::Fit::exact_rows) {
      // Rows that are known to be neighbours can share their loads.
      require(b_.CreateICmpEQ(around.front().first_thread[2], around.back().first_thread[2]));
      const auto [x, y, z] = around[0].first_thread;
      for (const auto [place, gang] : enumerate(around))
        gang.first_thread = {x, b_.CreateAdd(y, b_.getInt32(place)), z};
    }
    if (!analysis_.has_whole_gangs)
      require(b_.CreateICmpEQ(
          b_.CreateAnd(map_to_vector(around, [](const auto& gang) { return gang.existing_lanes; })),
          b_.getInt32(~0U >> (32 - analysis_.width))));
    // Places in frames are computed at the start of this block.
    BasicBlock* start = new_block(b_);
    b_.CreateBr(start);
    b_.SetInsertPoint(start);
    std::deque<Lanes> gangs;
    for (const Surroundings& gang : around)
      gangs.emplace_back(b_, analysis_, gang, site_.frame, site_.has_avx512);
    emit_lockstep(*plan, to_vector(make_pointer_range(gangs)), round, passed, refused);

    b_.SetInsertPoint(passed);
    b_.CreateCondBr(b_.CreateICmpEQ(end, count), done, loop);
    b_.SetInsertPoint(refused);
    return index;
  }

  std::optional<IdleThreads> idle_threads(const Round& round) {
    if (!rounds_.specialises || cast<Constant>(round.number)->isNullValue()) return std::nullopt;
    BasicBlock& stop = rounds_.stop_before(cast<ConstantInt>(round.number)->getZExtValue());
    BlockValues values(b_, run_->getArg(0), run_->getArg(1), site_.block_x);
    for (const unsigned index : rounds_.stop_after(&stop).common)
      values.set(rounds_.common[index], b_.CreateExtractValue(round.arriving, index));
    return find_idle_threads(b_, rounds_, stop, values);
  }

  /// How many gangs hold the threads before `thread`. All, in a block of several rows.
  Value* gangs_before(Value* thread) {
    Value* count = read(Field::gang_count);
    Value* gangs = b_.CreateUDiv(b_.CreateAdd(thread, b_.getInt32(analysis_.width - 1)),
                                 b_.getInt32(analysis_.width));
    gangs = b_.CreateBinaryIntrinsic(Intrinsic::umin, gangs, count);
    if (is_one_row()) return gangs;
    Value* rows =
        b_.CreateMul(read(along(Field::block_size, 1)), read(along(Field::block_size, 2)));
    return b_.CreateSelect(b_.CreateICmpEQ(rows, b_.getInt32(1)), gangs, count);
  }

  bool is_one_row() const { return analysis_.fit == format::Fit::one_row; }

  Surroundings surroundings_of(Value* index) {
    const auto element = [&](Value* array, std::uint64_t bytes) {
      return b_.CreatePtrAdd(
          array, b_.CreateMul(b_.CreateZExt(index, b_.getInt64Ty()), b_.getInt64(bytes)));
    };
    Value* entry = element(read(Field::gangs), sizeof(format::Gang));
    const auto word = [&](unsigned position) {
      LoadInst* load =
          b_.CreateLoad(b_.getInt32Ty(), b_.CreateConstGEP1_32(b_.getInt32Ty(), entry, position));
      load->setMetadata(LLVMContext::MD_invariant_load, MDNode::get(b_.getContext(), {}));
      return load;
    };
    Surroundings around{run_->getArg(0),
                        run_->getArg(1),
                        element(run_->getArg(2), rounds_.has_stops() ? site_.frame.bytes() : 0),
                        {word(0), word(1), word(2)},
                        site_.block_x,
                        word(3)};
    if (is_one_row()) around.first_thread[0] = b_.CreateNUWMul(index, b_.getInt32(analysis_.width));
    if (analysis_.fit == format::Fit::exact_rows) around.first_thread[0] = b_.getInt32(0);
    if (rounds_.pause_count > 0 && (site_.flags & format::mixes_blocks))
      around.block_x = b_.CreateAdd(around.block_x, word(4));
    return around;
  }

  void write_gang(Value* index, const Round& round) {
    if (site_.flags & format::streams) return write_row(surroundings_of(index), round);
    site_.call_body(surroundings_of(index), round);
  }

  /// The same row of many blocks is usually one long run of memory.
  void write_row(Surroundings around, const Round& round) {
    Value* length = read(Field::block_size);
    emit_loop(b_, around.block_x, 1, [&](Value* block) {
      emit_loop(b_, b_.getInt32(0), analysis_.width, [&](Value* x) {
        around.block_x = block;
        around.first_thread[0] = x;
        Value* count = b_.CreateBinaryIntrinsic(Intrinsic::umin, b_.CreateSub(length, x),
                                                b_.getInt32(analysis_.width));
        around.existing_lanes =
            b_.CreateLShr(b_.getInt32(~0U), b_.CreateSub(b_.getInt32(32), count));
        site_.call_body(around, round);
        return length;
      });
      return read(Field::block_x_end);
    });
  }

  Value* read(Field field) { return load_context(b_, run_->getArg(0), field); }

  Builder& b_;
  const LoopSite& site_;
  const Analysis& analysis_;
  const Rounds& rounds_;
  Function* run_;
};

} // namespace

bool emit_gang_loops(Builder& b, const LoopSite& site, const Round& round) {
  GangLoops loops(b, site);
  loops.write(round);
  return loops.has_lockstep;
}

void emit_loop(Builder& b, Value* first, unsigned step, function_ref<Value*(Value*)> body) {
  BasicBlock *before = b.GetInsertBlock(), *loop = new_block(b);
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  PHINode* counter = b.CreatePHI(b.getInt32Ty(), 2);
  counter->addIncoming(first, before);
  Value* end = body(counter);
  Value* next = b.CreateNUWAdd(counter, b.getInt32(step));
  counter->addIncoming(next, b.GetInsertBlock());
  BasicBlock* after = new_block(b);
  b.CreateCondBr(b.CreateICmpULT(next, end), loop, after);
  b.SetInsertPoint(after);
}

BasicBlock* new_block(Builder& b) {
  return BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent());
}

} // namespace mekc::cpugen::gang
