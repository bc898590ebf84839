#include "rewriter/scan_code.h"

#include "analysis/model/words.h"

#include <isl/ast_build.h>
#include <isl/constraint.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <sstream>

namespace mekc::rewriter {
namespace {

constexpr unsigned long budget = 2'000'000, box_budget = 60'000;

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
  return operation == isl_ast_expr_op_min      ? "minimum("
         : operation == isl_ast_expr_op_max    ? "maximum("
         : operation == isl_ast_expr_op_fdiv_q ? "floor_quotient("
                                               : nullptr;
}

std::string operand_text(const isl::ast_expr& expression);

std::string text_of(const isl::ast_expr& expression) {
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

/// A loop that `Footprint::visit` runs through as one of its runs.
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
  const std::string operand = grouped(value);
  std::string result;
  const char* copied = text.begin();
  for (const llvm::StringRef word : words_of(text)) {
    if (word != name) continue;
    result.append(copied, word.begin()).append(operand);
    copied = word.end();
  }
  return result.append(copied, text.end());
}

class ScanWriter {
public:
  ScanWriter(const Image& image, Assembler& code) : image_(image), code_(code) {}

  void write(const isl::ast_node& node) {
    if (node.isa<isl::ast_node_block>()) {
      node.as<isl::ast_node_block>().children().foreach (
          [&](const isl::ast_node& child) { write(child); });
    } else if (node.isa<isl::ast_node_if>()) {
      const auto branch = node.as<isl::ast_node_if>();
      const Register condition = code_.value_of(text_of(branch.cond()));
      code_.when(condition, [&] { write(branch.then_node()); });
      if (branch.has_else_node()) code_.unless(condition, [&] { write(branch.else_node()); });
    } else if (node.isa<isl::ast_node_for>()) {
      write_loop(node.as<isl::ast_node_for>());
    } else {
      const std::vector<isl::ast_expr> call = operands_of(node.as<isl::ast_node_user>().expr());
      write_visit(llvm::map_to_vector(llvm::drop_begin(call), operand_text));
    }
  }

