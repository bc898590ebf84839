#include "analysis/analyse.h"

#include "analysis/effects.h"
#include "analysis/footprints.h"
#include "analysis/grid_readers.h"
#include "analysis/losses.h"
#include "analysis/pointers.h"
#include "analysis/positions.h"
#include "analysis/prepare.h"
#include "analysis/shapes.h"

namespace mekc::analysis {
namespace {

std::vector<unsigned> parameter_sizes(const llvm::Function& function) {
  std::vector<unsigned> sizes;
  for (const llvm::Argument& argument : function.args())
    sizes.push_back(function.getDataLayout().getTypeAllocSize(
        argument.hasByValAttr() ? argument.getParamByValType() : argument.getType()));
  return sizes;
}

void model_accesses(llvm::Function& function, const UserFunction& known, Kernel& kernel,
                    Explanation* explanation) {
  const Pointers pointers(function, known.member_path);
  std::vector<MemoryOperation> operations = find_effects(function, pointers, kernel);
  if (explanation) *explanation = describe_shapes(function, pointers, operations);
  if (kernel.placement() == mekong::Placement::home) return;

  bound_accesses(function, pointers, operations, kernel, explanation != nullptr);
  if (explanation) explanation->losses = find_losses(operations, pointers, kernel);
  kernel.buffers = pointers.buffers();
  for (MemoryOperation& operation : operations) {
    Buffer& buffer = kernel.buffers[operation.buffer];
    (operation.access.kind == mekong::AccessKind::read ? buffer.reads : buffer.writes)
        .push_back(std::move(operation.access));
  }
}

} // namespace

std::vector<Kernel> analyse(llvm::Module& device_code, FunctionLookup look_up,
                            std::map<std::string, Explanation>* explanations) {
  std::vector<Kernel> kernels;
  std::vector<llvm::Function*> functions;
  for (llvm::Function& function : device_code) {
    if (function.isDeclaration()) continue;
    const std::optional<UserFunction> known = look_up(function);
    if (!known) mark_as_library(function);
    if (!known || function.getCallingConv() != llvm::CallingConv::PTX_Kernel) continue;
    functions.push_back(&function);
    kernels.push_back({.name = known->name,
                       .symbol = function.getName().str(),
                       .where = known->where,
                       .parameter_sizes = parameter_sizes(function)});
    find_grid_readers(function, kernels.back());
  }

  Preparer preparer;
  for (auto [function, kernel] : llvm::zip_equal(functions, kernels)) {
    if (preparer.prepare(*function))
      model_accesses(*function, *look_up(*function), kernel,
                     explanations ? &(*explanations)[kernel.symbol] : nullptr);
    else
      kernel.reject({Reason::too_large, kernel.where, {}});
  }
  return kernels;
}

} // namespace mekc::analysis
