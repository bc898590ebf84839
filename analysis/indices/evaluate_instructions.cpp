// What each kind of instruction computes.
#include "analysis/indices/evaluator.h"

#include "analysis/effects/effects.h"
#include "analysis/effects/inline_ptx.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/Support/NVPTXAddrSpace.h>

namespace mekc::analysis {
namespace {

using llvm::Instruction;

/// The range of the entries in a table whose contents are known now.
std::optional<Interval> table_range(const llvm::LoadInst& load, bool is_signed) {
  constexpr std::uint64_t max_table_bytes = 4096;
  const auto* table =
      llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(load.getPointerOperand()));
  if (!table || !table->isConstant() || !table->hasDefinitiveInitializer()) return std::nullopt;
  const llvm::DataLayout& layout = load.getDataLayout();
  const std::uint64_t size = layout.getTypeAllocSize(table->getValueType());
  const std::uint64_t width = layout.getTypeStoreSize(load.getType());
  if (size > max_table_bytes || size < width) return std::nullopt;

  Interval range{Interval::infinity, -Interval::infinity};
  const std::uint64_t step = std::min(load.getAlign(), table->getAlign().valueOrOne()).value();
  for (std::uint64_t at = 0; at + width <= size; at += std::min(step, width)) {
    const auto* entry = llvm::dyn_cast_or_null<llvm::ConstantInt>(
        llvm::ConstantFoldLoadFromConst(const_cast<llvm::Constant*>(table->getInitializer()),
                                        load.getType(), llvm::APInt(64, at), layout));
    if (!entry) return std::nullopt;
    const Integer number = is_signed ? Integer(entry->getSExtValue()) : entry->getZExtValue();
    range = {std::min(range.lowest, number), std::max(range.highest, number)};
  }
  return range;
}

} // namespace

/// A variable that walks a list or a tree is what it starts as, or one of the links that it loads.
std::optional<Value> Evaluator::linked_induction(const llvm::PHINode& phi, const llvm::Loop& loop) {
  if (!phi.getType()->isPointerTy()) return std::nullopt;
  llvm::SmallSetVector<const llvm::Value*, 8> sources;
  sources.insert(&phi);
  std::vector<const llvm::Value*> ends;
  bool loads = false;
  for (std::size_t next = 0; next < sources.size(); ++next) {
    const llvm::Value* source = sources[next];
    const bool is_link = !loop.isLoopInvariant(source) && kernel_.pointers.buffer_at(*source);
    loads |= is_link;
    if (is_link || loop.isLoopInvariant(source))
      ends.push_back(source);
    else if (const auto* choice = llvm::dyn_cast<llvm::PHINode>(source))
      sources.insert(choice->value_op_begin(), choice->value_op_end());
    else if (const auto* select = llvm::dyn_cast<llvm::SelectInst>(source))
      sources.insert(select->value_op_begin() + 1, select->value_op_end());
    else
      return std::nullopt;
  }
  if (!loads) return std::nullopt;
  std::vector<std::pair<Region, Value>> choices;
  choices.reserve(ends.size());
  for (const llvm::Value* end : ends) choices.emplace_back(unconstrained(), value(*end));
  return choose(choices, phi);
}

/// `a > b ? a : b` and its kin, where one side is never less than the other.
std::optional<Value> Evaluator::idle_clamp(const llvm::SelectInst& select) {
  const auto* test = llvm::dyn_cast<llvm::ICmpInst>(select.getCondition());
  if (!test || test->isEquality() || !select.getType()->isIntegerTy() || bits_of(select) == 1 ||
      bits_of(select) > 64)
    return std::nullopt;
  const llvm::Value *first = test->getOperand(0), *second = test->getOperand(1);
  const llvm::Value *if_true = select.getTrueValue(), *if_false = select.getFalseValue();
  if (std::minmax(first, second) != std::minmax(if_true, if_false) ||
      value(*first).pieces.size() != 1 || value(*second).pieces.size() != 1 ||
      looks_like_hash(value(*first)) || looks_like_hash(value(*second)))
    return std::nullopt;
  const Value a = operand(*test, 0, test->isSigned()), b = operand(*test, 1, test->isSigned());
  if (a.pieces.size() != 1 || b.pieces.size() != 1) return std::nullopt;
  const Interval lead = symbols_.range_of(a.pieces.front().value - b.pieces.front().value);
  if (lead.lowest < 0 && lead.highest > 0) return std::nullopt;

  // At a tie it does not matter which side is taken.
  const bool asks_if_greater =
      llvm::ICmpInst::isGT(test->getPredicate()) || llvm::ICmpInst::isGE(test->getPredicate());
  Value result = value(asks_if_greater == (lead.lowest >= 0) ? *if_true : *if_false);
  result.facts.merge(a.facts);
  result.facts.merge(b.facts);
  return result;
}

