#include "cpugen/warps/polynomials.h"

#include <llvm/Analysis/PostDominators.h>
#include <llvm/IR/PatternMatch.h>

namespace mekc::cpugen::warps {
namespace {

using namespace PatternMatch;

constexpr unsigned all_axes = 7;
/// Anything larger stays a symbol, which bounds the time and keeps coefficients from overflowing.
constexpr std::size_t max_products = 24, max_degree = 5;
constexpr std::int64_t max_coefficient = std::int64_t{1} << 28;

Polynomial constant(std::int64_t value) {
  return value == 0 ? Polynomial{} : Polynomial{{Product{}, value}};
}

Polynomial multiply(const Polynomial& left, const Polynomial& right) {
  Polynomial result;
  for (const auto& [x, x_coefficient] : left) {
    for (const auto& [y, y_coefficient] : right) {
      Product both;
      std::ranges::merge(x, y, std::back_inserter(both));
      add(result, {{both, x_coefficient}}, y_coefficient);
    }
  }
  return result;
}

bool is_manageable(const Polynomial& polynomial) {
  return polynomial.size() <= max_products && all_of(polynomial, [](const auto& term) {
           return term.first.size() <= max_degree && term.second <= max_coefficient &&
                  term.second >= -max_coefficient;
         });
}

std::optional<unsigned> thread_axis(const Value* value) {
  for (const unsigned axis : {0, 1, 2})
    if (context_field(value) == along(Field::thread, axis)) return axis;
  return std::nullopt;
}

/// Whether each thread draws another number from one counter.
bool is_ticket(const Value* value, const DenseSet<const Value*>& varying) {
  const auto* update = dyn_cast<AtomicRMWInst>(value);
  return update && is_contained({AtomicRMWInst::Add, AtomicRMWInst::Sub}, update->getOperation()) &&
         isa<ConstantInt>(update->getValOperand()) && !match(update->getValOperand(), m_Zero()) &&
         !varying.contains(update->getPointerOperand());
}

/// The blocks in which threads may meet again after they have parted at the end of `fork`.
SmallVector<const BasicBlock*> joins_after(const BasicBlock* fork, const DominatorTree& dominators,
                                           const PostDominatorTree& post_dominators) {
  const DomTreeNode* node = post_dominators.getNode(fork);
  if (!node || !dominators.isReachableFromEntry(fork)) return {};
  SmallSetVector<const BasicBlock*, 16> reached;
  reached.insert_range(successors(fork));
  for (std::size_t index = 0; index < reached.size(); ++index)
    if (reached[index] != node->getIDom()->getBlock())
      reached.insert_range(successors(reached[index]));
  return filter_to_vector(reached, [&](const BasicBlock* block) {
    return dominators.dominates(dominators.getNode(block)->getIDom()->getBlock(), fork);
  });
}

} // namespace

bool keeps_its_value(const LoadInst& load) {
  return load.getType()->isPointerTy() || reads_parameter(load) ||
         getUnderlyingObject(load.getOperand(0), 0)->getType()->getPointerAddressSpace() ==
             constant_address_space;
}

void add(Polynomial& sum, const Polynomial& term, std::int64_t factor) {
  for (const auto& [product, coefficient] : term) {
    sum[product] += coefficient * factor;
    if (sum[product] == 0) sum.erase(product);
  }
}

Polynomials::Polynomials(Function& function, const DominatorTree& dominators, const LoopInfo& loops)
    : layout_(function.getDataLayout()), loops_(loops) {
  SmallVector<const Value*> pending;
  for (const Instruction& instruction : instructions(function))
    if (thread_axis(&instruction) || instruction.isAtomic() || isa<AllocaInst>(instruction) ||
        (isa<CallInst>(instruction) && !isa<IntrinsicInst>(instruction) &&
         !context_field(&instruction)))
      pending.push_back(&instruction);
  const PostDominatorTree post_dominators(function);
  while (!pending.empty()) {
    const Value* value = pending.pop_back_val();
    if (!varying_.insert(value).second) continue;
    append_range(pending, value->users());
    if (!isa<BranchInst, SwitchInst>(value)) continue;
    for (const BasicBlock* join :
         joins_after(cast<Instruction>(value)->getParent(), dominators, post_dominators))
      if (!loops.isLoopHeader(join) || pred_size(join) > 2)
        append_range(pending, make_pointer_range(join->phis()));
  }
}

Polynomial Polynomials::of(const Value* value) {
  if (const auto* found = known_.find(value); found != known_.end()) return found->second;
  std::optional<Polynomial> result = expand(value);
  if (!result || !is_manageable(*result)) result = opaque(value);
  return known_[value] = *result;
}

bool Polynomials::varies(const Product& product) const {
  return any_of(product, [&](SymbolId id) { return symbols_[id].varies; });
}

bool Polynomials::changes_in_loop(const Product& product) const {
  return any_of(product, [&](SymbolId id) { return symbols_[id].loop; });
}

unsigned Polynomials::distinct_axes(const Polynomial& polynomial) const {
  unsigned axes = 0;
  for (const Product& product : make_first_range(polynomial))
    for (const SymbolId id : product) axes |= symbols_[id].distinct_axes;
  return axes;
}

std::optional<Polynomial> Polynomials::expand(const Value* value) {
  if (const auto* number = dyn_cast<ConstantInt>(value); number && number->getBitWidth() <= 64)
    return constant(number->getSExtValue());
  if (const auto* phi = dyn_cast<PHINode>(value)) return expand_induction(*phi);
  if (const auto* address = dyn_cast<GEPOperator>(value)) {
    SmallMapVector<Value*, APInt, 4> indices;
    APInt offset(64, 0);
    if (!address->collectOffset(layout_, 64, indices, offset)) return std::nullopt;
    Polynomial sum = of(address->getPointerOperand());
    add(sum, constant(offset.getSExtValue()));
    for (const auto& [index, factor] : indices) {
      if (factor.abs().ugt(max_coefficient)) return std::nullopt;
      add(sum, of(index), factor.getSExtValue());
    }
    return sum;
  }
  const auto* operation = dyn_cast<Operator>(value);
  if (!operation) return std::nullopt;
  const auto operand = [&](unsigned index) { return of(operation->getOperand(index)); };
  const unsigned opcode = operation->getOpcode();
  if (opcode == Instruction::Sub || match(value, m_AddLike(m_Value(), m_Value()))) {
    Polynomial sum = operand(0);
    add(sum, operand(1), opcode == Instruction::Sub ? -1 : 1);
    return sum;
  }
  if (opcode == Instruction::Mul) return multiply(operand(0), operand(1));
  if (std::uint64_t shift = 0; match(value, m_Shl(m_Value(), m_ConstantInt(shift))) && shift < 28)
    return multiply(operand(0), constant(std::int64_t{1} << shift));
  const bool keeps_indices = isa<ZExtInst, SExtInst, TruncInst>(value) &&
                             value->getType()->getScalarSizeInBits() >= 16 &&
                             operation->getOperand(0)->getType()->getScalarSizeInBits() >= 16;
  if (keeps_indices || opcode == Instruction::AddrSpaceCast || opcode == Instruction::Freeze)
    return operand(0);
  return std::nullopt;
}

std::optional<Polynomial> Polynomials::expand_induction(const PHINode& phi) {
  const Loop* loop = loops_.getLoopFor(phi.getParent());
  if (!loop || loop->getHeader() != phi.getParent() || phi.getNumIncomingValues() != 2)
    return std::nullopt;
  const unsigned latch = loop->contains(phi.getIncomingBlock(0)) ? 0 : 1;
  // What is found with the phi as a symbol is forgotten again.
  const std::size_t known_before = known_.size();
  const Polynomial itself = known_[&phi] = opaque(&phi);
  Polynomial step = of(phi.getIncomingValue(latch));
  Polynomial result = of(phi.getIncomingValue(1 - latch));
  while (known_.size() > known_before) known_.pop_back();

  add(step, itself, -1);
  for (const Product& product : make_first_range(step))
    if (any_of(product, [&](SymbolId id) { return loop->contains(symbols_[id].loop); }))
      return std::nullopt;
  if (!named_.contains(loop)) named_[loop] = define({.loop = loop, .counts_turns = true});
  add(result, multiply(step, {{{named_[loop]}, 1}}));
  return result;
}

Polynomial Polynomials::opaque(const Value* value) {
  const auto* load = dyn_cast<LoadInst>(value);
  if (load && keeps_its_value(*load)) return loaded(*load);

  const bool reads_context = context_field(value) || is_lane(value);
  const void* name = reads_context ? cast<CallInst>(value)->getCalledOperand() : value;
  if (!named_.contains(name)) {
    Symbol symbol{.value = value, .varies = varying_.contains(value)};
    const auto* instruction = dyn_cast<Instruction>(value);
    if (instruction && !reads_context) symbol.loop = loops_.getLoopFor(instruction->getParent());
    for (const unsigned axis : {0, 1, 2})
      symbol.is_block_size |= context_field(value) == along(Field::block_size, axis);
    if (const std::optional<unsigned> axis = thread_axis(value))
      symbol.distinct_axes = 1U << *axis;
    else if (is_lane(value) || is_ticket(value, varying_))
      symbol.distinct_axes = all_axes;
    named_[name] = define(symbol);
  }
  return {{{named_[name]}, value->getType()->isPointerTy() ? object_spacing : 1}};
}

Polynomial Polynomials::loaded(const LoadInst& load) {
  const Polynomial address = of(load.getPointerOperand());
  if (!loaded_.contains(address)) {
    Symbol symbol{.value = &load, .varies = varying_.contains(&load)};
    if (any_of(make_first_range(address), [&](const Product& x) { return changes_in_loop(x); }))
      symbol.loop = loops_.getLoopFor(load.getParent());
    loaded_[address] = define(symbol);
  }
  return {{{loaded_[address]}, load.getType()->isPointerTy() ? object_spacing : 1}};
}

SymbolId Polynomials::define(Symbol symbol) {
  symbols_.push_back(symbol);
  return symbols_.size() - 1;
}

} // namespace mekc::cpugen::warps
