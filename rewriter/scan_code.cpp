#include "rewriter/scan_code.h"

#include "analysis/model/words.h"

#include <isl/ast_build.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <sstream>

namespace mekc::rewriter {
namespace {

constexpr unsigned long budget = 2'000'000;

isl_ast_expr_op_type operation_of(const isl::ast_expr& expression) {
  return isl_ast_expr_op_get_type(expression.get());
}

std::vector<isl::ast_expr> operands_of(const isl::ast_expr& expression) {
  std::vector<isl::ast_expr> operands;
  if (expression.isa<isl::ast_expr_op>()) {
    const auto operation = expression.as<isl::ast_expr_op>();
    for (unsigned index = 0; index < operation.n_arg(); ++index)
      operands.push_back(operation.arg(static_cast<int>(index)));
  }
  return operands;
}

bool is_name(const isl::ast_expr& expression, const std::string& name) {
  return expression.isa<isl::ast_expr_id>() &&
         expression.as<isl::ast_expr_id>().id().name() == name;
}

bool mentions(const isl::ast_expr& expression, const std::string& name) {
  return is_name(expression, name) ||
         llvm::any_of(operands_of(expression),
                      [&](const isl::ast_expr& operand) { return mentions(operand, name); });
}

const char* infix_spelling(isl_ast_expr_op_type operation) {
  static const std::map<isl_ast_expr_op_type, const char*> spellings{
      {isl_ast_expr_op_and, " && "},   {isl_ast_expr_op_and_then, " && "},
      {isl_ast_expr_op_or, " || "},    {isl_ast_expr_op_or_else, " || "},
      {isl_ast_expr_op_add, " + "},    {isl_ast_expr_op_sub, " - "},
      {isl_ast_expr_op_mul, " * "},    {isl_ast_expr_op_div, " / "},
      {isl_ast_expr_op_pdiv_q, " / "}, {isl_ast_expr_op_pdiv_r, " % "},
      {isl_ast_expr_op_zdiv_r, " % "}, {isl_ast_expr_op_eq, " == "},
      {isl_ast_expr_op_le, " <= "},    {isl_ast_expr_op_lt, " < "},
      {isl_ast_expr_op_ge, " >= "},    {isl_ast_expr_op_gt, " > "}};
  return spellings.at(operation);
}

/// The helper that computes an operation, or null if C++ has an operator for it.
const char* helper_for(isl_ast_expr_op_type operation) {
  return operation == isl_ast_expr_op_min      ? "f.minimum("
         : operation == isl_ast_expr_op_max    ? "f.maximum("
         : operation == isl_ast_expr_op_fdiv_q ? "f.floor_quotient("
                                               : nullptr;
}

std::string operand_text(const isl::ast_expr& expression);

std::string text_of(const isl::ast_expr& expression) {
  if (expression.isa<isl::ast_expr_int>()) {
    const isl::val number = expression.as<isl::ast_expr_int>().val();
    const isl::val half(number.ctx(), 1L << 62), high = number.div(half).floor();
    // C++ has no literals beyond 64 bits.
    if (number.abs().ge(half))
      return "(Index(" + std::to_string(half.num_si()) + ") * " + std::to_string(high.num_si()) +
             " + " + std::to_string(number.mod(half).num_si()) + ")";
  }
  if (!expression.isa<isl::ast_expr_op>()) return expression.to_C_str();
  const isl_ast_expr_op_type operation = operation_of(expression);
  const std::vector<isl::ast_expr> operands = operands_of(expression);
  if (const char* helper = helper_for(operation)) {
    std::string text = text_of(operands[0]);
    for (const isl::ast_expr& operand : llvm::drop_begin(operands))
      text = std::string(helper).append(text).append(", ").append(text_of(operand)).append(")");
    return text;
  }
  if (operation == isl_ast_expr_op_minus) return "-" + operand_text(operands[0]);
  if (operation == isl_ast_expr_op_select || operation == isl_ast_expr_op_cond)
    return operand_text(operands[0]) + " ? " + operand_text(operands[1]) + " : " +
           operand_text(operands[2]);
  return operand_text(operands[0]) + infix_spelling(operation) + operand_text(operands[1]);
}

std::string operand_text(const isl::ast_expr& expression) {
  const bool has_operator =
      expression.isa<isl::ast_expr_op>() && !helper_for(operation_of(expression));
  return has_operator ? "(" + text_of(expression) + ")" : text_of(expression);
}

/// Brackets text that is more than a name, a number or a call.
std::string grouped(const std::string& text) {
  int depth = 0;
  for (const char c : text) {
    depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
    if (c == ' ' && depth == 0) return "(" + text + ")";
  }
  return text;
}

/// Literals alone would be multiplied as `int`s.
bool has_only_literals(llvm::StringRef text) {
  return llvm::all_of(words_of(text), [](llvm::StringRef word) { return llvm::isDigit(word[0]); });
}

/// A loop that `f.visit` runs through as one of its runs.
struct Loop {
  std::string iterator;
  std::string first, end;
  std::string increment;
};

/// One past the last value of a loop that isl bounds with `i <= last` or `i < end`.
std::optional<std::string> end_of(const isl::ast_node_for& loop, const std::string& iterator) {
  const isl::ast_expr condition = loop.cond();
  const std::vector<isl::ast_expr> sides = operands_of(condition);
  if (sides.size() != 2 || !is_name(sides[0], iterator) || mentions(sides[1], iterator))
    return std::nullopt;
  if (operation_of(condition) == isl_ast_expr_op_le) return operand_text(sides[1]) + " + 1";
  if (operation_of(condition) == isl_ast_expr_op_lt) return operand_text(sides[1]);
  return std::nullopt;
}

/// Whether the body of a loop over `iterator` has the same shape in every iteration.
bool is_rectangular(const isl::ast_node& body, const std::string& iterator) {
  if (body.isa<isl::ast_node_user>())
    return llvm::all_of(operands_of(body.as<isl::ast_node_user>().expr()),
                        [&](const isl::ast_expr& subscript) {
                          return is_name(subscript, iterator) || !mentions(subscript, iterator);
                        });
  if (!body.isa<isl::ast_node_for>()) return false;
  const auto inner = body.as<isl::ast_node_for>();
  const std::string inner_iterator = text_of(inner.iterator());
  return !inner.is_degenerate() && end_of(inner, inner_iterator) &&
         !mentions(inner.init(), iterator) && !mentions(inner.cond(), iterator) &&
         is_rectangular(inner.body(), iterator) && is_rectangular(inner.body(), inner_iterator);
}

/// Whether an expression rises (1), falls (-1) or stays (0) with `iterator`, if that is plain.
std::optional<int> direction_of(const isl::ast_expr& expression, const std::string& iterator) {
  if (!mentions(expression, iterator)) return 0;
  if (is_name(expression, iterator)) return 1;
  const isl_ast_expr_op_type operation = operation_of(expression);
  const std::vector<isl::ast_expr> operands = operands_of(expression);
  const auto sign_of = [&](std::size_t index) {
    const isl::ast_expr& factor = operands[index];
    return factor.isa<isl::ast_expr_int>() ? factor.as<isl::ast_expr_int>().val().sgn() : 0;
  };
  int direction = 0;
  for (std::size_t index = 0; index < operands.size(); ++index) {
    const std::optional<int> own = direction_of(operands[index], iterator);
    if (own == 0) continue;
    int sign = 0;
    if (operation == isl_ast_expr_op_add || operation == isl_ast_expr_op_min ||
        operation == isl_ast_expr_op_max)
      sign = 1;
    if (operation == isl_ast_expr_op_minus) sign = -1;
    if (operation == isl_ast_expr_op_sub) sign = index == 0 ? 1 : -1;
    if (operation == isl_ast_expr_op_mul) sign = sign_of(1 - index);
    if (operation == isl_ast_expr_op_fdiv_q || operation == isl_ast_expr_op_pdiv_q)
      sign = static_cast<int>(index == 0 && sign_of(1) > 0);
    if (!own || sign == 0 || direction == -sign * *own) return std::nullopt;
    direction = sign * *own;
  }
  return direction;
}

std::string with_value(llvm::StringRef text, const std::string& name, const std::string& value) {
  // The name may follow a minus sign.
  const std::string operand = has_only_literals(value) ? "Index(" + value + ")"
                              : value.starts_with('-') ? "(" + value + ")"
                                                       : grouped(value);
  std::string result;
  const char* copied = text.begin();
  for (const llvm::StringRef word : words_of(text)) {
    if (word != name) continue;
    result.append(copied, word.begin()).append(operand);
    copied = word.end();
  }
  return result.append(copied, text.end());
}

class ScanPrinter {
public:
  explicit ScanPrinter(const Image& image) : image_(image) {}