Value Evaluator::compute(const llvm::Value& subject) {
  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&subject); phi && bits_of(subject) <= 64) {
    const llvm::Loop* loop = loop_of(subject);
    if (!loop || loop->getHeader() != phi->getParent()) return join(*phi);
    const std::optional<Value> linked = linked_induction(*phi, *loop);
    return linked ? *linked : induction(*phi, *loop);
  }
  if (const auto* select = llvm::dyn_cast<llvm::SelectInst>(&subject)) {
    if (const std::optional<Value> kept = idle_clamp(*select)) return *kept;
    return choose({{condition(*select->getCondition(), true), value(*select->getTrueValue())},
                   {condition(*select->getCondition(), false), value(*select->getFalseValue())}},
                  subject);
  }
  if (subject.getType()->isPointerTy()) return compute_pointer(subject);
  if (!subject.getType()->isIntegerTy() || bits_of(subject) > 64) return unknown(subject);

  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(&subject))
    return exactly(Integer(constant->getSExtValue()));
  if (const auto* parameter = llvm::dyn_cast<llvm::Argument>(&subject))
    return argument(subject, {parameter, 0}, parameter->getName().split('.').first.str());
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&subject)) return compute_load(*load);
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&subject)) return compute_call(*call);
  const auto* instruction = llvm::dyn_cast<Instruction>(&subject);
  return instruction ? compute_operation(*instruction) : unknown(subject);
}

Value Evaluator::compute_pointer(const llvm::Value& subject) {
  if (const std::optional<unsigned> buffer = kernel_.pointers.buffer_at(subject)) {
    if (kernel_.pointers.buffers()[*buffer].is_loaded && loop_of(subject))
      moving_buffers_.insert(*buffer);
    return {{{sets_.everything(), {}, buffer}}, {}};
  }
  if (!kernel_.pointers.choices_at(subject).empty())
    return chosen_pointer(llvm::cast<llvm::LoadInst>(subject));
  if (const Origins origins = kernel_.pointers.origins(subject);
      origins.buffers.empty() && !origins.unknown)
    return {{{sets_.everything(), {}, not_global}}, {}};
  if (llvm::isa<llvm::AddrSpaceCastOperator>(subject))
    return value(*llvm::cast<llvm::User>(subject).getOperand(0));
  if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(&subject))
    return add(value(*element->getPointerOperand()), element_offset(*element), subject);
  return unknown(subject);
}

/// A pointer from a table in an argument. A choice that data makes may be any.
Value Evaluator::chosen_pointer(const llvm::LoadInst& load) {
  Value result = exactly({});
  for (const llvm::Value* address = load.getPointerOperand(); !llvm::isa<llvm::Argument>(address);
       address = llvm::cast<llvm::User>(address)->getOperand(0))
    if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(address))
      result = add(result, element_offset(*element), load);
  const bool is_known = llvm::none_of(result.pieces, [&](const Piece& piece) {
    return llvm::any_of(symbols_.sources_of(piece.value),
                        [&](Symbol source) { return symbols_[source].kind == SymbolKind::opaque; });
  });
  if (!is_known) result = exactly({});
  for (Piece& piece : result.pieces) {
    piece.buffer = kernel_.pointers.buffers().size() + table_offsets_.size();
    table_offsets_[*piece.buffer] = is_known ? std::optional(piece.value) : std::nullopt;
    if (loop_of(load)) moving_buffers_.insert(*piece.buffer);
    piece.value = {};
  }
  return result;
}

isl::set Evaluator::within_buffer(const Piece& piece, unsigned buffer) {
  if (!piece.buffer || piece.buffer == buffer) return piece.where;
  const auto table = table_offsets_.find(*piece.buffer);
  if (table == table_offsets_.end()) return sets_.nothing();
  if (!table->second) return piece.where;
  return piece.where.intersect(
      sets_.equal(*table->second, Integer(kernel_.pointers.buffers()[buffer].offset)));
}

Value Evaluator::element_offset(const llvm::GEPOperator& address) {
  const llvm::DataLayout& layout = kernel_.function.getDataLayout();
  Value offset = exactly({});
  for (auto step = llvm::gep_type_begin(address); step != llvm::gep_type_end(address); ++step) {
    const llvm::Value& index = *step.getOperand();
    if (llvm::StructType* record = step.getStructTypeOrNull()) {
      const auto field = llvm::cast<llvm::ConstantInt>(index).getZExtValue();
      const Integer bytes = layout.getStructLayout(record)->getElementOffset(field).getFixedValue();
      offset = add(offset, exactly(bytes), address);
    } else {
      const unsigned bits = bits_of(index);
      const Value count = bits < 64 ? interpret(value(index), bits, true, address) : value(index);
      offset = add(offset, count, address, step.getSequentialElementStride(layout).getFixedValue());
    }
  }
  return offset;
}

