#include "rewriter/registration.h"

#include "analysis/model/words.h"
#include "rewriter/code_table.h"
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

std::string kernel_address(const Registration& entry) {
  return entry.address.empty() ? "::mekong::kernel_named(" + quoted(entry.kernel->symbol) + ")"
                               : entry.address;
}

std::string variable_address(const Buffer& buffer, const VariableName& name) {
  if (buffer.symbol.empty() || !name.address.empty()) return or_null(name.address);
  return llvm::formatv("::mekong::variable_named({0}, {1})", quoted(buffer.symbol), name.size);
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
  static constexpr std::array numbers{"signed_integer", "unsigned_integer", "floating", "pointer"};
  std::vector<std::string> rows;
  for (const auto& [buffer, access] : accesses_in_order(kernel))
    rows.push_back(llvm::formatv(
        "{{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}}", buffer,
        enumerator("AccessKind", kinds, access->kind), access->width, access->alignment,
        enumerator("NumberKind", numbers, access->number), quoted(access->where.file),
        access->where.line, access->loaded_buffer, access->is_per_block, access->keeps_denormals));
  return rows;
}

std::uint64_t inert_parameters(const Kernel& kernel) {
  std::set<std::string> relevant;
  for (const Buffer& buffer : kernel.buffers)
    if (buffer.is_argument()) relevant.insert(std::to_string(buffer.parameter));
  for (const LaunchValue& value : kernel.launch_values)
    if (value.operation.ends_with("_argument")) relevant.insert(value.operands.at(0));
  std::uint64_t mask = 0;
  for (std::size_t index = 0; index < kernel.parameter_sizes.size() && index < 64; ++index)
    if (!relevant.contains(std::to_string(index))) mask |= std::uint64_t{1} << index;
  return kernel.placement() == mekong::Placement::home ? 0 : mask;
}

/// Sizes in memory and constant tables do not count, since they are the same for all blocks.
bool is_irregular(const Kernel& kernel) {
  std::set<std::string> indices;
  for (const LaunchValue& value : kernel.launch_values)
    if (value.operation == "lowest_read" || value.operation == "first_of_run")
      indices.insert(value.operands.at(0));
  const auto has_many_places = [](const Bound& bound) {
    return llvm::any_of(bound.images, [](const Image& image) { return !image.strides.empty(); });
  };
  return kernel.has_footprints() &&
         llvm::any_of(accesses_in_order(kernel), [&](const BufferAccess& of) {
           const Access& access = *of.access;
           return kernel.buffers[of.buffer].symbol.empty() &&
                  (access.bounds.empty() || (indices.contains(std::to_string(access.id)) &&
                                             llvm::any_of(access.bounds, has_many_places)));
         });
}

/// Defines what a `mekong::KernelModel` points to, and returns its initialiser.
std::string define_model(llvm::raw_ostream& out, const Registration& entry, std::size_t number) {
  static constexpr std::array placements{"split", "peers", "whole", "home"};
  static constexpr std::array shapes{"none", "line", "plane", "volume", "layers"};
  static constexpr std::array pointees{"data", "code", "object", "heap", "surface"};
  const Kernel& kernel = *entry.kernel;
  const auto named = [&](const char* stem) { return stem + std::to_string(number); };
  out << "\n// " << kernel.name << "\n";

  std::vector<std::string> sizes, buffers;
  for (const unsigned size : kernel.parameter_sizes) sizes.push_back(std::to_string(size));
  for (const auto& [buffer, variable] : llvm::zip_equal(kernel.buffers, entry.variables))
    buffers.push_back(
        llvm::formatv("{{{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}U}", quoted(buffer.name),
                      variable_address(buffer, variable), buffer.parameter, buffer.offset,
                      buffer.is_loaded, enumerator("TextureShape", shapes, buffer.texture),
                      enumerator("Pointee", pointees, buffer.pointee), buffer.code_addresses));
  const std::array tables{
      define_table(out, "unsigned", named("parameter_sizes_"), sizes, " "),
      define_table(out, "::mekong::Buffer", named("buffers_"), buffers),
      define_table(out, "::mekong::Access", named("accesses_"), access_rows(kernel))};

  std::string footprint;
  if (kernel.has_footprints()) {
    footprint = named("footprint_");
    out << footprint_function(kernel, footprint);
  }
  std::string work;
  if (!kernel.work.terms.empty()) {
    work = named("work_");
    out << work_function(kernel.work, work);
  }
  return llvm::formatv(
      "{{{0}, {1},\n     {2}, {3},\n     {4}, {5},\n     {6}, {7}, {8:x}ULL, {9}, "
      "{10}, {11}, {12}, {13}, {14}, {15}, {16}, {17:x}ULL}",
      mekong::abi_version, quoted(kernel.name), kernel_address(entry), quoted(kernel.symbol),
      enumerator("Placement", placements, kernel.placement()),
      kernel.rejection ? quoted(describe(*kernel.rejection)) : "nullptr", llvm::join(tables, ", "),
      or_null(footprint), inert_parameters(kernel), kernel.prints, or_null(work),
      quoted(kernel.where.file), kernel.where.line, kernel.never_waits, kernel.keeps_home_addresses,
      is_irregular(kernel), kernel.code_addresses.size(), digest_of(entry.code));
}

