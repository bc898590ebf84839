#include "mekc/parsing/new_warnings.h"

#include <clang/Basic/SourceManager.h>
#include <llvm/ADT/StringExtras.h>

namespace mekc {

NewWarningsPrinter::NewWarningsPrinter(llvm::raw_ostream& out, clang::DiagnosticOptions& options,
                                       std::string earlier_messages, unsigned most_errors)
    : TextDiagnosticPrinter(out, options), earlier_messages_(std::move(earlier_messages)),
      most_errors_(most_errors) {}

void NewWarningsPrinter::HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                                          const clang::Diagnostic& info) {
  if (level != clang::DiagnosticsEngine::Note)
    muted_ = (most_errors_ != 0 && getNumErrors() >= most_errors_) ||
             (level == clang::DiagnosticsEngine::Warning && is_repeat(info));
  if (!muted_) TextDiagnosticPrinter::HandleDiagnostic(level, info);
}

bool NewWarningsPrinter::is_repeat(const clang::Diagnostic& info) {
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

} // namespace mekc