  std::string text() const { return out_.str(); }

  void print(const isl::ast_node& node, int indent) {
    const std::string margin(indent, ' ');
    if (node.isa<isl::ast_node_block>()) {
      node.as<isl::ast_node_block>().children().foreach (
          [&](const isl::ast_node& child) { print(child, indent); });
    } else if (node.isa<isl::ast_node_if>()) {
      const auto branch = node.as<isl::ast_node_if>();
      out_ << margin << "if (" << text_of(branch.cond()) << ") {\n";
      print(branch.then_node(), indent + 2);
      if (branch.has_else_node()) {
        out_ << margin << "} else {\n";
        print(branch.else_node(), indent + 2);
      }
      out_ << margin << "}\n";
    } else if (node.isa<isl::ast_node_for>()) {
      print_loop(node.as<isl::ast_node_for>(), indent);
    } else {
      print_visit(node.as<isl::ast_node_user>().expr(), margin);
    }
  }

private:
  /// The builder names the iterator of subscript `d` `s<d>`.
  const std::string& step_of(const std::string& iterator) const {
    return image_.steps.at(std::stoul(iterator.substr(1)));
  }

  /// The number whose digits are visited must count by one.
  bool may_collapse(const isl::ast_node_for& loop) const {
    return image_.divisors.empty() || text_of(loop.inc()) == "1";
  }

