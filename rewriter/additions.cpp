#include "rewriter/names.h"
#include "rewriter/rewrite.h"
#include "rewriter/shadowing.h"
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
};

const clang::FunctionDecl* written_definition(const clang::FunctionDecl& function) {
  const clang::FunctionDecl* pattern = function.getTemplateInstantiationPattern();
  return (pattern ? pattern : &function)->getDefinition();
}

/// An expression for the host address of the kernel, or of its twin; empty if there is none.
std::string address_of(const clang::FunctionDecl& function, llvm::StringRef suffix = {}) {
  const bool is_twin = !suffix.empty();
  const auto name = global_name(function, suffix, !is_twin || function.isTemplateInstantiation());
  const auto parameters = parameter_types(function);
  if (!name || !parameters) return {};
  return llvm::formatv("::mekong::Overload<{0}>::{1}({2})", *parameters,
                       is_twin ? "twin" : "kernel", *name);
}

std::vector<std::string> name_symbols(Kernel& kernel, DeclarationLookup look_up) {
  std::vector<std::string> addresses(kernel.buffers.size());
  for (auto [buffer, address] : llvm::zip_equal(kernel.buffers, addresses)) {
    if (buffer.symbol.empty()) continue;
    const auto* variable = llvm::dyn_cast_or_null<clang::VarDecl>(look_up(buffer.symbol));
    if (const auto name = variable ? global_name(*variable) : std::nullopt)
      address = "(const void*)__builtin_addressof(" + *name + ")";
    else
      kernel.reject({Reason::unnamed_variable, kernel.where, buffer.name});
  }
  if (kernel.placement() != mekong::Placement::home) return addresses;
  kernel.buffers.clear();
  kernel.assumptions.clear();
  kernel.launch_values.clear();
  return {};
}

/// All instantiations of a template share one twin, so it must suit each of them.
TwinRequest request_for(const clang::FunctionDecl& definition,
                        const std::vector<Instance>& instances, std::size_t number) {
  TwinRequest request{&definition, twin_suffix};
  if (definition.isFunctionTemplateSpecialization()) request.suffix += std::to_string(number);
  bool shadows = can_shadow_grid(definition);
  for (const Instance& instance : instances) {
    shadows &= !instance.kernel->reads_grid_indirectly && can_shadow_grid(*instance.function);
    request.pairs_itself |= instance.registration->address.empty();
  }
  request.grid = shadows ? mekong::TwinGrid::own_blocks : mekong::TwinGrid::whole;
  return request;
}

void add_twin(const UserFiles& files, const TwinRequest& request,
              const std::vector<Instance>& instances, std::vector<Edit>& edits) {
  llvm::Expected<std::vector<Edit>> twin = write_twin(files, request);
  if (!twin) {
    const std::string why = llvm::toString(twin.takeError());
    for (const Instance& instance : instances)
      instance.kernel->reject({Reason::no_twin, instance.kernel->where, why});
    return;
  }
  llvm::append_range(edits, *twin);
  for (const Instance& instance : instances) {
    instance.registration->twin = address_of(*instance.function, request.suffix);
    instance.registration->twin_grid = request.grid;
  }
}

} // namespace

Additions plan_additions(const UserFiles& files, DeclarationLookup look_up, Model& model) {
  Additions additions;
  additions.registrations.resize(model.kernels.size());
  llvm::MapVector<const clang::FunctionDecl*, std::vector<Instance>> by_definition;
  for (auto [kernel, registration] : llvm::zip_equal(model.kernels, additions.registrations)) {
    const auto* function = llvm::cast<clang::FunctionDecl>(look_up(kernel.symbol))->getDefinition();
    registration = {.kernel = &kernel,
                    .address = address_of(*function),
                    .symbols = name_symbols(kernel, look_up)};
    if (kernel.placement() == mekong::Placement::split)
      by_definition[written_definition(*function)].push_back({&kernel, function, &registration});
  }
  for (const auto& [number, entry] : llvm::enumerate(by_definition))
    add_twin(files, request_for(*entry.first, entry.second, number), entry.second, additions.edits);
  return additions;
}

} // namespace mekc::rewriter
