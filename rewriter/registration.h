// Writes the end of a rewritten source: footprint functions, models, and their registration.
#pragma once

#include "analysis/model.h"

#include <string>
#include <vector>

namespace mekc::rewriter {

/// A kernel's model, with C++ expressions for the host addresses that it refers to.
struct Registration {
  const Kernel* kernel = nullptr;
  std::string address; ///< Empty if it has no name here.
  std::string twin;    ///< Empty if there is none, or if the kernel pairs itself.
  mekong::TwinGrid twin_grid = mekong::TwinGrid::whole;
  std::vector<std::string> symbols; ///< For each buffer; empty for an argument.
};

std::string registration_code(const std::vector<Registration>& registrations);

} // namespace mekc::rewriter
