#include "cpugen/warps/launch_test.h"

#include "cpugen/kernels.h"
#include "cpugen/ptx/numbers.h"

#include <llvm/IR/PatternMatch.h>

namespace mekc::cpugen::warps {
namespace {

using namespace PatternMatch;
using Kind = AccessKind;

/// For two pointers. More would take a launch longer to go through than most kernels run.
constexpr std::size_t max_pairs = 2048;
/// The constant that stands for every array in shared memory.
constexpr std::uint32_t shared_array = 0;

std::optional<unsigned> axis_of(const Value* value, Field field) {
  for (const unsigned axis : {0, 1, 2})
    if (value && context_field(value) == along(field, axis)) return axis;
  return std::nullopt;
}

const Value* stored_value(const Access& access) {
  const auto* store = dyn_cast<StoreInst>(access.instruction);
  return store ? store->getValueOperand() : nullptr;
}

Polynomial address_of(const Access& access) {
  Polynomial address = access.own;
  add(address, access.common);
  return address;
}

/// Computes at `b` what a value of the kernel will be.
Value* recompute(Builder& b, const Value* value, DenseMap<const Value*, Value*>& copies) {
  if (Value* known = copies.lookup(value)) return known;
  const auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction) return const_cast<Value*>(value);
  const auto operand = [&](unsigned index) {
    return recompute(b, instruction->getOperand(index), copies);
  };
  // The kernel may guard these, and the copy does not.
  if (instruction->isIntDivRem()) {
    Value* result = ptx::total_division(b, cast<BinaryOperator>(instruction)->getOpcode(),
                                        operand(0), operand(1));
    return copies[value] = result;
  }
  Instruction* copy = instruction->clone();
  for (Use& use : copy->operands()) use.set(operand(use.getOperandNo()));
  copy->dropPoisonGeneratingAnnotations();
  copy->dropUnknownNonDebugMetadata();
  copy->setDebugLoc({});
  return copies[value] = b.Insert(copy);
}

template <class Entry>
void append_list(SmallVectorImpl<Constant*>& fields, Module& module,
                 const std::vector<Entry>& entries) {
  static_assert(std::has_unique_object_representations_v<Entry>);
  Constant* bytes = ConstantDataArray::get(
      module.getContext(), ArrayRef(reinterpret_cast<const std::uint8_t*>(entries.data()),
                                    entries.size() * sizeof(Entry)));
  auto* list =
      new GlobalVariable(module, bytes->getType(), true, GlobalValue::PrivateLinkage, bytes);
  list->setAlignment(Align::Of<Entry>());
  fields.append({list, Builder(module.getContext()).getInt64(entries.size())});
}

format::Slice since(std::size_t first, std::size_t end) {
  return {static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(end - first)};
}

} // namespace

LaunchTest::LaunchTest(Function& kernel, const DominatorTree& dominators, const LoopInfo& loops,
                       Conflicts& conflicts)
    : kernel_(kernel), dominators_(dominators), loops_(loops), conflicts_(conflicts),
      polynomials_(conflicts.polynomials()), variables_(format::first_other_variable) {
  constants_.insert(Builder(kernel.getContext()).getInt64(0));
  for (const unsigned axis : {0, 1, 2})
    variables_[format::first_thread_variable + axis] = {.varies = 1, .distinct_axes = 1U << axis};
}

bool LaunchTest::add(const Access& earlier, const Access& later, bool across_turns) {
  if (earlier.kind == later.kind) {
    const Value* value = stored_value(earlier);
    if (earlier.kind != Kind::write ||
        (value && value == stored_value(later) && is_launch_value(value)))
      return true;
  }
  if (may_share_object(earlier, later)) return add_within_array(earlier, later, across_turns);
  for (const SymbolId one : earlier.objects) {
    for (const SymbolId other : later.objects) {
      if (!conflicts_.may_alias(one, other)) continue;
      if (!is_constant(one) || !is_constant(other)) return false;
      list(std::minmax({constant_for(one), constant_for(other)}), earlier, later, across_turns);
    }
  }
  return true;
}

bool LaunchTest::add_within_array(const Access& earlier, const Access& later, bool across_turns) {
  has_updates_ = true;
  if (conflicts_.are_different_fields(earlier, later)) return true;
  // For shared memory, `Conflicts` leaves nothing open but the order of stores.
  if (earlier.is_shared && later.is_shared &&
      (earlier.kind != later.kind || !conflicts_.may_overlap(earlier, later, across_turns)))
    return true;
  if (earlier.bytes == 0 || later.bytes == 0) return false;
  const SymbolId array = earlier.objects.front();
  const std::uint32_t pointer =
      !earlier.is_shared && is_constant(array) ? constant_for(array) : shared_array;
  if (!depends_on_data(earlier, later, across_turns))
    return list({pointer, pointer}, earlier, later, across_turns);
  const std::optional<FlatAccess>&one = flat_form(earlier), &other = flat_form(later);
  return one && other && one->layout == other->layout &&
         !depends_on_data(one->access, other->access, across_turns) &&
         list({pointer, pointer}, one->access, other->access, across_turns);
}

