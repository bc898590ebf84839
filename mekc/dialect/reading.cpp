#include "mekc/dialect/reading.h"

#include "mekc/dialect/repairs.h"
#include "mekc/parsing/clang_instance.h"
#include "mekc/parsing/new_warnings.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclFriend.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Lex/PreprocessorOptions.h>

#include <map>
#include <set>

namespace mekc::dialect {
namespace {

/// What earlier attempts have learnt.
struct Progress {
  std::map<std::string, std::string> mended_files; ///< By path.
  /// In relocatable code, the lines of functions for both sides that only the host can run.
  std::set<std::pair<std::string, unsigned>> host_only_functions;
  bool has_changed = false;
};

std::pair<std::string, unsigned> line_of(const clang::Decl& declaration) {
  const clang::PresumedLoc where =
      declaration.getASTContext().getSourceManager().getPresumedLoc(declaration.getLocation());
  return {where.getFilename(), where.getLine()};
}

class Listener : public NewWarningsPrinter {
public:
  using NewWarningsPrinter::NewWarningsPrinter;

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& info) override {
    NewWarningsPrinter::HandleDiagnostic(level, info);
    if (info.getLocation().isInvalid()) return;
    if (info.getID() == clang::diag::err_ref_bad_target ||
        info.getID() == clang::diag::note_called_by)
      wrong_side_calls.push_back(info.getLocation());
    if (level < clang::DiagnosticsEngine::Error) return;
    llvm::SmallString<128> message;
    info.FormatDiagnostic(message);
    Complaint complaint{info.getID(), info.getLocation(), message.c_str(), info.getRanges()};
    for (unsigned index = 0; index < info.getNumArgs(); ++index)
      if (info.getArgKind(index) == clang::DiagnosticsEngine::ak_qualtype)
        complaint.types.push_back(
            clang::QualType::getFromOpaquePtr(reinterpret_cast<void*>(info.getRawArg(index))));
    complaints.push_back(std::move(complaint));
  }

  std::vector<Complaint> complaints;
  std::vector<clang::SourceLocation> wrong_side_calls;
};

/// Clang's implicit headers overload by side on purpose. They are read here only when there is no
/// precompiled header.
bool is_in_implicit_header(clang::SourceLocation place, const clang::SourceManager& sources) {
  for (place = sources.getExpansionLoc(place); place.isValid();
       place = sources.getIncludeLoc(sources.getFileID(place)))
    if (sources.getFilename(place).ends_with("/__clang_cuda_runtime_wrapper.h")) return true;
  return false;
}

void gather_functions(const clang::Decl& declaration, bool also_system,
                      std::vector<const clang::FunctionDecl*>& functions) {
  const clang::Decl* inner = &declaration;
  if (const auto* befriended = llvm::dyn_cast<clang::FriendDecl>(inner))
    inner = befriended->getFriendDecl();
  if (const auto* pattern = llvm::dyn_cast_or_null<clang::TemplateDecl>(inner))
    inner = pattern->getTemplatedDecl();
  if (!inner) return;
  const clang::SourceManager& sources = inner->getASTContext().getSourceManager();
  if (const clang::SourceLocation place = inner->getLocation();
      place.isValid() && sources.isInSystemHeader(place) &&
      (!also_system || is_in_implicit_header(place, sources)))
    return;
  if (const auto* function = llvm::dyn_cast<clang::FunctionDecl>(inner)) {
    if (!function->isTemplateInstantiation()) functions.push_back(function);
  } else if (const auto* context = llvm::dyn_cast<clang::DeclContext>(inner)) {
    for (const clang::Decl* member : context->noload_decls())
      if (!member->isFromASTFile()) gather_functions(*member, also_system, functions);
  }
}

void apply(const Repairs& repairs, const clang::SourceManager& sources, Progress& progress) {
  // A header that is included twice, or a template, draws the same repair several times.
  std::map<clang::FileEntryRef, std::map<unsigned, std::vector<Repair>>> by_place;
  for (const Repair& repair : repairs) {
    const auto [id, offset] = sources.getDecomposedLoc(repair.at);
    const clang::OptionalFileEntryRef file = sources.getFileEntryRefForID(id);
    if (!file || sources.isLoadedFileID(id)) continue;
    std::vector<Repair>& here = by_place[*file][offset];
    if (llvm::none_of(here, [&](const Repair& other) { return other.text == repair.text; }))
      here.push_back(repair);
  }
  for (const auto& [file, places] : by_place) {
    const llvm::StringRef old = sources.getBufferData(sources.translateFile(file));
    std::string text;
    unsigned position = 0;
    for (const auto& [offset, here] : places)
      for (const Repair& repair : here) {
        text.append(old.slice(position, offset)).append(repair.text);
        position = std::max(position, offset + repair.removed);
      }
    progress.mended_files[file.getName().str()] = text.append(old.substr(position));
    progress.has_changed = true;
  }
}

/// Sees each declaration before the action's own consumer does.
class Examiner : public clang::ASTConsumer, clang::CommentHandler {
public:
  Examiner(clang::CompilerInstance& compiler, Listener& listener, Progress* progress,
           const Progress& known)
      : compiler_(compiler), listener_(listener), progress_(progress), known_(known),
        is_relocatable_(compiler.getLangOpts().GPURelocatableDeviceCode) {
    compiler.getPreprocessor().addCommentHandler(this);
  }

