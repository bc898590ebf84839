#pragma once

#include "runtime/regions/box.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace mekong {

struct GroupLimit {
  /// The inode of the group's folder. Unlike its path, that is the same in every container.
  std::uint64_t group = 0;
  Offset bytes = 0;
};

/// The limits on memory of this process's control groups and of their ancestors, which is how
/// containers and batch systems confine a job. Both versions of cgroups are read.
inline std::vector<GroupLimit> cgroup_memory_limits(const std::filesystem::path& root = "/") {
  std::vector<GroupLimit> limits;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    const char* const name = controllers.empty() ? "memory.max" : "memory.limit_in_bytes";
    for (auto path = std::filesystem::path(group).relative_path();; path = path.parent_path()) {
      const std::filesystem::path folder = root / "sys/fs/cgroup" / controllers / path;
      // A group without a limit says "max".
      std::ifstream file(folder / name);
      struct stat status{};
      if (Offset bytes = 0; file >> bytes && stat(folder.c_str(), &status) == 0)
        limits.push_back({status.st_ino, bytes});
      if (path.empty()) break;
    }
  }
  return limits;
}

/// The tightest of them.
inline std::optional<Offset> cgroup_memory_limit(const std::filesystem::path& root = "/") {
  const std::vector<GroupLimit> limits = cgroup_memory_limits(root);
  if (limits.empty()) return std::nullopt;
  return std::ranges::min(limits, {}, &GroupLimit::bytes).bytes;
}

} // namespace mekong
