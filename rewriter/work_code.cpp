#include "rewriter/work_code.h"

#include "rewriter/assembler.h"

#include <llvm/ADT/STLExtras.h>

namespace mekc::rewriter {
namespace {

using mekong::Opcode;

Register sampled(const PointCount& count, Assembler& code) {
  std::vector<Register> entries;
  for (const Inequality& row : count.inequalities) {
    llvm::append_range(entries, code.values_of(row.coefficients));
    entries.push_back(code.value_of(row.constant));
  }
  return code.compute(Opcode::sample_points, entries,
                      {static_cast<int>(count.inequalities.front().coefficients.size()),
                       static_cast<int>(count.inequalities.size())});
}

Register by_chambers(const PointCount& count, Assembler& code) {
  const std::vector<Register> parameters = code.values_of(count.parameters);
  const auto bind_parameters = [&](bool in_block) {
    for (const auto [index, value] : llvm::enumerate(parameters))
      code.bind("s" + std::to_string(index), in_block ? code.variable(value) : value);
  };
  const Register zero = code.constant(0); // Also as a `double`.
  bind_parameters(false);
  if (const Chamber& only = count.chambers.front(); count.chambers.size() == 1)
    return code.compute(Opcode::select,
                        {code.value_of(only.where), code.double_value_of(only.points), zero});

  // Only the polynomials of chambers that hold are evaluated, and that of the first one last.
  const Register points = code.variable(zero);
  for (const Chamber& chamber : llvm::reverse(count.chambers)) {
    bind_parameters(false);
    code.when(code.value_of(chamber.where), [&] {
      bind_parameters(true);
      code.emit(Opcode::copy, {points, code.double_value_of(chamber.points)});
    });
  }
  return points;
}

} // namespace

std::string work_function(const Work& work, const std::string& name) {
  Assembler code([](llvm::StringRef) {});
  for (const LaunchValue& value : work.launch_values)
    code.bind(value.name, code.call(value.operation, code.values_of(value.operands)));
  std::vector<Register> points;
  points.reserve(work.counts.size());
  for (const PointCount& count : work.counts)
    points.push_back((count.chambers.empty() ? sampled : by_chambers)(count, code));
  for (const WorkTerm& term : work.terms) {
    std::vector<int> operands{static_cast<int>(term.counts.size() + 1),
                              code.compute(Opcode::to_double, {code.constant(term.operations)})};
    for (const unsigned count : term.counts) operands.push_back(points[count]);
    code.emit(Opcode::add_work, operands);
  }
  return "double " + name + "(const ::mekong::FootprintQuery& query) {\n" +
         code.definition("program") + "  return ::mekongCountWork(program, &query);\n}\n";
}

} // namespace mekc::rewriter