/// An argument that is never followed, such as `end`, is taken to point into the other's array.
std::optional<Polynomial> Evaluator::pointer_distance(const Piece& to, const Piece& from) {
  if (to.buffer.value_or(not_global) == not_global ||
      from.buffer.value_or(not_global) == not_global)
    return std::nullopt;
  if (to.buffer == from.buffer)
    return moving_buffers_.contains(*to.buffer) ? std::nullopt
                                                : std::optional(to.value - from.value);
  const auto [first, second] = std::minmax(*to.buffer, *from.buffer);
  if (table_offsets_.contains(second)) return std::nullopt;
  const Buffer &begin = kernel_.pointers.buffers()[first],
               &end = kernel_.pointers.buffers()[second];
  if (!begin.is_argument() || !end.is_argument() ||
      (kernel_.accessed.contains(first) && kernel_.accessed.contains(second)))
    return std::nullopt;
  const Polynomial apart = symbols_.launch_value("distance",
                                                 {Integer(end.parameter), Integer(end.offset),
                                                  Integer(begin.parameter), Integer(begin.offset)},
                                                 Interval::of_type(64, true));
  return to.value - from.value + apart * Integer(to.buffer == second ? 1 : -1);
}

Value Evaluator::pointer_difference(const llvm::Value& to, const llvm::Value& from,
                                    const llvm::Value& subject) {
  return combine(value(to), value(from), subject, [&](const Piece& a, const Piece& b) {
    const std::optional<Polynomial> bytes = pointer_distance(a, b);
    return (bytes ? exactly(*bytes) : unknown(subject)).pieces;
  });
}

Value Evaluator::compute_operation(const Instruction& instruction) {
  const auto input = [&](unsigned index) -> const Value& {
    return value(*instruction.getOperand(index));
  };
  switch (instruction.getOpcode()) {
  case Instruction::Add:
    return add(input(0), input(1), instruction);
  case Instruction::Sub:
    if (const auto* to = llvm::dyn_cast<llvm::PtrToIntOperator>(instruction.getOperand(0)))
      if (const auto* from = llvm::dyn_cast<llvm::PtrToIntOperator>(instruction.getOperand(1)))
        return pointer_difference(*to->getPointerOperand(), *from->getPointerOperand(),
                                  instruction);
    return add(input(0), input(1), instruction, -1);
  case Instruction::Mul:
    return multiply(input(0), input(1), instruction);
  case Instruction::SDiv:
  case Instruction::SRem:
    return divide(instruction, true, instruction.getOpcode() == Instruction::SRem);
  case Instruction::UDiv:
  case Instruction::URem:
    return divide(instruction, false, instruction.getOpcode() == Instruction::URem);
  case Instruction::Shl:
  case Instruction::LShr:
  case Instruction::AShr:
    return shift(instruction);
  case Instruction::And:
  case Instruction::Or:
  case Instruction::Xor:
    return bitwise(instruction);
  case Instruction::FPToSI:
  case Instruction::FPToUI:
    return from_real(instruction);
  case Instruction::Trunc:
    return bits_of(*instruction.getOperand(0)) <= 64 ? input(0) : unknown(instruction);
  case Instruction::SExt:
  case Instruction::ZExt: {
    const bool is_signed = instruction.getOpcode() == Instruction::SExt;
    const llvm::Value& source = *instruction.getOperand(0);
    if (bits_of(source) > 1) return operand(instruction, 0, is_signed);
    return choose({{condition(source, true), exactly(Integer(is_signed ? -1 : 1))},
                   {condition(source, false), exactly({})}},
                  instruction);
  }
  default:
    return unknown(instruction);
  }
}

