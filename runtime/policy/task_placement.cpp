#include "runtime/policy/task_placement.h"

#include "runtime/policy/tuning.h"

namespace mekong {

Placed place_task(const Costs& costs, const Forecast& forecast) {
  const std::span<const Place> devices = costs.situation.devices;
  const Choice nearest = choose_whole(costs.situation, {});
  const Division& whole = *nearest.division;
  const auto on = [&](Place device) {
    return Placed{device, costs.estimate(whole, {&device, 1}, false)};
  };
  const Placed staying = on(nearest.devices.front());
  if (staying.estimate.compute < tuning.min_task_seconds) return staying;

  const double ready = forecast.inputs(whole, costs.usage).time;
  const auto start_on = [&](Place device) { return std::max(ready, forecast.free_at(device)); };
  const double work = costs.work(whole.parts.front().boxes.front());
  // More devices than there are cores for would only take turns.
  std::size_t usable = devices.size();
  while (usable > 1 && costs.machine.crowding(devices.first(usable)) > 1) --usable;
  const Place earliest = std::ranges::min(devices.first(usable), {}, [&](Place device) {
    return start_on(device) + work * costs.pace(device);
  });
  if (earliest == staying.device) return staying;

  const auto end_of =
      [&, horizon = std::max(1.0, costs.profile.horizon({1, 1, 1}))](const Placed& placed) {
        Estimate weighed = placed.estimate;
        weighed.once *= tuning.task_transfer_weight;
        return start_on(placed.device) + weighed.over(horizon);
      };
  const Placed moving = on(earliest);
  return end_of(moving) + tuning.min_task_gain * staying.estimate.compute < end_of(staying)
             ? moving
             : staying;
}

} // namespace mekong
