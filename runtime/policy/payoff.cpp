#include "runtime/policy/payoff.h"

#include "runtime/policy/tuning.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace mekong {

double seconds_to_evaluate(const KernelModel& model, std::size_t parts) {
  return static_cast<double>(parts) * (model.is_irregular ? tuning.irregular_search_slowdown : 1) *
         (tuning.search_seconds_per_part + tuning.search_seconds_per_access * model.access_count);
}

std::size_t Payoff::add_kernel(double search_seconds, bool is_irregular) {
  has_irregular_kernel_ |= is_irregular;
  kernels_.push_back({search_seconds, uses_});
  search_seconds_ += search_seconds;
  return kernels_.size() - 1;
}

void Payoff::note_use(std::size_t kernel) {
  Kernel& used = kernels_[kernel];
  used.last_use = ++uses_;
  if (std::exchange(used.counts, true)) return;
  search_seconds_ += used.search_seconds;
  used.has_come_back = true;
}

void Payoff::drop_unused_kernels() {
  if (uses_ < next_drop_) return;
  next_drop_ = uses_ + kernels_.size();
  std::vector<Kernel*> latest_first;
  latest_first.reserve(kernels_.size());
  for (Kernel& kernel : kernels_) latest_first.push_back(&kernel);
  std::ranges::sort(latest_first, std::greater(), &Kernel::last_use);
  bool is_unused = false;
  for (std::size_t later = 0; Kernel* const kernel : latest_first) {
    is_unused |= uses_ - kernel->last_use > tuning.rounds_to_leave_behind * later++;
    if (is_unused && !kernel->has_come_back && std::exchange(kernel->counts, false))
      search_seconds_ -= kernel->search_seconds;
  }
}

double Payoff::gain_of(double seconds) const {
  return seconds - seconds / static_cast<double>(machine_.size()) - tuning.split_launch_seconds;
}

double Payoff::seconds_to_gather(Offset live_bytes) const {
  return live_bytes / machine_[Place::home].speed.to_peer.bytes_per_second;
}

/// Neither gains nor losses pile up, so that a new phase of the program is soon noticed.
void Payoff::add(double seconds) {
  balance_ = is_planning_
                 ? std::min(balance_ + seconds,
                            tuning.min_loss_to_stop + tuning.cuts_for_a_launch * search_seconds_)
                 : std::max(balance_ + seconds, 0.0);
}

void Payoff::note_launches(double seconds, std::uint64_t count) {
  seconds_so_far_ += static_cast<double>(count) * seconds;
  if (!is_planning_) divisible_seconds_ += static_cast<double>(count) * seconds;
  add(static_cast<double>(count) * gain_of(seconds));
}

void Payoff::expect_launches(double seconds, std::uint64_t count) {
  promised_seconds_ += static_cast<double>(count) * seconds;
  add(static_cast<double>(count) * gain_of(seconds));
}

/// After a wait, the devices start one after another, and all have to be heard from before the
/// next.
void Payoff::note_waits(std::uint64_t count) {
  waits_ += static_cast<double>(count);
  add(-tuning.split_launch_seconds * static_cast<double>(count));
}

void Payoff::note_useless_plan(double seconds) {
  seconds_so_far_ += seconds;
  add(-tuning.planned_launch_seconds);
}

void Payoff::note_cycle() {
  knows_cycle_ = true;
  // What its launches had promised has now been looked into.
  if (is_cautious()) balance_ = std::min(balance_, 0.0);
}

void Payoff::note_stretch(double lost_seconds) {
  losing_stretches_ = lost_seconds > 0 ? losing_stretches_ + 1 : 0;
  lost_seconds_ = lost_seconds > 0 ? lost_seconds_ + lost_seconds : 0;
}

bool Payoff::keeps_losing() const { return losing_stretches_ >= tuning.losing_stretches; }

double Payoff::allowance() const {
  return tuning.max_share_for_searching * std::max(seconds_so_far_, promised_seconds_);
}

/// Once data is spread, each lap in layouts that do not agree costs more plans than the search.
double Payoff::seconds_for_a_search(double queued_seconds) const {
  if (!is_cautious()) return std::numeric_limits<double>::infinity();
  return tuning.share_of_queued_work * queued_seconds + allowance() - idle_for_searching_;
}