Value Evaluator::compute_call(const llvm::CallBase& call) {
  if (const std::optional<std::string> special = special_register(call)) {
    const auto [name, letter] = llvm::StringRef(*special).split('.');
    const std::size_t index = llvm::StringRef("xyz").find(letter);
    if (name == "laneid" && detail_ == Detail::typical)
      return mask(exactly(thread_rank()), Integer(31), call);
    if (name == "laneid") return unknown(call, {0, 31});
    if (name == "warpsize") return exactly(Integer(32));
    if (letter.size() != 1 || index == llvm::StringRef::npos) return unknown(call);
    const Axis& axis = symbols_.axes()[index];
    if (name == "tid") return exactly(axis.thread);
    if (name == "ntid") return exactly(axis.block_size);
    if (name == "ctaid") return exactly(axis.block);
    return name == "nctaid" ? exactly(axis.grid_size) : unknown(call);
  }

  const llvm::Function* callee = call.getCalledFunction();
  const llvm::StringRef name = callee ? callee->getName() : "";
  const auto is_one_of = [&](std::initializer_list<llvm::StringRef> names) {
    return llvm::is_contained(
        names, name.ends_with(".i32") || name.ends_with(".i64") ? name.drop_back(4) : name);
  };
  const auto pick = [&](bool is_signed, bool greatest) {
    return extreme(operand(call, 0, is_signed), operand(call, 1, is_signed), call, greatest);
  };
  if (is_one_of({"__nv_min", "__nv_llmin", "llvm.smin"})) return pick(true, false);
  if (is_one_of({"__nv_max", "__nv_llmax", "llvm.smax"})) return pick(true, true);
  if (is_one_of({"__nv_umin", "__nv_ullmin", "llvm.umin"})) return pick(false, false);
  if (is_one_of({"__nv_umax", "__nv_ullmax", "llvm.umax"})) return pick(false, true);
  if (is_one_of({"__nv_abs", "__nv_llabs", "llvm.abs"})) {
    const Value number = operand(call, 0, true);
    return extreme(number, add(exactly({}), number, call, -1), call, true);
  }
  if (is_one_of({"__nv_mul24", "__nv_umul24"})) {
    const auto factor = [&](unsigned index) {
      return interpret(value(*call.getArgOperand(index)), 24, name == "__nv_mul24", call);
    };
    return multiply(factor(0), factor(1), call);
  }
  if (is_one_of({"llvm.expect"})) return value(*call.getArgOperand(0));
  return unknown(call);
}

Value Evaluator::argument(const llvm::Value& subject, ArgumentField field,
                          const std::string& name) {
  const unsigned bits = bits_of(subject);
  const bool is_signed = bits > 1 && (bits == 64 || !looks_unsigned(subject));
  return exactly(symbols_.launch_value(
      is_signed ? "signed_argument" : "unsigned_argument",
      {Integer(field.argument->getArgNo()), Integer(field.offset), Integer(bits)},
      Interval::of_type(bits, is_signed), name));
}

Value Evaluator::compute_load(const llvm::LoadInst& load) {
  const llvm::Value& pointer = *load.getPointerOperand();
  if (const std::optional<ArgumentField> field = argument_field(pointer, load.getDataLayout()))
    return argument(load, *field, kernel_.pointers.name_of(*field));
  const bool is_signed = !looks_unsigned(load);
  if (const std::optional<Interval> range = table_range(load, is_signed))
    return unknown(load, *range);

  const auto read = kernel_.reads.find(&load);
  if (read == kernel_.reads.end() || !load.isSimple()) return unknown(load);
  const Value& source = value(pointer);
  const bool is_setting = source.pieces.size() == 1 && source.pieces.front().buffer &&
                          symbols_.is_uniform(source.pieces.front().value);
  // Such as a lattice's directions.
  const bool is_table = llvm::getUnderlyingObject(&pointer)->getType()->getPointerAddressSpace() ==
                        llvm::NVPTXAS::ADDRESS_SPACE_CONST;
  const Facts facts{.reads_data = true, .reads_setting = is_setting || is_table};
  if (!use_data_) return {unknown(load).pieces, facts};

  // The runtime reports no range for numbers that do not fit a signed 64-bit integer.
  const unsigned bits = bits_of(load), id = read->second;
  const Interval type = Interval::of_type(bits, is_signed || bits == 64);
  const std::string name =
      kernel_.pointers.buffers()[*kernel_.pointers.origins(pointer).buffers.begin()].name;
  const Symbol lowest = symbols_.launch_value("lowest_read", {Integer(id), type.lowest}, type,
                                              "lowest_" + name, id + 1);
  const Symbol highest = symbols_.launch_value("highest_read", {Integer(id), type.highest}, type,
                                               "highest_" + name, id + 1);
  SymbolInfo info{.name = "loaded", .range = type, .loop = loop_of(load), .origin = &load};
  info.is_tight = is_table;
  if (!is_table && !is_setting) info.list_read = id;
  if (is_setting) {
    info.shared_value = lowest;
    info.shared_spread = Polynomial(highest) - lowest;
  }
  const Symbol symbol = symbols_.add(std::move(info));
  return {{{sets_.between(lowest, symbol, highest), symbol}}, facts};
}

} // namespace mekc::analysis
