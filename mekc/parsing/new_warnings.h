// Prints each warning once, though both sides of a source, and a kernel and its twin, all draw it.
#pragma once

#include <clang/Frontend/TextDiagnosticPrinter.h>

#include <set>
#include <string>

namespace mekc {

class NewWarningsPrinter : public clang::TextDiagnosticPrinter {
public:
  /// Unless `most_errors` is zero, nothing is printed after that many.
  NewWarningsPrinter(llvm::raw_ostream& out, clang::DiagnosticOptions& options,
                     std::string earlier_messages, unsigned most_errors);

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& info) override;

private:
  bool is_repeat(const clang::Diagnostic& info);

  std::string earlier_messages_;
  unsigned most_errors_;
  std::set<std::string> printed_;
  bool muted_ = false;
};

} // namespace mekc