  bool HandleComment(clang::Preprocessor& preprocessor, clang::SourceRange comment) override {
    const llvm::StringRef whole(
        preprocessor.getSourceManager().getCharacterData(comment.getBegin()),
        comment.getEnd().getRawEncoding() - comment.getBegin().getRawEncoding());
    if (whole == late_body_begins || whole == late_body_ends)
      compiler_.getLangOpts().DelayedTemplateParsing = whole == late_body_begins;
    if (whole == sized_extern_begins || whole == sized_extern_ends)
      compiler_.getLangOpts().GPURelocatableDeviceCode =
          is_relocatable_ || whole == sized_extern_begins;
    return false;
  }

  /// No body is skipped, but this is the one call that comes just before each. A function for both
  /// sides may call the host's functions if no kernel uses it. Clang allows that if it is inline.
  bool shouldSkipFunctionBody(clang::Decl* declaration) override {
    clang::FunctionDecl* function = declaration->getAsFunction();
    const clang::LangOptions& language = compiler_.getLangOpts();
    if (function && language.CUDAIsDevice && is_for_both_sides(*function) &&
        (!language.GPURelocatableDeviceCode ||
         known_.host_only_functions.contains(line_of(*function))))
      function->setImplicitlyInline();
    return false;
  }

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (llvm::any_of(llvm::make_second_range(known_.mended_files),
                     [](llvm::StringRef text) { return text.contains(storage_suffix); }))
      refuse_visible_references(context);
    if (!progress_) return;
    Parse parse{context, {}, std::move(listener_.complaints)};
    gather_functions(*context.getTranslationUnitDecl(), !parse.complaints.empty(), parse.functions);
    // A declaration that names too few sides draws many other errors, which then go with it.
    Repairs repairs = unite_execution_spaces(parse);
    if (repairs.empty()) repairs = answer_complaints(parse);
    apply(repairs, context.getSourceManager(), *progress_);
    if (repairs.empty() && context.getLangOpts().GPURelocatableDeviceCode)
      find_host_only_functions(parse);
    // An error keeps the action from going on to generate code.
    clang::DiagnosticsEngine& diagnostics = context.getDiagnostics();
    if (progress_->has_changed)
      diagnostics.Report(diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Error, "mended"));
  }

private:
  static bool is_for_both_sides(const clang::FunctionDecl& function) {
    return function.hasAttr<clang::CUDAHostAttr>() && function.hasAttr<clang::CUDADeviceAttr>() &&
           !function.isInlined() && !function.isTemplated() && function.isExternallyVisible();
  }

  void find_host_only_functions(const Parse& parse) {
    const clang::SourceManager& sources = parse.context.getSourceManager();
    for (const clang::FunctionDecl* function : parse.functions)
      if (function->doesThisDeclarationHaveABody() && is_for_both_sides(*function) &&
          llvm::any_of(listener_.wrong_side_calls, [&](clang::SourceLocation call) {
            return sources.isPointWithin(call, function->getLocation(), function->getEndLoc());
          }))
        progress_->has_changed |= progress_->host_only_functions.insert(line_of(*function)).second;
  }

  clang::CompilerInstance& compiler_;
  Listener& listener_;
  Progress* progress_; ///< Null in the last attempt, whose errors must stand.
  const Progress& known_;
  bool is_relocatable_;
};

