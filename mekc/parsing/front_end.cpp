#include "mekc/parsing/front_end.h"

#include "analysis/analyse.h"
#include "analysis/model/model_yaml.h"
#include "mekc/code/nvcc_semantics.h"
#include "mekc/code/reserved_shared.h"
#include "mekc/dialect/builtin_variables.h"
#include "mekc/dialect/reading.h"
#include "mekc/parsing/clang_instance.h"
#include "mekc/parsing/system_influence.h"
#include "mekc/remarks.h"
#include "rewriter/configuration.h"
#include "rewriter/names.h"
#include "rewriter/rewrite.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/CodeGen/ModuleBuilder.h>

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <llvm/IR/LLVMContext.h>

namespace mekc {
namespace {

llvm::Error already_reported() { return llvm::createStringError(""); }

llvm::Expected<Model> load_model(const std::string& path) {
  const auto text = llvm::MemoryBuffer::getFile(path);
  if (!text)
    return llvm::createStringError("cannot read '" + path + "': " + text.getError().message());
  llvm::Expected<Model> model = parse_model((*text)->getBuffer());
  if (!model) return llvm::createStringError(path + ": " + llvm::toString(model.takeError()));
  return model;
}

/// Generates device IR, then analyses and rewrites while the syntax tree is still there.
class TranslateAction : public clang::ASTFrontendAction {
public:
  TranslateAction(const FrontEndRequest& request, const std::optional<Model>& stored)
      : request_(request), stored_(stored) {}

  llvm::Expected<FrontEndResult> take_result() {
    if (!result_) return llvm::createStringError(failure_);
    return std::move(*result_);
  }

protected:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef file) override {
    files_.emplace(compiler.getPreprocessor());
    std::unique_ptr<clang::CodeGenerator> generator = CreateLLVMCodeGen(compiler, file, context_);
    generator_ = generator.get();
    return generator;
  }

  void EndSourceFileAction() override {
    if (getCompilerInstance().getDiagnostics().hasErrorOccurred() || !generator_->GetModule())
      return;
    files_->finish();
    files_->influence = find_system_influence(*files_, getCompilerInstance().getASTContext());
    Model model{.source_hash = rewriter::source_hash(*files_)};
    if (stored_ && stored_->source_hash != model.source_hash) {
      failure_ = *request_.model_path + ": the model is stale: it was made from other source or " +
                 "with other flags than '" + getCurrentFile().str() + "'";
      return;
    }
    const bool explains = wants_remarks(getCompilerInstance().getCodeGenOpts());
    llvm::Module& module = *generator_->GetModule();
    for (llvm::Function& function : module)
      if (function.getName().contains(stored_twin_mark)) function.deleteBody();
    if (!parameters_fit(module)) return;
    lower_builtin_variables(module);
    drop_clangs_assumptions(module);
    declare_reserved_shared_memory(module);
    Findings findings;
    model.kernels = analysis::analyse(
        module,
        [&](const llvm::Function& function) { return describe_function(function.getName()); },
        explains ? &findings.explanations : nullptr);
    rewriter::Additions additions = rewriter::plan_additions(
        *files_, [&](llvm::StringRef symbol) { return generator_->GetDeclForMangledName(symbol); },
        model);
    const clang::SourceManager& sources = files_->sources();
    additions.edits.push_back({sources.getLocForEndOfFile(sources.getMainFileID()), 0,
                               "\n" + (closing_checks_mark + rewriter::closing_checks(*files_))});
    emit_remarks(model, findings, getCompilerInstance());
    result_ = {to_yaml(model), request_.rewrite ? rewritten_source(*files_, additions) : ""};
  }

private:
  /// Reports each kernel that ptxas would refuse, before any time is spent on analysing it.
  bool parameters_fit(const llvm::Module& module) const {
    constexpr std::int64_t most_bytes = 32'764;
    clang::DiagnosticsEngine& diagnostics = getCompilerInstance().getDiagnostics();
    const clang::ASTContext& context = getCompilerInstance().getASTContext();
    // Clang has already told the printer that the file is over.
    clang::DiagnosticConsumer& printer = *diagnostics.getClient();
    printer.BeginSourceFile(context.getLangOpts(), &getCompilerInstance().getPreprocessor());
    for (const llvm::Function& function : module) {
      if (function.getCallingConv() != llvm::CallingConv::PTX_Kernel) continue;
      const auto* kernel = llvm::dyn_cast_or_null<clang::FunctionDecl>(
          generator_->GetDeclForMangledName(function.getName()));
      if (!kernel || function.isDeclaration()) continue;
      clang::CharUnits bytes;
      for (const clang::ParmVarDecl* parameter : kernel->parameters()) {
        const clang::TypeInfoChars type = context.getTypeInfoInChars(parameter->getType());
        bytes = bytes.alignTo(type.Align) + type.Width;
      }
      if (bytes.getQuantity() > most_bytes)
        diagnostics.Report(kernel->getLocation(),
                           diagnostics.getCustomDiagID(
                               clang::DiagnosticsEngine::Error,
                               "the parameters of %0 take %1 bytes, but a kernel may have only %2"))
            << kernel << bytes.getQuantity() << most_bytes;
    }
    printer.EndSourceFile();
    return !diagnostics.hasErrorOccurred();
  }

