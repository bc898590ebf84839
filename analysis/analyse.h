// Device IR to access model.
#pragma once

#include "analysis/model/model.h"
#include "analysis/remarks/explanation.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/IR/Module.h>

#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace mekc::analysis {

/// How the user knows a function.
struct UserFunction {
  std::string name;
  SourcePosition where;
  /// What follows the name of a struct parameter to name the field at an offset.
  std::function<std::string(unsigned parameter, unsigned offset)> member_path;
};

/// Says nothing for a function from a system header, unless it is a kernel.
using FunctionLookup = llvm::function_ref<std::optional<UserFunction>(const llvm::Function&)>;

/// Models each kernel in Clang's unoptimised NVPTX output, which it uses up.
/// `explanations`, unless null, gets an entry for each kernel's symbol. Those name the user's
/// variables if the module has debug information on them.
std::vector<Kernel> analyse(llvm::Module& device_code, FunctionLookup look_up,
                            std::map<std::string, Explanation>* explanations);

} // namespace mekc::analysis