/// Under nvcc, a `long double` on the device is a `double` that takes the room of the host's type,
/// so that both sides lay out a structure alike.
struct LongDoubleLayout : clang::TargetInfo {
  static void take_from_host(clang::TargetInfo& device, const clang::TargetInfo& host) {
    device.*& LongDoubleLayout::LongDoubleWidth = host.getLongDoubleWidth();
    device.*& LongDoubleLayout::LongDoubleAlign = host.getLongDoubleAlign();
  }
};

/// These tune nvcc's own checks and messages.
constexpr const char* ignored_pragmas[] = {"nv_exec_check_disable",
                                           "hd_warning_disable",
                                           "nv_diagnostic",
                                           "nv_diag_suppress",
                                           "nv_diag_warning",
                                           "nv_diag_error",
                                           "nv_diag_default",
                                           "nv_diag_once",
                                           "diag_suppress",
                                           "diag_warning",
                                           "diag_error",
                                           "diag_default",
                                           "nv_abi"};

class ExaminedAction : public clang::WrapperFrontendAction {
public:
  using MakeExaminer = std::function<std::unique_ptr<Examiner>()>;
  ExaminedAction(std::unique_ptr<FrontendAction> action, MakeExaminer make_examiner)
      : WrapperFrontendAction(std::move(action)), make_examiner_(std::move(make_examiner)) {}

protected:
  bool BeginInvocation(clang::CompilerInstance& compiler) override {
    if (compiler.getLangOpts().CUDAIsDevice && compiler.getAuxTarget())
      LongDoubleLayout::take_from_host(compiler.getTarget(), *compiler.getAuxTarget());
    return WrapperFrontendAction::BeginInvocation(compiler);
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef file) override {
    for (const char* name : ignored_pragmas)
      compiler.getPreprocessor().AddPragmaHandler(new clang::EmptyPragmaHandler(name));
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    consumers.push_back(make_examiner_());
    consumers.push_back(WrapperFrontendAction::CreateASTConsumer(compiler, file));
    if (!consumers.back()) return nullptr;
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

private:
  MakeExaminer make_examiner_;
};

} // namespace

bool read_as_nvcc_would(const clang::CompilerInvocation& original, const Reading& reading) {
  constexpr unsigned most_attempts = 8;
  Progress progress;
  for (unsigned attempt = 1;; ++attempt) {
    const auto invocation = std::make_shared<clang::CompilerInvocation>(original);
    invocation->getFrontendOpts().SkipFunctionBodies = true;
    const bool is_last = attempt == most_attempts;
    // A limit would hide some of what can be mended, so it applies only to what is printed.
    invocation->getDiagnosticOpts().ErrorLimit = 1000;
    for (const auto& [path, text] : progress.mended_files)
      invocation->getPreprocessorOpts().addRemappedFile(
          path, llvm::MemoryBuffer::getMemBufferCopy(text, path).release());

    std::string messages;
    llvm::raw_string_ostream out(messages);
    out.enable_colors(true);
    auto owned =
        std::make_unique<Listener>(out, invocation->getDiagnosticOpts(), reading.earlier_messages,
                                   original.getDiagnosticOpts().ErrorLimit);
    Listener& listener = *owned;
    auto compiler = make_compiler(invocation, std::move(owned));
    compiler->setVerboseOutputStream(out);
    progress.has_changed = false;
    auto action = std::make_unique<ExaminedAction>(reading.make_action(), [&] {
      return std::make_unique<Examiner>(*compiler, listener, is_last ? nullptr : &progress,
                                        progress);
    });
    const bool succeeded = compiler->ExecuteAction(*action);
    if (progress.has_changed) continue;
    if (!reading.is_silent) llvm::errs() << messages;
    llvm::BuryPointer(std::move(action));
    llvm::BuryPointer(std::move(compiler));
    return succeeded;
  }
}

} // namespace mekc::dialect
