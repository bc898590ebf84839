#include "runtime/devices/cpu/cpu_device.h"

#include <catch2/catch.hpp>

#include <cfenv>
#include <future>
#include <numeric>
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

TEST_CASE("a CPU queue that is held takes any number of tasks, and runs them in order") {
  FaultLatch faults;
  const auto device = cpu::open_device({}, 1 << 20, faults);
  Queue& queue = device->compute_queue();
  for (const int count : {9000, 3000}) {
    std::promise<void> release;
    queue.call([held = release.get_future().share()] { held.wait(); });
    std::vector<int> order, wanted(count);
    std::iota(wanted.begin(), wanted.end(), 0);
    for (const int number : wanted) queue.call([&order, number] { order.push_back(number); });
    release.set_value();
    queue.wait(queue.mark().ticket);
    CHECK(order == wanted);
  }
}

TEST_CASE("a CPU queue rounds to nearest, whatever its creator does") {
  FaultLatch faults;
  std::fesetround(FE_UPWARD);
  const auto device = cpu::open_device({}, 1 << 20, faults);
  std::fesetround(FE_TONEAREST);
  Queue& queue = device->compute_queue();
  int mode = FE_UPWARD;
  queue.call([&] { mode = std::fegetround(); });
  queue.wait(queue.mark().ticket);
  CHECK(mode == FE_TONEAREST);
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
