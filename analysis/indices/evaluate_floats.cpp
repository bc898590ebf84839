// Integers that pass through floating point, such as `ceil(n / 16.0f)` and `int(x * scale)`.
// Rounding differs between devices, so each step is a launch value that holds a range of reals.
#include "analysis/indices/evaluator.h"

#include <llvm/ADT/StringSwitch.h>
#include <llvm/IR/Instructions.h>

namespace mekc::analysis {
namespace {

using llvm::Instruction;

constexpr unsigned max_real_steps = 32;

/// The member of `mekong::LaunchValues` that bounds a call. Empty if there is none.
llvm::StringRef operation_of(const llvm::CallBase& call) {
  const llvm::Function* callee = call.getCalledFunction();
  llvm::StringRef name = callee && callee->isDeclaration() ? callee->getName() : "";
  if (name.consume_front("llvm."))
    name = name.split('.').first;
  else if (!name.consume_front("__nv_") || (call.getType()->isFloatTy() && !name.consume_back("f")))
    return {};
  return llvm::StringSwitch<llvm::StringRef>(name)
      .Case("floor", "real_floor")
      .Case("ceil", "real_ceiling")
      .Cases({"round", "rint", "nearbyint"}, "real_nearest")
      .Case("sqrt", "real_root")
      .Cases({"fmin", "minnum"}, "real_minimum")
      .Cases({"fmax", "maxnum"}, "real_maximum")
      .Cases({"fma", "fmuladd"}, "fused")
      .Default({});
}

/// Whether a number, or its sum with others, is multiplied by something that is not a constant.
bool is_factor(const llvm::Value& number, unsigned depth = 0) {
  return depth < 4 &&
         llvm::any_of(
             number.users(),
             [&](const llvm::User* user) {
               const unsigned opcode = llvm::Operator::getOpcode(user);
               if (opcode == Instruction::Mul &&
                   llvm::none_of(user->operand_values(), llvm::IsaPred<llvm::Constant>))
                 return true;
               return llvm::isa<llvm::BinaryOperator, llvm::CastInst>(user) &&
                      is_factor(*user, depth + 1);
             });
}

} // namespace

std::optional<Polynomial> Evaluator::real_range(const llvm::Value& number, RealTrace& trace) {
  const auto* maths = llvm::dyn_cast<llvm::FPMathOperator>(&number);
  if (++trace.steps > max_real_steps ||
      !(number.getType()->isFloatTy() || number.getType()->isDoubleTy()) ||
      (maths && (maths->hasAllowReassoc() || maths->hasAllowReciprocal())))
    return std::nullopt;
  const Integer bits = number.getType()->isFloatTy() ? 32 : 64;
  const auto apply = [&](llvm::StringRef operation,
                         std::vector<Polynomial> operands) -> Polynomial {
    operands.insert(operands.begin(), bits);
    return symbols_.launch_value(operation.str(), operands, {});
  };
  const auto constant = [&](const llvm::Constant& of) {
    const llvm::APFloat& real = llvm::cast<llvm::ConstantFP>(of).getValue();
    return apply("real_constant", {Integer(real.bitcastToAPInt().getSExtValue())});
  };
  const auto times = [&](const Polynomial& range, double factor) {
    return apply("real_product",
                 {range, constant(*llvm::ConstantFP::get(number.getType(), factor))});
  };
  if (const auto* known = llvm::dyn_cast<llvm::ConstantFP>(&number)) return constant(*known);

  std::optional<ArgumentField> field;
  if (const auto* parameter = llvm::dyn_cast<llvm::Argument>(&number)) field = {parameter, 0};
  if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&number))
    field = argument_field(*load->getPointerOperand(), load->getDataLayout());
  if (field)
    return symbols_.launch_value(
        "real_argument", {Integer(field->argument->getArgNo()), Integer(field->offset), bits}, {});

  const auto* instruction = llvm::dyn_cast<Instruction>(&number);
  if (llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(number)) {
    if (bits_of(*instruction->getOperand(0)) > 64) return std::nullopt;
    const Value whole = operand(*instruction, 0, llvm::isa<llvm::SIToFPInst>(number));
    if (whole.pieces.size() != 1) return std::nullopt;
    const auto bounds = symbols_.partition_bounds(whole.pieces.front().value);
    if (!bounds) return std::nullopt;
    trace.facts.merge(whole.facts);
    trace.varies |= !symbols_.is_uniform(whole.pieces.front().value);
    return apply("reals_between", {bounds->first, bounds->second});
  }

  const auto* call = llvm::dyn_cast<llvm::CallBase>(&number);
  if (call ? operation_of(*call).empty()
           : !llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst>(number))
    return std::nullopt;
  std::vector<Polynomial> in;
  for (const llvm::Use& input : call ? call->args() : instruction->operands()) {
    const std::optional<Polynomial> range = real_range(*input, trace);
    if (!range) return std::nullopt;
    in.push_back(*range);
  }
  switch (instruction->getOpcode()) {
  case Instruction::FPExt:
    return in[0];
  case Instruction::FPTrunc:
    trace.is_approximate = true;
    return apply("real_sum", {in[0], constant(*llvm::ConstantFP::get(number.getType(), 0.0))});
  case Instruction::FNeg:
    return times(in[0], -1);
  case Instruction::FAdd:
  case Instruction::FSub:
    trace.is_approximate |= bits == 32;
    if (instruction->getOpcode() == Instruction::FSub) in[1] = times(in[1], -1);
    return apply("real_sum", in);
  case Instruction::FMul:
    trace.is_approximate = true;
    return apply("real_product", in);
  case Instruction::FDiv:
    trace.is_approximate |= bits == 32;
    return apply("real_quotient", in);
  case Instruction::Call:
    trace.is_approximate |= operation_of(*call) == "real_root" && bits == 32;
    if (operation_of(*call) != "fused") return apply(operation_of(*call), in);
    trace.is_approximate = true;
    return apply("real_sum", {apply("real_product", {in[0], in[1]}), in[2]});
  default:
    return std::nullopt;
  }
}