const std::optional<FlatAccess>& LaunchTest::flat_form(const Access& access) {
  const auto [entry, is_new] = flat_forms_.try_emplace(&access);
  if (is_new) entry->second = flatten(access, polynomials_);
  return entry->second;
}

bool LaunchTest::list(Pointers pointers, const Access& earlier, const Access& later,
                      bool across_turns) {
  Pairs& pairs = pairs_[pointers];
  has_copies_ |= earlier.instruction == later.instruction && earlier.kind != later.kind;
  const bool is_listed = pairs.listed.size() < max_pairs && earlier.bytes != 0 && later.bytes != 0;
  // Lanes may leave a loop in different turns.
  across_turns |= loops_.getLoopFor(earlier.instruction->getParent()) !=
                  loops_.getLoopFor(later.instruction->getParent());
  if (is_listed)
    pairs.listed.insert({entry_for(earlier), entry_for(later), across_turns ? 1U : 0U});
  else if (pointers.first != pointers.second)
    pairs.is_complete = false;
  return is_listed;
}

/// Whether the distance between them has a part that nothing bounds, in steps as small as a
/// thread's. Every launch would find an exchange there.
bool LaunchTest::depends_on_data(const Access& x, const Access& y, bool across_turns) {
  const auto is_guarded = [&](std::uint32_t variable, const Access& access) {
    const format::Slice guards = guards_for(*access.instruction->getParent());
    return any_of(ArrayRef(guards_).slice(guards.first, guards.count), [&](const auto& guard) {
      return any_of(ArrayRef(terms_).slice(guard.terms.first, guard.terms.count),
                    [&](const format::Term& term) { return term.variable == variable; });
    });
  };
  const auto is_open = [&](const Access& access, const Polynomial& own, const Polynomial& other) {
    return any_of(own, [&](const auto& term) {
      const auto& [product, coefficient] = term;
      const Product unknown = variable_part(product);
      const std::uint32_t number = variable_for(unknown);
      if (number < format::first_other_variable) return false;
      const format::Variable variable = variables_[number];
      const bool cancels = other.contains(product) && other.at(product) == coefficient &&
                           !(across_turns && variable.changes_in_loop);
      if (variable.varies) return !cancels || variable.distinct_axes == 0;
      return !cancels && unknown == product && !is_guarded(number, access) &&
             (!variable.counts_turns || std::abs(coefficient) < format::warp_size * access.bytes);
    });
  };
  return is_open(x, x.own, y.own) || is_open(y, y.own, x.own) || is_open(x, x.common, y.common) ||
         is_open(y, y.common, x.common);
}

/// Whether it follows from the launch's shape and parameters, and from the pointers and constants
/// that they lead to.
bool LaunchTest::is_launch_value(const Value* value) {
  if (value->getType()->isPointerTy() && points_to_shared(value)) return false;
  const auto* instruction = dyn_cast<Instruction>(value);
  if (!instruction) return true;
  if (const std::optional<Field> field = context_field(value))
    return axis_of(value, Field::block_size) || axis_of(value, Field::grid_size) ||
           field == Field::dynamic_shared_bytes;
  if (const auto known = launch_values_.find(value); known != launch_values_.end())
    return known->second;
  const auto* load = dyn_cast<LoadInst>(value);
  const bool is_pure =
      load ? load->isSimple() && keeps_its_value(*load)
           : isa<BinaryOperator, CastInst, CmpInst, SelectInst, GetElementPtrInst, FreezeInst>(
                 value) ||
                 (isa<IntrinsicInst>(value) && isSafeToSpeculativelyExecute(instruction));
  const bool result = is_pure && all_of(instruction->operand_values(), [&](const Value* operand) {
                        return is_launch_value(operand);
                      });
  return launch_values_[value] = result;
}

bool LaunchTest::is_constant(SymbolId id) {
  const Value* value = polynomials_[id].value;
  return value && value->getType()->isIntOrPtrTy() && is_launch_value(value);
}

/// Arrays in shared memory drop out, since only distances within one of them matter.
Product LaunchTest::variable_part(const Product& product) {
  Product part;
  copy_if(product, std::back_inserter(part), [&](SymbolId id) {
    return !is_constant(id) && !isa_and_nonnull<GlobalVariable>(polynomials_[id].value);
  });
  return part;
}