bool Payoff::may_stay_at_home(Offset live_bytes, Offset largest_allocation,
                              double irregular_share) const {
  const DeviceProfile& home = machine_[Place::home];
  const double pass = live_bytes / home.speed.bytes_per_second;
  const bool has_little_arrays =
      largest_allocation < tuning.max_little_array_seconds * home.speed.bytes_per_second;
  const bool is_little = pass < (has_little_arrays ? tuning.max_seconds_of_little_arrays
                                                   : tuning.max_little_seconds_on_gpus);
  return 2 * live_bytes <= home.capacity &&
         (is_little || irregular_share > tuning.max_trusted_irregularity ||
          live_bytes < 2 * gathered_bytes_);
}

bool Payoff::pays_by_itself(double seconds, double search_seconds, Offset live_bytes) const {
  return gain_of(seconds) > distrust_ * (tuning.cuts_for_a_launch * search_seconds +
                                         2 * seconds_to_gather(live_bytes));
}

bool Payoff::should_look(double seconds, double search_seconds, Offset live_bytes,
                         double queued_seconds) {
  drop_unused_kernels();
  const double price = distrust_ * tuning.cuts_for_a_cycle * search_seconds_;
  // A search hides behind the launches between two waits, but after each the first plan is awaited.
  const double slice = tuning.share_of_queued_work * divisible_seconds_ / (waits_ + 1);
  const double exposed =
      slice < tuning.min_slice_seconds ? 1 : 2 * tuning.planned_launch_seconds / slice;
  // Index lists are scanned twice, and may be half of the data.
  const double scans =
      has_irregular_kernel_ * live_bytes / machine_[Place::home].speed.bytes_per_second;
  const double first_plans = distrust_ * (tuning.seconds_to_start_planning + scans +
                                          tuning.share_of_a_first_plan * search_seconds_);
  const double idle =
      exposed * price + std::max(0.0, first_plans - tuning.share_of_queued_work * queued_seconds);
  return is_looking_ = (idle + std::max(idle_for_searching_, idle_for_lookups_) < allowance() &&
                        idle + first_plans < balance_) ||
                       pays_by_itself(seconds, search_seconds, live_bytes);
}

bool Payoff::may_risk(double seconds, double search_seconds, Offset live_bytes, bool is_new) const {
  const double stake =
      distrust_ * (tuning.cuts_for_a_launch * std::max(search_seconds_, idle_for_searching_) +
                   2 * seconds_to_gather(live_bytes));
  // However long the program has run, its cycle must have had the time to show.
  const double looked = seconds_so_far_ - planning_since_;
  const double patience = is_new && looked > stake ? seconds_so_far_ : looked;
  return pays_by_itself(seconds, search_seconds, live_bytes) ||
         2 * live_bytes > machine_[Place::home].capacity ||
         (!is_searching_ && stake < tuning.max_share_at_risk * patience);
}

bool Payoff::should_stop_planning(Offset live_bytes) const {
  const double loss = std::max(-balance_, keeps_losing() ? lost_seconds_ : 0);
  // First plans cannot be sliced, and a kernel may have many more distinct launches than one.
  const bool overruns = idle_for_lookups_ > allowance() ||
                        (!is_searching_ && !knows_cycle_ && idle_for_searching_ > 2 * allowance());
  return (loss > tuning.min_loss_to_stop + (is_spread_ ? seconds_to_gather(live_bytes) : 0) ||
          (is_cautious() && overruns)) &&
         2 * live_bytes <= machine_[Place::home].capacity;
}

void Payoff::start_planning() {
  is_planning_ = true;
  planning_since_ = seconds_so_far_;
  balance_ = 0;
}

void Payoff::stop_planning(Offset live_bytes) {
  is_planning_ = is_looking_ = is_spread_ = knows_cycle_ = is_searching_ = false;
  balance_ = 0;
  distrust_ *= tuning.distrust_after_failure;
  gathered_bytes_ = live_bytes;
  lost_seconds_ = 0;
  losing_stretches_ = 0;
}

} // namespace mekong
