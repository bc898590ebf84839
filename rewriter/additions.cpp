#include "analysis/model/words.h"
#include "rewriter/code_table.h"
#include "rewriter/copy_differences.h"
#include "rewriter/helpers.h"
#include "rewriter/names.h"
#include "rewriter/rewrite.h"

#include "rewriter/twin.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Support/FormatVariadic.h>

namespace mekc::rewriter {
namespace {

constexpr const char* twin_suffix = "_mekong_twin";

/// One kernel of the model: a plain function, or one instantiation of a template.
struct Instance {
  Kernel* kernel = nullptr;
  const clang::FunctionDecl* function = nullptr;
  Registration* registration = nullptr;
  std::vector<const clang::FunctionDecl*> helpers;
};

/// An expression for the host address of the kernel, or of its twin; empty if there is none.
std::string address_of(const clang::FunctionDecl& function, llvm::StringRef suffix = {}) {
  const bool is_twin = !suffix.empty();
  const auto name = global_name(function, suffix, !is_twin || function.isTemplateInstantiation());
  const auto parameters = parameter_types(function);
  if (!name || !parameters) return {};
  return llvm::formatv("::mekong::Overload<{0}>::{1}({2})", *parameters,
                       is_twin ? "twin" : "kernel", *name);
}

std::optional<VariableName> name_variable(const UserFiles& files, const clang::VarDecl& variable,
                                          const std::string& symbol) {
  // The host side may not see a declaration that depends on the architecture.
  if (const auto name = global_name(variable); name && !files.is_one_sided(variable.getLocation()))
    return VariableName{"(const void*)__builtin_addressof(" + *name + ")"};
  const clang::ASTContext& context = variable.getASTContext();
  if (!is_stable(symbol) || !variable.getDefinition() ||
      context.getLangOpts().GPURelocatableDeviceCode)
    return std::nullopt;
  return VariableName{
      .size = static_cast<std::uint64_t>(
          context.getTypeSizeInChars(variable.getDefinition()->getType()).getQuantity())};
}

std::vector<VariableName> name_variables(const UserFiles& files, Kernel& kernel,
                                         DeclarationLookup look_up) {
  std::vector<VariableName> names(kernel.buffers.size());
  for (auto [buffer, name] : llvm::zip_equal(kernel.buffers, names)) {
    if (buffer.symbol.empty()) continue;
    const auto* variable = llvm::dyn_cast_or_null<clang::VarDecl>(look_up(buffer.symbol));
    if (const auto found = variable ? name_variable(files, *variable, buffer.symbol) : std::nullopt)
      name = *found;
    else
      kernel.reject({Reason::unnamed_variable, kernel.where, buffer.name});
  }
  if (kernel.has_footprints()) return names;
  kernel.buffers.clear();
  kernel.assumptions.clear();
  kernel.launch_values.clear();
  kernel.work = {};
  return {};
}

bool has_room_for_partition(const Kernel& kernel) {
  constexpr std::size_t max_parameter_bytes = 32'764, alignment = 16;
  std::size_t bytes = llvm::alignTo(sizeof(mekong::Partition), alignment);
  if (kernel.needs_addressing()) bytes += llvm::alignTo(sizeof(mekong::Addressing), alignment);
  for (const unsigned size : kernel.parameter_sizes) bytes += llvm::alignTo(size, alignment);
  return bytes <= max_parameter_bytes;
}

/// Whether a copy of its text could be paired with it, and would use the same variables.
bool suits_source_twin(const UserFiles& files, const clang::FunctionDecl& function,
                       const Registration& registration) {
  for (const auto& [buffer, name] :
       llvm::zip_equal(registration.kernel->buffers, registration.variables))
    if (!buffer.symbol.empty() && name.address.empty()) return false;
  return !registration.address.empty() && !copy_may_differ(files, function);
}

/// All instantiations of a template share one twin, so it must suit each of them.
TwinRequest request_for(const clang::FunctionDecl& definition,
                        const std::vector<Instance>& instances, std::size_t number,
                        HelperClones& clones) {
  TwinRequest request{&definition, twin_suffix};
  if (definition.isFunctionTemplateSpecialization()) request.suffix += std::to_string(number);
  if (llvm::all_of(instances, [&](const Instance& instance) {
        return !instance.kernel->reads_grid_registers &&
               clones.cover(*instance.function, instance.helpers);
      })) {
    request.grid = mekong::TwinGrid::own_blocks;
    request.calls = clones.use_in(definition);
  }
  return request;
}

void add_twin(const UserFiles& files, TwinRequest request, const std::vector<Instance>& instances,
              std::vector<Edit>& edits) {
  const auto write = [&] {
    request.is_fallback =
        request.grid == mekong::TwinGrid::whole &&
        llvm::all_of(instances, [](const Instance& instance) {
          return !instance.kernel->reads_grid_registers && is_stable(instance.kernel->symbol);
        });
    return write_twin(files, request);
  };
  std::optional<std::vector<Edit>> twin = write();
  if (!twin && !request.calls.empty()) {
    // A twin that is written from a macro's tokens cannot call clones.
    request.calls.clear();
    request.grid = mekong::TwinGrid::whole;
    twin = write();
  }
  if (!twin) return;
  llvm::append_range(edits, *twin);
  for (const Instance& instance : instances) {
    instance.registration->twin = address_of(*instance.function, request.suffix);
    instance.registration->twin_grid = request.grid;
    instance.registration->twin_from_ir = request.is_fallback;
  }
}

} // namespace

Additions plan_additions(const UserFiles& files, DeclarationLookup look_up, Model& model) {
  Additions additions;
  additions.registrations.resize(model.kernels.size());
  llvm::MapVector<const clang::FunctionDecl*, std::vector<Instance>> by_definition;
  std::vector<const clang::FunctionDecl*> kernels, helpers;
  for (auto [kernel, registration] : llvm::zip_equal(model.kernels, additions.registrations)) {
    const auto* function = llvm::cast<clang::FunctionDecl>(look_up(kernel.symbol))->getDefinition();
    const bool is_users = files.contains(written_definition(*function)->getLocation());
    const bool is_named = is_users && !files.is_one_sided(function->getLocation());
    registration = {.kernel = &kernel,
                    .is_from_system_header = !is_users,
                    .address = is_named ? address_of(*function) : "",
                    .code = spell(kernel.code_addresses, model.source_hash),
                    .variables = name_variables(files, kernel, look_up)};
    if (!has_room_for_partition(kernel))
      kernel.reject({Reason::no_twin, kernel.where, "its parameters are too large"});
    if (kernel.placement() > mekong::Placement::peers) continue;
    registration.twin_from_ir = true;
    if (kernel.needs_addressing() || !suits_source_twin(files, *function, registration)) continue;
    Instance instance{&kernel, function, &registration, {}};
    for (const std::string& symbol : kernel.grid_helpers)
      instance.helpers.push_back(llvm::dyn_cast_or_null<clang::FunctionDecl>(look_up(symbol)));
    llvm::append_range(helpers, instance.helpers);
    kernels.push_back(function);
    by_definition[written_definition(*function)].push_back(std::move(instance));
  }

  HelperClones clones(files, helpers, kernels);
  for (const auto& [number, entry] : llvm::enumerate(by_definition))
    add_twin(files, request_for(*entry.first, entry.second, number, clones), entry.second,
             additions.edits);
  for (auto [kernel, registration] : llvm::zip_equal(model.kernels, additions.registrations))
    if (registration.twin_from_ir && !is_stable(kernel.symbol)) {
      registration.twin_from_ir = false;
      kernel.reject({Reason::no_twin, kernel.where, "one of its types has no name"});
    }
  // A clone goes before a twin that is inserted at the same place.
  const std::vector<Edit> cloned = clones.definitions();
  additions.edits.insert(additions.edits.begin(), cloned.begin(), cloned.end());
  return additions;
}

} // namespace mekc::rewriter
