#include "mekc/parsing/clang_instance.h"

#include "mekc/parsing/source_files.h"
#include "mekc/support/messages.h"

#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/TargetParser/Host.h>

namespace mekc {

std::shared_ptr<clang::CompilerInvocation> make_invocation(const Words& command) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();

  clang::DiagnosticOptions options;
  clang::TextDiagnosticPrinter printer(llvm::errs(), options);
  printer.setPrefix("mekc");
  clang::DiagnosticsEngine diagnostics(clang::DiagnosticIDs::create(), options, &printer,
                                       /*ShouldOwnClient=*/false);
  diagnostics.setIgnoreAllWarnings(true);

  clang::driver::Driver driver(command[0], llvm::sys::getDefaultTargetTriple(), diagnostics);
  driver.setCheckInputsExist(false);
  const std::unique_ptr<clang::driver::Compilation> compilation(
      driver.BuildCompilation(c_strings(command)));
  if (!compilation || diagnostics.hasErrorOccurred()) throw Failure();
  if (compilation->getJobs().size() != 1)
    throw Failure("these flags do not describe one compilation: " + shell_line(command));

  auto invocation = std::make_shared<clang::CompilerInvocation>();
  const auto& arguments = compilation->getJobs().begin()->getArguments();
  if (!clang::CompilerInvocation::CreateFromArgs(*invocation, arguments, diagnostics,
                                                 command[0].c_str()))
    throw Failure();
  return invocation;
}

std::unique_ptr<clang::CompilerInstance>
make_compiler(std::shared_ptr<clang::CompilerInvocation> invocation,
              std::unique_ptr<clang::DiagnosticConsumer> diagnostics) {
  auto compiler = std::make_unique<clang::CompilerInstance>(std::move(invocation));
  compiler->createVirtualFileSystem(source_files());
  compiler->createDiagnostics(diagnostics.release());
  return compiler;
}

} // namespace mekc
