#include "mekc/parsing/run_clang.h"

#include "mekc/dialect/reading.h"
#include "mekc/parsing/clang_instance.h"
#include "mekc/support/files.h"
#include "mekc/support/messages.h"

#include <clang/Basic/MakeSupport.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/Utils.h>
#include <clang/FrontendTool/Utils.h>
#include <clang/Options/Options.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Option/ArgList.h>
#include <llvm/Passes/PassBuilder.h>

namespace mekc {
namespace {

struct HookPass : llvm::PassInfoMixin<HookPass> {
  std::function<void(llvm::Module&)> hook;

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    hook(module);
    return llvm::PreservedAnalyses::none();
  }
  static bool isRequired() { return true; }
};

/// For when there is no pipeline to put a HookPass in.
void emit_unoptimised_bitcode(const clang::CompilerInvocation& invocation,
                              const ClangHooks& hooks) {
  clang::EmitLLVMOnlyAction* action = nullptr;
  const auto make_action = [&] {
    return std::unique_ptr<clang::FrontendAction>(action = new clang::EmitLLVMOnlyAction);
  };
  if (!dialect::read_as_nvcc_would(invocation, {make_action, hooks.earlier_messages}))
    throw Failure();
  const std::unique_ptr<llvm::Module> module = action->takeModule();
  if (hooks.edit_module) hooks.edit_module(*module);
  write_bitcode(*module, invocation.getFrontendOpts().OutputFile);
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
    if (hooks.add_passes) hooks.add_passes(builder);
  });
  if (invocation->getCodeGenOpts().DisableLLVMPasses)
    return emit_unoptimised_bitcode(*invocation, hooks);
  if (invocation->getLangOpts().CUDA) {
    const auto make_action = [&]() -> std::unique_ptr<clang::FrontendAction> {
      if (invocation->getFrontendOpts().ProgramAction == clang::frontend::EmitAssembly)
        return std::make_unique<clang::EmitAssemblyAction>();
      return std::make_unique<clang::EmitObjAction>();
    };
    if (!dialect::read_as_nvcc_would(*invocation, {make_action, hooks.earlier_messages}))
      throw Failure();
    return;
  }
  auto compiler = make_compiler(invocation);
  const bool succeeded = clang::ExecuteCompilerInvocation(compiler.get());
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

bool preprocessor_says(const Words& command, const std::string& text) {
  struct Listener : clang::DiagnosticConsumer {
    std::string errors;
    void HandleDiagnostic(clang::DiagnosticsEngine::Level, const clang::Diagnostic& info) override {
      llvm::SmallString<128> message;
      info.FormatDiagnostic(message);
      errors += message;
    }
  };
  auto owned = std::make_unique<Listener>();
  const Listener& listener = *owned;
  const auto compiler =
      make_compiler(make_invocation(command + Words{"-w", "-fsyntax-only"}), std::move(owned));
  clang::PreprocessOnlyAction action;
  compiler->ExecuteAction(action);
  return llvm::StringRef(listener.errors).contains(text);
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
