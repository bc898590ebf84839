#include "runtime/scheduling/meter.h"

namespace mekong {
namespace {

/// An idle queue takes the first stamp at once, and then waits for the rest to be submitted. A time
/// counts only if that can have been a small part of it, or was as quick as it ever is.
constexpr int max_waiting_share = 4;
constexpr std::chrono::microseconds undisturbed_submission{10};

} // namespace

void Meter::time(Queue& queue, const std::function<void()>& submit, Use use) {
  const auto reading = std::make_shared<Reading>(Reading{std::move(use)});
  queue.stamp([reading](Instant now) { reading->start = now; });
  submit();
  queue.stamp([reading, inbox = inbox_](Instant now) {
    if (!reading->start) return;
    reading->end = now;
    const std::lock_guard lock(inbox->mutex);
    inbox->readings.push_back(reading);
    inbox->has_readings = true;
  });
  reading->submitted = Instant::clock::now();
}

void Meter::deliver() {
  if (!inbox_->has_readings) return;
  std::vector<std::shared_ptr<Reading>> readings;
  {
    const std::lock_guard lock(inbox_->mutex);
    readings.swap(inbox_->readings);
    inbox_->has_readings = false;
  }
  for (const std::shared_ptr<Reading>& reading : readings) {
    const Instant::duration time = reading->end - *reading->start;
    const Instant::duration waited = reading->submitted - *reading->start;
    if (waited <= undisturbed_submission || max_waiting_share * waited <= time)
      reading->use(std::chrono::duration<double>(time).count());
  }
}

} // namespace mekong