  void print_loop(const isl::ast_node_for& loop, int indent) {
    const std::string margin(indent, ' '), iterator = text_of(loop.iterator());
    std::string first = text_of(loop.init());
    if (loop.is_degenerate()) {
      out_ << margin << "{\n" << margin << "  const Index " << iterator << " = " << first << ";\n";
    } else {
      std::string increment = text_of(loop.inc());
      const std::string& step = step_of(iterator);
      // With an increment of isl's own as well, the visit tests for multiples of the step.
      const bool skips = step != "1" && increment == "1";
      if (skips) {
        first = "f.round_up(" + first + ", " + step + ")";
        increment = step;
      }
      const std::optional<std::string> end = end_of(loop, iterator);
      if (end && (skips || step == "1") && may_collapse(loop) &&
          is_rectangular(loop.body(), iterator) && has_plain_steps(loop.body())) {
        collapsed_.push_back({iterator, first, *end, increment});
        print(loop.body(), indent);
        collapsed_.pop_back();
        return;
      }
      const bool outlines = end && step == "1" && increment == "1" &&
                            print_outline({iterator, first, *end, increment}, loop.body(), indent);
      out_ << margin << (outlines ? "} else " : "") << "for (Index " << iterator << " = " << first
           << "; " << operand_text(loop.cond()) << " && f.proceed(); " << iterator
           << " += " << increment << ") {\n";
    }
    print(loop.body(), indent + 2);
    out_ << margin << "}\n";
  }

