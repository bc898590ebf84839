// Whole programs of launches and copies, on CPU devices with separate memories.
#include "runtime/devices/cpu/cores.h"
#include "tests/runtime/mirror.h"

#include <catch2/catch.hpp>

#include <algorithm>
#include <future>
#include <set>

using namespace mekong;
using namespace mekong::test;
using Catch::Contains;

namespace {

Layout random_layout(const Mirror& machine, Random& random, const Shape& shape) {
  Layout layout{0, shape.width + random.between(0, 2)};
  layout.slice_pitch = layout.row_pitch * (shape.rows + random.between(0, 1));
  layout.offset = random.between(0, machine.size - layout.end_of(shape));
  return layout;
}

void random_copy_or_fill(Mirror& machine, Random& random, int to, int from) {
  const Shape shape =
      random.one_in(2) ? Shape{random.between(1, machine.size)}
                       : Shape{random.between(1, 50), random.between(1, 20), random.between(1, 3)};
  const Layout source = random_layout(machine, random, shape),
               target = random_layout(machine, random, shape);
  Bytes input = machine.plain[from], output = machine.plain[to];
  const Offset action = random.between(0, 3);
  if (action == 0) {
    std::fill(input.begin(), input.end(), random.between(0, 3));
    machine.engine.fill({machine.arrays[to], target}, input[0], shape, nullptr, {});
  } else {
    machine.engine.copy({action == 1 ? output.data() : machine.arrays[to], target},
                        {action == 2 ? input.data() : machine.arrays[from], source}, shape, nullptr,
                        {});
  }

  Bytes expected = machine.plain[to];
  for (Offset slice = 0; slice < shape.slices; ++slice)
    for (Offset row = 0; row < shape.rows; ++row)
      std::copy_n(&input[source.row_start(row, slice)], shape.width,
                  &expected[target.row_start(row, slice)]);
  if (action == 1)
    REQUIRE((output == expected));
  else
    machine.plain[to] = expected;
}

void random_launch(Mirror& machine, Random& random, int out, int in) {
  const Dimensions grid{static_cast<unsigned>(random.between(1, 30)),
                        static_cast<unsigned>(random.between(1, 30)), 1};
  Mix mix{.out_x = random.between(1, 3),
          .in_x = random.between(-40, 40),
          .in_y = random.between(-40, 40),
          .salt = random.between(0, 9),
          .skips_odd_inputs = random.one_in(3)};
  const bool transposed = random.one_in(2);
  mix.out_y = mix.out_x * grid[transposed] + random.between(0, 5);
  if (transposed) std::swap(mix.out_x, mix.out_y);
  if (random.one_in(3)) mix.out_y = -mix.out_y;

  const auto random_origin = [&](Offset step_x, Offset step_y) {
    const Offset x = step_x * (grid[0] - 1), y = step_y * (grid[1] - 1);
    return random.between(-std::min<Offset>(x, 0) - std::min<Offset>(y, 0),
                          machine.size - 1 - std::max<Offset>(x, 0) - std::max<Offset>(y, 0));
  };
  const void* const kernel = random.one_in(12)  ? &modelless_mix
                             : random.one_in(8) ? &twinless_mix
                                                : &splittable_mix;
  const Offset out_origin = random_origin(mix.out_x, mix.out_y);
  machine.launch_on_both(kernel, grid, mix, out, out_origin, in, random_origin(mix.in_x, mix.in_y));
}

/// Up to `longest` blocks on random stretches of two arrays, forwards or backwards.
void launch_on_stretch(Mirror& machine, Random& random, int out, int in, Offset longest,
                       const void* kernel) {
  const unsigned blocks = random.between(longest / 2, longest);
  const Mix mix{.out_x = random.between(1, 2),
                .in_x = random.one_in(2) ? 1 : -1,
                .salt = random.between(0, 9),
                .skips_odd_inputs = random.one_in(3)};
  const Offset out_origin = random.between(0, machine.size - blocks * mix.out_x);
  const Offset in_origin =
      random.between(0, machine.size - blocks) + (mix.in_x < 0 ? blocks - 1 : 0);
  machine.launch_on_both(kernel, {blocks, 1, 1}, mix, out, out_origin, in, in_origin);
}

std::vector<Offset> numbers_in(const std::string& report, const std::string& name) {
  const std::string key = '"' + name + "\": ";
  std::vector<Offset> numbers;
  for (std::size_t at = report.find(key); at != report.npos; at = report.find(key, at + 1))
    numbers.push_back(std::stoll(report.substr(at + key.size(), 20)));
  return numbers;
}

} // namespace

