// Divides this process's cores among CPU devices.
#pragma once

#include <thread>
#include <vector>

namespace mekong::cpu {

struct Cores {
  unsigned threads = 1;
  /// The operating system's numbers of the processors to stay on. Empty means any.
  std::vector<unsigned> processors;
  /// The part of a processor that each thread gets while all devices are busy.
  double time_share = 1;
};

unsigned usable_processors();

/// `count` shares that follow the machine's caches and memory nodes. With fewer processors than
/// that, each share is one thread that may run anywhere.
std::vector<Cores> deal_cores(unsigned count);

/// Confines the calling thread, if the system allows it.
void stay_on(const Cores& cores);
void pin(std::thread& thread, unsigned processor);

} // namespace mekong::cpu
