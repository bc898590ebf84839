#include "rewriter/registration.h"

#include "rewriter/flatten.h"
#include "rewriter/footprint_code.h"
#include "rewriter/twin.h"
#include "rewriter/work_code.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include <array>
#include <set>

namespace mekc::rewriter {
namespace {

template <class Enum, std::size_t Count>
std::string enumerator(const char* type, const std::array<const char*, Count>& names, Enum value) {
  return llvm::formatv("::mekong::{0}::{1}", type, names.at(static_cast<std::size_t>(value)));
}

std::string or_null(const std::string& expression) {
  return expression.empty() ? "nullptr" : expression;
}

/// Defines an array, unless it would be empty, and returns its pointer and size as initialisers.
std::string define_table(llvm::raw_ostream& out, llvm::StringRef type, const std::string& name,
                         const std::vector<std::string>& rows, const char* separator = "\n    ") {
  if (rows.empty()) return "nullptr, 0";
  out << llvm::formatv("const {0} {1}[] = {{{2}{3}};\n", type, name, separator,
                       llvm::join(rows, std::string(",") + separator));
  return llvm::formatv("{0}, {1}", name, rows.size());
}

std::vector<std::string> access_rows(const Kernel& kernel) {
  static constexpr std::array kinds{"read",       "write",      "update",
                                    "atomic_add", "atomic_min", "atomic_max",
                                    "atomic_and", "atomic_or",  "atomic_xor"};
  static constexpr std::array numbers{"signed_integer", "unsigned_integer", "floating"};
  std::vector<std::string> rows;
  for (const auto& [buffer, access] : accesses_in_order(kernel))
    rows.push_back(llvm::formatv("{{{0}, {1}, {2}, {3}, {4}, {5}, {6}}", buffer,
                                 enumerator("AccessKind", kinds, access->kind), access->width,
                                 access->alignment,
                                 enumerator("NumberKind", numbers, access->number),
                                 quoted(access->where.file), access->where.line));
  return rows;
}

std::uint64_t inert_parameters(const Kernel& kernel) {
  std::set<std::string> relevant;
  for (const Buffer& buffer : kernel.buffers)
    if (buffer.symbol.empty()) relevant.insert(std::to_string(buffer.parameter));
  for (const LaunchValue& value : kernel.launch_values)
    if (value.operation.ends_with("_argument")) relevant.insert(value.operands.at(0));
  std::uint64_t mask = 0;
  for (std::size_t index = 0; index < kernel.parameter_sizes.size() && index < 64; ++index)
    if (!relevant.contains(std::to_string(index))) mask |= std::uint64_t{1} << index;
  return kernel.placement() == mekong::Placement::home ? 0 : mask;
}

/// Defines what a `mekong::KernelModel` points to, and returns its initialiser.
std::string define_model(llvm::raw_ostream& out, const Registration& entry, std::size_t number) {
  static constexpr std::array placements{"split", "whole", "home"};
  const Kernel& kernel = *entry.kernel;
  const auto named = [&](const char* stem) { return stem + std::to_string(number); };
  out << "\n// " << kernel.name << "\n";

  std::vector<std::string> sizes, buffers;
  for (const unsigned size : kernel.parameter_sizes) sizes.push_back(std::to_string(size));
  for (const auto& [buffer, symbol] : llvm::zip_equal(kernel.buffers, entry.symbols))
    buffers.push_back(llvm::formatv("{{{0}, {1}, {2}, {3}}", quoted(buffer.name), or_null(symbol),
                                    buffer.parameter, buffer.offset));
  const std::array tables{
      define_table(out, "unsigned", named("parameter_sizes_"), sizes, " "),
      define_table(out, "::mekong::Buffer", named("buffers_"), buffers),
      define_table(out, "::mekong::Access", named("accesses_"), access_rows(kernel))};

  std::string footprint;
  if (kernel.placement() != mekong::Placement::home) {
    footprint = named("footprint_");
    out << footprint_function(kernel, footprint);
  }
  std::string work;
  if (!kernel.work.terms.empty()) {
    work = named("work_");
    out << work_function(kernel.work, work);
  }
  return llvm::formatv("{{{0}, {1},\n     {2}, {3},\n     {4}, {5},\n     {6}, {7}, {8:x}ULL, {9}, "
                       "{10}, {11}, {12}}",
                       mekong::abi_version, quoted(kernel.name), or_null(entry.address),
                       quoted(kernel.symbol),
                       enumerator("Placement", placements, kernel.placement()),
                       kernel.rejection ? quoted(describe(*kernel.rejection)) : "nullptr",
                       llvm::join(tables, ", "), or_null(footprint), inert_parameters(kernel),
                       kernel.prints, or_null(work), quoted(kernel.where.file), kernel.where.line);
}

/// The runtime finds a variable by its name in the image. Clang keeps that of a `static` or
/// `inline` one only if a host function mentions it, on the device side too.
void mention_variables(llvm::raw_ostream& out, const std::vector<Registration>& registrations) {
  std::set<std::string> addresses;
  for (const Registration& entry : registrations)
    addresses.insert(entry.symbols.begin(), entry.symbols.end());
  addresses.erase("");
  if (addresses.empty()) return;
  out << "\n#if MEKONG_MODELS_APPLY && defined(__CUDA__)\n"
      << "__attribute__((unused)) void mention_variables() {\n";
  for (const std::string& address : addresses) out << "  (void)" << address << ";\n";
  out << "}\n#endif\n";
}

} // namespace

std::string registration_code(const std::vector<Registration>& registrations) {
  std::string code;
  llvm::raw_string_ostream out(code);
  out << "namespace mekong_generated {\nnamespace {\n\n";

  // Both sides of the compilation see this, because naming a twin instantiates it.
  std::vector<std::string> pairs;
  for (const Registration& entry : registrations)
    if (!entry.twin.empty())
      pairs.push_back(llvm::formatv("::mekong::pair_twin({0},\n        {1}, {2})", entry.address,
                                    entry.twin, spelling(entry.twin_grid)));
  define_table(out, "bool __attribute__((unused))", "twins", pairs);
  mention_variables(out, registrations);

  out << "\n#if MEKONG_MODELS_APPLY && !defined(__CUDA_ARCH__)\n";
  std::vector<std::string> models;
  models.reserve(registrations.size());
  // The number in an unnamed type's symbol may change when twins are added.
  for (const Registration& entry : registrations)
    if (!entry.address.empty() || entry.kernel->symbol.find("$_") == std::string::npos)
      models.push_back(define_model(out, entry, models.size()));
  out << "\n";
  const std::string table = define_table(out, "::mekong::KernelModel", "models", models);
  out << "const ::mekong::ModelRegistration registration(" << table << ");\n"
      << "#endif\n\n} // namespace\n} // namespace mekong_generated\n";
  return code;
}

} // namespace mekc::rewriter
