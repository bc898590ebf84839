#include "runtime/cluster/placement.h"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <map>
#include <set>

namespace mekong::cluster {

Resources own_resources() {
  utsname system{};
  uname(&system);
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return {system.nodename, std::string(reinterpret_cast<const char*>(&cores), sizeof cores),
          Offset{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE), cgroup_memory_limits()};
}

std::vector<Tenancy> divide_machines(std::span<const Resources> ranks) {
  struct Users {
    unsigned all = 0;
    std::map<std::string, unsigned> by_cores;
    std::map<std::uint64_t, unsigned> by_group;
  };
  std::map<std::string, Users> machines;
  std::vector<Tenancy> shares;
  for (const Resources& rank : ranks) {
    Users& users = machines[rank.machine];
    ++users.all;
    for (const GroupLimit& limit : rank.limits) ++users.by_group[limit.group];
    shares.push_back({.cores = {users.by_cores[rank.cores]++}, .is_first_rank = shares.empty()});
  }
  for (auto share = shares.begin(); const Resources& rank : ranks) {
    Users& users = machines[rank.machine];
    Offset bytes = rank.installed_bytes / users.all;
    for (const GroupLimit& limit : rank.limits)
      bytes = std::min(bytes, limit.bytes / users.by_group[limit.group]);
    share->memory_bytes = bytes;
    share->ranks_on_machine = users.all;
    (share++)->cores.count = users.by_cores[rank.cores];
  }
  return shares;
}

std::vector<std::vector<GpuClaim>> deal_gpus(std::span<const std::vector<GpuId>> seen) {
  std::map<std::set<GpuId>, std::vector<std::size_t>> groups;
  for (std::size_t rank = 0; rank < seen.size(); ++rank)
    if (!seen[rank].empty()) groups[{seen[rank].begin(), seen[rank].end()}].push_back(rank);

  std::vector<std::vector<GpuClaim>> dealt(seen.size());
  std::map<GpuId, unsigned> users;
  for (const auto& [unordered, ranks] : groups) {
    // They may each list them in another order.
    const std::vector<GpuId>& gpus = seen[ranks.front()];
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      const std::size_t first = i * gpus.size() / ranks.size(),
                        end = std::max(first + 1, (i + 1) * gpus.size() / ranks.size());
      for (const GpuId& gpu : std::span(gpus).subspan(first, end - first)) {
        dealt[ranks[i]].push_back({gpu});
        ++users[gpu];
      }
    }
  }
  // Where two groups overlap, a rank gives up a contested GPU unless that is its last.
  for (std::vector<GpuClaim>& claims : dealt)
    for (std::size_t i = claims.size(); i-- > 0 && claims.size() > 1;) {
      if (users[claims[i].gpu] == 1) continue;
      --users[claims[i].gpu];
      claims.erase(claims.begin() + std::ptrdiff_t(i));
    }
  for (std::vector<GpuClaim>& claims : dealt)
    for (GpuClaim& claim : claims) claim.ranks = users[claim.gpu];
  return dealt;
}

} // namespace mekong::cluster