  /// For the rows of a triangle or trapezium: opens a branch that visits the rectangle around them.
  bool print_outline(const Loop& rows, const isl::ast_node& body, int indent) {
    if (!body.isa<isl::ast_node_for>()) return false;
    const auto row = body.as<isl::ast_node_for>();
    if (row.is_degenerate()) return false;
    const std::string column = text_of(row.iterator());
    const std::optional<std::string> end = end_of(row, column);
    if (!end || text_of(row.inc()) != "1" || step_of(column) != "1" ||
        !is_rectangular(row.body(), rows.iterator) || !is_rectangular(row.body(), column) ||
        !has_plain_steps(body) || !direction_of(row.init(), rows.iterator) ||
        !direction_of(operands_of(row.cond())[1], rows.iterator))
      return false;

    const auto at_both_ends = [&](const std::string& bound) {
      return std::pair(with_value(bound, rows.iterator, rows.first),
                       with_value(bound, rows.iterator, rows.end + " - 1"));
    };
    const auto [top_first, bottom_first] = at_both_ends(text_of(row.init()));
    const auto [top_end, bottom_end] = at_both_ends(*end);
    const std::string margin(indent, ' '), new_line = ",\n" + margin + std::string(15, ' ');
    out_ << margin << "if (f.outlines(" << rows.end << " - " << grouped(rows.first) << new_line
         << top_first << ", " << top_end << new_line << bottom_first << ", " << bottom_end
         << ")) {\n";
    collapsed_ = {rows,
                  {column, "f.minimum(" + top_first + ", " + bottom_first + ")",
                   "f.maximum(" + top_end + ", " + bottom_end + ")", "1"}};
    print(row.body(), indent + 2);
    collapsed_.clear();
    return true;
  }

  /// Whether the rest of a rectangular nest can be collapsed too. A subscript with a step must be
  /// its own loop's iterator there, or not depend on the nest at all.
  bool has_plain_steps(const isl::ast_node& node) const {
    if (node.isa<isl::ast_node_for>()) {
      const auto loop = node.as<isl::ast_node_for>();
      return (step_of(text_of(loop.iterator())) == "1" || text_of(loop.inc()) == "1") &&
             may_collapse(loop) && has_plain_steps(loop.body());
    }
    const std::vector<isl::ast_expr> call = operands_of(node.as<isl::ast_node_user>().expr());
    for (std::size_t d = 0; d < image_.steps.size(); ++d) {
      const std::string subscript = text_of(call[d + 1]);
      const bool is_iterator = call[d + 1].isa<isl::ast_expr_id>() && subscript.size() == 2 &&
                               subscript[0] == 's' && llvm::isDigit(subscript[1]);
      if (is_iterator && step_of(subscript) != image_.steps[d]) return false;
    }
    return true;
  }

