#include "runtime/devices/cpu/cores.h"

#include <hwloc.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <span>

namespace mekong::cpu {
namespace {

/// Empty if they are unknown.
std::vector<unsigned> allowed_processors() {
  std::vector<unsigned> processors;
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    for (unsigned processor = 0; processor < CPU_SETSIZE; ++processor)
      if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
  return processors;
}

void confine(pthread_t thread, std::span<const unsigned> processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned processor : processors) CPU_SET(processor, &set);
  pthread_setaffinity_np(thread, sizeof set, &set);
}

/// The usable processors, ordered so that neighbours share the most. Empty if that is unknown.
std::vector<unsigned> processors_by_locality() {
  std::vector<unsigned> processors;
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return processors;
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                         HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING |
                                         HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(topology) == 0)
    for (hwloc_obj_t unit = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); unit;
         unit = unit->next_cousin)
      processors.push_back(unit->os_index);
  hwloc_topology_destroy(topology);
  return processors;
}

} // namespace

unsigned usable_processors() {
  const unsigned allowed = allowed_processors().size();
  return allowed > 0 ? allowed : std::max(1U, std::thread::hardware_concurrency());
}

std::vector<Cores> deal_cores(unsigned count) {
  const unsigned usable = usable_processors();
  std::vector<Cores> shares(
      count, {std::max(1U, usable / count), {}, std::min(1.0, 1.0 * usable / count)});
  if (count == 1) shares[0].processors = allowed_processors();
  if (count == 1 || count > usable) return shares;
  const std::vector<unsigned> processors = processors_by_locality();
  if (processors.size() < count) return shares;
  for (std::size_t i = 0; i < count; ++i) {
    shares[i].processors.assign(processors.begin() + i * processors.size() / count,
                                processors.begin() + (i + 1) * processors.size() / count);
    shares[i].threads = shares[i].processors.size();
  }
  return shares;
}

void stay_on(const Cores& cores) {
  if (!cores.processors.empty()) confine(pthread_self(), cores.processors);
}

void pin(std::thread& thread, unsigned processor) {
  confine(thread.native_handle(), {&processor, 1});
}

} // namespace mekong::cpu
