#include "mekc/remarks.h"

#include <llvm/ADT/StringExtras.h>

namespace mekc {
namespace {

constexpr llvm::StringLiteral pass_name = "split";

void remark(clang::CompilerInstance& compiler, const SourcePosition& where,
            const std::string& text) {
  clang::SourceLocation location;
  if (const auto file = compiler.getFileManager().getOptionalFileRef(where.file))
    location = compiler.getSourceManager().translateFileLineCol(*file, std::max(where.line, 1U),
                                                                std::max(where.column, 1U));
  clang::DiagnosticsEngine& diagnostics = compiler.getDiagnostics();
  diagnostics.Report(location, diagnostics.getCustomDiagID(clang::DiagnosticsEngine::Remark, "%0"))
      << text;
}

std::string names_with(const Kernel& kernel, std::vector<Access> Buffer::* accesses) {
  std::vector<std::string> names;
  for (const Buffer& buffer : kernel.buffers)
    if (!(buffer.*accesses).empty()) names.push_back("'" + buffer.name + "'");
  return names.empty() ? "nothing" : llvm::join(names, ", ");
}

} // namespace

void emit_remarks(const Model& model, clang::CompilerInstance& compiler) {
  const clang::CodeGenOptions& options = compiler.getCodeGenOpts();
  clang::DiagnosticConsumer& printer = compiler.getDiagnosticClient();
  printer.BeginSourceFile(compiler.getLangOpts(), &compiler.getPreprocessor());
  for (const Kernel& kernel : model.kernels) {
    const std::string name = "'" + kernel.name + "'";
    if (!kernel.rejection && options.OptimizationRemark.patternMatches(pass_name))
      remark(compiler, kernel.where,
             name + " can be split: it reads " + names_with(kernel, &Buffer::reads) +
                 " and writes " + names_with(kernel, &Buffer::writes) + " [-Rpass=split]");
    if (kernel.rejection && options.OptimizationRemarkMissed.patternMatches(pass_name))
      remark(compiler, kernel.rejection->where,
             name + " runs on one device: " + finding(*kernel.rejection));
    if (kernel.rejection || !options.OptimizationRemarkAnalysis.patternMatches(pass_name)) continue;
    for (const auto& [buffer, access] : accesses_in_order(kernel))
      if (access->bounds.empty())
        remark(compiler, access->where,
               "this index has no bound, so every part of " + name + " needs all of '" +
                   kernel.buffers[buffer].name + "' [-Rpass-analysis=split]");
  }
  printer.EndSourceFile();
}

} // namespace mekc