std::uint32_t LaunchTest::constant_for(SymbolId id) {
  if (!is_constant(id)) return shared_array;
  const Value* value = polynomials_[id].value;
  constants_.insert(value);
  return find(constants_, value) - constants_.begin();
}

std::uint32_t LaunchTest::variable_for(const Product& product) {
  if (product.empty()) return format::variable_one;
  const Symbol only = product.size() == 1 ? polynomials_[product[0]] : Symbol{};
  if (const auto axis = axis_of(only.value, Field::thread))
    return format::first_thread_variable + *axis;
  if (const auto axis = axis_of(only.value, Field::block))
    return format::first_block_variable + *axis;
  const auto [entry, is_new] = variable_numbers_.try_emplace(product, variables_.size());
  if (is_new)
    variables_.push_back({only.counts_turns, polynomials_.changes_in_loop(product),
                          polynomials_.varies(product), only.distinct_axes});
  return entry->second;
}

/// Whether it is never negative, and has a range that guards can narrow.
bool LaunchTest::is_index(std::uint32_t variable) const {
  return variable < format::first_other_variable || variables_[variable].counts_turns;
}

format::Slice LaunchTest::terms_for(const Polynomial& polynomial) {
  const std::size_t first = terms_.size();
  for (const auto& [product, coefficient] : polynomial) {
    const Product unknown = variable_part(product);
    format::Term term{coefficient, variable_for(unknown)};
    for (const SymbolId id : product) {
      if (polynomials_[id].is_pointer()) term.factor /= object_spacing;
      if (!is_contained(unknown, id)) term.constants[term.constant_count++] = constant_for(id);
    }
    terms_.push_back(term);
  }
  return since(first, terms_.size());
}

std::uint32_t LaunchTest::entry_for(const Access& access) {
  const auto [entry, is_new] = access_numbers_.try_emplace(&access, accesses_.size());
  if (is_new)
    accesses_.push_back({terms_for(address_of(access)),
                         guards_for(*access.instruction->getParent()),
                         static_cast<std::uint32_t>(access.bytes)});
  return entry->second;
}

format::Slice LaunchTest::guards_for(const BasicBlock& block) {
  if (const auto known = block_guards_.find(&block); known != block_guards_.end())
    return known->second;
  const std::size_t first = guards_.size();
  const auto branch_of = [](const BasicBlock* from) {
    const auto* branch = from ? dyn_cast<BranchInst>(from->getTerminator()) : nullptr;
    return branch && branch->isConditional() ? branch : nullptr;
  };
  for (const DomTreeNode* node = dominators_.getNode(&block); (node = node->getIDom());)
    if (const BranchInst* branch = branch_of(node->getBlock()))
      for (const unsigned side : {0, 1})
        if (dominators_.dominates({node->getBlock(), branch->getSuccessor(side)}, &block))
          add_guards(branch->getCondition(), side == 0, nullptr);
  for (const Loop* loop = loops_.getLoopFor(&block); loop; loop = loop->getParentLoop())
    if (const BranchInst* branch = branch_of(loop->getLoopLatch()))
      add_guards(branch->getCondition(), branch->getSuccessor(0) == loop->getHeader(), loop);
  return block_guards_[&block] = since(first, guards_.size());
}

/// With `repeated`, the condition is the one on which that loop goes round again.
void LaunchTest::add_guards(const Value* condition, bool holds, const Loop* repeated) {
  const Value *left = nullptr, *right = nullptr;
  if (match(condition, m_Not(m_Value(left)))) return add_guards(left, !holds, repeated);
  if (holds ? match(condition, m_LogicalAnd(m_Value(left), m_Value(right)))
            : match(condition, m_LogicalOr(m_Value(left), m_Value(right)))) {
    add_guards(left, holds, repeated);
    return add_guards(right, holds, repeated);
  }
  const auto* test = dyn_cast<ICmpInst>(condition);
  if (!test || test->getOperand(0)->getType()->isIntegerTy(1)) return;
  CmpInst::Predicate relation = holds ? test->getPredicate() : test->getInversePredicate();
  Polynomial lesser = polynomials_.of(test->getOperand(0)),
             greater = polynomials_.of(test->getOperand(1));
  if (ICmpInst::isGT(relation) || ICmpInst::isGE(relation)) std::swap(lesser, greater);
  Polynomial excess = greater;
  warps::add(excess, lesser, -1);
  if (relation == CmpInst::ICMP_NE)
    return add_guard(excess, {.kind = format::Guard::not_zero}, repeated);
  if (relation == CmpInst::ICMP_EQ) {
    warps::add(lesser, greater, -1);
    add_guard(lesser, {}, repeated);
  }
  if (CmpInst::isStrictPredicate(relation)) warps::add(excess, {{{}, -1}});
  const bool is_unsigned = CmpInst::isUnsigned(relation);
  // What is negative as a polynomial is huge as an unsigned number.
  if (is_unsigned && any_of(make_second_range(greater), [](auto factor) { return factor < 0; }))
    return;
  add_guard(excess, {.is_unsigned = is_unsigned}, repeated);
  if (is_unsigned && !repeated && lesser.size() > 1) add_guard(lesser, {.is_unsigned = 1}, nullptr);
}