TEST_CASE("random programs give the same bytes as plain arrays") {
  const unsigned seed = GENERATE(range(0U, 42U));
  CAPTURE(seed);
  Mirror machine(1 + seed % 7, {.split = seed % 5 ? SplitMode::always : SplitMode::by_cost});
  Random outer(seed);
  machine.upload(0, outer);
  for (int step = 0; step < 120; ++step) {
    // Few distinct steps, so that cached plans meet both the same states and new ones.
    Random random(seed * 100 + outer.between(0, 3 + seed));
    const int to = random.between(0, 2), from = (to + random.between(1, 2)) % 3;
    if (random.one_in(3)) {
      random_copy_or_fill(machine, random, to, from);
    } else if (random.one_in(10)) {
      machine.bias = step;
      machine.copy(machine.engine.symbol(&bias_variable).pointer, &machine.bias, 1);
    } else if (random.one_in(20)) {
      machine.engine.free(machine.arrays[to], false);
      machine.arrays[to] = machine.allocate(MemoryKind::device, machine.size);
      machine.plain[to] = Bytes(machine.size);
    } else {
      random_launch(machine, random, to, from);
    }
  }
  for (int array = 0; array < 3; ++array)
    REQUIRE((machine.download(array) == machine.plain[array]));
}

TEST_CASE("random programs give the same bytes in less memory than they need") {
  const unsigned seed = GENERATE(range(0U, 24U));
  CAPTURE(seed);
  constexpr Offset cap = 64 << 10;
  const SplitMode split =
      std::array{SplitMode::always, SplitMode::by_cost, SplitMode::never}[seed % 3];
  Mirror machine(1 + seed % 4, {.split = split, .memory_cap = cap}, 150000);
  Random outer(seed);
  machine.upload(0, outer);
  for (int step = 0; step < 40; ++step) {
    Random random(seed * 100 + outer.between(0, 3 + seed));
    const int to = random.between(0, 2), from = (to + random.between(1, 2)) % 3;
    if (random.one_in(3))
      random_copy_or_fill(machine, random, to, from);
    else
      launch_on_stretch(machine, random, to, from, machine.size / 3, &splittable_mix);
  }
  for (int array = 0; array < 3; ++array)
    REQUIRE((machine.download(array) == machine.plain[array]));
  const std::string report = report_of(machine);
  CHECK(std::ranges::max(numbers_in(report, "peak_bytes")) <= cap);
  CHECK(numbers_in(report, "evicted_bytes").front() > 0);
}

TEST_CASE("whole launches on parts of an array run side by side, in the right order") {
  const unsigned seed = GENERATE(range(0U, 6U));
  CAPTURE(seed);
  Mirror machine(2 + seed % 3, {}, 4000000);
  Random random(seed);
  machine.upload(0, random);
  for (int step = 0; step < 300; ++step) {
    // Such a kernel waits for its stream. In a new one, only its bytes hold it back.
    machine.stream = machine.engine.with_streams(
        [](Streams& streams) { return streams.create_stream({cudaStreamNonBlocking}); });
    const int to = random.between(0, 1);
    launch_on_stretch(machine, random, to, 1 - to, 60000,
                      random.one_in(20) ? &splittable_mix : &twinless_mix);
  }
  for (int array = 0; array < 2; ++array)
    REQUIRE((machine.download(array) == machine.plain[array]));
  // A device that only took parts of split launches would have run no block of this kernel.
  if (cpu::usable_processors() > 1)
    CHECK_THAT(report_of(machine),
               Catch::Matches(R"(.*"twinless"[^\]]*"blocks_per_device": \[ [1-9]\d*, [1-9].*)"));
}

TEST_CASE("data that fits the devices together is never evicted") {
  Mirror machine(4, {.memory_cap = 768 << 10}, 1 << 20);
  Random random(1);
  machine.upload(0, random);
  for (int step = 0; step < 6; ++step)
    machine.launch_on_both(&splittable_mix, {(1 << 20) - 2, 1, 1}, {.out_x = 1, .in_x = 1},
                           1 - step % 2, 1, step % 2, 2);
  CHECK((machine.download(0) == machine.plain[0]));
  CHECK(numbers_in(report_of(machine), "evicted_bytes") == std::vector<Offset>(4, 0));
}

TEST_CASE("the data that was used least recently is evicted") {
  Mirror machine(1, {.memory_cap = 1 << 20}, 400 << 10);
  const auto touch = [&](int array) {
    machine.launch_on_both(&splittable_mix, {400 << 10, 1, 1}, {.out_x = 1, .in_x = 1}, array, 0,
                           array, 0);
    return numbers_in(report_of(machine), "host_to_device").front();
  };
  for (const int array : {0, 1, 2, 1, 0}) touch(array);
  const Offset before = touch(0);
  // What shares a granule with other data may go with it.
  CHECK(touch(1) - before <= 32 << 10);
  CHECK(touch(2) - before > 128 << 10);
}

