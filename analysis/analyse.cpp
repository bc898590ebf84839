#include "analysis/analyse.h"

#include "analysis/effects/positions.h"
#include "analysis/effects/texture_fetches.h"
#include "analysis/grid_readers.h"
#include "analysis/kernel_analysis.h"

namespace mekc::analysis {
namespace {

std::vector<unsigned> parameter_sizes(const llvm::Function& function) {
  std::vector<unsigned> sizes;
  for (const llvm::Argument& argument : function.args())
    sizes.push_back(function.getDataLayout().getTypeAllocSize(
        argument.hasByValAttr() ? argument.getParamByValType() : argument.getType()));
  return sizes;
}

} // namespace

std::vector<Kernel> analyse(llvm::Module& device_code, FunctionLookup look_up,
                            std::map<std::string, Explanation>* explanations) {
  load_copied_references(device_code);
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
  for (auto [function, kernel] : llvm::zip_equal(functions, kernels))
    analyse_kernel(*function, look_up(*function)->member_path, preparer, kernel,
                   explanations ? &(*explanations)[kernel.symbol] : nullptr);
  return kernels;
}

} // namespace mekc::analysis
