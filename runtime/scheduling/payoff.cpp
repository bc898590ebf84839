#include "runtime/scheduling/payoff.h"

#include "runtime/scheduling/tuning.h"

#include <algorithm>

namespace mekong {

double seconds_to_evaluate(const KernelModel& model, std::size_t parts) {
  return static_cast<double>(parts) *
         (tuning.search_seconds_per_part + tuning.search_seconds_per_access * model.access_count);
}

void Payoff::note_kernel(const KernelModel& model) {
  search_seconds_ += seconds_to_evaluate(model, machine_.size());
}

double Payoff::price() const { return tuning.searches_to_start * distrust_ * search_seconds_; }

/// Neither gains nor losses pile up, so that a new phase of the program is soon noticed.
void Payoff::add(double seconds) {
  balance_ =
      is_planning_ ? std::min(balance_ + seconds, price()) : std::max(balance_ + seconds, 0.0);
}

void Payoff::note_launches(double seconds, unsigned count) {
  const double gain = seconds - seconds / static_cast<double>(machine_.size());
  add(count * (gain - tuning.split_launch_seconds));
}

void Payoff::note_useless_plan() { add(-tuning.planned_launch_seconds); }

bool Payoff::is_little(Offset live_bytes) const {
  const DeviceProfile& home = machine_[Place::home];
  return 2 * live_bytes <= home.capacity &&
         (live_bytes < tuning.max_little_seconds_on_gpus * home.speed.bytes_per_second ||
          live_bytes < 2 * gathered_bytes_);
}

bool Payoff::should_stop_planning(Offset live_bytes) const {
  const DeviceProfile& home = machine_[Place::home];
  const double gathering = is_spread_ ? live_bytes / home.speed.to_peer.bytes_per_second : 0;
  return -balance_ > tuning.min_loss_to_stop + gathering && 2 * live_bytes <= home.capacity;
}

void Payoff::start_planning() {
  is_planning_ = true;
  balance_ = 0;
}

void Payoff::stop_planning(Offset live_bytes) {
  is_planning_ = is_spread_ = false;
  balance_ = 0;
  distrust_ *= tuning.distrust_after_failure;
  gathered_bytes_ = live_bytes;
}

} // namespace mekong