TEST_CASE("a launch that cannot fit names its sizes, and loses nothing") {
  Mirror machine(2, {.split = SplitMode::always, .memory_cap = 64 << 10}, 100000);
  Random random(1);
  machine.upload(0, random);
  machine.reverse(1, 0);
  const void* const kernel = GENERATE(as<const void*>(), &twinless_mix, &modelless_mix);
  const auto too_large = [&] {
    machine.launch(kernel, {100000, 1, 1}, {machine.arrays[0], machine.arrays[1], 1, 0, 1});
  };
  CHECK(error_of(too_large) == cudaErrorMemoryAllocation);
  CHECK_THROWS_WITH(too_large(),
                    Catch::Matches(".*less.* does not fit: it needs [23].. KiB at once "
                                   "on device ., which may hold 64 KiB, .*"));
  machine.reverse(2, 1);
  for (int array = 0; array < 3; ++array) CHECK((machine.download(array) == machine.plain[array]));
}

TEST_CASE("memory that was freed in stream order takes no room from a kernel without a model") {
  Mirror machine(2, {.split = SplitMode::always, .memory_cap = 1 << 20});
  machine.engine.free_ordered(machine.engine.allocate_ordered(4 << 20));
  machine.reverse(1, 0, &modelless_mix);
  CHECK((machine.download(1) == machine.plain[1]));
}

TEST_CASE("scratch memory of a step comes back at the same address, and as new") {
  Mirror machine(2, {.split = SplitMode::by_cost, .memory_cap = 1 << 20});
  Random random(1);
  machine.upload(0, random);
  std::set<unsigned char*> addresses;
  for (int step = 0; step < 6; ++step) {
    unsigned char* const scratch = machine.allocate(MemoryKind::device, machine.size);
    if (step > 0) addresses.insert(scratch);
    machine.copy(machine.arrays[1], scratch, machine.size);
    CHECK((machine.download(1) == Bytes(machine.size)));
    machine.copy(scratch, machine.arrays[0], machine.size);
    machine.engine.free(scratch, false);
    CHECK(error_of([&] { machine.engine.free(scratch, false); }) == cudaErrorInvalidValue);
    CHECK(error_of([&] { machine.copy(scratch, machine.arrays[0], 1); }) == cudaErrorInvalidValue);
    CHECK(!machine.engine.find(scratch));
    // This would take the place of a block that has really been freed.
    machine.allocate(MemoryKind::device, machine.size - 1 - step);
  }
  CHECK(addresses.size() == 1);
}

TEST_CASE("boundary blocks see halos that move while the interior computes") {
  Mirror machine(4);
  Random random(1);
  machine.upload(0, random);
  for (int step = 0; step < 200; ++step)
    machine.launch_on_both(&splittable_mix, {static_cast<unsigned>(machine.size - 6), 1, 1},
                           {.out_x = 1, .in_x = 1}, 1 - step % 2, 3, step % 2, step % 3 ? 0 : 6);
  CHECK((machine.download(0) == machine.plain[0]));
}

TEST_CASE("the report counts blocks and payload") {
  Mirror machine(2);
  Random random(1);
  machine.upload(0, random);
  // Besides half of the array in each step but the first, the variable's one byte moves once.
  for (int step = 0; step < 1500; ++step) machine.reverse((step + 1) % 2, step % 2);
  CHECK((machine.download(0) == machine.plain[0]));
  CHECK_THAT(report_of(machine),
             Contains(R"("name": "mix", "launches": 1500, "split_launches": 1500, )"
                      R"("blocks_per_device": [ 3000000, 3000000 ], "reason": null)") &&
                 Contains(R"("host_to_device": 4000, "device_to_host": 4000, )"
                          R"("between_devices": 5996001)"));
}

TEST_CASE("a device backs only the pages that it touches") {
  Mirror machine(4);
  constexpr unsigned bytes = 4 << 20;
  unsigned char* const large = machine.allocate(MemoryKind::device, bytes);
  machine.launch(&splittable_mix, {bytes / 1024, 1, 1}, {large, large, 1024, 0, 1024, 0});
  const Offset peak = numbers_in(report_of(machine), "peak_bytes").back();
  CHECK(peak >= bytes / 4);
  CHECK(peak < bytes / 4 + (128 << 10));
}