  std::optional<analysis::UserFunction> describe_function(llvm::StringRef symbol) const {
    const auto* function =
        llvm::dyn_cast_or_null<clang::FunctionDecl>(generator_->GetDeclForMangledName(symbol));
    if (!function || !function->getDefinition()) return std::nullopt;
    const clang::FunctionDecl* pattern = function->getTemplateInstantiationPattern();
    const clang::SourceLocation location =
        (pattern ? pattern : function->getDefinition())->getLocation();
    if (!files_->contains(location) && !function->hasAttr<clang::CUDAGlobalAttr>())
      return std::nullopt;
    const clang::PresumedLoc where = files_->sources().getPresumedLoc(location);
    return {{rewriter::display_name(*function),
             {where.getFilename(), where.getLine(), where.getColumn()},
             std::bind_front(rewriter::member_path, std::cref(*function))}};
  }

  const FrontEndRequest& request_;
  const std::optional<Model>& stored_;
  llvm::LLVMContext context_;
  std::optional<rewriter::UserFiles> files_;
  clang::CodeGenerator* generator_ = nullptr;
  std::optional<FrontEndResult> result_;
  std::string failure_;
};

std::shared_ptr<clang::CompilerInvocation> device_invocation(const FrontEndRequest& request) {
  std::shared_ptr<clang::CompilerInvocation> invocation =
      make_invocation(request.clang_command + Words{"-fsyntax-only"});

  // The analysis wants the source's own names, lines and control flow.
  clang::CodeGenOptions& options = invocation->getCodeGenOpts();
  options.setDebugInfo(wants_remarks(options) ? llvm::codegenoptions::LimitedDebugInfo
                                              : llvm::codegenoptions::DebugLineTablesOnly);
  options.DebugColumnInfo = true;
  options.DiscardValueNames = false;
  options.DisableLifetimeMarkers = true;
  options.ClearASTBeforeBackend = false;
  invocation->getFrontendOpts().DisableFree = false;
  return invocation;
}

} // namespace

llvm::Expected<FrontEndResult> run_front_end(const FrontEndRequest& request) {
  std::optional<Model> stored;
  if (request.model_path)
    if (llvm::Error error = load_model(*request.model_path).moveInto(stored)) return error;

  TranslateAction* action = nullptr;
  const auto make_action = [&] {
    return std::unique_ptr<clang::FrontendAction>(action = new TranslateAction(request, stored));
  };
  if (!dialect::read_as_nvcc_would(*device_invocation(request), {make_action}))
    return already_reported();
  return action->take_result();
}

} // namespace mekc
