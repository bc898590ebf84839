#include "runtime/devices/cpu/cpu_device.h"

#include <catch2/catch.hpp>

#include <thread>

using namespace mekong;
using namespace std::chrono_literals;

TEST_CASE("a CPU queue stamps the time at which it gets there") {
  FaultLatch faults;
  const auto device = cpu::open_device({}, 1 << 20, faults);
  Queue& queue = device->compute_queue();
  std::vector<Instant> times;
  queue.stamp([&](Instant time) { times.push_back(time); });
  queue.call([] { std::this_thread::sleep_for(2ms); });
  queue.stamp([&](Instant time) { times.push_back(time); });
  queue.wait(queue.mark().ticket);
  REQUIRE(times.size() == 2);
  CHECK(times[1] - times[0] >= 2ms);
}

TEST_CASE("CPU devices that share processors together claim no more than these give") {
  const auto total_speed = [](unsigned count) {
    FaultLatch faults;
    double sum = 0;
    for (const cpu::Cores& cores : cpu::deal_cores(count))
      sum += cpu::open_device(cores, 1 << 20, faults)->described_speed()->operations_per_second;
    return sum;
  };
  CHECK(total_speed(cpu::deal_cores(1)[0].threads + 3) == Approx(total_speed(1)));
}
