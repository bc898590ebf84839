#include "runtime/cluster/dispatcher.h"

#include "runtime/cluster/remote_device.h"
#include "runtime/cluster/remote_queue.h"

namespace mekong::cluster {
namespace {

constexpr Offset round_bytes_per_receiver = 64 << 20;

RemoteQueue* as_remote(Queue& queue) { return dynamic_cast<RemoteQueue*>(&queue); }

} // namespace

Parcel Dispatcher::send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes, int rank) {
  const Parcel parcel = hub_.link().new_parcel();
  senders_.insert(&queue);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::send, encode_endpoint(from) + encoded(boxes, parcel, rank));
  else
    porter_.send(queue, from, boxes, rank, parcel);
  return parcel;
}

void Dispatcher::receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel) {
  receivers_.insert(&queue);
  for (const BoxCopy& box : boxes) round_bytes_ += box.shape.bytes();
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::receive, encode_endpoint(to) + encoded(boxes, parcel));
  else
    porter_.receive(queue, to, boxes, parcel);
}

Parcel Dispatcher::send_changes(Queue& queue, const Changes& changes, int rank) {
  const Parcel parcel = hub_.link().new_parcel();
  senders_.insert(&queue);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::send_changes, encode_changes(changes) + encoded(parcel, rank));
  else
    porter_.send_changes(queue, changes, rank, parcel);
  return parcel;
}

void Dispatcher::receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                                 std::atomic<Offset>& arrived) {
  receivers_.insert(&queue);
  round_bytes_ += changes.layout().bytes();
  hub_.count_merges_in(arrived);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::receive_changes, encode_changes(changes) + encoded(parcel));
  else
    porter_.receive_changes(queue, changes, parcel, arrived);
}

void Dispatcher::end_sends() {
  for (Queue* const queue : senders_) {
    if (RemoteQueue* const remote = as_remote(*queue))
      remote->submit(QueueCommand::end_sends);
    else
      porter_.end_sends(*queue);
  }
  senders_.clear();
}

void Dispatcher::end_plan() {
  hub_.link().flush();
  if (round_bytes_ <= round_bytes_per_receiver * std::ssize(receivers_)) return;
  previous_round_.wait();
  for (Queue* const queue : receivers_) previous_round_.add(queue->mark());
  receivers_.clear();
  round_bytes_ = 0;
}

} // namespace mekong::cluster
