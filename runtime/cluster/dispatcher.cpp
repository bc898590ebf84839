#include "runtime/cluster/dispatcher.h"

#include "runtime/cluster/chunks.h"
#include "runtime/cluster/remote_device.h"
#include "runtime/support/invariant.h"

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

/// A GPU's memory is mapped in whole pages, and the network cannot reach across two mappings.
Paging paging_of(Endpoint end) {
  constexpr Offset max_message_bytes = 1 << 30;
  const bool is_gpu = end.device && end.device->traits().kind == DeviceKind::gpu;
  return {end.base, is_gpu ? end.device->traits().page_bytes : max_message_bytes};
}

} // namespace

void Dispatcher::do_here(RemoteRoutine::Action action, Endpoint source) {
  action(0, source);
  if (hub_.recording) hub_.recording->add_action(std::move(action));
}

void Dispatcher::note_delivery(Queue& queue, Offset bytes) {
  round_.add(queue, bytes);
  if (hub_.recording) hub_.recording->add_delivery(queue, bytes);
}

void Dispatcher::start_direct(Queue& queue, bool sends, Endpoint end, std::vector<BoxCopy> messages,
                              int peer, Parcel parcel) {
  direct_queues_.insert(&queue);
  if (RemoteQueue* const remote = as_remote(queue))
    return remote->submit(QueueCommand::start_direct, encoded(sends, end.base, messages, peer),
                          parcel);
  do_here([=, this, &queue, messages = std::move(messages)](std::uint64_t by, Endpoint) {
    transfer_agent_.start_direct(queue, sends, end.base, messages, peer, advanced(parcel, by));
  });
}

void Dispatcher::broadcast(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes,
                           const std::map<int, unsigned>& copies, Parcel parcel) {
  const int root = rank_of(from);
  const std::vector<Offset> frames = TransferAgent::frames_of(boxes);
  for (int rank = 0; rank < hub_.link().size(); ++rank) {
    if (rank == root) continue;
    const unsigned receives = copies.contains(rank) ? copies.at(rank) : 0;
    if (rank > 0)
      hub_.tell({rank}, QueueCommand::join_broadcast, encoded(root, frames, receives), parcel);
    else
      do_here([=, this](std::uint64_t by, Endpoint) {
        transfer_agent_.join_broadcast(root, frames, advanced(parcel, by), receives);
      });
  }
  if (RemoteQueue* const remote = as_remote(queue))
    return remote->submit(QueueCommand::broadcast, encode_endpoint(from) + encoded(boxes));
  do_here([=, this, &queue](std::uint64_t,
                            Endpoint source) { transfer_agent_.broadcast(queue, source, boxes); },
          from);
}

void Dispatcher::send(Queue& queue, Endpoint from, std::span<Recipient> recipients,
                      bool broadcasts) {
  // Each rank keeps its own parcels, so only the recipients on one rank need different ones.
  const Parcel parcel = hub_.link().new_parcels(recipients.size());
  std::map<int, unsigned> copies;
  for (Recipient& to : recipients) to.parcel = advanced(parcel, copies[rank_of(to.end)]++);
  const std::span<const BoxCopy> boxes = recipients.front().boxes;
  if (broadcasts) return broadcast(queue, from, boxes, copies, parcel);

  if (is_direct_ && suits_direct_transfer(from, boxes)) {
    for (const Recipient& to : recipients) {
      std::vector<BoxCopy> messages = cut_at_pages(to.boxes, paging_of(from), paging_of(to.end));
      start_direct(queue, true, from, messages, rank_of(to.end), to.parcel);
      direct_[{to.parcel, rank_of(to.end)}] = {rank_of(from), std::move(messages)};
    }
    return;
  }

  senders_.insert(&queue);
  std::vector<Destination> destinations;
  destinations.reserve(copies.size());
  for (const auto [rank, count] : copies) destinations.push_back({rank, count});
  if (RemoteQueue* const remote = as_remote(queue))
    return remote->submit(QueueCommand::send, encode_endpoint(from) + encoded(boxes, destinations),
                          parcel);
  do_here(
      [=, this, &queue](std::uint64_t by, Endpoint source) {
        transfer_agent_.send(queue, source, boxes, destinations, advanced(parcel, by));
      },
      from);
}

