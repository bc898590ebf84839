// Writes the end of a rewritten source: footprint functions, models, and their registration.
#pragma once

#include "analysis/model/model.h"

#include <string>
#include <vector>

namespace mekc::rewriter {

/// How host code finds a variable of the device side.
struct VariableName {
  std::string address;    ///< An expression. Empty if only its symbol names it.
  std::uint64_t size = 0; ///< In bytes.
};

/// A kernel's model, with C++ expressions for the host addresses that it refers to.
struct Registration {
  const Kernel* kernel = nullptr;
  bool is_from_system_header = false;
  std::string address; ///< Empty if only its symbol names it.
  std::string twin;    ///< Empty if it has none in source.
  mekong::TwinGrid twin_grid = mekong::TwinGrid::whole;
  /// mekc is to make its twin from IR. One in source then serves only other compilers.
  bool twin_from_ir = false;
  std::string code; ///< What its stored calls may go through, as `spell` gives it.
  std::vector<VariableName> variables; ///< For each buffer; unused for an argument.
};

std::string registration_code(const std::vector<Registration>& registrations);

} // namespace mekc::rewriter
