#include "analysis/remarks/source_indices.h"

#include "analysis/effects/inline_ptx.h"
#include "analysis/effects/positions.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetOperations.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/DebugProgramInstruction.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/Support/SaveAndRestore.h>

namespace mekc::analysis {
namespace {

using namespace llvm::PatternMatch;
using llvm::Instruction;

constexpr unsigned max_depth = 24, max_terms = 12, max_text = 40;
constexpr const char* unnamed = "?";

/// A value that several variables hold gets the name of the first one in the outermost function.
std::map<const llvm::Value*, std::string> variable_names(llvm::Function& kernel) {
  std::map<const llvm::Value*, std::string> names;
  std::map<const llvm::Value*, unsigned> depths;
  for (Instruction& instruction : llvm::instructions(kernel))
    for (const llvm::DbgVariableRecord& record :
         llvm::filterDbgVars(instruction.getDbgRecordRange())) {
      const llvm::DILocalVariable& variable = *record.getVariable();
      if (!record.isDbgValue() || record.isKillLocation() || record.hasArgList() ||
          record.getExpression()->getNumElements() > 0 || variable.getName().empty() ||
          is_library(*variable.getScope()->getSubprogram()))
        continue;
      unsigned depth = 0;
      for (const auto* at = record.getDebugLoc().getInlinedAt(); at; at = at->getInlinedAt())
        ++depth;
      const llvm::Value* value = record.getValue();
      if (const auto [known, is_new] = depths.try_emplace(value, depth);
          is_new || depth < known->second) {
        known->second = depth;
        names[value] = variable.getName();
      }
    }
  return names;
}

const char* operator_spelling(unsigned opcode) {
  static const std::map<unsigned, const char*> spellings{
      {Instruction::SDiv, "/"},  {Instruction::UDiv, "/"}, {Instruction::SRem, "%"},
      {Instruction::URem, "%"},  {Instruction::Shl, "<<"}, {Instruction::LShr, ">>"},
      {Instruction::AShr, ">>"}, {Instruction::And, "&"},  {Instruction::Or, "|"},
      {Instruction::Xor, "^"},   {Instruction::FMul, "*"}, {Instruction::FDiv, "/"},
      {Instruction::FAdd, "+"},  {Instruction::FSub, "-"}};
  const auto found = spellings.find(opcode);
  return found == spellings.end() ? nullptr : found->second;
}

/// "min", "max" or nothing.
llvm::StringRef extreme_name(const llvm::Value& value) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&value);
  const llvm::Function* callee = call ? call->getCalledFunction() : nullptr;
  for (const llvm::StringRef name : {"min", "max"})
    if (callee && call->arg_size() == 2 && callee->getName().contains(name)) return name;
  return {};
}

} // namespace

SourceIndices::SourceIndices(llvm::Function& kernel, const Pointers& pointers)
    : pointers_(pointers), layout_(kernel.getDataLayout()), dominators_(kernel),
      loops_(dominators_), names_(variable_names(kernel)) {}

std::optional<SourceIndices::Address> SourceIndices::address(const llvm::Value& pointer,
                                                             unsigned buffer) {
  if (pointers_.buffer_at(pointer)) return Address{};
  const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  if (depth_ > max_depth) return std::nullopt;
  if (llvm::isa<llvm::AddrSpaceCastOperator>(pointer))
    return address(*llvm::cast<llvm::User>(pointer).getOperand(0), buffer);

  if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(&pointer)) {
    std::optional<Address> result = address(*element->getPointerOperand(), buffer);
    llvm::SmallMapVector<llvm::Value*, llvm::APInt, 4> indices;
    llvm::APInt constant(64, 0);
    if (!result || !element->collectOffset(layout_, 64, indices, constant)) return std::nullopt;
    result->bytes = result->bytes + Integer(constant.getSExtValue());
    for (const auto& [index, stride] : indices)
      result->bytes = result->bytes + read(*index) * Integer(stride.getSExtValue());
    llvm::Type* type = element->getSourceElementType();
    while (type->isArrayTy()) type = type->getArrayElementType();
    // A pitched row is reached through bytes first.
    if (result->element <= 1) result->element = layout_.getTypeAllocSize(type).getFixedValue();
    return result;
  }

  // A choice between buffers, as when two swap places.
  llvm::SmallSetVector<const llvm::Value*, 8> choices;
  choices.insert(&pointer);
  std::vector<const llvm::Value*> sources;
  for (std::size_t next = 0; next < choices.size(); ++next) {
    const llvm::Value* choice = choices[next];
    if (llvm::isa<llvm::PHINode, llvm::SelectInst>(choice)) {
      for (const llvm::Value* operand : llvm::cast<llvm::User>(choice)->operand_values())
        if (operand->getType()->isPointerTy()) choices.insert(operand);
    } else if (next > 0 && pointers_.origins(*choice).buffers.contains(buffer)) {
      sources.push_back(choice);
    }
  }
  return sources.size() == 1 ? address(*sources.front(), buffer) : std::nullopt;
}