void Dispatcher::receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes, Parcel parcel) {
  if (auto direct = direct_.extract({parcel, rank_of(to)}))
    return start_direct(queue, false, to, std::move(direct.mapped().messages),
                        direct.mapped().source, parcel);
  const Roster& roster = hub_.link().roster();
  invariant(!roster.is_lost(rank_of(to)) || roster.is_interrupted(), "no data goes to a lost rank");
  note_delivery(queue, bytes_of(boxes));
  if (RemoteQueue* const remote = as_remote(queue))
    return remote->submit(QueueCommand::receive, encode_endpoint(to) + encoded(boxes), parcel);
  do_here([=, this, &queue](std::uint64_t by, Endpoint) {
    transfer_agent_.receive(queue, to, boxes, advanced(parcel, by));
  });
}

Parcel Dispatcher::send_changes(Queue& queue, const Changes& changes, int rank) {
  const Parcel parcel = hub_.link().new_parcel();
  senders_.insert(&queue);
  if (RemoteQueue* const remote = as_remote(queue))
    remote->submit(QueueCommand::send_changes, encode_changes(changes) + encoded(rank), parcel);
  else
    do_here([=, this, &queue](std::uint64_t by, Endpoint) {
      transfer_agent_.send_changes(queue, changes, rank, advanced(parcel, by));
    });
  return parcel;
}

void Dispatcher::receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                                 std::atomic<Offset>& arrived) {
  note_delivery(queue, changes.layout().bytes());
  hub_.count_merges_in(arrived);
  if (RemoteQueue* const remote = as_remote(queue))
    return remote->submit(QueueCommand::receive_changes, encode_changes(changes), parcel);
  do_here([=, this, &queue, &arrived](std::uint64_t by, Endpoint) {
    transfer_agent_.receive_changes(queue, changes, advanced(parcel, by), arrived);
  });
}

Parcel Dispatcher::begin_reduction(const Changes& changes, std::span<const int> senders,
                                   int owner) {
  const Parcel parcel = hub_.link().new_parcel();
  const PatchShape shape{changes.rule, changes.layout()};
  std::vector<unsigned> contributions(hub_.link().size());
  for (const int rank : senders) ++contributions[rank];
  for (int rank = 1; rank < hub_.link().size(); ++rank)
    hub_.tell({rank}, QueueCommand::join_reduction,
              encoded(owner, shape.rule, shape.layout, contributions[rank]), parcel);
  do_here([=, this, own = contributions[0]](std::uint64_t by, Endpoint) {
    transfer_agent_.join_reduction(owner, shape, advanced(parcel, by), own);
  });
  return parcel;
}

void Dispatcher::contribute(Queue& queue, const Changes& changes, Parcel reduction,
                            std::atomic<Offset>& sent) {
  hub_.count_merges_in(sent);
  if (RemoteQueue* const remote = as_remote(queue))
    return remote->submit(QueueCommand::contribute, encode_changes(changes), reduction);
  do_here([=, this, &queue, &sent](std::uint64_t by, Endpoint) {
    transfer_agent_.contribute(queue, changes, advanced(reduction, by), sent);
  });
}

void Dispatcher::end_reduction(Queue& queue, const Changes& changes, Parcel reduction) {
  note_delivery(queue, changes.layout().bytes());
  if (RemoteQueue* const remote = as_remote(queue))
    return remote->submit(QueueCommand::end_reduction, encode_changes(changes), reduction);
  do_here([=, this, &queue](std::uint64_t by, Endpoint) {
    transfer_agent_.end_reduction(queue, changes, advanced(reduction, by));
  });
}

void Dispatcher::end_sends() {
  for (Queue* const queue : senders_) {
    if (RemoteQueue* const remote = as_remote(*queue))
      remote->submit(QueueCommand::end_sends);
    else
      do_here([this, queue](std::uint64_t, Endpoint) { transfer_agent_.end_sends(*queue); });
  }
  senders_.clear();
}

void Dispatcher::end_receives() {
  for (Queue* const queue : direct_queues_) {
    if (RemoteQueue* const remote = as_remote(*queue))
      remote->submit(QueueCommand::finish_direct);
    else
      do_here([this, queue](std::uint64_t, Endpoint) { transfer_agent_.finish_direct(*queue); });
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
  round_ = {.number = round_.number + 1};
  hub_.flush();
}

} // namespace mekong::cluster
