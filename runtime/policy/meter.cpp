#include "runtime/policy/meter.h"

#include "runtime/policy/tuning.h"

namespace mekong {

std::shared_ptr<Meter::Reading> Meter::time(Queue& queue, const std::function<void()>& submit) {
  auto reading = std::make_shared<Reading>();
  if (const std::optional<double> before = queue.simulated_seconds()) {
    submit();
    reading->seconds = *queue.simulated_seconds() - *before;
    return reading;
  }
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
  return reading;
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
    const double seconds = std::chrono::duration<double>(reading->end - *reading->start).count();
    const double waited =
        std::chrono::duration<double>(reading->submitted - *reading->start).count();
    if (waited > tuning.undisturbed_submission_seconds &&
        tuning.min_time_per_wait * waited > seconds)
      continue;
    reading->seconds = seconds;
    if (reading->use) reading->use(seconds);
  }
}

} // namespace mekong