bool SourceIndices::varies(const Polynomial& value) const {
  return llvm::any_of(value.symbols(), [&](Symbol symbol) { return varies(symbol); });
}

Symbol SourceIndices::intern(Atom atom) {
  if (atom.text.size() > max_text) atom.text = unnamed;
  const auto same = llvm::find_if(atoms_, [&](const Atom& known) {
    return known.text == atom.text && known.kind == atom.kind && known.range == atom.range;
  });
  const auto symbol = static_cast<Symbol>(same - atoms_.begin());
  if (same == atoms_.end()) atoms_.push_back(std::move(atom));
  return symbol;
}

Polynomial SourceIndices::read(const llvm::Value& value) {
  if (const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(&value);
      constant && constant->getBitWidth() <= 64)
    return Integer(constant->getSExtValue());
  if (const auto known = values_.find(&value); known != values_.end()) return known->second;
  const auto named = names_.find(&value);
  const std::string name = named == names_.end() ? "" : named->second;
  const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Polynomial result = depth_ > max_depth ? Polynomial() : expand(value, name);
  if (depth_ > max_depth || result.terms().size() > max_terms ||
      result.largest_coefficient() > two_to(24) ||
      (!result.is_zero() && result.terms().rbegin()->first.size() > max_terms))
    result = intern({name.empty() ? unnamed : name});
  return values_[&value] = result;
}

/// A variable such as `i = y * n + x` gives way to the ones that it is made of. One that is made of
/// `threadIdx` and `blockIdx`, or of settings alone, keeps its name.
Polynomial SourceIndices::expand(const llvm::Value& value, const std::string& name) {
  const auto* instruction = llvm::dyn_cast<Instruction>(&value);
  std::optional<Polynomial> sum = instruction ? arithmetic(*instruction) : std::nullopt;
  if (!sum && instruction) sum = away_from_borders(*instruction);
  const auto is_obscure = [&](Symbol symbol) { return (*this)[symbol].text == unnamed; };
  if (sum && !name.empty() && llvm::any_of(sum->symbols(), is_obscure)) return intern({name});
  if (!sum) {
    Atom atom = opaque(value);
    const bool says_more = llvm::isa<llvm::LoadInst>(value) && atom.kind == Kind::data &&
                           atom.text.find(unnamed) == std::string::npos;
    if (!name.empty() && !says_more) atom.text = name;
    return intern(std::move(atom));
  }
  const bool uses_grid = llvm::any_of(
      sum->symbols(), [&](Symbol symbol) { return (*this)[symbol].kind == Kind::grid_index; });
  // The optimiser has made this of `y - 1`, where `y` is this plus one.
  if (name.empty() && uses_grid)
    for (const llvm::User* user : value.users())
      if (const llvm::APInt* added = nullptr;
          names_.contains(user) && match(user, m_Add(m_Specific(&value), m_APInt(added))))
        return Polynomial(intern({names_.at(user)})) - Integer(added->getSExtValue());
  if (name.empty() || sum->as_constant() || (varies(*sum) && !uses_grid)) return *sum;
  return intern({name, varies(*sum) ? Kind::variable : Kind::setting});
}

