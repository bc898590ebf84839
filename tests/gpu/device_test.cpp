// GPU devices on the stand-in driver, which also judges every call and reports leaks. GPUs 0 and 1
// are peers, as are 2 and 3, and devices 0 and 1 share GPU 0.
#include "runtime/devices/discovery.h"
#include "runtime/devices/gpu/gpu_queue.h"
#include "runtime/memory/arena.h"
#include "tests/runtime/random.h"

#include <catch2/catch.hpp>
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <thread>

namespace mekong {
namespace {

using Bytes = std::vector<std::uint8_t>;
using test::Random;

long calls_of(const char* name) {
  return reinterpret_cast<long (*)(const char*)>(dlsym(gpu::driver().library, "stand_in_calls"))(
      name);
}

long calls_of_this_thread() {
  return reinterpret_cast<long (*)()>(
      dlsym(gpu::driver().library, "stand_in_calls_of_this_thread"))();
}

/// Waits until the submitters have made that many, without asking for any work to finish.
void await_calls(const char* name, long count) {
  while (calls_of(name) < count) std::this_thread::yield();
}

const void* texels_of(const Texture& texture) {
  return reinterpret_cast<const void* (*)(CUtexObject)>(
      dlsym(gpu::driver().library, "stand_in_texels"))(texture.handle());
}

Bytes random_bytes(Offset count, Random& random) {
  Bytes period(std::min<Offset>(count, 4099)), bytes(count);
  for (std::uint8_t& byte : period) byte = random.between(0, 255);
  for (Offset at = 0; at < count; at += period.size())
    std::memcpy(&bytes[at], period.data(), std::min<Offset>(period.size(), count - at));
  return bytes;
}

/// Five GPU devices and a CPU device, in whose queues everything follows everything before it.
struct Bench {
  static constexpr std::size_t cpu = 5;

  FaultLatch faults;
  Devices devices = open_devices({{{DeviceKind::cpu}, {DeviceKind::gpu, 5}}}, faults);
  Arena arena{devices, {}, 0};
  Frontier everything;

  ~Bench() {
    everything.wait();
    CHECK(faults.code() == cudaSuccess);
  }

  Endpoint at(std::size_t device) const { return {devices[device].get(), arena.base(device)}; }

  template <class Work>
  void run(Queue& queue, Work work) {
    queue.await(everything);
    work(queue);
    everything.add(queue.mark());
  }

  void copy(std::size_t from, std::size_t to, const std::vector<BoxCopy>& boxes) {
    run(devices[to == cpu ? from : to]->copy_queue(),
        [&](Queue& queue) { queue.copy(at(from), at(to), boxes); });
  }

  /// Backs the memory in several mappings.
  void upload(std::size_t device, const Bytes& bytes) {
    const Offset size = bytes.size();
    for (const Offset end : {size / 5, size / 2, size}) arena.back(device, Region(0, end));
    const BoxCopy all{{size}};
    run(devices[device]->copy_queue(), [&](Queue& queue) {
      queue.copy({nullptr, reinterpret_cast<Address>(bytes.data())}, at(device), {&all, 1});
    });
    everything.wait();
  }

