#include "cpugen/gang/gang_function.h"

#include "cpugen/gang/control.h"

#include <llvm/Transforms/Utils/Cloning.h>

namespace mekc::cpugen::gang {
namespace {

constexpr StringLiteral tidy_body = "simplifycfg,mem2reg";
constexpr StringLiteral optimisation = "sroa,sccp,early-cse,instcombine<no-verify-fixpoint>,"
                                       "simplifycfg,loop-mssa(licm),early-cse,adce,"
                                       "simplifycfg";

BasicBlock* new_block(Builder& b) {
  return BasicBlock::Create(b.getContext(), "", b.GetInsertBlock()->getParent());
}

/// Writes `for (i = first; i < end; i += step) body(i)`, for a loop that runs at least once.
void emit_loop(Builder& b, Value* first, Value* end, unsigned step,
               function_ref<void(Value*)> body) {
  BasicBlock *before = b.GetInsertBlock(), *loop = new_block(b);
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  PHINode* counter = b.CreatePHI(b.getInt32Ty(), 2);
  counter->addIncoming(first, before);
  body(counter);
  Value* next = b.CreateNUWAdd(counter, b.getInt32(step));
  counter->addIncoming(next, b.GetInsertBlock());
  BasicBlock* after = new_block(b);
  b.CreateCondBr(b.CreateICmpULT(next, end), loop, after);
  b.SetInsertPoint(after);
}

/// The parameters of the function that takes one gang through one round.
auto parameters_of(Surroundings& around, Round& round) {
  auto& [x, y, z] = around.first_thread;
  return std::array{&around.context,
                    &around.parameters,
                    &around.frame,
                    &x,
                    &y,
                    &z,
                    &around.block_x,
                    &around.existing_lanes,
                    &round.number,
                    &round.awaited,
                    &round.arriving,
                    &round.leaving};
}

class GangFunction {
public:
  GangFunction(const Analysis& analysis, std::uint64_t flags, const Target& target)
      : analysis_(analysis), rounds_(analysis.rounds), flags_(flags), target_(target),
        b_(analysis.function.getContext()),
        common_type_(StructType::get(
            b_.getContext(),
            map_to_vector(rounds_.common, [](const Value* value) { return value->getType(); }))) {}

  GangCode write() {
    write_body();
    Type* pointer = b_.getPtrTy();
    run_ = start_function(".gang" + Twine(analysis_.width), {pointer, pointer, pointer});
    mark_as_constant_block(*run_->getArg(0), sizeof(format::Context));
    mark_as_constant_block(*run_->getArg(1),
                           analysis_.function.getArg(0)->getDereferenceableBytes());
    run_->getArg(2)->addAttr(Attribute::NoAlias);
    write_rounds();

    // Inlining copies only the code that a constant round can reach.
    for (CallInst* call : calls_) {
      InlineFunctionInfo info;
      InlineFunction(*call, info);
    }
    body_->eraseFromParent();
    target_.run_passes(*run_, optimisation);
    return {analysis_.width, analysis_.fit, frame_bytes_, rounds_.pause_count > 0, run_};
  }

private:
  Function* start_function(const Twine& suffix, ArrayRef<Type*> parameters) {
    Function& kernel = analysis_.function;
    Function* function = Function::Create(FunctionType::get(b_.getVoidTy(), parameters, false),
                                          GlobalValue::ExternalLinkage, kernel.getName() + suffix,
                                          kernel.getParent());
    function->addFnAttrs(AttrBuilder(b_.getContext(), kernel.getAttributes().getFnAttrs()));
    b_.SetInsertPoint(BasicBlock::Create(b_.getContext(), "", function));
    return function;
  }

  void write_body() {
    Type *pointer = b_.getPtrTy(), *word = b_.getInt32Ty();
    body_ = start_function(".body", {pointer, pointer, pointer, word, word, word, word, word, word,
                                     pointer, common_type_, pointer});
    Surroundings around{};
    Round round{};
    for (const auto [field, argument] : zip_equal(parameters_of(around, round), body_->args()))
      *field = &argument;
    Lanes lanes(b_, analysis_, around, target_.isa_level() >= 4);
    if (analysis_.has_whole_gangs) around.existing_lanes = lanes.full_mask();
    if (analysis_.fit == format::Fit::exact_rows) around.first_thread[0] = b_.getInt32(0);
    emit_control_flow(lanes, round);
    frame_bytes_ = lanes.frame_bytes();
    target_.run_passes(*body_, tidy_body);
  }

