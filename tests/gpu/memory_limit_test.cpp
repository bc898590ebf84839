#include "runtime/devices/memory_limit.h"

#include <catch2/catch.hpp>

namespace mekong {
namespace {

TEST_CASE("the tightest cgroup above the process limits its memory") {
  namespace fs = std::filesystem;
  std::string name = fs::temp_directory_path() / "cgroups-XXXXXX";
  const fs::path root = mkdtemp(name.data());
  const auto write = [&](const char* path, const char* text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  CHECK(!cgroup_memory_limit(root));

  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  CHECK(!cgroup_memory_limit(root));
  write("sys/fs/cgroup/job/memory.max", "4096\n");
  write("sys/fs/cgroup/memory.max", "8192\n");
  CHECK(cgroup_memory_limit(root) == 4096);

  write("proc/self/cgroup", "5:cpu:/job\n4:memory:/not/mounted\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1024\n");
  CHECK(cgroup_memory_limit(root) == 1024);
  fs::remove_all(root);
}

} // namespace
} // namespace mekong