  Bytes download(std::size_t device, Offset size) {
    Bytes bytes(size);
    const BoxCopy all{{size}};
    run(devices[device]->copy_queue(), [&](Queue& queue) {
      queue.copy(at(device), {nullptr, reinterpret_cast<Address>(bytes.data())}, {&all, 1});
    });
    everything.wait();
    return bytes;
  }
};

Layout random_layout(const Shape& shape, Offset size, Random& random) {
  Layout layout;
  if (shape.rows > 1) layout.row_pitch = shape.width + random.between(0, 600);
  if (shape.slices > 1)
    layout.slice_pitch =
        std::max(shape.width, layout.row_pitch) * (shape.rows + random.between(0, 2)) +
        random.between(0, 1) * 7;
  layout.offset = random.between(0, size - layout.end_of(shape));
  return layout;
}

TEST_CASE_METHOD(Bench, "boxes of any shape move between any two devices") {
  constexpr Offset size = 512 << 10;
  Random random(1);
  std::vector<Bytes> expected;
  for (std::size_t device = 0; device <= cpu; ++device)
    upload(device, expected.emplace_back(random_bytes(size, random)));

  for (int round = 0; round < 400; ++round) {
    const std::size_t from = random.between(0, cpu),
                      to = (from + random.between(1, cpu)) % (cpu + 1);
    const Shape shape{random.between(1, 2000), random.one_in(3) ? 1 : random.between(2, 30),
                      random.between(1, 5)};
    const BoxCopy box{shape, random_layout(shape, size, random),
                      random_layout(shape, size, random)};
    const bool fills = random.one_in(4);
    const Box target{shape, box.to};
    if (fills)
      run(devices[to]->compute_queue(),
          [&](Queue& queue) { queue.fill(at(to), round, {&target, 1}); });
    else
      copy(from, to, {box});
    for (Offset slice = 0; slice < shape.slices; ++slice)
      for (Offset row = 0; row < shape.rows; ++row) {
        void* const start = &expected[to][box.to.row_start(row, slice)];
        fills ? std::memset(start, round, shape.width)
              : std::memcpy(start, &expected[from][box.from.row_start(row, slice)], shape.width);
      }
  }
  for (std::size_t device = 0; device <= cpu; ++device)
    CHECK((download(device, size) == expected[device]));
}

TEST_CASE_METHOD(Bench, "a long copy without peer access takes turns in the staging slots") {
  constexpr Offset size = 9 << 20;
  Random random(2);
  const Bytes bytes = random_bytes(size, random);
  upload(0, bytes);
  for (const std::size_t device : {3, 4}) arena.back(device, Region(0, size));
  const long peer_copies = calls_of("cuMemcpyPeerAsync");
  copy(0, 3, {{{size / 2}}});
  copy(0, 3, {{{size / 2}, {size / 2}, {size / 2}}});
  CHECK((download(3, size) == bytes));
  CHECK(calls_of("cuMemcpyPeerAsync") == peer_copies);
}

TEST_CASE_METHOD(Bench, "a strided halo is one copy, and nothing waits on the host") {
  for (const std::size_t device : {0, 2}) arena.back(device, Region(0, 1 << 20));
  const long pitched = calls_of("cuMemcpy3DPeerAsync"), waits = calls_of("cuEventSynchronize");
  const long events = calls_of("cuEventCreate");
  const Layout column{40, arena.granule(0) / 1024};
  for (int step = 0; step < 10; ++step)
    copy(step % 2 * 2, 2 - step % 2 * 2, {{{4, 1000}, column, column}});
  await_calls("cuMemcpy3DPeerAsync", pitched + 10);
  CHECK(calls_of("cuEventSynchronize") == waits);
  everything.wait();
  CHECK(calls_of("cuMemcpy3DPeerAsync") == pitched + 10);

  for (int step = 0; step < 100; ++step) {
    copy(0, 2, {{{4}}});
    everything.wait();
  }
  CHECK(calls_of("cuEventCreate") < events + 20);
}

TEST_CASE_METHOD(Bench, "work on a GPU follows a call on another device") {
  const std::size_t caller = GENERATE(std::size_t{0}, cpu);
  upload(caller, Bytes(64, 1));
  upload(3, Bytes(64, 0));
  std::promise<void> released;
  run(devices[caller]->compute_queue(), [&](Queue& queue) {
    queue.call([due = released.get_future().share()] { due.wait(); });
    const Box all{{64}};
    queue.fill(at(caller), 2, {&all, 1});
  });
  copy(caller, 3, {{{64}}});
  const Fence copied = devices[3]->copy_queue().mark();
  bool reached = false;
  for (int poll = 0; poll < 50 && !reached; ++poll) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    reached = copied.queue->reached(copied.ticket);
  }
  CHECK(!reached);
  released.set_value();
  CHECK(download(3, 64) == Bytes(64, 2));
}

// A call that blocked would never return, since only this thread can release the stream.
TEST_CASE_METHOD(Bench, "any amount of work can be put behind a held stream") {
  arena.back(2, Region(0, 4096));
  auto* const word = static_cast<std::uint32_t*>(devices[0]->allocate_host(4));
  *word = 0;
  Queue& queue = devices[2]->compute_queue();
  static_cast<gpu::GpuQueue&>(queue).submit(
      [&](CUstream stream) {
        gpu::driver().cuStreamWaitValue32(stream, reinterpret_cast<Address>(word), 1,
                                          CU_STREAM_WAIT_VALUE_GEQ);
      },
      1);

  Bytes pageable(1);
  const auto download_first = [&] {
    const BoxCopy first{{1}};
    queue.copy(at(2), {nullptr, reinterpret_cast<Address>(pageable.data())}, {&first, 1});
  };
  const auto [calls, boxes_per_call] =
      GENERATE(std::pair(1, 1), std::pair(1, 2000), std::pair(10'000, 1));
  const std::vector<Box> boxes(boxes_per_call, Box{{1}});
  for (int left = calls; left > 0; --left) queue.fill(at(2), left + 6, boxes);
  download_first();
  everything.add(queue.mark());
  CHECK(!everything.reached());

  std::atomic_ref(*word).store(1);
  everything.wait();
  CHECK(pageable[0] == 7);
  devices[0]->free_host(word);
}

TEST_CASE_METHOD(Bench, "each device's own thread makes its calls") {
  for (const std::size_t device : {2, 3}) upload(device, Bytes(64, 0));
  const long calls = calls_of_this_thread();
  const Box first{{1}};
  run(devices[2]->compute_queue(), [&](Queue& queue) { queue.fill(at(2), 9, {&first, 1}); });
  // Each copy awaits an event that the other device's thread may not have recorded yet.
  for (Offset step = 0; step < 63; ++step)
    copy(2 + step % 2, 3 - step % 2, {{{1}, {step}, {step + 1}}});
  CHECK(calls_of_this_thread() == calls);
  CHECK(download(3, 64)[63] == 9);
}

TEST_CASE_METHOD(Bench, "a queue that waits for the host does not hold up its device's other one") {
  upload(2, Bytes(64, 1));
  std::promise<void> released;
  Queue& host = devices[cpu]->compute_queue();
  host.call([due = released.get_future().share()] { due.wait(); });
  Frontier held;
  held.add(host.mark());
  // The wait reaches this device through another one, whose event cannot be recorded yet.
  devices[3]->compute_queue().await(held);
  held.add(devices[3]->compute_queue().mark());
  devices[2]->compute_queue().await(held);
  const Fence behind = devices[2]->compute_queue().mark();
  CHECK(download(2, 64) == Bytes(64, 1));
  CHECK(!behind.queue->reached(behind.ticket));
  released.set_value();
  everything.add(behind);
}

TEST_CASE_METHOD(Bench, "a further queue runs while the compute queue is held") {
  upload(0, Bytes(64, 1));
  std::promise<void> released;
  devices[0]->compute_queue().call([due = released.get_future().share()] { due.wait(); });
  const std::unique_ptr<Queue> further = devices[0]->open_queue(0, true);
  const Box all{{64}};
  further->fill(at(0), 2, {&all, 1});
  further->wait(further->mark().ticket);
  released.set_value();
  CHECK(download(0, 64) == Bytes(64, 2));
}

TEST_CASE_METHOD(Bench, "a stamp tells when the stream got there, and does not pause it") {
  using namespace std::chrono_literals;
  arena.back(2, Region(0, 64));
  Queue& queue = devices[2]->compute_queue();
  std::vector<Instant> times;
  const auto stamp = [&] { queue.stamp([&](Instant time) { times.push_back(time); }); };
  const auto fill_and_stamp = [&] {
    const Box all{{64}};
    queue.fill(at(2), 1, {&all, 1});
    stamp();
  };

  const Instant start = Instant::clock::now();
  const long waits = calls_of("cuEventSynchronize"), fills = calls_of("cuMemsetD8Async");
  stamp();
  fill_and_stamp();
  await_calls("cuMemsetD8Async", fills + 1);
  const Instant first_recorded = Instant::clock::now();
  for (int i = 1; i < 200; ++i) fill_and_stamp();
  everything.add(queue.mark());
  await_calls("cuMemsetD8Async", fills + 200);
  CHECK(calls_of("cuEventSynchronize") == waits);

  // The host hears of the end through another queue, long before it asks this one.
  run(devices[3]->compute_queue(), [](Queue&) {});
  const Fence follower = devices[3]->compute_queue().mark();
  follower.queue->wait(follower.ticket);
  const Instant finished = Instant::clock::now();
  std::this_thread::sleep_for(20ms);
  everything.wait();
  REQUIRE(times.size() == 201);
  CHECK(std::ranges::is_sorted(times));
  CHECK((start <= times.front() && times.front() <= first_recorded + 1ms));
  CHECK(times.back() <= finished + 1ms);
}

TEST_CASE_METHOD(Bench, "a stamp follows the work before it, however late that runs",
                 "[.lazy-seed]") {
  using namespace std::chrono_literals;
  arena.back(0, Region(0, 64));
  Instant before, after;
  run(devices[0]->compute_queue(), [&](Queue& queue) {
    const Box all{{64}};
    queue.stamp([&](Instant time) { before = time; });
    queue.fill(at(0), 1, {&all, 1});
    queue.stamp([&](Instant time) { after = time; });
  });
  std::this_thread::sleep_for(20ms);
  everything.wait();
  CHECK(after - before >= 19ms);
}

TEST_CASE_METHOD(Bench, "stamps come in order around calls, and reuse their events") {
  Queue& queue = devices[1]->copy_queue();
  const long events = calls_of("cuEventCreate"), records = calls_of("cuEventRecord");
  std::atomic<int> noted = 0;
  bool in_order = true;
  for (int i = 0; i < 3000; ++i) {
    // The submitter keeps up, but nothing waits for the stream.
    if (i % 20 == 0) await_calls("cuEventRecord", records + 2 * i);
    if (i == 2900) CHECK(noted > 2000);
    if (i >= 2900 && i % 10 == 0) queue.call([] {});
    queue.stamp([&, i](Instant) { in_order &= noted++ == i; });
    everything.add(queue.mark());
  }
  everything.wait();
  CHECK((in_order && noted == 3000));
  CHECK(calls_of("cuEventCreate") < events + 500);
}

TEST_CASE_METHOD(Bench, "a device's speed follows its share of a GPU and its slower neighbour") {
  const DeviceSpeed half = devices[0]->described_speed().value();
  const DeviceSpeed inner = devices[2]->described_speed().value();
  const DeviceSpeed outer = devices[4]->described_speed().value();
  CHECK(outer.operations_per_second == Approx(12 * 128 * 1.5e9));
  CHECK(outer.bytes_per_second == Approx(0.75 * 2048e9));
  CHECK(half.operations_per_second == Approx(outer.operations_per_second / 2));
  CHECK(half.to_host.bytes_per_second == Approx(outer.to_host.bytes_per_second / 2));
  CHECK(outer.to_peer.bytes_per_second > outer.to_host.bytes_per_second);
  CHECK(inner.to_peer.bytes_per_second < inner.to_host.bytes_per_second);
  CHECK(inner.to_peer.seconds > outer.to_peer.seconds);
}

TEST_CASE_METHOD(Bench, "GPUs merge exactly as CPU devices do") {
  using enum AccessKind;
  using enum NumberKind;
  std::vector<MergeRule> rules;
  for (const unsigned width : {1, 2, 4, 8, 16}) rules.push_back({write, unsigned_integer, width});
  for (const unsigned width : {4, 8}) {
    for (const AccessKind operation : {atomic_add, atomic_min, atomic_max})
      for (const NumberKind number : {signed_integer, unsigned_integer, floating})
        rules.push_back({operation, number, width});
    for (const AccessKind operation : {atomic_and, atomic_or, atomic_xor})
      rules.push_back({operation, unsigned_integer, width});
  }
  constexpr Offset size = 64 << 10, baseline = size / 2;
  std::vector<Box> boxes{{{48, 3, 2}, {0, 64, 256}}};
  for (Offset i = 0; i < 100; ++i) boxes.push_back({{16 + i % 3 * 16}, {1024 + 64 * i}});
  const Box stored{{16, 100}, {1024, 80}};
  void* const patch = devices[0]->allocate_host(size);

  Random random(3);
  for (const MergeRule& rule : rules) {
    Bytes owned = random_bytes(size, random), sent(size, 7);
    // No NaNs, whose payloads may differ.
    for (std::uint8_t& byte : owned) byte &= 0xbf;
    const auto merge = [&](std::size_t sender, std::size_t owner, std::atomic<Offset>& arrived) {
      upload(sender, sent);
      Changes changes{rule,
                      boxes,
                      arena.base(sender),
                      arena.base(sender) + baseline,
                      devices[sender].get(),
                      reinterpret_cast<Address>(patch)};
      run(devices[sender]->compute_queue(), [&](Queue& queue) {
        if (rule.combines()) queue.fill_identity(changes);
        queue.fill(at(sender), 0x35, {&stored, 1});
        queue.pack_changes(changes);
      });
      upload(owner, owned);
      changes.data = arena.base(owner);
      run(devices[owner]->compute_queue(),
          [&](Queue& queue) { queue.apply_changes(changes, arrived); });
      return download(owner, size);
    };
    static std::atomic<Offset> on_gpu, on_cpu;
    const Bytes expected = merge(cpu, cpu, on_cpu);
    CAPTURE(rule.operation, rule.number, rule.width);
    CHECK((expected != owned));
    CHECK((merge(0, 3, on_gpu) == expected));
    CHECK(on_gpu == on_cpu);
  }
  devices[0]->free_host(patch);
}

TEST_CASE_METHOD(Bench, "an array's texels reach it from several mappings") {
  const cudaExtent extent = GENERATE(cudaExtent{100, 33, 20}, cudaExtent{100, 0, 660},
                                     cudaExtent{100, 660, 0}, cudaExtent{66000, 0, 0});
  Random random(4);
  const Bytes texels = random_bytes(66000 * 4, random);
  upload(0, texels);
  const auto texture = devices[0]->create_texture({cudaResourceTypeArray,
                                                   arena.base(0),
                                                   {16, 16, 0, 0, cudaChannelFormatKindSigned},
                                                   extent,
                                                   extent.width * 4,
                                                   extent.height == 0});
  run(devices[0]->compute_queue(), [&](Queue&) { texture->refresh(); });
  everything.wait();
  CHECK(std::memcmp(texels_of(*texture), texels.data(), texels.size()) == 0);
}

TEST_CASE_METHOD(Bench, "idle pages go back when a GPU is full, but not the margins of live ones") {
  const Offset page = devices[2]->traits().page_bytes;
  const Offset size = devices[2]->traits().memory_bytes / 20;
  const Offset live = arena.claim(page / 2), idle = arena.claim(size),
               rest = arena.claim(size * 19);
  arena.back(2, Region(live, live + page / 2));
  arena.back(2, Region(idle + 4 * page, idle + size - 4 * page));
  CHECK_THROWS_AS(arena.back(2, Region(rest, rest + size * 19)), Error);
  arena.give_back({idle, idle + size});
  arena.back(2, Region(rest, rest + size * 19));
  CHECK_NOTHROW(download(2, page + page / 2));
}

TEST_CASE_METHOD(Bench, "the calling thread keeps its context") {
  const auto current = [] {
    CUcontext context = nullptr;
    gpu::driver().cuCtxGetCurrent(&context);
    return context;
  };
  CUcontext home = nullptr;
  devices[0]->call_library("a test", [&] { home = current(); });
  upload(4, Bytes(64));
  CHECK(home);
  CHECK(current() == home);
}

} // namespace
} // namespace mekong