TEST_CASE("a launch that cannot be split says why") {
  Mirror machine(3);
  machine.reverse(1, 0, &twinless_mix);
  machine.reverse(0, 1, &modelless_mix);
  Bytes unknown(8, 2);
  machine.launch(&splittable_mix, {8, 1, 1}, {machine.arrays[2], unknown.data(), 1, 0, 1, 0});
  CHECK(machine.download(2)[7] == 7);
  CHECK_THAT(report_of(machine), Contains("it has no twin") && Contains("modelless<int>") &&
                                     Contains("it has no access model") &&
                                     Contains("'in' points into no known allocation"));
}

TEST_CASE("a pointer may lie some way outside of its array") {
  const Offset distance = GENERATE(1, 512, 600);
  Mirror machine(3);
  machine.reverse(0, 1);
  machine.launch(&splittable_mix, {2, 1, 1},
                 {machine.arrays[2], machine.arrays[0] - distance, 1, 0, distance + 3999, 0});
  CHECK(machine.download(2)[1] == machine.plain[0][3999] * 3 + 1);
}

TEST_CASE("kernels use pinned and managed memory in place") {
  Mirror machine(3);
  unsigned char* const in = machine.allocate(MemoryKind::pinned, 9);
  unsigned char* const out = machine.allocate(MemoryKind::managed, 9);
  std::fill_n(in, 9, 2);
  machine.launch(&splittable_mix, {9, 1, 1}, {out, in, 1, 0, 1, 0});
  machine.launch(&splittable_mix, {9, 1, 1}, {in, out + 8, 1, 0, -1, 0});
  machine.engine.synchronize();
  CHECK(Bytes(in, in + 9) == Bytes(9, 22));
  CHECK_THAT(report_of(machine), Contains(R"("split_launches": 2)"));
}

TEST_CASE("without transfers the answer is wrong") {
  Mirror machine(2, {.split = SplitMode::always, .no_transfers = true});
  Random random(1);
  machine.upload(0, random);
  machine.reverse(1, 0);
  CHECK((machine.download(1) != machine.plain[1]));
}

TEST_CASE("an invalid launch changes nothing, and a fault is sticky") {
  Mirror machine(2);
  const Mix mix{machine.arrays[0], machine.arrays[1], 1};
  const void* const arguments[] = {&mix};
  const auto error_for = [&](const Dimensions& grid, const Dimensions& block, std::size_t shared) {
    return error_of(
        [&] { machine.engine.launch({&splittable_mix, grid, block, shared, arguments}, nullptr); });
  };
  CHECK(error_for({0, 1, 1}, {1, 1, 1}, 0) == cudaErrorInvalidConfiguration);
  CHECK(error_for({1, 65536, 1}, {1, 1, 1}, 0) == cudaErrorInvalidConfiguration);
  CHECK(error_for({1, 1, 1}, {64, 32, 1}, 0) == cudaErrorInvalidConfiguration);
  CHECK(error_for({1, 1, 1}, {512, 1, 1}, 0) == cudaErrorLaunchOutOfResources);
  CHECK(error_for({1, 1, 1}, {1, 1, 1}, 50000) == cudaErrorInvalidValue);
  CHECK(error_of([&] { machine.launch(&mix, {1, 1, 1}, mix); }) == cudaErrorInvalidDeviceFunction);
  CHECK((machine.download(0) == machine.plain[0]));
  machine.engine.set_kernel_attribute(&splittable_mix, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                      50000);
  CHECK(error_for({1, 1, 1}, {1, 1, 1}, 50000) == cudaSuccess);

  machine.launch(&splittable_mix, {4, 1, 1},
                 {.out = mix.out, .in = mix.in, .out_x = 1, .salt = faulting_salt});
  CHECK(error_of([&] { machine.engine.synchronize(); }) == cudaErrorAssert);
  CHECK(error_of([&] { machine.download(1); }) == cudaErrorAssert);
  machine.engine.reset();
  CHECK(error_of([&] { machine.engine.synchronize(); }) == cudaSuccess);
}

TEST_CASE("a launch that waits for the values of its indices lets other threads call") {
  Queue* first_queue = nullptr;
  const auto open = [&](FaultLatch& faults) {
    Devices devices = open_native_devices(2, 1, faults);
    first_queue = &devices.front()->compute_queue();
    return devices;
  };
  Mirror machine(open, {.split = SplitMode::always}, 1000);
  std::promise<void> may_go_on;
  first_queue->call([gate = may_go_on.get_future().share()] { gate.wait(); });
  machine.reverse(1, 0);
  std::thread launcher([&] { machine.reverse(2, 1, &inspecting_mix); });
  while (!has_inspected) std::this_thread::yield();

  CHECK(machine.allocate(MemoryKind::device, 16) != nullptr);
  may_go_on.set_value();
  launcher.join();
  CHECK(machine.download(2) == machine.plain[2]);
}