Value Evaluator::from_real(const Instruction& conversion) {
  const unsigned bits = bits_of(conversion);
  const bool is_signed = llvm::isa<llvm::FPToSIInst>(conversion);
  RealTrace trace{{.exact = false}};
  const std::optional<Polynomial> range = real_range(*conversion.getOperand(0), trace);
  // A narrow type is converted through a wider one, and does not saturate.
  if (!range || bits < 32) return unknown(conversion);
  const Interval type = Interval::of_type(bits, is_signed);
  const std::vector<Polynomial> operands{Integer(bits), Integer(is_signed), *range};
  const Polynomial lowest = symbols_.launch_value("least_integer", operands, type);
  const Polynomial highest = symbols_.launch_value("greatest_integer", operands, type);
  // A stride must be a launch value. Where rounding may tip it, both outcomes are followed.
  if (!trace.varies && trace.is_approximate && is_factor(conversion)) {
    require(trace.facts, {sets_.everything(), highest - lowest}, {0, 1}, conversion);
    return {{{sets_.everything(), lowest}, {sets_.less(lowest, highest), highest}}, trace.facts};
  }
  if (trace.varies || trace.is_approximate)
    return {bounded_by(conversion, lowest, highest, /*is_tight=*/true).pieces, trace.facts};
  const Symbol symbol = symbols_.add({.name = "rounded",
                                      .range = type,
                                      .origin = &conversion,
                                      .shared_value = lowest,
                                      .shared_spread = highest - lowest});
  return {{{sets_.between(lowest, symbol, highest), symbol}}, trace.facts};
}

/// A loop such as `for (int tile = 0; tile < ceil(n / 16.0f); ++tile)`.
Region Evaluator::compare_floats(const llvm::FCmpInst& comparison, bool outcome) {
  const llvm::Value* index = comparison.getOperand(0);
  if (llvm::isa<llvm::FPExtInst>(index)) index = llvm::cast<llvm::User>(index)->getOperand(0);
  const auto* conversion = llvm::dyn_cast<llvm::CastInst>(index);
  const llvm::CmpInst::Predicate predicate = comparison.getPredicate();
  if (!outcome || !loop_of(comparison) || !llvm::isa<llvm::SIToFPInst, llvm::UIToFPInst>(index) ||
      bits_of(*conversion->getOperand(0)) > 32 || index->getType()->getFPMantissaWidth() < 24 ||
      (predicate != llvm::CmpInst::FCMP_OLT && predicate != llvm::CmpInst::FCMP_OLE))
    return unconstrained();
  RealTrace trace{{.exact = false}};
  const std::optional<Polynomial> limit = real_range(*comparison.getOperand(1), trace);
  if (!limit) return unconstrained();

  // Dividing by one as floats do leaves room for the rounding of the index itself.
  const auto real = [&](const char* operation, const Polynomial& a, const Polynomial& b) {
    return symbols_.launch_value(operation, {Integer(32), a, b}, {});
  };
  const Symbol roomy = real("real_quotient", *limit, real("reals_between", Integer(1), Integer(1)));
  const Symbol last = symbols_.launch_value("greatest_integer", {Integer(40), Integer(1), roomy},
                                            Interval::of_type(40, true));
  const Value count = operand(*conversion, 0, llvm::isa<llvm::SIToFPInst>(index));
  Region result{sets_.nothing(), trace.facts};
  result.facts.merge(count.facts);
  for (const Piece& piece : count.pieces)
    result.set = result.set.unite(piece.where.intersect(sets_.at_most(piece.value, last)));
  return result;
}

} // namespace mekc::analysis
