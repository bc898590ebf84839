#include "runtime/cluster/remote_routine.h"

#include <utility>

namespace mekong::cluster {

RemoteRoutine::RemoteRoutine(Hub& hub, Deliveries& round)
    : hub_(hub), round_(round), first_recorded_(hub.link().new_parcel()) {
  hub.recording = this;
}

RemoteRoutine::~RemoteRoutine() {
  if (hub_.recording == this) hub_.recording = nullptr;
  if (number_) hub_.commands().forget(*number_);
}

void RemoteRoutine::add(int rank, CommandHeader header, std::string_view arguments,
                        std::span<const Blank> blanks) {
  if (QueueCommand{header.command} == QueueCommand::await_signal) spoil();
  if (header.parcel != Parcel{}) header.parcel = Parcel{distance(first_recorded_, header.parcel)};
  auto& [insertions, commands] = shares_[rank];
  commands += encoded(header, arguments);
  const std::uint32_t start = commands.size() - arguments.size();
  for (const auto [at, size, parameter] : blanks) {
    // The parts of a launch share their values, so these do not grow with the number of ranks.
    const auto [value, is_new] =
        varying_.try_emplace(parameter, Blank{std::uint32_t(values_.size()), size, parameter});
    if (is_new) values_.append(size, '\0');
    insertions.push_back({start + at, size, value->second.at});
  }
}

bool RemoteRoutine::finish() {
  hub_.recording = nullptr;
  if (is_spoilt_) return false;
  parcels_ = distance(first_recorded_, hub_.link().new_parcel());
  marks_.assign(recorded_marks_.begin(), recorded_marks_.end());
  recorded_marks_.clear();
  for (const auto& [rank, share] : shares_) ranks_.push_back(rank);
  number_ = hub_.commands().teach(std::exchange(shares_, {}));
  return true;
}

void RemoteRoutine::start(const void* const* arguments, bool stamps) {
  next_step_ = next_action_ = 0;
  for (const auto& [parameter, value] : varying_)
    values_.replace(value.at, value.size, static_cast<const char*>(arguments[parameter]),
                    value.size);
  first_repeated_ = hub_.link().new_parcels(parcels_);
  hub_.commands().repeat({*number_, first_repeated_, stamps}, ranks_, values_);
}

void RemoteRoutine::count_fences() {
  for (const auto& [queue, count] : marks_) queue->count_marks(count);
  if (std::exchange(joined_round_, round_.number) != round_.number)
    round_.receivers.insert(deliveries_.receivers.begin(), deliveries_.receivers.end());
  round_.bytes += deliveries_.bytes;
}

void RemoteRoutine::repeat_step(Endpoint source) {
  for (const std::size_t end = step_ends_.at(next_step_++); next_action_ < end;)
    actions_[next_action_++](distance(first_recorded_, first_repeated_), source);
}

} // namespace mekong::cluster
