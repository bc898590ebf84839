#include "mekc/remarks.h"

#include <clang/AST/Decl.h>
#include <llvm/ADT/StringExtras.h>

#include <numeric>
#include <set>

namespace mekc {
namespace {

using Level = clang::DiagnosticsEngine::Level;

constexpr llvm::StringLiteral pass_name = "split", warning_name = "unsplit-kernel";

/// A plain -Werror leaves it a warning: the program is right, and its build worked under nvcc.
Level warning_level(const clang::DiagnosticOptions& options) {
  bool enabled = true, is_error = false;
  for (llvm::StringRef flag : options.Warnings) {
    const bool on = !flag.consume_front("no-"), on_errors = flag.consume_front("error=");
    if (flag != warning_name && (flag != "everything" || on_errors)) continue;
    if (on_errors) is_error = on;
    if (on || !on_errors) enabled = on;
  }
  if (!enabled || options.IgnoreWarnings) return Level::Ignored;
  return is_error ? Level::Error : Level::Warning;
}

/// "a", "a and b", "a, b and c".
std::string listed(llvm::ArrayRef<std::string> items, const char* last_separator) {
  if (items.size() == 1) return items.front();
  return llvm::join(items.drop_back(), ", ") + last_separator + items.back();
}

std::string summary(const Explanation& explanation) {
  std::vector<std::string> clauses;
  const auto add = [&](const char* verb, const std::vector<std::string>& shapes) {
    if (!shapes.empty()) clauses.push_back(verb + listed(shapes, ", "));
  };
  add("reads ", explanation.reads);
  add("writes ", explanation.writes);
  add("atomically updates ", explanation.atomics);
  if (clauses.empty()) return "";
  return std::string(": ") + (explanation.skips_borders ? "borders aside, " : "") + "a thread " +
         listed(clauses, " and ");
}

std::string advice_for(const Rejection& rejection) {
  const llvm::StringRef callee = rejection.detail;
  if (rejection.reason != Reason::unknown_call) return info(rejection.reason).advice;
  if (callee == "malloc" || callee == "free" || callee.starts_with("operator new") ||
      callee.starts_with("operator delete"))
    return "allocate one array with cudaMalloc, and give each thread a slice of it";
  if (callee == "through a pointer")
    return "define the functions that it may call in this file, or choose one with a switch";
  if (callee.starts_with("recursion")) return "turn the recursion into a loop over a local stack";
  if (callee.starts_with("printf")) return "print an index, or single characters, instead";
  if (callee.starts_with("llvm.") || callee.starts_with("cuda") || callee.starts_with("__"))
    return "move this operation into a kernel of its own, so that the rest can be split";
  return info(rejection.reason).advice;
}

class Reporter {
public:
  explicit Reporter(clang::CompilerInstance& compiler)
      : compiler_(compiler), options_(compiler.getCodeGenOpts()),
        warning_(warning_level(compiler.getDiagnosticOpts())) {}

  /// The assembler would say so too, but only after every other step.
  bool refuses_parameters(const Kernel& kernel) {
    constexpr std::uint64_t max_parameter_bytes = 32'764;
    const auto bytes = std::accumulate(kernel.parameter_sizes.begin(), kernel.parameter_sizes.end(),
                                       std::uint64_t{0});
    if (bytes <= max_parameter_bytes) return false;
    say(Level::Error, locate(kernel.where),
        "the parameters of " + quoted(kernel.name) + " take " + std::to_string(bytes) +
            " bytes, and CUDA allows " + std::to_string(max_parameter_bytes));
    return true;
  }