void LaunchTest::add_guard(Polynomial sum, format::Guard guard, const Loop* repeated) {
  Polynomial step; // From one turn of `repeated` to the next.
  bool has_variable = false;
  for (const auto& [product, coefficient] : sum) {
    const Product unknown = variable_part(product);
    const std::uint32_t variable = variable_for(unknown);
    if (!is_index(variable) ||
        any_of(product, [&](SymbolId id) { return polynomials_[id].is_pointer(); }))
      return;
    has_variable |= !unknown.empty();
    if (!repeated || unknown.empty() || polynomials_[unknown[0]].loop != repeated) continue;
    guard.counter = variable;
    Product rest = product;
    erase(rest, unknown[0]);
    step[rest] = coefficient;
  }
  if (!has_variable || (repeated && step.empty())) return;
  if (repeated) {
    // The condition held in the turn before.
    warps::add(sum, step, -1);
    if (guard.kind == format::Guard::not_zero) {
      // It is counting towards zero.
      if (step.size() != 1 || !step.contains({})) return;
      Polynomial remaining{{{}, -1}};
      warps::add(remaining, sum, step.at({}) < 0 ? 1 : -1);
      sum = std::move(remaining);
    }
    guard.kind = format::Guard::repeats_loop;
  }
  guard.terms = terms_for(sum);
  guards_.push_back(guard);
}

Function* LaunchTest::write_constants() {
  Builder b(kernel_.getContext());
  Function* function = Function::Create(
      FunctionType::get(b.getVoidTy(), {b.getPtrTy(), b.getPtrTy()}, false),
      GlobalValue::ExternalLinkage, kernel_.getName() + ".constants", kernel_.getParent());
  function->addFnAttrs(AttrBuilder(b.getContext(), kernel_.getAttributes().getFnAttrs())
                           .removeAttribute(Attribute::AlwaysInline)
                           .addAttribute(Attribute::NoInline)
                           .addAttribute(Attribute::OptimizeNone));
  mark_as_constant_block(*function->getArg(0), kernel_.getArg(0)->getDereferenceableBytes());
  function->getArg(1)->addAttr(Attribute::NoAlias);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", function));
  DenseMap<const Value*, Value*> copies{{kernel_.getArg(0), function->getArg(0)}};
  for (const auto [index, constant] : enumerate(constants_)) {
    Value* value = recompute(b, constant, copies);
    // Polynomials see through the widening of all but the narrowest numbers.
    const bool is_signed = value->getType()->getScalarSizeInBits() >= 16;
    b.CreateStore(value->getType()->isPointerTy()
                      ? b.CreatePtrToInt(value, b.getInt64Ty())
                      : b.CreateIntCast(value, b.getInt64Ty(), is_signed),
                  b.CreateConstGEP1_64(b.getInt64Ty(), function->getArg(1), index));
  }
  b.CreateRetVoid();
  return function;
}

Constant* LaunchTest::write() {
  if (pairs_.empty() && !has_updates_) return nullptr;
  std::vector<format::AccessPair> pairs;
  std::vector<format::PointerPair> pointer_pairs;
  for (const auto& [pointers, found] : pairs_) {
    const std::size_t first = pairs.size();
    if (found.is_complete) append_range(pairs, found.listed);
    pointer_pairs.push_back({pointers.first, pointers.second, since(first, pairs.size())});
  }
  Module& module = *kernel_.getParent();
  Builder b(module.getContext());
  SmallVector<Constant*> fields{write_constants(), b.getInt64(constants_.size()),
                                b.getInt64(conflicts_.read_axes()), b.getInt64(has_copies_)};
  append_list(fields, module, variables_);
  append_list(fields, module, terms_);
  append_list(fields, module, guards_);
  append_list(fields, module, accesses_);
  append_list(fields, module, pairs);
  append_list(fields, module, pointer_pairs);
  Constant* test = ConstantStruct::getAnon(fields);
  return new GlobalVariable(module, test->getType(), true, GlobalValue::ExternalLinkage, test,
                            kernel_.getName() + ".exchanges");
}

} // namespace mekc::cpugen::warps
