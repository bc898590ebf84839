// Device IR to access model.
#pragma once

#include "analysis/model.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Module.h>

#include <optional>
#include <vector>

namespace mekc::analysis {

/// How the user knows a function.
struct UserFunction {
  std::string name;
  SourcePosition where;
};

/// Says nothing for a function from a system header.
using FunctionLookup = llvm::function_ref<std::optional<UserFunction>(const llvm::Function&)>;

/// Models each of the user's kernels in Clang's unoptimised NVPTX output, which it uses up.
std::vector<Kernel> analyse(llvm::Module& device_code, FunctionLookup look_up);

} // namespace mekc::analysis
