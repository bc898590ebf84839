#include "rewriter/work_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

namespace mekc::rewriter {
namespace {

std::string sampled(const PointCount& count, const std::string& name) {
  std::vector<std::string> rows;
  rows.reserve(count.inequalities.size());
  for (const Inequality& row : count.inequalities)
    rows.push_back(llvm::join(row.coefficients, ", ") + ", " + row.constant);
  return llvm::formatv("    const Index s0[] = {{\n        {0}};\n"
                       "    {1} = f.sample_points({2}, s0, {3});\n",
                       llvm::join(rows, ",\n        "), name,
                       count.inequalities.front().coefficients.size(), rows.size());
}

std::string by_chambers(const PointCount& count, const std::string& name) {
  std::string code;
  for (const auto& [index, parameter] : llvm::enumerate(count.parameters))
    code += llvm::formatv("    const double s{0} = f.real({1});\n", index, parameter);
  code += "    " + name + " = ";
  for (const Chamber& chamber : count.chambers)
    code += chamber.where + " ? " + chamber.points +
            (count.chambers.size() > 1 ? "\n        : " : " : ");
  return code + "0;\n";
}

std::string points_name(std::size_t count) { return "points_" + std::to_string(count); }

} // namespace

std::string work_function(const Work& work, const std::string& name) {
  std::string code = "double " + name +
                     "(const ::mekong::FootprintQuery& query) {\n"
                     "  using ::mekong::Index;\n  ::mekong::LaunchValues f(query);\n";
  for (const LaunchValue& value : work.launch_values)
    code += llvm::formatv("  const Index {0} = f.{1}({2});\n", value.name, value.operation,
                          llvm::join(value.operands, ", "));
  for (const auto& [index, count] : llvm::enumerate(work.counts)) {
    const std::string points = points_name(index);
    code += llvm::formatv("  double {0} __attribute__((unused));\n  {{\n{1}  }\n", points,
                          (count.chambers.empty() ? sampled : by_chambers)(count, points));
  }
  std::vector<std::string> terms;
  for (const WorkTerm& term : work.terms) {
    terms.push_back(std::to_string(term.operations));
    for (const unsigned count : term.counts) terms.back() += " * " + points_name(count);
  }
  // Rounding may leave a polynomial just below zero.
  return code + "  const double s0 = " + llvm::join(terms, " +\n      ") +
         ";\n  return s0 > 0 ? s0 : 0;\n}\n";
}

} // namespace mekc::rewriter
