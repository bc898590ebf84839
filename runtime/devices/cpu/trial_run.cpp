#include "runtime/devices/cpu/trial_run.h"

#include "runtime/cpu_image/worker.h"
#include "runtime/devices/cpu/cpu_function.h"

#include <boost/context/fiber.hpp>

#include <algorithm>
#include <bit>
#include <cstring>

namespace mekong::cpu {
namespace {

/// Data is fetched in chunks of this size, when a thread first touches one.
constexpr Offset chunk_bytes = 16 << 10;
/// Between blocks, the copies are dropped once they exceed both this size and this share of the
/// data.
constexpr Offset min_held_bytes = 2 << 20, held_share = 8;
/// Blocks that need all data fetched more often than this do not keep to any part of it.
constexpr Offset max_passes = 8;
/// Touches are rounded to granules, which bounds the complexity of a footprint.
constexpr Offset min_granule_bytes = 256, max_granules = 1 << 16;
/// Copies keep the alignment of their originals up to this.
constexpr Address kept_alignment = 2 << 20;

/// A kernel's thread has a small stack, which it leaves without unwinding.
template <class Call>
std::exception_ptr call_on_own_stack(Call call) {
  constexpr std::size_t stack_bytes = 1 << 20;
  using boost::context::fiber;
  std::exception_ptr error;
  fiber(std::allocator_arg, boost::context::fixedsize_stack(stack_bytes), [&](fiber&& caller) {
    try {
      call();
    } catch (...) {
      error = std::current_exception();
    }
    return std::move(caller);
  }).resume();
  return error;
}

} // namespace

bool TrialRun::can_run(const Function& function) {
  const auto* const own = dynamic_cast<const CpuFunction*>(&function);
  return own && own->kernel().has_solitary_threads();
}

TrialRun::TrialRun(const Function& function, std::span<const Array> arrays, Fetch fetch)
    : kernel_(static_cast<const CpuFunction&>(function).kernel()), fetch_(std::move(fetch)) {
  Address lowest = ~Address{0}, end = 0;
  for (const Array& array : arrays) {
    if (array.is_variable) continue;
    lowest = std::min(lowest, array.base);
    end = std::max(end, array.base + array.payload.end);
    all_bytes_ += array.payload.size();
  }
  // The copies lie as far apart as their originals, since a kernel may compare pointers.
  if (end > 0) {
    const std::size_t bytes = end - lowest + kept_alignment;
    copied_ = {memory_.reserve(bytes), bytes};
  }
  const auto start = reinterpret_cast<Address>(copied_.data());
  const Address shift = start + (lowest - start) % kept_alignment - lowest;
  for (const Array& array : arrays) {
    Copy& copy = copies_.emplace_back(Copy{array});
    if (array.is_variable) continue;
    copy.base += shift;
    copy.is_fetched.resize(array.payload.end / chunk_bytes + 1);
    copy.granule_bits = std::bit_width<std::uint64_t>(
        std::max(min_granule_bytes, array.payload.end / max_granules) - 1);
    if (!array.is_recorded) continue;
    copy.is_listed.resize((array.payload.end >> copy.granule_bits) + 1);
    copy.was_seen = copy.is_listed;
  }
}

void TrialRun::set_launch(const GridLaunch& launch) {
  const std::span<const ParameterSlot> slots = kernel_.parameters();
  std::byte* const packed =
      parameters_.reserve(slots.empty() ? 0 : slots.back().offset + slots.back().size);
  for (std::size_t i = 0; i < slots.size(); ++i)
    std::memcpy(packed + slots[i].offset, launch.arguments[i], slots[i].size);
  launch_ = {.grid = launch.grid, .block = launch.block, .parameters = packed, .checker = this};
  // A race shows only when its block has ended, and without lockstep that may never happen.
  launch_.needs_lockstep = kernel_.needs_lockstep(launch_);
}

bool TrialRun::fail(const char* why) {
  if (failure_.empty()) failure_ = why;
  return false;
}

bool TrialRun::run_block(std::uint64_t number) {
  const bool faults = kernel_.run_blocks(launch_, number, number + 1).has_value();
  if (fetch_error_) std::rethrow_exception(fetch_error_);
  if (faults) fail("it faults");
  if (!races_.end_block()) fail("a thread reads what another one writes");
  // No later block reads what this one has written, so nothing is lost.
  if (held_bytes_ > std::max(min_held_bytes, all_bytes_ / held_share)) drop_copies();
  return failure_.empty();
}

void TrialRun::drop_copies() {
  madvise(copied_.data(), copied_.size(), MADV_DONTNEED);
  for (Copy& copy : copies_) copy.is_fetched.assign(copy.is_fetched.size(), false);
  held_bytes_ = 0;
}

bool TrialRun::allows(const Event& event) {
  const auto address = reinterpret_cast<Address>(event.address);
  const auto holds = [&](const Copy& copy) {
    const Address at = address - copy.base - copy.payload.begin, size = copy.payload.size();
    return at < size && event.size <= size - at;
  };
  if (!latest_ || !holds(*latest_)) {
    const auto found = std::ranges::find_if(copies_, holds);
    if (found == copies_.end()) return fail("an access lies outside of its allocation");
    latest_ = &*found;
  }
  Copy& copy = *latest_;
  if (event.writes && copy.use == Use::read) return fail("its model lacks a write");
  if (copy.is_variable) return true;

  const auto begin = static_cast<Offset>(address - copy.base);
  const ByteRange bytes{begin, begin + static_cast<Offset>(event.size)};
  for (Offset chunk = begin / chunk_bytes; chunk * chunk_bytes < bytes.end; ++chunk)
    if (!copy.is_fetched[chunk] && !provide(copy, chunk)) return false;
  if (copy.is_recorded) record(copy, bytes);
  if (copy.use != Use::written) return true;
  const auto& [x, y, z] = Worker::current().context->thread;
  const unsigned thread = (z * launch_.block[1] + y) * launch_.block[0] + x;
  return races_.note(thread, address, event.size, event.writes) ||
         fail("a block makes too many accesses");
}

bool TrialRun::provide(Copy& copy, Offset chunk) {
  copy.is_fetched[chunk] = true;
  held_bytes_ += chunk_bytes;
  if (copy.use == Use::accumulated) return true;
  const ByteRange bytes{std::max(chunk * chunk_bytes, copy.payload.begin),
                        std::min((chunk + 1) * chunk_bytes, copy.payload.end)};
  fetched_bytes_ += bytes.size();
  if (fetched_bytes_ > max_passes * all_bytes_) return fail("its blocks read too much of its data");
  bool is_sound = false;
  fetch_error_ = call_on_own_stack([&] {
    is_sound = fetch_(&copy - copies_.data(), bytes,
                      reinterpret_cast<std::byte*>(copy.base + bytes.begin));
  });
  return is_sound || fail("its data is not to be had");
}

void TrialRun::record(Copy& copy, ByteRange bytes) {
  for (Offset granule = bytes.begin >> copy.granule_bits; granule << copy.granule_bits < bytes.end;
       ++granule) {
    if (copy.is_listed[granule]) continue;
    copy.is_listed[granule] = true;
    copy.listed.push_back(granule);
    if (!copy.was_seen[granule]) distinct_bytes_ += Offset{1} << copy.granule_bits;
    copy.was_seen[granule] = true;
  }
}

Region TrialRun::take_touched(std::size_t array) {
  Copy& copy = copies_[array];
  std::vector<ByteRange> ranges;
  for (const Offset granule : std::exchange(copy.listed, {})) {
    copy.is_listed[granule] = false;
    ranges.push_back({granule << copy.granule_bits, (granule + 1) << copy.granule_bits});
  }
  return Region::union_of(std::move(ranges)) & copy.payload;
}

} // namespace mekong::cpu
