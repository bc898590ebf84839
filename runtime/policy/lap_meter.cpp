#include "runtime/policy/lap_meter.h"

#include "runtime/policy/tuning.h"
#include "runtime/support/log.h"

#include <utility>

namespace mekong {

void LapMeter::start(std::size_t steps) {
  // Only on equal GPUs does a program go back to one device.
  if (machine_.has_equal_gpus()) lap_steps_ = steps;
  growth_ = 1;
  counted_waits_ = waits_;
  stretch_ = {.is_void = true};
}

void LapMeter::note_drift() {
  if (lap_steps_ == 0) start(tuning.drifting_lap_steps);
}

void LapMeter::stop() {
  lap_steps_ = 0;
  readings_.clear();
}

void LapMeter::note_launch(double seconds) {
  note_step(seconds + machine_[Place::home].speed.launch_seconds);
}

void LapMeter::note_copy(Offset bytes, bool involves_host) {
  const DeviceSpeed& speed = machine_[Place::home].speed;
  note_step(involves_host ? speed.to_host.seconds + bytes / tuning.slowest_host_bytes_per_second
                          : speed.launch_seconds + 2.0 * bytes / speed.bytes_per_second);
}

void LapMeter::note_step(double seconds_at_home) {
  // A cycle that waits at home costs little, since its plans are kept.
  if (lap_steps_ == 0 || (payoff_.is_cautious() && payoff_.knows_cycle())) return;
  if (stretch_.steps % lap_steps_ == 0 && stretch_.steps >= tuning.laps_in_a_stretch * lap_steps_ &&
      stretch_.seconds_at_home >= growth_ * tuning.min_stretch_seconds)
    end_stretch();
  ++stretch_.steps;
  stretch_.seconds_at_home += seconds_at_home;
  for (; readings_.size() > 1 && *readings_[1].reached >= 0; readings_.pop_front())
    judge(readings_[0], readings_[1]);
}

void LapMeter::end_stretch() {
  // After each wait, one device too would idle until the next call has been submitted.
  const std::uint64_t waits = waits_;
  stretch_.seconds_at_home += double(waits - std::exchange(counted_waits_, waits)) *
                              machine_[Place::home].speed.launch_seconds;
  growth_ = std::min(2 * stretch_.seconds_at_home, tuning.max_stretch_seconds) /
            tuning.min_stretch_seconds;
  Reading& reading = readings_.emplace_back(
      Reading{std::exchange(stretch_, {}), 0, std::make_shared<std::atomic<double>>(-1)});
  // A simulation leaves the program's own time out.
  if (simulator_) {
    *reading.reached = simulator_->seconds_so_far();
    return;
  }
  reading.own_seconds =
      in_seconds(Instant::clock::now().time_since_epoch() - Instant::duration(inside_));
  home_.stamp(
      [reached = reading.reached](Instant now) { *reached = in_seconds(now.time_since_epoch()); });
}

/// The program's own work may have overlapped the devices', so this errs towards staying spread.
void LapMeter::judge(const Reading& start, const Reading& end) {
  if (end.stretch.is_void || *start.reached < 0) return;
  const double own_seconds = std::max(0.0, end.own_seconds - start.own_seconds);
  const double seconds = *end.reached - *start.reached - own_seconds;
  log(Topic::partitions, "{} steps took {:.3g} s, and would take {:.3g} s on one device",
      end.stretch.steps, seconds, end.stretch.seconds_at_home);
  // While the data is still at home, plans cannot gain anything yet.
  const double allowance = payoff_.is_cautious() ? tuning.max_share_at_risk * seconds : 0;
  const double loss = seconds - allowance - end.stretch.seconds_at_home;
  payoff_.note_stretch(loss);
  // A suspicion is settled quickly. Beyond that, a small loss takes long to outweigh going back.
  if (loss > 0 && !payoff_.keeps_losing()) growth_ = 1;
}

} // namespace mekong
