#include "cpugen/gang/gang_function.h"

#include "cpugen/gang/gang_loops.h"
#include "cpugen/gang/lockstep.h"

#include <llvm/Transforms/Utils/Cloning.h>

namespace mekc::cpugen::gang {
namespace {

constexpr StringLiteral tidy_body = "simplifycfg,mem2reg";
constexpr StringLiteral optimisation = "sroa,sccp,early-cse,instcombine<no-verify-fixpoint>,"
                                       "simplifycfg,loop-mssa(licm),early-cse,adce,"
                                       "simplifycfg";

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
    awaited_ = b_.CreateAlloca(b_.getInt32Ty());
    places_ = b_.CreateAlloca(ArrayType::get(common_type_, rounds_.pause_count + 1));
    write_blocks();
    b_.CreateRetVoid();

    // Inlining copies only the code that a constant round can reach.
    for (CallInst* call : calls_) {
      InlineFunctionInfo info;
      InlineFunction(*call, info);
    }
    body_->eraseFromParent();
    target_.run_passes(*run_, optimisation);
    if (has_lockstep_) {
      merge_shared_loads(*run_);
      target_.run_passes(*run_, "adce");
    }
    return {analysis_.width, analysis_.fit,           analysis_.row_length,
            frame_.bytes(),  rounds_.pause_count > 0, run_};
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
    Lanes lanes(b_, analysis_, around, frame_, has_avx512());
    if (analysis_.has_whole_gangs) around.existing_lanes = lanes.full_mask();
    if (analysis_.fit == format::Fit::exact_rows) around.first_thread[0] = b_.getInt32(0);
    emit_control_flow(lanes, round);
    target_.run_passes(*body_, tidy_body);
  }

  /// Blocks that may mix are all in the list of gangs, or in the loop along a row.
  void write_blocks() {
    block_x_ = read(Field::block);
    if (flags_ & format::mixes_blocks) return write_rounds();
    emit_loop(b_, block_x_, 1, [&](Value* block) {
      block_x_ = block;
      write_rounds();
      return read(Field::block_x_end);
    });
  }

  void write_rounds() {
    BasicBlock *choice = new_block(b_), *done = new_block(b_);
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
      return b_.SetInsertPoint(done);
    }
    BasicBlock* lowest = new_block(b_);
    b_.CreateCondBr(b_.CreateIsNull(awaited), done, lowest);
    b_.SetInsertPoint(lowest);
    b_.CreateStore(b_.CreateAnd(awaited, b_.CreateSub(awaited, b_.getInt32(1))), awaited_);
    write_round(b_.CreateBinaryIntrinsic(Intrinsic::cttz, awaited, b_.getTrue()), 0);
    b_.CreateBr(choice);
    b_.SetInsertPoint(done);
  }

  void write_round(Value* number, unsigned place) {
    const Round round{
        number, awaited_,
        b_.CreateLoad(common_type_, b_.CreateConstGEP1_32(common_type_, places_, place)), places_};
    const auto call = [&](Surroundings around, Round given) { call_body(around, given); };
    has_lockstep_ |=
        emit_gang_loops(b_, {analysis_, flags_, has_avx512(), frame_, block_x_, call}, round);
  }

  bool has_avx512() const { return target_.isa_level() >= 4; }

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
  Value *awaited_ = nullptr, *places_ = nullptr, *block_x_ = nullptr;
  SmallVector<CallInst*> calls_;
  FrameLayout frame_;
  bool has_lockstep_ = false;
};

} // namespace

GangCode write_gang_function(const Analysis& analysis, std::uint64_t flags, const Target& target) {
  return GangFunction(analysis, flags, target).write();
}

} // namespace mekc::cpugen::gang
