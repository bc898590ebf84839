#include "runtime/cpu_image/services.h"

#include "runtime/cpu_image/device_printf.h"
#include "runtime/cpu_image/fibers.h"
#include "runtime/cpu_image/sampler.h"
#include "runtime/cpu_image/surfaces.h"

#include <driver_types.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

namespace mekong::cpu {
namespace {

FiberScheduler& scheduler() { return *Worker::current().scheduler; }
const format::Context* context() { return Worker::current().context; }

void barrier(unsigned id, unsigned threads) { scheduler().barrier(id, threads, true); }
void barrier_arrive(unsigned id, unsigned threads) { scheduler().barrier(id, threads, false); }
std::uint32_t converge(std::uint32_t site) { return scheduler().converge(site); }
void keep_step(std::uint32_t site) {
  if (Worker::current().keeps_lockstep) converge(site);
}
void count_calls(std::int32_t change) {
  if (FiberScheduler* fibers = Worker::current().scheduler) fibers->count_calls(change);
}
void yield() { scheduler().yield(); }
void exit_thread() { scheduler().exit_thread(); }

std::uint32_t shuffle(std::uint32_t lanes, std::uint32_t value, std::uint32_t source) {
  const FiberScheduler::Meeting meeting = scheduler().exchange(lanes, value);
  source %= format::warp_size;
  return meeting.lanes >> source & 1 ? meeting.values[source] : 0;
}

std::uint32_t lanes_holding(FiberScheduler::Meeting meeting, std::uint64_t value) {
  std::uint32_t lanes = 0;
  for (unsigned lane = 0; lane < format::warp_size; ++lane)
    if (meeting.values[lane] == value) lanes |= 1U << lane;
  return lanes & meeting.lanes;
}

std::uint32_t ballot(std::uint32_t lanes, std::uint32_t vote) {
  return lanes_holding(scheduler().exchange(lanes, vote != 0), 1);
}

std::uint32_t match(std::uint32_t lanes, std::uint64_t value) {
  return lanes_holding(scheduler().exchange(lanes, value), value);
}

/// What device code got from `malloc`.
class DeviceHeap {
public:
  static DeviceHeap& instance() {
    static auto* heap = new DeviceHeap; // Kernels may still run while the program exits.
    return *heap;
  }
  void* allocate(std::size_t size) {
    void* block = std::malloc(size);
    const std::scoped_lock lock(mutex_);
    if (block) blocks_[block] = size;
    return block;
  }
  bool release(void* block) {
    const std::scoped_lock lock(mutex_);
    if (block && blocks_.erase(block) == 0) return false;
    std::free(block);
    return true;
  }
  bool contains(const void* address) {
    const std::scoped_lock lock(mutex_);
    const auto found = blocks_.lower_bound(address);
    return found != blocks_.end() && lies_within(address, found->first, found->second);
  }

private:
  std::mutex mutex_;
  std::map<const void*, std::size_t, std::greater<>> blocks_;
};

std::atomic<bool> heap_used = false;

void* device_malloc(std::size_t size) {
  heap_used = true;
  return DeviceHeap::instance().allocate(size);
}

void device_free(void* block) {
  if (!DeviceHeap::instance().release(block))
    Worker::current().fail(cudaErrorLaunchFailure, "free of a pointer that malloc did not return");
}

void check_access(const void* address, std::size_t size, std::uint32_t flags, const char* file,
                  std::uint32_t line) {
  Worker& worker = Worker::current();
  if (!worker.checker || size == 0 || !worker.is_global(address)) return;
  if (heap_used && DeviceHeap::instance().contains(address)) return;
  const auto& [x, y, z] = worker.context->block;
  const bool writes = flags & format::access_writes, is_atomic = flags & format::access_is_atomic;
  if (worker.checker->allows({address, size, writes, {x, y, z}, file, line, is_atomic})) return;
  std::array<char, 512> message{};
  std::snprintf(message.data(), message.size(), "%s:%u: illegal %s of %zu bytes at %p", file, line,
                writes ? "write" : "read", size, address);
  worker.fail(cudaErrorIllegalAddress, message.data());
}

void defer_atomic(format::DeferredAtomic* entry, std::uint64_t tag, std::uint64_t operand) {
  Worker::current().deferred_atomics.replace(*entry, {tag, operand});
}

void apply_atomics() { Worker::current().deferred_atomics.apply_all(); }

std::uint32_t is_shared(const void* address) {
  return Worker::current().block_memory->shared.contains(address);
}

std::uint32_t is_global(const void* address) {
  const Worker& worker = Worker::current();
  return worker.is_global(address) ||
         lies_within(address, worker.image->mapped.data(), worker.image->mapped.size());
}

void trap() { Worker::current().fail(cudaErrorLaunchFailure, "the kernel executed a trap"); }

void assertion_failed(const char* condition, const char* file, unsigned line, const char* function,
                      unsigned block_x, unsigned block_y, unsigned block_z, unsigned x, unsigned y,
                      unsigned z) {
  std::array<char, 2048> message{};
  std::snprintf(message.data(), message.size(),
                "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.", file,
                line, function, block_x, block_y, block_z, x, y, z, condition);
  Worker::current().fail(cudaErrorAssert, message.data());
}

std::uint64_t nanoseconds() {
  if (AccessChecker* const checker = Worker::current().checker) checker->note_clock();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

template <class Compute>
auto with_rounding(format::Rounding rounding, Compute compute) {
  constexpr std::array modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(modes[static_cast<unsigned>(rounding)]);
  const volatile auto result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}

template <class Real>
Real rounded(format::RoundedOperation operation, format::Rounding rounding, Real a, Real b,
             Real c) {
  return with_rounding(rounding, [&] {
    switch (operation) {
    case format::RoundedOperation::add:
      return a + b;
    case format::RoundedOperation::multiply:
      return a * b;
    case format::RoundedOperation::fma:
      return std::fma(a, b, c);
    case format::RoundedOperation::divide:
      return a / b;
    case format::RoundedOperation::square_root:
      break;
    }
    return std::sqrt(a);
  });
}

template <class Function>
void* erased(Function* function) {
  return reinterpret_cast<void*>(function);
}

} // namespace

void* find_service(std::string_view name) {
  const std::initializer_list<std::pair<std::string_view, void*>> services{
      {"apply_atomics", erased(apply_atomics)},
      {"assertion_failed", erased(assertion_failed)},
      {"ballot", erased(ballot)},
      {"barrier", erased(barrier)},
      {"barrier_arrive", erased(barrier_arrive)},
      {"check_access", erased(check_access)},
      {"context", erased(context)},
      {"converge", erased(converge)},
      {"count_calls", erased(count_calls)},
      {"defer_atomic", erased(defer_atomic)},
      {"exit_thread", erased(exit_thread)},
      {"fetch_texel", erased(fetch_texel)},
      {"free", erased(device_free)},
      {"is_global", erased(is_global)},
      {"is_shared", erased(is_shared)},
      {"keep_step", erased(keep_step)},
      {"malloc", erased(device_malloc)},
      {"match", erased(match)},
      {"nanoseconds", erased(nanoseconds)},
      {"printf", erased(device_printf)},
      {"read_surface", erased(read_surface)},
      {"rounded_f32", erased(rounded<float>)},
      {"rounded_f64", erased(rounded<double>)},
      {"shuffle", erased(shuffle)},
      {"trap", erased(trap)},
      {"write_surface", erased(write_surface)},
      {"yield", erased(yield)},
  };
  for (const auto& [known, function] : services)
    if (known == name) return function;
  return nullptr;
}

} // namespace mekong::cpu