std::optional<Polynomial> SourceIndices::arithmetic(const Instruction& instruction) {
  const auto input = [&](unsigned index) { return read(*instruction.getOperand(index)); };
  switch (instruction.getOpcode()) {
  case Instruction::SExt:
  case Instruction::ZExt:
  case Instruction::Trunc:
  case Instruction::SIToFP:
  case Instruction::UIToFP:
  case Instruction::FPExt:
    return input(0);
  case Instruction::PHI:
    return instruction.getNumOperands() == 1 ? std::optional(input(0)) : std::nullopt;
  case Instruction::Add:
  case Instruction::Sub: {
    const Polynomial first = input(0);
    return instruction.getOpcode() == Instruction::Add ? first + input(1) : first - input(1);
  }
  case Instruction::Shl: {
    const std::optional<Integer> places = input(1).as_constant();
    if (!places || *places < 0 || *places > 24) return std::nullopt;
    return input(0) * two_to(static_cast<unsigned>(*places));
  }
  case Instruction::Mul: {
    std::array factors{input(0), input(1)};
    // A stride such as `n + 2` stays in one piece.
    for (const unsigned side : {0, 1})
      if (factors[side].terms().size() > 1 && !varies(factors[side]) && varies(factors[1 - side]))
        factors[side] = intern({grouped(factors[side]), Kind::setting});
    return factors[0] * factors[1];
  }
  default:
    return std::nullopt;
  }
}

/// What `min(x + 1, n - 1)`, `x == 0 ? n - 1 : x - 1` or `(x + 1) % n` is for most threads.
std::optional<Polynomial> SourceIndices::away_from_borders(const Instruction& instruction) {
  const unsigned opcode = instruction.getOpcode();
  const bool wraps = opcode == Instruction::SRem || opcode == Instruction::URem;
  const bool joins = opcode == Instruction::PHI && instruction.getNumOperands() == 2 &&
                     !loops_.isLoopHeader(instruction.getParent());
  const unsigned first = opcode == Instruction::Select ? 1 : 0;
  if (!wraps && !joins && first == 0 && extreme_name(instruction).empty()) return std::nullopt;
  const Polynomial a = read(*instruction.getOperand(first));
  const Polynomial b = read(*instruction.getOperand(first + 1));
  std::optional<Polynomial> inner;
  if (wraps) {
    // A neighbour, and not a column of a flattened index.
    const std::optional<Integer> period = b.as_constant();
    const bool adds_period =
        period ? 2 * a.constant_term() > *period : llvm::set_is_subset(b.symbols(), a.symbols());
    const Polynomial shifted = adds_period ? a - b : a;
    if (!varies(b) && varies(a) && shifted.largest_coefficient() <= 2 &&
        llvm::all_of(shifted.symbols(), [&](Symbol symbol) { return varies(symbol); }) &&
        (adds_period || a.constant_term() != 0))
      inner = shifted;
  } else if (varies(a) != varies(b)) {
    // A clamp on data is no border of the grid.
    const Polynomial& clamped = varies(a) ? a : b;
    if (llvm::any_of(clamped.symbols(), [&](Symbol symbol) {
          return varies(symbol) && (*this)[symbol].kind != Kind::data;
        }))
      inner = clamped;
  }
  skips_borders_ |= inner.has_value();
  return inner;
}

SourceIndices::Atom SourceIndices::opaque(const llvm::Value& value) {
  if (llvm::isa<llvm::Argument>(value))
    return {value.getName().split('.').first.str(), Kind::setting};
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&value)) return loaded(*load);
  if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&value))
    return {unnamed, Kind::variable, range_of(*phi)};
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&value))
    if (const std::optional<std::string> special = special_register(*call)) {
      const auto [stem, axis] = llvm::StringRef(*special).split('.');
      Atom atom = llvm::StringSwitch<Atom>(stem)
                      .Case("tid", {"threadIdx", Kind::grid_index})
                      .Case("ctaid", {"blockIdx", Kind::grid_index})
                      .Case("ntid", {"blockDim", Kind::launch_size})
                      .Case("nctaid", {"gridDim", Kind::launch_size})
                      .Default({stem.str()});
      if (!axis.empty()) atom.text += "." + axis.str();
      return atom;
    }

  if (const auto* real = llvm::dyn_cast<llvm::ConstantFP>(&value)) {
    llvm::SmallString<16> digits;
    real->getValue().toString(digits, /*FormatPrecision=*/4);
    return {digits.str().str(), Kind::setting};
  }
  if (llvm::isa<llvm::FPToSIInst, llvm::FPToUIInst>(value)) {
    const Polynomial real = read(*llvm::cast<llvm::User>(value).getOperand(0));
    const std::string inner = text(real);
    return {inner.starts_with("(") ? "int" + inner : "int(" + inner + ")",
            varies(real) ? Kind::data : Kind::setting};
  }

  const char* const infix = operator_spelling(llvm::Operator::getOpcode(&value));
  const llvm::StringRef function = extreme_name(value);
  if (!infix && function.empty()) return {unnamed};
  const Polynomial a = read(*llvm::cast<llvm::User>(value).getOperand(0));
  const Polynomial b = read(*llvm::cast<llvm::User>(value).getOperand(1));
  return {infix ? "(" + grouped(a) + infix + grouped(b) + ")"
                : function.str() + "(" + text(a) + ", " + text(b) + ")",
          varies(a) || varies(b) ? (infix ? Kind::variable : Kind::data) : Kind::setting};
}

