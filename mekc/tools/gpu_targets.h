// Which GPUs to compile for.
#pragma once

#include "mekc/command_line/options.h"
#include "mekc/tools/installation.h"

#include <compare>
#include <set>
#include <string>
#include <vector>

namespace mekc {

/// A compute capability, such as 75 or 90a.
struct Architecture {
  unsigned number = 0;
  std::string variant;

  /// From `sm_90a`, `compute_90a` or `lto_90a`. Throws Failure for anything else.
  static Architecture parse(const std::string& name);
  std::string digits() const { return std::to_string(number) + variant; }
  std::string real_name() const { return "sm_" + digits(); }
  std::string virtual_name() const { return "compute_" + digits(); }
  auto operator<=>(const Architecture&) const = default;
};

/// One compilation to PTX, and what the fatbin gets from it.
struct GpuTarget {
  Architecture architecture;
  std::set<Architecture> cubins;
  bool embed_ptx = false;
};

std::vector<Architecture> supported_architectures();

/// At least one target, oldest first. Architectures that the toolkit has dropped become its oldest
/// one, with a note.
std::vector<GpuTarget> choose_targets(const DeviceOptions& options, const Toolkit& toolkit);

} // namespace mekc
