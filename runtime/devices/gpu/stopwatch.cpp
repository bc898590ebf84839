#include "runtime/devices/gpu/stopwatch.h"

#include <algorithm>
#include <utility>

namespace mekong::gpu {
namespace {

using namespace std::chrono_literals;

constexpr auto anchor_interval = 100ms;
/// Two quartz clocks stay within one part in this many of each other.
constexpr int drift_share = 10'000;
constexpr std::size_t max_spare_events = 1024;

} // namespace

void Stopwatch::record_in(CUstream stream, std::uint64_t ticket, Note note) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Event>(stream_.gpu(), CU_EVENT_DEFAULT));
  const Instant now = Instant::clock::now();
  driver().cuEventRecord(*spare_.back(), stream);
  pending_.push_back({std::move(spare_.back()), now, ticket, std::move(note)});
  spare_.pop_back();
  first_ticket_ = pending_.front().ticket;
}

void Stopwatch::record(std::uint64_t ticket, Note note) {
  const std::lock_guard lock(mutex_);
  if (const Instant now = Instant::clock::now(); now - anchor_recorded_ > anchor_interval) {
    record_in(stream_.gpu().idle_stream(), ticket, {});
    anchor_recorded_ = now;
  }
  record_in(stream_, ticket, std::move(note));
}

Instant Stopwatch::time_of(const Reading& reading) {
  // No fence follows an anchor, though it can hardly be later than the stamp that does.
  if (!reading.note && driver().cuEventQuery.attempt(*reading.event) == CUDA_ERROR_NOT_READY)
    driver().cuEventSynchronize(*reading.event);
  Instant time = reading.time;
  if (previous_) {
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, *previous_->event, *reading.event);
    Instant counted =
        previous_->time + std::chrono::round<Instant::duration>(
                              std::chrono::duration<double, std::milli>(milliseconds));
    // If the GPU's clock is the faster one, this lets anchors pull the estimate back.
    if (!reading.note) counted -= (reading.time - anchor_read_) / drift_share;
    time = std::clamp(counted, reading.time, Instant::clock::now());
  }
  if (!reading.note) anchor_read_ = reading.time;
  return time;
}

void Stopwatch::deliver_up_to(std::uint64_t ticket) {
  // After a failure, fences count as reached whether or not they are.
  if (ticket < first_ticket_ || machine_.has_failed()) return;
  const std::lock_guard lock(mutex_);
  while (!pending_.empty() && pending_.front().ticket <= ticket) {
    Reading reading = std::move(pending_.front());
    pending_.pop_front();
    try {
      const Current current(stream_.gpu());
      reading.time = time_of(reading);
    } catch (const Error& error) {
      log(Topic::everything, "a time stamp is lost: {}", error.what());
      continue;
    }
    if (reading.note) {
      noted_ = std::max(noted_, reading.time);
      std::exchange(reading.note, {})(noted_);
    }
    if (previous_ && spare_.size() < max_spare_events)
      spare_.push_back(std::move(previous_->event));
    previous_ = std::move(reading);
  }
  // Only now, so that a thread that waits for the same fence finds these notes called.
  first_ticket_ = pending_.empty() ? no_ticket : pending_.front().ticket;
}

} // namespace mekong::gpu