/// Kernels whose models apply under the same condition.
struct Group {
  const char* name_space;
  const char* condition; ///< For `#if`.
  std::vector<Registration> members;
};

/// The runtime finds a variable by its name in the image. Clang keeps that of a `static` or
/// `inline` one only if a host function mentions it, on the device side too.
void mention_variables(llvm::raw_ostream& out, const Group& group) {
  std::set<std::string> addresses;
  for (const Registration& entry : group.members)
    for (const VariableName& variable : entry.variables) addresses.insert(variable.address);
  addresses.erase("");
  if (addresses.empty()) return;
  out << "\n#if " << group.condition << " && defined(__CUDA__)\n"
      << "__attribute__((unused)) void mention_variables() {\n";
  for (const std::string& address : addresses) out << "  (void)" << address << ";\n";
  out << "}\n#endif\n";
}

/// No IR can shift what inline PTX or a call through a pointer reads.
mekong::TwinGrid grid_of_ir_twin(const Kernel& kernel) {
  return kernel.reads_grid_registers ? mekong::TwinGrid::whole : mekong::TwinGrid::own_blocks;
}

/// Both sides of the compilation see this, because naming a twin instantiates it.
void pair_twins(llvm::raw_ostream& out, const Group& group) {
  constexpr const char* pair = "::mekong::pair_twin({0},\n        {1}, {2})";
  constexpr const char* type = "bool __attribute__((unused))";
  std::vector<std::string> from_source, from_ir, fallbacks;
  for (const Registration& entry : group.members) {
    if (!entry.twin.empty())
      (entry.twin_from_ir ? fallbacks : from_source)
          .push_back(llvm::formatv(pair, entry.address, entry.twin, spelling(entry.twin_grid)));
    if (entry.twin_from_ir)
      from_ir.push_back(llvm::formatv(pair, kernel_address(entry),
                                      "::mekong::twin_named(" + quoted(entry.kernel->symbol) + ")",
                                      spelling(grid_of_ir_twin(*entry.kernel))));
  }
  define_table(out, type, "twins", from_source);
  if (from_ir.empty()) return;
  out << "#if !MEKONG_TWINS_FROM_IR\n";
  define_table(out, type, "fallback_twins", fallbacks);
  out << "#elif " << group.condition << "\n";
  define_table(out, type, "ir_twins", from_ir);
  out << "#endif\n";
}

/// What `complete_twins` is to add to the device side.
void request_from_ir(llvm::raw_ostream& out, const Group& group) {
  std::string twins, variables;
  for (const Registration& entry : group.members) {
    const Kernel& kernel = *entry.kernel;
    if (entry.twin_from_ir)
      twins += llvm::formatv(
          "  ::mekong::make_twin({0}, {1}, {2}, {3}, {4}, {5}, {6});\n", quoted(kernel.symbol),
          spelling(grid_of_ir_twin(kernel)), int{kernel.keeps_home_addresses},
          int{kernel.splits_over_peers},
          quoted(kernel.splits_over_peers ? llvm::join(written_variables(kernel), " ") : ""),
          quoted(entry.code), textures_to_look_up(kernel.buffers));
    for (const auto& [buffer, variable] : llvm::zip_equal(kernel.buffers, entry.variables))
      if (!buffer.symbol.empty() && variable.address.empty())
        variables += "  ::mekong::export_variable(" + quoted(buffer.symbol) + ");\n";
  }
  if (twins.empty() && variables.empty()) return;
  // Exported variables of several files could clash when their device code is linked.
  if (!variables.empty()) variables = "#ifndef __CUDACC_RDC__\n" + variables + "#endif\n";
  out << "\n#if MEKONG_TWINS_FROM_IR && " << group.condition << " && defined(__CUDA_ARCH__)\n"
      << "__attribute__((device, used)) void requests() {\n"
      << twins << variables << "}\n#endif\n";
}

void register_group(llvm::raw_ostream& out, const Group& group) {
  if (group.members.empty()) return;
  out << "namespace " << group.name_space << " {\nnamespace {\n\n";
  pair_twins(out, group);
  request_from_ir(out, group);
  mention_variables(out, group);

  out << "\n#if " << group.condition << " && !defined(__CUDA_ARCH__)\n";
  std::vector<std::string> models;
  for (const Registration& entry : group.members)
    if (!entry.address.empty() || is_stable(entry.kernel->symbol))
      models.push_back(define_model(out, entry, models.size()));
  out << "\n";
  const std::string table = define_table(out, "::mekong::KernelModel", "models", models);
  out << "const ::mekong::ModelRegistration registration(" << table << ");\n"
      << "#endif\n\n} // namespace\n} // namespace " << group.name_space << "\n";
}

} // namespace

std::string registration_code(const std::vector<Registration>& registrations) {
  Group own{"mekong_generated", "MEKONG_MODELS_APPLY"},
      library{"mekong_generated_for_libraries", "MEKONG_LIBRARY_MODELS_APPLY"};
  for (const Registration& entry : registrations)
    (entry.is_from_system_header ? library : own).members.push_back(entry);
  std::string code;
  llvm::raw_string_ostream out(code);
  register_group(out, own);
  register_group(out, library);
  return code;
}

} // namespace mekc::rewriter
