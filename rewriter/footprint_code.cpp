#include "rewriter/footprint_code.h"

#include "analysis/model/words.h"
#include "rewriter/scan_code.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Support/FormatVariadic.h>

#include <map>

namespace mekc::rewriter {
namespace {

/// A subroutine that visits an image, whether its points are surely written, and their offset.
struct Visit {
  Assembler::Subroutine scan;
  Register is_certain = 0, offset = 0;
};

/// One bound of an access.
struct Choice {
  Register holds = 0;
  std::vector<Visit> visits;
};

class FootprintWriter {
public:
  FootprintWriter(const Kernel& kernel, Scanner& scanner)
      : kernel_(kernel), scanner_(scanner), code_([this](llvm::StringRef name) { define(name); }) {
    for (const LaunchValue& value : kernel.launch_values)
      (value.operation.ends_with("_of_run") ? run_ends_ : values_)[value.name] = &value;
  }

  std::string body() {
    const std::vector<BufferAccess> accesses = accesses_in_order(kernel_);
    for (const BufferAccess& each : accesses) write_access(*each.access);
    return code_.definition("program") +
           llvm::formatv("  ::mekongRunFootprint(program, {0}, &query, &sink);\n", accesses.size())
               .str();
  }

private:
  /// A launch value is defined just before its first use, which comes after any read it rests on.
  void define(llvm::StringRef name) {
    if (const LaunchValue* value = values_.lookup(name))
      code_.bind(name, code_.call_at_top(value->operation, code_.values_of(value->operands)));
  }

  /// Repeats `body` for each run of an index list's values, if the map speaks of one.
  void for_each_run(llvm::StringRef map, Assembler::Body body) {
    llvm::SetVector<const LaunchValue*> ends;
    for (const llvm::StringRef word : words_of(map))
      if (const LaunchValue* end = run_ends_.lookup(word)) ends.insert(end);
    if (ends.empty()) return body();
    const auto has_run = [&] {
      return code_.call("has_run", code_.values_of({ends.back()->operands.at(0), "_run"}));
    };
    const Register first = code_.constant(0);
    code_.loop("_run", first, code_.constant(1), has_run, [&] {
      for (const LaunchValue* end : ends) {
        std::vector<Register> arguments = code_.values_of(end->operands);
        arguments.push_back(code_.value_of("_run"));
        code_.bind(end->name, code_.call(end->operation, arguments));
      }
      body();
    });
  }

  /// A subroutine that visits an image from any offset, so that the taps of a stencil share their
  /// code. No user's name starts with an underscore here.
  const std::optional<Visit>& scan_of(Image image) {
    image.offset = "_offset";
    // The name of the map's range is that of the buffer, which makes no difference.
    const std::size_t name = image.map.find("-> ", image.map.find("Partition[")) + 3;
    image.map.erase(name, image.map.find('[', name) - name);
    const auto [entry, is_new] = scans_.try_emplace(image);
    if (const std::optional<Scan> scan = is_new ? scanner_.scan(image) : std::nullopt)
      entry->second = {code_.subroutine(image.offset,
                                        [&] {
                                          for_each_run(image.map,
                                                       [&] { write_visits(*scan, image, code_); });
                                        }),
                       code_.value_of(scan->certain_if)};
    return entry->second;
  }

  std::optional<std::vector<Visit>> prepare(const std::vector<Image>& images) {
    std::vector<Visit> visits;
    for (const Image& image : images) {
      const std::optional<Visit>& scan = scan_of(image);
      if (!scan) return std::nullopt;
      visits.push_back({scan->scan, scan->is_certain, code_.value_of(image.offset)});
    }
    return visits;
  }

  /// Follows `begin` or `assume`, after which no write is certain.
  void write(const std::vector<Visit>& visits) {
    bool may_be_certain = false;
    for (const auto& [scan, is_certain, offset] : visits) {
      may_be_certain |= is_certain != code_.constant(0);
      if (may_be_certain) code_.call("must_write", {is_certain});
      code_.emit(mekong::Opcode::subroutine, {scan.offset, scan.parameter, offset});
    }
  }

  Register check_assumption(unsigned index) {
    const auto [holds, is_new] = checks_.emplace(index, code_.constant(0));
    const Assumption& assumption = kernel_.assumptions[index];
    if (const auto visits = is_new ? prepare(assumption.values) : std::nullopt) {
      code_.call("assume", {code_.constant(assumption.lowest), code_.constant(assumption.highest)});
      write(*visits);
      holds->second = code_.call("holds");
    }
    return holds->second;
  }

  void write_access(const Access& access) {
    // Everything that a bound rests on is known before the first point of the access is reported.
    std::vector<Choice> choices;
    for (const Bound& bound : access.bounds) {
      std::optional<std::vector<Visit>> visits = prepare(bound.images);
      if (!visits) continue;
      Register holds = code_.constant(1);
      for (const unsigned index : bound.assumes)
        holds = code_.conjunction(holds, check_assumption(index));
      choices.push_back({holds, std::move(*visits)});
      if (bound.assumes.empty()) break;
    }
    write_first_choice(choices, code_.constant(access.id));
  }

  void write_first_choice(llvm::ArrayRef<Choice> choices, Register access) {
    if (choices.empty()) return void(code_.call("anywhere", {access}));
    code_.when(choices.front().holds, [&] {
      code_.call("begin", {access});
      write(choices.front().visits);
    });
    code_.unless(choices.front().holds, [&] { write_first_choice(choices.drop_front(), access); });
  }

  const Kernel& kernel_;
  Scanner& scanner_;
  Assembler code_;
  llvm::StringMap<const LaunchValue*> values_, run_ends_;
  std::map<Image, std::optional<Visit>> scans_;
  std::map<unsigned, Register> checks_;
};

} // namespace

std::string footprint_function(const Kernel& kernel, const std::string& name) {
  static Scanner scanner;
  scanner.renew_budget();
  return llvm::formatv(
      "void {0}(const ::mekong::FootprintQuery& query, ::mekong::FootprintSink& sink) {{\n{1}}\n",
      name, FootprintWriter(kernel, scanner).body());
}

} // namespace mekc::rewriter
