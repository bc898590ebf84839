// The stored form of a model.
#pragma once

#include "analysis/model/model.h"

#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Error.h>

#include <string>

namespace mekc {

std::string to_yaml(const Model& model);

/// Refuses text that is damaged, cut short, or from a later format, and says which.
llvm::Expected<Model> parse_model(llvm::StringRef text);

} // namespace mekc
