// When spreading a program is worth a search, and when it is given up.
#include "runtime/policy/payoff.h"
#include "runtime/policy/performance_model.h"
#include "runtime/policy/tuning.h"

#include <catch2/catch.hpp>

using namespace mekong;

namespace {

struct Program {
  static constexpr Offset live_bytes = 1 << 28;
  static constexpr double launch_seconds = 1e-3, search_seconds = 1e-3;
  static constexpr LinkSpeed link{1e-6, 1e11};

  PerformanceModel measured;
  MachineModel machine{std::vector(8, DeviceProfile{.kind = "any",
                                                    .speed = {1e12, 1e12, 3e-6, link, link, link},
                                                    .capacity = Offset{1} << 36}),
                       8, measured.links};
  Payoff payoff{machine};
  std::size_t kernel = payoff.add_kernel(search_seconds);

  void launch(std::size_t which) {
    payoff.note_use(which);
    payoff.note_launches(launch_seconds);
  }
  /// Returns how many launches that takes. The program waits for each.
  int run_until_it_looks() {
    int launches = 0;
    for (; !payoff.should_look(launch_seconds, search_seconds, live_bytes, 0); ++launches) {
      launch(kernel);
      payoff.note_waits(1);
    }
    payoff.start_planning();
    return launches;
  }
};

} // namespace

TEST_CASE("a kernel of the set-up does not put off the search for the cycle") {
  Program plain, with_set_up;
  with_set_up.launch(with_set_up.payoff.add_kernel(100 * Program::search_seconds));
  CHECK(with_set_up.run_until_it_looks() <= plain.run_until_it_looks());
}

TEST_CASE("a program that runs ahead of its device is searched sooner") {
  Program waiting, ahead;
  waiting.payoff.add_kernel(20 * Program::search_seconds);
  ahead.payoff.add_kernel(20 * Program::search_seconds);
  // The second kernel stays in use, so its first plan counts.
  const auto launches_until_it_looks = [](Program& program, bool waits) {
    int launches = 0;
    for (; !program.payoff.should_look(Program::launch_seconds, Program::search_seconds,
                                       Program::live_bytes,
                                       (waits ? 1 : launches) * Program::launch_seconds);
         ++launches) {
      program.launch(launches % 2);
      program.payoff.note_waits(waits);
    }
    return launches;
  };
  CHECK(10 * launches_until_it_looks(ahead, false) < launches_until_it_looks(waiting, true));
}

TEST_CASE_METHOD(Program, "a search leaves the device idle for a small share of the run at most") {
  run_until_it_looks();
  // Each slice runs far over its time, and nothing is queued.
  constexpr double overrun = launch_seconds / 10;
  double idle = 0;
  for (int step = 0; step < 10000; ++step) {
    launch(kernel);
    if (const double seconds = payoff.seconds_for_a_search(0); seconds > 0) {
      payoff.note_searching(seconds + overrun);
      idle += seconds + overrun;
    }
    REQUIRE(idle < 0.015 * payoff.seconds_so_far());
  }
  CHECK(idle > 0.005 * payoff.seconds_so_far());
  CHECK(payoff.seconds_for_a_search(100 * launch_seconds) > 10 * launch_seconds);
}

TEST_CASE_METHOD(Program, "plans are given up if waiting for them costs more than a small share") {
  run_until_it_looks();
  for (int step = 0; step < 1000; ++step) {
    launch(kernel);
    payoff.note_lookup(launch_seconds / 1000);
    REQUIRE_FALSE(payoff.should_stop_planning(live_bytes));
  }
  double idle = 0;
  for (; !payoff.should_stop_planning(live_bytes); idle += launch_seconds / 10) {
    launch(kernel);
    payoff.note_lookup(launch_seconds / 10);
  }
  CHECK(idle < 0.015 * payoff.seconds_so_far());
}

TEST_CASE_METHOD(Program, "no launch is spread by itself while its cycle is being searched") {
  run_until_it_looks();
  payoff.set_searching(true);
  payoff.note_launches(launch_seconds, 1000000);
  CHECK_FALSE(payoff.may_risk(launch_seconds, search_seconds, live_bytes, false));
  payoff.set_searching(false);
  CHECK(payoff.may_risk(launch_seconds, search_seconds, live_bytes, false));
}

TEST_CASE_METHOD(Program, "however long a program has run, its cycle gets the time to show") {
  payoff.note_launches(launch_seconds, 1000000);
  run_until_it_looks();
  const auto launches_until_risked = [&](bool is_new) {
    int launches = 0;
    for (; !payoff.may_risk(launch_seconds, search_seconds, live_bytes, is_new); ++launches)
      launch(kernel);
    return launches;
  };
  const int new_ones = launches_until_risked(true);
  CHECK(new_ones > 2);
  CHECK(launches_until_risked(false) > 10 * new_ones);
}

TEST_CASE("a long set-up makes a search affordable, but only for launches that promise a gain") {
  Program plain, after_set_up;
  after_set_up.payoff.note_indivisible(1000 * Program::launch_seconds);
  const int launches = after_set_up.run_until_it_looks();
  CHECK(launches > 0);
  CHECK(4 * launches < plain.run_until_it_looks());
}

TEST_CASE_METHOD(Program, "a cycle is given up if its laps stay slower than on one device") {
  run_until_it_looks();
  payoff.note_cycle();
  payoff.note_spread_data();
  for (int stall = 0; stall < 100; ++stall) {
    payoff.note_stretch(1000 * launch_seconds);
    CHECK_FALSE(payoff.should_stop_planning(live_bytes));
    payoff.note_stretch(-launch_seconds);
  }
  // Bringing the data back takes nearly three launches' time.
  for (unsigned stretch = 0; stretch < tuning.losing_stretches; ++stretch)
    payoff.note_stretch(launch_seconds / 100);
  CHECK_FALSE(payoff.should_stop_planning(live_bytes));
  payoff.note_stretch(4 * launch_seconds);
  CHECK(payoff.should_stop_planning(live_bytes));
}
