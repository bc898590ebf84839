#include "mekc/run_clang.h"

#include "mekc/clang_instance.h"
#include "mekc/files.h"
#include "mekc/messages.h"

#include <clang/Basic/MakeSupport.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Frontend/Utils.h>
#include <clang/FrontendTool/Utils.h>
#include <clang/Options/Options.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Option/ArgList.h>
#include <llvm/Passes/PassBuilder.h>

#include <set>

namespace mekc {
namespace {

/// Prints each warning once, though both sides of a source, and a kernel and its twin, all draw it.
class NewWarningsPrinter : public clang::TextDiagnosticPrinter {
public:
  NewWarningsPrinter(clang::DiagnosticOptions& options, std::string earlier_messages)
      : TextDiagnosticPrinter(llvm::errs(), options),
        earlier_messages_(std::move(earlier_messages)) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& info) override {
    if (level != clang::DiagnosticsEngine::Note)
      muted_ = level == clang::DiagnosticsEngine::Warning && is_repeat(info);
    if (!muted_) TextDiagnosticPrinter::HandleDiagnostic(level, info);
  }

private:
  bool is_repeat(const clang::Diagnostic& info) {
    if (!info.hasSourceManager()) return false;
    const clang::SourceManager& sources = info.getSourceManager();
    const clang::PresumedLoc where = sources.getPresumedLoc(sources.getFileLoc(info.getLocation()));
    if (where.isInvalid()) return false;

    // Rewriting keeps lines, but not columns.
    const std::string line =
        (llvm::Twine(where.getFilename()) + ":" + llvm::Twine(where.getLine()) + ":").str();
    llvm::SmallString<128> text;
    info.FormatDiagnostic(text);
    if (!printed_.insert(line + text.c_str()).second) return true;
    const llvm::StringRef flag =
        info.getDiags()->getDiagnosticIDs()->getWarningOptionForDiag(info.getID());
    const std::string mark = flag.empty() ? text.c_str() : ("[-W" + flag + "]").str();
    return llvm::any_of(llvm::split(earlier_messages_, '\n'), [&](llvm::StringRef earlier) {
      return earlier.contains(line) && earlier.contains(mark);
    });
  }

  std::string earlier_messages_;
  std::set<std::string> printed_;
  bool muted_ = false;
};

struct HookPass : llvm::PassInfoMixin<HookPass> {
  std::function<void(llvm::Module&)> hook;

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    hook(module);
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

/// For when there is no pipeline to put a HookPass in.
bool emit_unoptimised_bitcode(clang::CompilerInstance& compiler, const ClangHooks& hooks) {
  clang::EmitLLVMOnlyAction action;
  if (!compiler.ExecuteAction(action)) return false;
  const std::unique_ptr<llvm::Module> module = action.takeModule();
  if (hooks.edit_module) hooks.edit_module(*module);
  write_bitcode(*module, compiler.getFrontendOpts().OutputFile);
  return true;
}

} // namespace

void write_bitcode(const llvm::Module& module, const std::string& path) {
  std::string bytes;
  llvm::raw_string_ostream out(bytes);
  llvm::WriteBitcodeToFile(module, out);
  write_file(path, bytes);
}

void run_clang(const Words& command, const ClangHooks& hooks) {
  const auto invocation = make_invocation(command);
  invocation->getCodeGenOpts().PassBuilderCallbacks.emplace_back([&](llvm::PassBuilder& builder) {
    const auto adding = [](const auto& hook) {
      return [&hook](llvm::ModulePassManager& passes, auto...) {
        if (hook) passes.addPass(HookPass{{}, hook});
      };
    };
    builder.registerPipelineStartEPCallback(adding(hooks.edit_module));
    builder.registerOptimizerLastEPCallback(adding(hooks.check_module));
  });
  auto compiler =
      make_compiler(invocation, std::make_unique<NewWarningsPrinter>(
                                    invocation->getDiagnosticOpts(), hooks.earlier_messages));
  const bool succeeded = invocation->getCodeGenOpts().DisableLLVMPasses
                             ? emit_unoptimised_bitcode(*compiler, hooks)
                             : clang::ExecuteCompilerInvocation(compiler.get());
  llvm::BuryPointer(std::move(compiler));
  if (!succeeded) throw Failure();
}

void write_dependencies(const std::vector<Words>& commands, const DependencyOptions& options) {
  llvm::SmallString<128> target;
  clang::quoteMakeTarget(options.target, target);
  clang::DependencyOutputOptions output;
  output.OutputFile = options.file;
  output.Targets = {target.c_str()};
  output.IncludeSystemHeaders = options.system_headers;
  output.UsePhonyTargets = options.phony_targets;
  // It rewrites its file after each pass, with all that it has seen so far.
  const auto generator = std::make_shared<clang::DependencyFileGenerator>(output);
  for (const Words& command : commands) {
    const auto compiler = make_compiler(make_invocation(command + Words{"-w", "-fsyntax-only"}));
    compiler->addDependencyCollector(generator);
    clang::PreprocessOnlyAction action;
    if (!compiler->ExecuteAction(action)) throw Failure();
  }
}

std::map<std::string, std::string> predefined_macros(const Words& pass) {
  const auto compiler =
      make_compiler(make_invocation(pass + Words{"-w", "-fsyntax-only", "-x", "cuda", "-"}));
  if (!compiler->createTarget()) throw Failure();
  compiler->createFileManager();
  compiler->createSourceManager();
  compiler->createPreprocessor(clang::TU_Complete);
  std::map<std::string, std::string> macros;
  for (llvm::StringRef line : llvm::split(compiler->getPreprocessor().getPredefines(), '\n')) {
    if (line.consume_front("#undef ")) macros.erase(line.str());
    if (!line.consume_front("#define ")) continue;
    const auto [name, value] = line.split(' ');
    macros[name.str()] = value;
  }
  return macros;
}

bool clang_knows_flag(const std::string& flag) {
  namespace options = clang::options;
  unsigned missing_index = 0, missing_count = 0;
  const llvm::opt::InputArgList parsed = clang::getDriverOptTable().ParseArgs(
      {flag.c_str()}, missing_index, missing_count, llvm::opt::Visibility(options::ClangOption));
  return llvm::none_of(parsed, [](const llvm::opt::Arg* arg) {
    return arg->getOption().matches(options::OPT_UNKNOWN) ||
           arg->getOption().hasFlag(options::Unsupported);
  });
}

} // namespace mekc
