#include "rewriter/work_code.h"

#include "analysis/model/words.h"
#include "rewriter/assembler.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <set>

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

/// Launch values that are `each_power`, by their places, so that outer loops come first.
using Powers = std::set<std::size_t>;

/// Adds up the terms, each once for every combination of the powers that it rests on.
class WorkWriter {
public:
  WorkWriter(const Work& work, Assembler& code) : work_(work), code_(code) {
    for (const auto [index, value] : llvm::enumerate(work.launch_values)) {
      Powers powers = powers_in(value.operands);
      if (value.operation == "each_power") powers.insert(index);
      powers_[value.name] = std::move(powers);
    }
  }

  void write() {
    std::map<Powers, std::vector<const WorkTerm*>> groups;
    for (const WorkTerm& term : work_.terms) {
      Powers powers;
      for (const unsigned count : term.counts) powers.merge(powers_in(work_.counts[count]));
      groups[powers].push_back(&term);
    }
    for (const LaunchValue& value : work_.launch_values)
      if (powers_[value.name].empty()) define(value);
    for (const auto [index, count] : llvm::enumerate(work_.counts))
      if (powers_in(count).empty()) fixed_points_[index] = points_of(count);
    for (const auto& [powers, terms] : groups) add_terms(terms, powers, 0);
  }

private:
  Powers powers_in(llvm::ArrayRef<Formula> formulas) const {
    Powers powers;
    for (const Formula& formula : formulas)
      for (const llvm::StringRef word : words_of(formula)) powers.merge(powers_.lookup(word));
    return powers;
  }

  Powers powers_in(const PointCount& count) const {
    Powers powers = powers_in(count.parameters);
    for (const Inequality& row : count.inequalities) {
      powers.merge(powers_in(row.coefficients));
      powers.merge(powers_in(row.constant));
    }
    return powers;
  }

  void define(const LaunchValue& value) {
    code_.bind(value.name, code_.call(value.operation, code_.values_of(value.operands)));
  }

  Register points_of(const PointCount& count) {
    return (count.chambers.empty() ? sampled : by_chambers)(count, code_);
  }

  /// Defines the launch values from `next` on that rest on these powers, with a loop for each
  /// power.
  void add_terms(llvm::ArrayRef<const WorkTerm*> terms, const Powers& powers, std::size_t next) {
    for (; next < work_.launch_values.size(); ++next) {
      const LaunchValue& value = work_.launch_values[next];
      if (powers.contains(next))
        return for_each_power(value, [&] { add_terms(terms, powers, next + 1); });
      if (const Powers& own = powers_[value.name];
          !own.empty() && std::ranges::includes(powers, own))
        define(value);
    }
    std::map<unsigned, Register> points = fixed_points_;
    for (const WorkTerm* term : terms) {
      std::vector<int> operands{
          static_cast<int>(term->counts.size() + 1),
          code_.compute(Opcode::to_double, {code_.constant(term->operations)})};
      for (const unsigned count : term->counts) {
        if (!points.contains(count)) points[count] = points_of(work_.counts[count]);
        operands.push_back(points[count]);
      }
      code_.emit(Opcode::add_work, operands);
    }
  }

  void for_each_power(const LaunchValue& power, Assembler::Body body) {
    const Formula &factor = power.operands.at(0), &most = power.operands.at(1);
    // The loop only adds, so each turn works out how far away the next power is.
    const Register gain = code_.variable(code_.constant(0));
    code_.loop(
        power.name, code_.constant(1), gain,
        [&] { return code_.value_of(power.name + " <= " + most); },
        [&] {
          body();
          code_.emit(Opcode::copy, {gain, code_.value_of("(" + factor + " - 1) * " + power.name)});
        });
  }

  const Work& work_;
  Assembler& code_;
  llvm::StringMap<Powers> powers_;            ///< Those that each launch value rests on.
  std::map<unsigned, Register> fixed_points_; ///< Of the counts that rest on none.
};

} // namespace

std::string work_function(const Work& work, const std::string& name) {
  Assembler code([](llvm::StringRef) {});
  WorkWriter(work, code).write();
  return "double " + name + "(const ::mekong::FootprintQuery& query) {\n" +
         code.definition("program") + "  return ::mekongCountWork(program, &query);\n}\n";
}

} // namespace mekc::rewriter