  void report_split(const Kernel& kernel, const Explanation& explanation) {
    if (options_.OptimizationRemark.patternMatches(pass_name))
      say(Level::Remark, locate(kernel.where),
          quoted(kernel.name) + " can be split" +
              (kernel.splits_over_peers ? " over devices with peer atomics" : "") +
              summary(explanation) + " [-Rpass=split]");
    if (!options_.OptimizationRemarkAnalysis.patternMatches(pass_name)) return;
    for (const Loss& loss : explanation.losses) {
      if (!is_new(loss.where, loss.effect + loss.cause)) continue;
      say(Level::Remark, locate(loss.where),
          quoted(kernel.name) + " " + loss.effect + " [-Rpass-analysis=split]");
      if (!loss.cause.empty()) say(Level::Note, locate(loss.culprit), loss.cause);
      say(Level::Note, {}, loss.advice);
    }
  }

  void report_unsplit(const Kernel& kernel, const Explanation& explanation) {
    const Rejection& rejection = *kernel.rejection;
    const bool remarks = options_.OptimizationRemarkMissed.patternMatches(pass_name);
    if (remarks)
      say(Level::Remark, locate(kernel.where),
          quoted(kernel.name) + " cannot be split" + summary(explanation) +
              " [-Rpass-missed=split]");
    const std::string text = quoted(kernel.name) + " runs on one device: " + finding(rejection);
    // The user cannot change a system header.
    const bool is_users = !compiler_.getSourceManager().isInSystemHeader(locate(rejection.where));
    if (warning_ != Level::Ignored && is_users)
      say(warning_, locate(rejection.where),
          text + (warning_ == Level::Error ? " [-Werror,-W" : " [-W") + warning_name.str() + "]");
    else if (remarks)
      say(Level::Note, locate(rejection.where), text);
    else
      return;
    // Kernels that share a helper or a template share the advice.
    if (is_new(rejection.where, finding(rejection))) say(Level::Note, {}, advice_for(rejection));
  }

private:
  static std::string quoted(const std::string& name) { return "'" + name + "'"; }

  bool is_new(const SourcePosition& where, const std::string& text) {
    return said_.emplace(where.file, where.line, text).second;
  }

  clang::SourceLocation locate(const SourcePosition& where) const {
    const auto file = compiler_.getFileManager().getOptionalFileRef(where.file);
    return file ? compiler_.getSourceManager().translateFileLineCol(*file, std::max(where.line, 1U),
                                                                    std::max(where.column, 1U))
                : clang::SourceLocation();
  }

  void say(Level level, clang::SourceLocation location, const std::string& text) {
    clang::DiagnosticsEngine& diagnostics = compiler_.getDiagnostics();
    // This bypasses the mapping that -Werror and pragmas set up, which has no name for it.
    diagnostics.Report(clang::StoredDiagnostic(
        level, diagnostics.getCustomDiagID(level, "%0"), text,
        location.isValid() ? clang::FullSourceLoc(location, compiler_.getSourceManager())
                           : clang::FullSourceLoc(),
        {}, {}));
  }

  clang::CompilerInstance& compiler_;
  const clang::CodeGenOptions& options_;
  Level warning_;
  std::set<std::tuple<std::string, unsigned, std::string>> said_;
};

} // namespace

bool wants_remarks(const clang::CodeGenOptions& options) {
  return options.OptimizationRemark.patternMatches(pass_name) ||
         options.OptimizationRemarkMissed.patternMatches(pass_name) ||
         options.OptimizationRemarkAnalysis.patternMatches(pass_name);
}

void emit_remarks(const Model& model, const Findings& findings, clang::CompilerInstance& compiler) {
  clang::DiagnosticConsumer& printer = compiler.getDiagnosticClient();
  printer.BeginSourceFile(compiler.getLangOpts(), &compiler.getPreprocessor());
  Reporter reporter(compiler);
  for (const Kernel& kernel : model.kernels) {
    if (reporter.refuses_parameters(kernel)) continue;
    const auto found = findings.explanations.find(kernel.symbol);
    const Explanation explanation =
        found == findings.explanations.end() ? Explanation{} : found->second;
    if (kernel.rejection && !kernel.splits_over_peers)
      reporter.report_unsplit(kernel, explanation);
    else
      reporter.report_split(kernel, explanation);
  }
  printer.EndSourceFile();
}

} // namespace mekc
