#include "runtime/cluster/dispatcher.h"

#include "runtime/cluster/remote_device.h"

#include <algorithm>

namespace mekong::cluster {
namespace {

constexpr Offset round_bytes_per_receiver = 64 << 20;

RemoteQueue* as_remote(Queue& queue) { return dynamic_cast<RemoteQueue*>(&queue); }

int rank_of(Endpoint end) { return end.device ? end.device->traits().rank : 0; }

Offset bytes_of(std::span<const BoxCopy> boxes) {
  Offset bytes = 0;
  for (const BoxCopy& box : boxes) bytes += box.shape.bytes();
  return bytes;
}

bool suits_direct_transfer(Endpoint from, std::span<const BoxCopy> boxes) {
  const auto is_row = [](const BoxCopy& box) { return box.shape.width == box.shape.bytes(); };
  return from.device && from.device->traits().kind == DeviceKind::gpu &&
         std::ranges::all_of(boxes, is_row);
}

} // namespace

template <class Step>
void Dispatcher::do_here(bool sends, const Step& step) {
  step(0);
  if (hub_.recording) hub_.recording->add_step(sends, step);
}

bool Dispatcher::relay(Endpoint from, std::span<const BoxCopy> boxes, int rank, Parcel parcel) {
  std::string data = encoded(reinterpret_cast<Address>(from.device), from.base);
  for (const BoxCopy& box : boxes) data += encoded(box.shape, box.from);
  const Offset bytes = bytes_of(boxes);
  const auto stop = trees_.add(data, bytes, rank_of(from), rank, parcel);
  if (!stop) return false;
  const std::size_t frames = Porter::frames_of(boxes);
  if (stop->rank == 0)
    do_here(true, [=, this](std::uint64_t by) {
      porter_.relay(advanced(stop->parcel, by), frames, bytes, rank, advanced(parcel, by));
    });
  else
    hub_.tell({stop->rank}, QueueCommand::relay,
              encoded(frames, bytes, rank, distance(stop->parcel, parcel)), stop->parcel);
  return true;
}

void Dispatcher::start_direct(Queue& queue, bool sends, Endpoint end,
                              std::span<const BoxCopy> boxes, int peer, Parcel parcel) {
  direct_queues_.insert(&queue);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::start_direct, encoded(sends, end.base, boxes, peer), parcel);
  else
    do_here(sends, [=, this, &queue](std::uint64_t by) {
      porter_.start_direct(queue, sends, end.base, boxes, peer, advanced(parcel, by));
    });
}

Parcel Dispatcher::send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank) {
  const Parcel parcel = hub_.link().new_parcel();
  if (is_direct_ && suits_direct_transfer(from, boxes)) {
    direct_sources_[parcel] = rank_of(from);
    start_direct(queue, true, from, boxes, rank, parcel);
    return parcel;
  }
  if (relay(from, boxes, rank, parcel)) return parcel;
  senders_.insert(&queue);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::send, encode_endpoint(from) + encoded(boxes, rank), parcel);
  else
    do_here(true, [=, this, &queue](std::uint64_t by) {
      porter_.send(queue, from, boxes, rank, advanced(parcel, by));
    });
  return parcel;
}

void Dispatcher::receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel) {
  // What has been taken cannot be relayed any more.
  trees_.end_batch();
  if (const auto direct = direct_sources_.extract(parcel))
    return start_direct(queue, false, to, boxes, direct.mapped(), parcel);
  round_.add(queue, bytes_of(boxes));
  if (hub_.recording) hub_.recording->add_delivery(queue, bytes_of(boxes));
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::receive, encode_endpoint(to) + encoded(boxes), parcel);
  else
    do_here(false, [=, this, &queue](std::uint64_t by) {
      porter_.receive(queue, to, boxes, advanced(parcel, by));
    });
}

Parcel Dispatcher::send_changes(Queue& queue, const Changes& changes, int rank) {
  const Parcel parcel = hub_.link().new_parcel();
  senders_.insert(&queue);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::send_changes, encode_changes(changes) + encoded(rank), parcel);
  else
    porter_.send_changes(queue, changes, rank, parcel);
  return parcel;
}

void Dispatcher::receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                                 std::atomic<Offset>& arrived) {
  round_.add(queue, changes.layout().bytes());
  hub_.count_merges_in(arrived);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::receive_changes, encode_changes(changes), parcel);
  else
    porter_.receive_changes(queue, changes, parcel, arrived);
}

void Dispatcher::end_sends() {
  for (Queue* const queue : senders_) {
    if (RemoteQueue* const remote = as_remote(*queue))
      remote->submit(QueueCommand::end_sends);
    else
      do_here(true, [this, queue](std::uint64_t) { porter_.end_sends(*queue); });
  }
  senders_.clear();
  trees_.end_batch();
}

void Dispatcher::end_receives() {
  for (Queue* const queue : direct_queues_) {
    if (RemoteQueue* const remote = as_remote(*queue))
      remote->submit(QueueCommand::finish_direct);
    else
      do_here(false, [this, queue](std::uint64_t) { porter_.finish_direct(*queue); });
  }
  direct_queues_.clear();
}

void Dispatcher::end_plan() {
  if (!direct_queues_.empty()) throw std::logic_error("a plan ended before its receives");
  hub_.flush();
  Hub::is_program_thread = true;
  workload_.end_batch();
  if (round_.bytes <= round_bytes_per_receiver * std::ssize(round_.receivers)) return;
  previous_round_.wait();
  for (Queue* const queue : round_.receivers) previous_round_.add(queue->mark());
  round_ = {};
  hub_.flush();
}

} // namespace mekong::cluster
