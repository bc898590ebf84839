// Uses rank 1's device directly, for what a CUDA program cannot see, and prints what it finds.
// Rank 1 must have written its process id to the file `rank1`.
#include "runtime/cluster/job.h"
#include "runtime/policy/describe_machine.h"

#include <mekong/kernel_model.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <thread>

using namespace mekong;

/// What tells the cluster code that the runtime was there from the start.
extern "C" void mekongRegisterModels(const KernelModel*, unsigned) {}

namespace {

constexpr Offset used_bytes = 32 << 20;

void finish(Queue& queue) { queue.wait(queue.mark().ticket); }

Offset resident_bytes() {
  Offset process = 0, size = 0, resident = 0;
  std::ifstream("rank1") >> process;
  std::ifstream(text("/proc/{}/statm", process)) >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

void say(const char* finding, bool holds) {
  std::printf("%s: %s\n", finding, holds ? "yes" : "no");
}

void try_stamps(Queue& queue) {
  std::vector<Instant> times{Instant::clock::now()};
  for (int i = 0; i < 300; ++i) queue.stamp([&](Instant time) { times.push_back(time); });
  finish(queue);
  say("stamps precede the fence", times.size() == 301);
  say("they are in order", std::is_sorted(times.begin() + 1, times.end()));
  say("they are on rank 0's clock", std::chrono::abs(times.back() - times.front()).count() < 1e11);

  std::atomic<bool> has_come = false;
  queue.stamp([&](Instant) { has_come = true; });
  while (!has_come) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  say("one comes without a fence", true);
}

void try_release(Device& device) {
  const Address base = device.reserve(used_bytes);
  const Box all{{used_bytes}};
  device.back({0, used_bytes});
  device.compute_queue().fill({&device, base}, 1, {&all, 1});
  finish(device.compute_queue());
  const Offset before = resident_bytes();
  for (const ByteRange part : device.releasable({0, used_bytes})) device.release(part);
  device.forget_fault(); // Its answer follows the release.
  say("memory is released", before - resident_bytes() > used_bytes * 3 / 4);
}

} // namespace

int main() {
  const Settings settings = read_settings(std::getenv);
  cluster::join(settings);
  FaultLatch faults;
  const Devices devices = cluster::open_devices(settings, faults);
  Device& device = *devices.at(1);
  try_stamps(device.compute_queue());
  try_release(device);
  const DeviceSpeed own = devices[0]->described_speed().value();
  const DeviceSpeed other = device.described_speed().value();
  say("it has a device's speed", other.operations_per_second == own.operations_per_second);
  say("and the link's",
      other.to_other_rank.seconds > 0 && other.to_other_rank.seconds != own.to_other_rank.seconds);
  std::map<std::string, Samples> links;
  say("it shares its measurements with equal devices of other ranks",
      describe_machine(devices, {}, links).kind_count() == 1);
  cluster::leave();
  std::fflush(stdout);
  std::_Exit(EXIT_SUCCESS);
}
