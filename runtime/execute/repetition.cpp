#include "runtime/execute/repetition.h"

#include <algorithm>
#include <utility>

namespace mekong {

Repetition::Repetition(const Plan& plan, const Devices& devices, Scratch& scratch)
    : devices_(devices), own_devices_(std::ranges::count(
                             devices, 0, [](const auto& of) { return of->traits().rank; })),
      scratch_(plan.merges.empty() ? nullptr : &scratch) {
  const auto is_here = [&](const SubLaunch& launch) { return is_own(launch.device); };
  // The host's memory lies elsewhere from one run to the next, and only sends are told where.
  const auto downloads = [](const Transfer& transfer) { return transfer.to.place == Place::host; };
  is_possible_ = plan.launches.size() > 1 && std::ranges::none_of(plan.transfers, downloads) &&
                 !std::ranges::all_of(plan.launches, is_here);
  if (!is_possible_) return;
  for (const Transfer& transfer : plan.transfers)
    if (!is_own(transfer.to.place) && transfer.from.place != transfer.to.place)
      (transfer.from.place == Place::host ? uploaded_bytes_ : other_bytes_) += transfer.bytes();
}

template <class Visit>
void Repetition::for_each_replica(Allocations allocations, const Visit& visit) const {
  for (const SharedAllocation& allocation : allocations)
    for (Replica& replica : std::span(allocation->replicas).subspan(own_devices_)) visit(replica);
  if (!scratch_) return;
  for (std::size_t device = own_devices_; device < devices_.size(); ++device)
    for (const graph::Store store : {graph::Store::baseline, graph::Store::host_patch})
      visit(scratch_->at({store, 0, device_place(device)}));
}

std::size_t Repetition::count_users(Allocations allocations) const {
  std::size_t count = 0;
  for_each_replica(allocations, [&](const Replica& replica) { count += replica.user_count(); });
  return count;
}

bool Repetition::is_ready(Allocations allocations, Terms terms, std::uint64_t remote_uses) {
  if (!routine_ || terms != terms_ || (scratch_ && scratch_->generation() != scratch_generation_))
    return false;
  if (remote_uses_ != remote_uses && count_users(allocations) != users_) return false;
  remote_uses_ = remote_uses;
  return true;
}

std::unique_ptr<Routine> Repetition::begin_recording(Communicator& communicator,
                                                     Allocations allocations, Terms terms,
                                                     Report& report) {
  routine_.reset();
  terms_ = terms;
  users_ = count_users(allocations);
  if (scratch_) scratch_generation_ = scratch_->generation();
  uses_.clear();
  remote_uses_.reset();
  ends_ = std::make_shared<RoutineEnds>();
  tally_.clear();
  report.keep_tally(tally_);
  for (const auto& device : std::span(devices_).subspan(own_devices_))
    for (Queue* const queue : {&device->compute_queue(), &device->copy_queue()}) {
      queue->mark();
      queue->forget_awaited();
    }
  for_each_replica(allocations, std::mem_fn(&Replica::renew));
  return communicator.record();
}

void Repetition::note_use(Place place, Queue& queue, Replica* replica, bool writes) {
  if (is_own(place)) return;
  ends_->fences.add(Fence{&queue});
  if (replica) uses_.push_back({replica, &queue, writes});
}

void Repetition::end_recording(std::unique_ptr<Routine> routine) {
  is_possible_ = routine->finish();
  if (!is_possible_) return;
  routine_ = std::move(routine);
  // Rank 0's own steps are counted as it takes them.
  std::erase_if(tally_, [&](const insight::TakenStep& step) {
    return !std::ranges::binary_search(ends_->fences, step.queue, {}, &Fence::queue);
  });
  const auto key = [](const Use& use) {
    return std::tuple(Address(use.replica), Address(use.queue), use.writes);
  };
  std::ranges::sort(uses_, {}, key);
  uses_.erase(std::ranges::unique(uses_, {}, key).begin(), uses_.end());
  for (Use& use : uses_)
    use.fence = std::ranges::lower_bound(ends_->fences, use.queue, {}, &Fence::queue) -
                ends_->fences.begin();
}

void Repetition::start(const void* const* arguments, Report& report) {
  report.between_devices += other_bytes_;
  report.host_to_device += uploaded_bytes_;
  routine_->start(arguments, report.repeat(tally_));
}

void Repetition::conclude(Frontier& stream) {
  routine_->count_fences();
  ends_->fences.renew();
  stream.add(ends_->fences);
  if (std::exchange(ends_->has_lost_followers, false))
    for (const Use& use : uses_) use.replica->follow(ends_, use.fence, use.writes);
}

} // namespace mekong