  void write(const Box& box) {
    std::vector<std::string> subscripts;
    for (const auto& [first, last] : box.bounds) {
      subscripts.push_back(first == last ? grouped(first)
                                         : "s" + std::to_string(subscripts.size()));
      if (first != last) collapsed_.push_back({subscripts.back(), first, last + " + 1", "1"});
    }
    code_.when(code_.value_of(box.condition), [&] { write_visit(subscripts); });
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

  /// Whether each iteration visits the same shape, only further on. That need be no rectangle, so a
  /// stack of triangles takes no longer than one of them.
  bool only_shifts(const isl::ast_node& body, const std::string& iterator) const {
    const auto holds_in = [&](const isl::ast_node& inner) { return only_shifts(inner, iterator); };
    if (body.isa<isl::ast_node_block>()) {
      bool holds = true;
      body.as<isl::ast_node_block>().children().foreach (
          [&](const isl::ast_node& child) { holds = holds && holds_in(child); });
      return holds;
    }
    if (body.isa<isl::ast_node_if>()) {
      const auto branch = body.as<isl::ast_node_if>();
      return !mentions(branch.cond(), iterator) && holds_in(branch.then_node()) &&
             (!branch.has_else_node() || holds_in(branch.else_node()));
    }
    if (body.isa<isl::ast_node_for>()) {
      const auto inner = body.as<isl::ast_node_for>();
      return !mentions(inner.init(), iterator) && !mentions(inner.cond(), iterator) &&
             holds_in(inner.body());
    }
    const std::vector<isl::ast_expr> call = operands_of(body.as<isl::ast_node_user>().expr());
    for (std::size_t d = 0; d < image_.steps.size(); ++d)
      if (is_name(call[d + 1], iterator) ? step_of(iterator) != image_.steps[d]
                                         : mentions(call[d + 1], iterator))
        return false;
    return true;
  }

  void write_loop(const isl::ast_node_for& loop) {
    const std::string iterator = text_of(loop.iterator());
    std::string first = text_of(loop.init());
    if (loop.is_degenerate()) {
      code_.bind(iterator, code_.value_of(first));
      return write(loop.body());
    }
    std::string increment = text_of(loop.inc());
    const std::string& step = step_of(iterator);
    // With an increment of isl's own as well, the visit tests for multiples of the step.
    const bool skips = step != "1" && increment == "1";
    if (skips) {
      first = "round_up(" + first + ", " + step + ")";
      increment = step;
    }
    const std::optional<std::string> end = end_of(loop, iterator);
    if (end && (skips || step == "1") && may_collapse(loop) && only_shifts(loop.body(), iterator)) {
      collapsed_.push_back({iterator, first, *end, increment});
      write(loop.body());
      collapsed_.pop_back();
      return;
    }
    std::optional<Register> is_outlined;
    if (end && step == "1" && increment == "1")
      is_outlined = write_outline({iterator, first, *end, increment}, loop.body());
    code_.unless(is_outlined.value_or(code_.constant(0)), [&] {
      const std::vector<Register> course = code_.values_of({first, increment});
      const auto goes_on = [&] {
        const Register is_within = code_.value_of(text_of(loop.cond()));
        return code_.conjunction(is_within, code_.call("proceed"));
      };
      code_.loop(iterator, course[0], course[1], goes_on, [&] { write(loop.body()); });
    });
  }

  /// For the rows of a triangle or trapezium: visits the rectangle around them if the runtime wants
  /// that, and returns whether it did.
  std::optional<Register> write_outline(const Loop& rows, const isl::ast_node& body) {
    if (!body.isa<isl::ast_node_for>()) return std::nullopt;
    const auto row = body.as<isl::ast_node_for>();
    if (row.is_degenerate()) return std::nullopt;
    const std::string column = text_of(row.iterator());
    const std::optional<std::string> end = end_of(row, column);
    if (!end || text_of(row.inc()) != "1" || step_of(column) != "1" ||
        !is_rectangular(row.body(), rows.iterator) || !is_rectangular(row.body(), column) ||
        !has_plain_steps(body) || !direction_of(row.init(), rows.iterator) ||
        !direction_of(operands_of(row.cond())[1], rows.iterator))
      return std::nullopt;

    const auto at_both_ends = [&](const std::string& bound) {
      return std::pair(with_value(bound, rows.iterator, rows.first),
                       with_value(bound, rows.iterator, rows.end + " - 1"));
    };
    const auto [top_first, bottom_first] = at_both_ends(text_of(row.init()));
    const auto [top_end, bottom_end] = at_both_ends(*end);
    const Register is_outlined =
        code_.call("outlines", code_.values_of({rows.end + " - " + grouped(rows.first), top_first,
                                                top_end, bottom_first, bottom_end}));
    collapsed_.push_back(rows);
    collapsed_.push_back({column, "minimum(" + top_first + ", " + bottom_first + ")",
                          "maximum(" + top_end + ", " + bottom_end + ")", "1"});
    code_.when(is_outlined, [&] { write(row.body()); });
    collapsed_.resize(collapsed_.size() - 2);
    return is_outlined;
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

  void write_visit(llvm::ArrayRef<std::string> subscripts) {
    std::vector<std::string> terms{image_.offset}, multiples{"true"};
    std::map<std::string, std::vector<std::string>> strides;
    for (std::size_t d = 0; d < image_.strides.size(); ++d) {
      const std::string& step = image_.steps[d];
      const std::string stride = grouped(image_.strides[d]);
      std::string subscript = subscripts[d];
      const auto loop = llvm::find_if(
          collapsed_, [&](const Loop& candidate) { return candidate.iterator == subscript; });
      if (loop != collapsed_.end()) {
        const bool unit = step != "1" || loop->increment == "1";
        strides[subscript].push_back(unit ? stride : loop->increment + " * " + stride);
        subscript = grouped(loop->first);
      } else if (step != "1") {
        multiples.push_back(llvm::formatv("remainder({0}, {1}) == 0", subscript, step));
      }
      if (step != "1") subscript = "quotient(" + subscript.append(", ").append(step) + ")";
      terms.push_back(llvm::formatv("{0} * {1}", stride, subscript));
    }

    const bool has_digits = !image_.divisors.empty();
    std::vector<Loop> loops = collapsed_;
    if (has_digits) {
      const std::string& number = subscripts.back();
      const auto own = llvm::find_if(loops, [&](const Loop& of) { return of.iterator == number; });
      if (own != loops.end())
        std::rotate(own, own + 1, loops.end());
      else
        loops.push_back({"", number, number + " + 1", "1"});
    }
    std::vector<int> operands{code_.value_of(llvm::join(terms, " + ")),
                              static_cast<int>(loops.size())};
    for (const Loop& loop : loops) {
      std::string count = loop.end + " - " + grouped(loop.first);
      if (loop.increment != "1")
        count = "floor_quotient(" + count.append(" - 1, ").append(loop.increment).append(") + 1");
      std::vector<std::string>& parts = strides[loop.iterator];
      parts.emplace_back("0");
      llvm::append_range(operands, code_.values_of({count, llvm::join(parts, " + ")}));
    }
    if (has_digits) {
      operands.push_back(code_.value_of(image_.origin + " + " + grouped(loops.back().first)));
      operands.push_back(static_cast<int>(image_.divisors.size()));
      for (const auto& [divisor, stride] :
           llvm::zip_equal(image_.divisors, image_.quotient_strides))
        llvm::append_range(operands, code_.values_of({divisor, stride}));
    }
    code_.when(code_.value_of(llvm::join(multiples, " && ")), [&] {
      code_.emit(has_digits ? mekong::Opcode::visit_digits : mekong::Opcode::visit, operands);
    });
  }

  const Image& image_;
  Assembler& code_;
  std::vector<Loop> collapsed_;
};

/// Adds a constraint to the box, unless it ties two subscripts together.
bool narrow(Box& box, const isl::aff& sum, bool is_equality) {
  const auto coefficient = [&](isl_dim_type kind, int index) {
    return isl::manage(isl_aff_get_coefficient_val(sum.get(), kind, index));
  };
  std::optional<int> subscript;
  for (int d = 0; d < std::ssize(box.bounds); ++d)
    if (!coefficient(isl_dim_in, d).is_zero() && std::exchange(subscript, d)) return false;
  std::ostringstream rest;
  rest << sum.constant_val();
  for (int d = 0; d < isl_aff_dim(sum.get(), isl_dim_param); ++d)
    if (const isl::val factor = coefficient(isl_dim_param, d); !factor.is_zero())
      rest << " + " << factor << " * " << isl_aff_get_dim_name(sum.get(), isl_dim_param, d);
  if (!subscript) {
    box.condition += " && " + rest.str() + (is_equality ? " == 0" : " >= 0");
    return true;
  }

  const isl::val factor = coefficient(isl_dim_in, *subscript);
  if (!factor.abs().is_one()) return false;
  const std::string limit = factor.is_pos() ? "-(" + rest.str() + ")" : rest.str();
  const auto tighten = [&](std::string& bound, const char* helper) {
    bound = bound.empty() ? limit : helper + bound + ", " + limit + ")";
  };
  if (is_equality || factor.is_pos()) tighten(box.bounds[*subscript].first, "maximum(");
  if (is_equality || factor.is_neg()) tighten(box.bounds[*subscript].second, "minimum(");
  return true;
}

std::optional<Box> as_box(const isl::set& points) {
  if (points.n_basic_set() != 1) return std::nullopt;
  std::optional<Box> box = Box{};
  box->bounds.resize(points.tuple_dim());
  points.foreach_basic_set([&](const isl::basic_set& only) {
    if (isl_basic_set_dim(only.get(), isl_dim_div) != 0) return box.reset();
    const std::unique_ptr<isl_constraint_list, decltype(&isl_constraint_list_free)> list(
        isl_basic_set_get_constraint_list(only.get()), isl_constraint_list_free);
    if (!list) box.reset();
    for (int index = 0; box && index < isl_constraint_list_size(list.get()); ++index) {
      const std::unique_ptr<isl_constraint, decltype(&isl_constraint_free)> row(
          isl_constraint_list_get_at(list.get(), index), isl_constraint_free);
      if (!narrow(*box, isl::manage(isl_constraint_get_aff(row.get())),
                  isl_constraint_is_equality(row.get()) == isl_bool_true))
        box.reset();
    }
  });
  const auto is_open = [](const auto& ends) { return ends.first.empty() || ends.second.empty(); };
  return box && llvm::any_of(box->bounds, is_open) ? std::nullopt : box;
}

isl::ast_node scan_of(const isl::set& points) {
  const unsigned rank = points.tuple_dim();
  isl::id_list iterators(points.ctx(), static_cast<int>(rank));
  for (unsigned d = 0; d < rank; ++d) iterators = iterators.add("s" + std::to_string(d));
  const isl::ast_build builder = isl::manage(
      isl_ast_build_set_iterators(isl::ast_build(points.ctx()).release(), iterators.release()));
  const isl::map order = isl::manage(isl_map_reset_tuple_id(
      isl_set_identity(isl_set_set_tuple_name(points.copy(), "visit")), isl_dim_out));
  return builder.node_from_schedule_map(order);
}

bool depends_on(const isl::ast_node& node, const std::string& iterator) {
  bool depends = false;
  if (node.isa<isl::ast_node_block>()) {
    node.as<isl::ast_node_block>().children().foreach (
        [&](const isl::ast_node& child) { depends = depends || depends_on(child, iterator); });
  } else if (node.isa<isl::ast_node_if>()) {
    const auto branch = node.as<isl::ast_node_if>();
    depends = mentions(branch.cond(), iterator) || depends_on(branch.then_node(), iterator) ||
              (branch.has_else_node() && depends_on(branch.else_node(), iterator));
  } else if (node.isa<isl::ast_node_for>()) {
    const auto loop = node.as<isl::ast_node_for>();
    depends = mentions(loop.init(), iterator) || mentions(loop.cond(), iterator) ||
              depends_on(loop.body(), iterator);
  }
  return depends;
}

/// How many loops lie within one another whose bodies change their shape, and so have to be run.
unsigned depth_of(const isl::ast_node& node) {
  unsigned depth = 0;
  if (node.isa<isl::ast_node_block>()) {
    node.as<isl::ast_node_block>().children().foreach (
        [&](const isl::ast_node& child) { depth = std::max(depth, depth_of(child)); });
  } else if (node.isa<isl::ast_node_if>()) {
    const auto branch = node.as<isl::ast_node_if>();
    depth = std::max(depth_of(branch.then_node()),
                     branch.has_else_node() ? depth_of(branch.else_node()) : 0);
  } else if (node.isa<isl::ast_node_for>()) {
    const auto loop = node.as<isl::ast_node_for>();
    depth = depth_of(loop.body()) +
            unsigned(!loop.is_degenerate() && depends_on(loop.body(), text_of(loop.iterator())));
  }
  return depth;
}

/// The product of the subscripts' ranges.
isl::set box_around(const isl::set& points) {
  const unsigned rank = points.tuple_dim();
  isl::set box = isl::set::universe(points.space());
  for (unsigned d = 0; d < rank; ++d) {
    isl_set* range = isl_set_remove_dims(points.copy(), isl_dim_set, d + 1, rank - d - 1);
    range = isl_set_remove_redundancies(isl_set_remove_dims(range, isl_dim_set, 0, d));
    range =
        isl_set_add_dims(isl_set_insert_dims(range, isl_dim_set, 0, d), isl_dim_set, rank - d - 1);
    box = box.intersect(isl::manage(isl_set_reset_space(range, points.space().release())));
  }
  return box;
}

} // namespace

Scanner::Scanner() : context_(budget), box_context_(box_budget) {
  for (IslContext* context : {&context_, &box_context_})
    isl_options_set_ast_build_atomic_upper_bound(context->get().get(), 1);
}

std::variant<Box, Loops> Scanner::loops_over(const Image& image) {
  const bool is_plain = image.divisors.empty() &&
                        llvm::all_of(image.steps, [](const Formula& step) { return step == "1"; });
  const std::pair key(image.map, is_plain);
  if (const auto known = loops_.find(key); known != loops_.end()) return known->second;

  // The partition's bounds are fixed while its footprint is evaluated.
  isl::map relation(context_.get(), image.map);
  const unsigned bounds = relation.domain_tuple_dim();
  const isl::set points =
      isl::manage(isl_map_move_dims(relation.release(), isl_dim_param, 0, isl_dim_in, 0, bounds))
          .range();
  if (const std::optional<Box> box = is_plain ? as_box(points) : std::nullopt)
    return loops_.emplace(key, *box).first->second;
  Loops loops{scan_of(points), {}};
  if (depth_of(loops.exact) > 1) try {
      // It must not take the budget of the exact scans that are still to come.
      std::ostringstream text;
      text << points;
      box_context_.renew(box_budget);
      loops.box = scan_of(box_around(isl::set(box_context_.get(), text.str())));
    } catch (const isl::exception&) { // NOLINT(bugprone-empty-catch): it goes without.
    }
  return loops_.emplace(key, loops).first->second;
}

void Scanner::renew_budget() { context_.renew(budget); }

std::optional<Scan> Scanner::scan(const Image& image) {
  try {
    IslContext::check_budget(context_.get());
    const auto loops = loops_over(image);
    if (image.must_write_if.empty()) return Scan{loops, "0"};
    std::string& text = conditions_[image.must_write_if];
    if (text.empty()) {
      const isl::set condition(context_.get(), image.must_write_if);
      text = text_of(isl::manage(isl_ast_build_expr_from_set(
          isl::ast_build::from_context(isl::set::universe(condition.space())).get(),
          condition.copy())));
    }
    return Scan{loops, text};
  } catch (const isl::exception&) {
    return std::nullopt;
  }
}

void write_visits(const Scan& scan, const Image& image, Assembler& code) {
  if (const Box* box = std::get_if<Box>(&scan.loops)) return ScanWriter(image, code).write(*box);
  const auto write = [&](const isl::ast_node& loops) {
    // Reading the loops counts against the budget too, but it must not fail half way.
    isl_ctx* const context = loops.ctx().get();
    const unsigned long limit = isl_ctx_get_max_operations(context);
    isl_ctx_set_max_operations(context, 0);
    ScanWriter(image, code).write(loops);
    isl_ctx_set_max_operations(context, limit);
  };
  const Loops& loops = std::get<Loops>(scan.loops);
  if (!loops.box) return write(loops.exact);
  const isl::ast_node& box = *loops.box;
  code.when(code.call("tries_box"), [&] { write(box); });
  code.when(code.call("scans"), [&] { write(loops.exact); });
  code.when(code.call("needs_box"), [&] { write(box); });
}

} // namespace mekc::rewriter