  void write_rounds() {
    awaited_ = b_.CreateAlloca(b_.getInt32Ty());
    places_ = b_.CreateAlloca(ArrayType::get(common_type_, rounds_.pause_count + 1));
    BasicBlock *choice = new_block(b_), *done = new_block(b_);
    Builder(done).CreateRetVoid();
    const bool starts_apart = rounds_.specialises;
    b_.CreateStore(b_.getInt32(starts_apart ? 0 : 1), awaited_);
    if (starts_apart) write_round(b_.getInt32(0), 0);
    b_.CreateBr(choice);

    b_.SetInsertPoint(choice);
    Value* awaited = b_.CreateLoad(b_.getInt32Ty(), awaited_);
    for (unsigned round = 1; rounds_.specialises && round < rounds_.count; ++round) {
      BasicBlock *chosen = new_block(b_), *other = new_block(b_);
      b_.CreateCondBr(b_.CreateIsNull(b_.CreateAnd(awaited, 1U << round)), other, chosen);
      b_.SetInsertPoint(chosen);
      // Only a pause leaves gangs waiting elsewhere.
      const bool is_pause = round <= rounds_.pause_count;
      b_.CreateStore(is_pause ? b_.CreateXor(awaited, 1U << round) : b_.getInt32(0), awaited_);
      write_round(b_.getInt32(round), is_pause ? round : 0);
      b_.CreateBr(choice);
      b_.SetInsertPoint(other);
    }
    if (rounds_.specialises) {
      b_.CreateBr(done);
      return;
    }
    BasicBlock* lowest = new_block(b_);
    b_.CreateCondBr(b_.CreateIsNull(awaited), done, lowest);
    b_.SetInsertPoint(lowest);
    b_.CreateStore(b_.CreateAnd(awaited, b_.CreateSub(awaited, b_.getInt32(1))), awaited_);
    write_round(b_.CreateBinaryIntrinsic(Intrinsic::cttz, awaited, b_.getTrue()), 0);
    b_.CreateBr(choice);
  }

  void write_round(Value* number, unsigned place) {
    const Round round{
        number, awaited_,
        b_.CreateLoad(common_type_, b_.CreateConstGEP1_32(common_type_, places_, place)), places_};
    emit_loop(b_, b_.getInt32(0), read(Field::gang_count), 1,
              [&](Value* index) { write_gang(b_.CreateZExt(index, b_.getInt64Ty()), round); });
  }

  void write_gang(Value* index, const Round& round) {
    const auto element = [&](Value* array, std::uint64_t bytes) {
      return b_.CreatePtrAdd(array, b_.CreateMul(index, b_.getInt64(bytes)));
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
                        element(run_->getArg(2), rounds_.has_stops() ? frame_bytes_ : 0),
                        {word(0), word(1), word(2)},
                        read(Field::block),
                        word(3)};
    if (flags_ & format::streams) return write_row(around, round);
    if (rounds_.pause_count > 0 && (flags_ & format::mixes_blocks))
      around.block_x = b_.CreateAdd(around.block_x, word(4));
    call_body(around, round);
  }

  /// The same row of many blocks is usually one long run of memory.
  void write_row(Surroundings around, const Round& round) {
    Value* length = read(Field::block_size);
    emit_loop(b_, around.block_x, read(Field::block_x_end), 1, [&](Value* block) {
      emit_loop(b_, b_.getInt32(0), length, analysis_.width, [&](Value* x) {
        around.block_x = block;
        around.first_thread[0] = x;
        Value* count = b_.CreateBinaryIntrinsic(Intrinsic::umin, b_.CreateSub(length, x),
                                                b_.getInt32(analysis_.width));
        around.existing_lanes =
            b_.CreateLShr(b_.getInt32(~0U), b_.CreateSub(b_.getInt32(32), count));
        call_body(around, round);
      });
    });
  }

  void call_body(Surroundings around, Round round) {
    calls_.push_back(b_.CreateCall(
        body_, map_to_vector(parameters_of(around, round), [](Value** field) { return *field; })));
  }

  Value* read(Field field) { return load_context(b_, run_->getArg(0), field); }

  const Analysis& analysis_;
  const Rounds& rounds_;
  std::uint64_t flags_;
  const Target& target_;
  Builder b_;
  StructType* common_type_;
  Function *body_ = nullptr, *run_ = nullptr;
  Value *awaited_ = nullptr, *places_ = nullptr;
  SmallVector<CallInst*> calls_;
  std::uint64_t frame_bytes_ = 0;
};

} // namespace

GangCode write_gang_function(const Analysis& analysis, std::uint64_t flags, const Target& target) {
  return GangFunction(analysis, flags, target).write();
}

} // namespace mekc::cpugen::gang