SourceIndices::Atom SourceIndices::loaded(const llvm::LoadInst& load) {
  const llvm::Value& pointer = *load.getPointerOperand();
  if (const auto field = argument_field(pointer, layout_))
    return {pointers_.name_of(*field), Kind::setting};
  const Origins origins = pointers_.origins(pointer);
  if (origins.buffers.size() != 1) return {unnamed};
  const Buffer& buffer = pointers_.buffers()[*origins.buffers.begin()];
  const std::optional<Address> source = address(pointer, *origins.buffers.begin());
  if (!source) return {unnamed};
  const Kind kind = varies(source->bytes) ? Kind::data : Kind::setting;
  if (source->element == 0) return {buffer.symbol.empty() ? "*" + buffer.name : buffer.name, kind};
  const std::optional<Polynomial> index = source->bytes.divided_by(source->element);
  return {index ? buffer.name + "[" + text(*index) + "]" : unnamed, kind};
}

std::optional<std::pair<Polynomial, Polynomial>> SourceIndices::range_of(const llvm::PHINode& phi) {
  const llvm::Loop* loop = loops_.getLoopFor(phi.getParent());
  if (!loop || loop->getHeader() != phi.getParent() || !loop->isLoopSimplifyForm())
    return std::nullopt;
  llvm::CmpPredicate predicate;
  llvm::Value* limit = nullptr;
  llvm::BasicBlock *body = nullptr, *exit = nullptr;
  if (!match(phi.getIncomingValueForBlock(loop->getLoopLatch()),
             m_Add(m_Specific(&phi), m_One())) ||
      !match(phi.getParent()->getTerminator(),
             m_Br(m_ICmp(predicate, m_ZExtOrSExtOrSelf(m_Specific(&phi)), m_Value(limit)), body,
                  exit)) ||
      loop->contains(exit) || !(llvm::ICmpInst::isLT(predicate) || llvm::ICmpInst::isLE(predicate)))
    return std::nullopt;
  // The limit may depend on the variable itself.
  values_[&phi] = intern({unnamed});
  const Polynomial first = read(*phi.getIncomingValueForBlock(loop->getLoopPreheader()));
  return {{first, read(*limit) - Integer(llvm::ICmpInst::isLT(predicate))}};
}

std::string SourceIndices::grouped(const Polynomial& value) const {
  const bool is_plain =
      value.as_constant() || (value.symbols().size() == 1 && value == *value.symbols().begin());
  return is_plain ? text(value) : "(" + text(value) + ")";
}

std::string SourceIndices::text(const Polynomial& value) const {
  std::vector<std::pair<Monomial, Integer>> terms(value.terms().begin(), value.terms().end());
  // As people write them: `n-x-1`, `x+n`, `blockIdx.x*blockDim.x+threadIdx.x`.
  llvm::sort(terms, [&](const auto& a, const auto& b) {
    const auto rank = [&](const auto& term) {
      const bool has_variable = llvm::any_of(term.first, [&](Symbol s) { return varies(s); });
      return std::tuple(!term.first.empty(), term.second > 0, term.first.size(), has_variable,
                        magnitude(term.second), term.first);
    };
    return rank(a) > rank(b);
  });
  std::string result;
  for (auto& [monomial, coefficient] : terms) {
    std::ranges::sort(monomial, {}, [&](Symbol s) { return std::pair(!varies(s), s); });
    std::vector<std::string> factors;
    if (monomial.empty() || magnitude(coefficient) != 1)
      factors.push_back(to_string(magnitude(coefficient)));
    for (const Symbol symbol : monomial) factors.push_back((*this)[symbol].text);
    result += (coefficient < 0 ? "-" : result.empty() ? "" : "+") + llvm::join(factors, "*");
  }
  return result.empty() ? "0" : result;
}

} // namespace mekc::analysis
