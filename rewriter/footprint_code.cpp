#include "rewriter/footprint_code.h"

#include "analysis/model/words.h"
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
    for (const LaunchValue& value : kernel.launch_values)
      (value.operation.ends_with("_of_run") ? run_ends_ : undefined_)[value.name] = &value;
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

  /// Repeats statements for each run of an index list's values, if they speak of one.
  std::string for_each_run(const std::string& statements) {
    std::set<llvm::StringRef> used;
    std::string ends, read;
    for (const llvm::StringRef word : words_of(statements)) {
      const auto end = run_ends_.find(word.str());
      if (end == run_ends_.end() || !used.insert(word).second) continue;
      const LaunchValue& value = *end->second;
      read = value.operands.at(0);
      ends += llvm::formatv("    const Index {0} = f.{1}({2}, _run);\n", value.name,
                            value.operation, llvm::join(value.operands, ", "));
    }
    if (ends.empty()) return statements;
    return llvm::formatv(
        "    for (unsigned _run = 0; f.has_run({0}, _run); ++_run) {{\n{1}{2}    }\n", read, ends,
        statements);
  }

  /// The name of a lambda that visits an image from any offset, so that the taps of a stencil
  /// share their code. Empty if there is none. No user's name starts with an underscore here.
  const std::string& scan_of(Image image) {
    image.offset = "_offset";
    // The name of the map's range is that of the buffer, which makes no difference.
    const std::size_t name = image.map.find("-> ", image.map.find("Partition[")) + 3;
    image.map.erase(name, image.map.find('[', name) - name);
    const auto [entry, is_new] = scans_.try_emplace(image);
    const std::optional<Scan> scan = is_new ? scanner_.scan(image, 4) : std::nullopt;
    if (!scan) return entry->second;
    const std::string body =
        "    f.must_write(" + scan->certain_if + ");\n" + for_each_run(scan->statements);
    define_values_in(body);
    entry->second = "_scan_" + std::to_string(scans_.size());
    code_ += llvm::formatv(
        "  const auto {0} __attribute__((unused)) = [&](Index _offset __attribute__((unused))){1} "
        "{{\n{2}  };\n",
        entry->second, llvm::StringRef(body).contains("f.proceed()") ? "" : " MEKONG_UNOPTIMISED",
        body);
    return entry->second;
  }

  std::optional<std::string> scan_all(const std::vector<Image>& images) {
    std::string text;
    for (const Image& image : images) {
      const std::string& scan = scan_of(image);
      if (scan.empty()) return std::nullopt;
      define_values_in(image.offset);
      text += " " + scan + "(" + image.offset + ");";
    }
    return text;
  }

  std::string check_assumption(unsigned index) {
    std::string name = "holds_" + std::to_string(index);
    if (!checked_.insert(index).second) return name;
    const Assumption& assumption = kernel_.assumptions[index];
    const std::optional<std::string> scan = scan_all(assumption.values);
    if (scan)
      code_ +=
          llvm::formatv("  f.assume({0}, {1});{2}\n", assumption.lowest, assumption.highest, *scan);
    code_ += llvm::formatv("  const bool {0} = {1};\n", name, scan ? "f.holds()" : "false");
    return name;
  }

  void write_access(const Buffer& buffer, const Access& access) {
    std::string chain;
    bool unconditional = false;
    for (const Bound& bound : access.bounds) {
      const std::optional<std::string> scan = scan_all(bound.images);
      if (!scan) continue;
      std::vector<std::string> conditions;
      conditions.reserve(bound.assumes.size());
      for (const unsigned index : bound.assumes) conditions.push_back(check_assumption(index));
      unconditional = conditions.empty();
      if (!unconditional) chain += "if (" + llvm::join(conditions, " && ") + ") ";
      chain += llvm::formatv("{{ f.begin({0});{1} }", access.id, *scan);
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
  std::map<std::string, const LaunchValue*> undefined_, run_ends_;
  std::map<Image, std::string> scans_;
  std::set<unsigned> checked_;
  std::string code_;
};

} // namespace

std::string footprint_function(const Kernel& kernel, const std::string& name) {
  return llvm::formatv(
      "MEKONG_UNOPTIMISED\n"
      "void {0}(const ::mekong::FootprintQuery& query, ::mekong::FootprintSink& sink) {{\n"
      "  using ::mekong::Index;\n{1}}\n",
      name, FootprintWriter(kernel).body());
}

} // namespace mekc::rewriter
