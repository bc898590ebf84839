#include "runtime/scheduling/meter.h"

#include <optional>

namespace mekong {

void Meter::time(Queue& queue, const std::function<void()>& submit, Use use) {
  const auto start = std::make_shared<std::optional<Instant>>();
  queue.stamp([start](Instant now) { *start = now; });
  submit();
  queue.stamp([start, inbox = inbox_, use = std::move(use)](Instant now) {
    if (!*start) return;
    const std::lock_guard lock(inbox->mutex);
    inbox->readings.emplace_back(use, std::chrono::duration<double>(now - **start).count());
    inbox->has_readings = true;
  });
}

void Meter::deliver() {
  if (!inbox_->has_readings) return;
  std::vector<std::pair<Use, double>> readings;
  {
    const std::lock_guard lock(inbox_->mutex);
    readings.swap(inbox_->readings);
    inbox_->has_readings = false;
  }
  for (const auto& [use, seconds] : readings) use(seconds);
}

} // namespace mekong
