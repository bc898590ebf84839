#pragma once

#include "runtime/regions/box.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

namespace mekong {

/// The tightest limit on memory of this process's control groups and of their ancestors, which is
/// how containers and batch systems confine a job. Both versions of cgroups are read.
inline std::optional<Offset> cgroup_memory_limit(const std::filesystem::path& root = "/") {
  std::optional<Offset> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    const char* const name = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    for (auto path = std::filesystem::path(group).relative_path();; path = path.parent_path()) {
      // A group without a limit says "max".
      std::ifstream file(root / "sys/fs/cgroup" / controllers / path / name);
      if (Offset limit = 0; file >> limit) tightest = std::min(limit, tightest.value_or(limit));
      if (path.empty()) break;
    }
  }
  return tightest;
}

} // namespace mekong
