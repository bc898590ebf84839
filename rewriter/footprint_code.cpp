#include "rewriter/footprint_code.h"

#include "analysis/words.h"
#include "rewriter/scan_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <map>
#include <set>

namespace mekc::rewriter {
namespace {

class FootprintWriter {
public:
  explicit FootprintWriter(const Kernel& kernel) : kernel_(kernel) {
    for (const LaunchValue& value : kernel.launch_values) undefined_[value.name] = &value;
  }

  std::string body() {
    const std::vector<BufferAccess> accesses = accesses_in_order(kernel_);
    code_ = llvm::formatv("  ::mekong::Footprint f(query, sink, {0});\n", accesses.size());
    for (const auto& [buffer, access] : accesses) write_access(kernel_.buffers[buffer], *access);
    return code_;
  }

private:
  /// Defines launch values just before their first use, which comes after any read they rest on.
  void define_values_in(llvm::StringRef text) {
    for (const llvm::StringRef word : words_of(text)) {
      const auto found = undefined_.find(word.str());
      if (found == undefined_.end()) continue;
      const LaunchValue& value = *found->second;
      undefined_.erase(found);
      const std::string operands = llvm::join(value.operands, ", ");
      define_values_in(operands);
      code_ +=
          llvm::formatv("  const Index {0} = f.{1}({2});\n", value.name, value.operation, operands);
    }
  }

  std::optional<std::string> scan_all(const std::vector<Image>& images, int indent) {
    std::string text;
    bool may_be_certain = false;
    for (const Image& image : images) {
      const std::optional<Scan> scan = scanner_.scan(image, indent);
      if (!scan) return std::nullopt;
      if (may_be_certain || scan->certain_if != "0")
        text += std::string(indent, ' ') + "f.must_write(" + scan->certain_if + ");\n";
      may_be_certain = scan->certain_if != "0";
      text += scan->statements;
    }
    define_values_in(text);
    return text;
  }

  std::string check_assumption(unsigned index) {
    std::string name = "holds_" + std::to_string(index);
    if (!checked_.insert(index).second) return name;
    const Assumption& assumption = kernel_.assumptions[index];
    const std::optional<std::string> scan = scan_all(assumption.values, 2);
    if (scan)
      code_ +=
          llvm::formatv("  f.assume({0}, {1});\n{2}", assumption.lowest, assumption.highest, *scan);
    code_ += llvm::formatv("  const bool {0} = {1};\n", name, scan ? "f.holds()" : "false");
    return name;
  }

  void write_access(const Buffer& buffer, const Access& access) {
    std::string chain;
    bool unconditional = false;
    for (const Bound& bound : access.bounds) {
      const std::optional<std::string> scan = scan_all(bound.images, 4);
      if (!scan) continue;
      std::vector<std::string> conditions;
      conditions.reserve(bound.assumes.size());
      for (const unsigned index : bound.assumes) conditions.push_back(check_assumption(index));
      unconditional = conditions.empty();
      if (!unconditional) chain += "if (" + llvm::join(conditions, " && ") + ") ";
      chain += llvm::formatv("{{\n    f.begin({0});\n{1}  }", access.id, *scan);
      if (unconditional) break;
      chain += " else ";
    }
    if (!unconditional) chain += llvm::formatv("f.anywhere({0});", access.id);
    code_ += llvm::formatv("  // Line {0} {1} {2}.\n  {3}\n", access.where.line,
                           access.kind == mekong::AccessKind::read ? "reads" : "writes",
                           buffer.name, chain);
  }

  const Kernel& kernel_;
  Scanner scanner_;
  std::map<std::string, const LaunchValue*> undefined_;
  std::set<unsigned> checked_;
  std::string code_;
};

} // namespace

std::string footprint_function(const Kernel& kernel, const std::string& name) {
  return llvm::formatv(
      "void {0}(const ::mekong::FootprintQuery& query, ::mekong::FootprintSink& sink) {{\n"
      "  using ::mekong::Index;\n{1}}\n",
      name, FootprintWriter(kernel).body());
}

} // namespace mekc::rewriter