  void print_visit(const isl::ast_expr& call, const std::string& margin) {
    const std::vector<isl::ast_expr> arguments = operands_of(call);
    std::vector<std::string> terms, multiples;
    std::map<std::string, std::vector<std::string>> strides;
    for (std::size_t d = 0; d < image_.strides.size(); ++d) {
      const std::string& step = image_.steps[d];
      const std::string stride = grouped(image_.strides[d]);
      std::string subscript = operand_text(arguments[d + 1]);
      const auto loop = llvm::find_if(
          collapsed_, [&](const Loop& candidate) { return candidate.iterator == subscript; });
      if (loop != collapsed_.end()) {
        const bool unit = step != "1" || loop->increment == "1";
        strides[subscript].push_back(unit ? stride : loop->increment + " * " + stride);
        subscript = grouped(loop->first);
      } else if (step != "1") {
        multiples.push_back(llvm::formatv("f.remainder({0}, {1}) == 0", subscript, step));
      }
      if (step != "1") subscript = "f.quotient(" + subscript.append(", ").append(step) + ")";
      if (subscript == "0" || stride == "0") continue;
      if (has_only_literals(subscript)) subscript = "Index(" + subscript.append(")");
      terms.push_back(stride == "1" ? subscript
                                    : llvm::formatv("{0} * {1}", stride, subscript).str());
    }

    const bool has_digits = !image_.divisors.empty();
    std::vector<Loop> loops = collapsed_;
    if (has_digits) {
      const std::string number = operand_text(arguments.back());
      const auto own = llvm::find_if(loops, [&](const Loop& of) { return of.iterator == number; });
      if (own != loops.end())
        std::rotate(own, own + 1, loops.end());
      else
        loops.push_back({"", number, number + " + 1", "1"});
      strides[""] = {"0"};
    }
    std::vector<std::string> runs;
    for (const Loop& loop : loops) {
      std::string count = loop.first == "0" ? loop.end : loop.end + " - " + grouped(loop.first);
      if (loop.increment != "1")
        count = "f.floor_quotient(" + count.append(" - 1, ").append(loop.increment).append(") + 1");
      runs.push_back("{" + count + ", " + llvm::join(strides[loop.iterator], " + ") + "}");
    }
    out_ << margin;
    if (!multiples.empty()) out_ << "if (" << llvm::join(multiples, " && ") << ") ";
    if (terms.empty() || image_.offset != "0") terms.push_back(image_.offset);
    out_ << (has_digits ? "f.visit_digits(" : "f.visit(") << llvm::join(terms, " + ");
    const std::string new_line = ",\n" + margin + "        ";
    if (!runs.empty()) out_ << new_line << "{" << llvm::join(runs, new_line + " ") << "}";
    if (has_digits) {
      std::vector<std::string> quotients;
      for (const auto& [divisor, stride] :
           llvm::zip_equal(image_.divisors, image_.quotient_strides))
        quotients.push_back(llvm::formatv("{{{0}, {1}}", divisor, stride));
      out_ << new_line << "Index(" << image_.origin << ") + " << grouped(loops.back().first)
           << ", {" << llvm::join(quotients, ", ") << "}";
    }
    out_ << ");\n";
  }

  const Image& image_;
  std::vector<Loop> collapsed_;
  std::ostringstream out_;
};

} // namespace

Scanner::Scanner() : context_(budget) {
  isl_options_set_ast_build_atomic_upper_bound(context_.get().get(), 1);
}

isl::ast_node Scanner::loops_over(const std::string& map) {
  if (const auto known = loops_.find(map); known != loops_.end()) return known->second;

  // The partition's bounds are fixed while its footprint is evaluated.
  isl::map relation(context_.get(), map);
  const unsigned bounds = relation.domain_tuple_dim(), rank = relation.range_tuple_dim();
  const isl::set points =
      isl::manage(isl_map_move_dims(relation.release(), isl_dim_param, 0, isl_dim_in, 0, bounds))
          .range();
  isl::id_list iterators(context_.get(), static_cast<int>(rank));
  for (unsigned d = 0; d < rank; ++d) iterators = iterators.add("s" + std::to_string(d));
  const isl::ast_build builder = isl::manage(
      isl_ast_build_set_iterators(isl::ast_build(context_.get()).release(), iterators.release()));
  const isl::map order = isl::manage(isl_map_reset_tuple_id(
      isl_set_identity(isl_set_set_tuple_name(points.copy(), "visit")), isl_dim_out));
  return loops_.emplace(map, builder.node_from_schedule_map(order)).first->second;
}

std::optional<Scan> Scanner::scan(const Image& image, int indent) {
  try {
    IslContext::check_budget(context_.get());
    ScanPrinter printer(image);
    printer.print(loops_over(image.map), indent);
    Scan result{printer.text(), "0"};
    if (!image.must_write_if.empty()) {
      const isl::set condition(context_.get(), image.must_write_if);
      result.certain_if = text_of(isl::manage(isl_ast_build_expr_from_set(
          isl::ast_build::from_context(isl::set::universe(condition.space())).get(),
          condition.copy())));
    }
    return result;
  } catch (const isl::exception&) {
    return std::nullopt;
  }
}

} // namespace mekc::rewriter
