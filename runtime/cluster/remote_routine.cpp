#include "runtime/cluster/remote_routine.h"

namespace mekong::cluster {

RemoteRoutine::RemoteRoutine(Hub& hub, Deliveries& round)
    : hub_(hub), round_(round), first_recorded_(hub.link().new_parcel()) {
  hub.recording = this;
}

RemoteRoutine::~RemoteRoutine() {
  if (hub_.recording == this) hub_.recording = nullptr;
}

void RemoteRoutine::add(int rank, const CommandHeader& header, std::string_view arguments,
                        std::span<const Blank> blanks) {
  const QueueCommand command{header.command};
  if (command == QueueCommand::await_signal) spoil();
  if (command != QueueCommand::stamp) batch_.add(rank, header, arguments, blanks);
}

bool RemoteRoutine::finish() {
  hub_.recording = nullptr;
  if (is_spoilt_) return false;
  parcels_ = distance(first_recorded_, hub_.link().new_parcel());
  marks_.assign(recorded_marks_.begin(), recorded_marks_.end());
  recorded_marks_.clear();
  hub_.scripts().teach(batch_);
  return true;
}

void RemoteRoutine::start(const void* const* arguments) {
  next_step_ = next_action_ = 0;
  std::vector<RemoteQueue*> far_behind;
  for (const auto& [queue, count] : marks_)
    if (queue->count_marks(count)) far_behind.push_back(queue);
  batch_.renew(hub_.link().new_parcels(parcels_), arguments);
  hub_.scripts().send_with(batch_);
  for (RemoteQueue* const queue : far_behind) queue->hold_back();
  round_.receivers.insert(deliveries_.receivers.begin(), deliveries_.receivers.end());
  round_.bytes += deliveries_.bytes;
}

void RemoteRoutine::repeat_step(Endpoint source) {
  for (const std::size_t end = step_ends_.at(next_step_++); next_action_ < end;)
    actions_[next_action_++](distance(first_recorded_, batch_.first_parcel()), source);
}

} // namespace mekong::cluster
