#include "runtime/cluster/remote_queue.h"

#include "runtime/cluster/command_tree.h"
#include "runtime/cluster/remote_device.h"
#include "runtime/cluster/remote_routine.h"
#include "runtime/devices/discovery.h"

#include <utility>

namespace mekong::cluster {
namespace {

/// The program may run between one and two times this many fences ahead of the queue.
constexpr std::uint64_t lead = 1024;

} // namespace

void RemoteQueue::submit(QueueCommand command, std::string_view arguments, Parcel parcel,
                         std::span<const Blank> blanks) {
  has_unmarked_work_ = true;
  hub_.tell(target_, command, arguments, parcel, blanks);
}

void RemoteQueue::submit(Target device, DeviceCommand command, std::string_view arguments) {
  has_unmarked_work_ = true;
  hub_.tell(device, command, arguments);
}

void RemoteQueue::launch(const GridLaunch& launch) {
  std::vector<Blank> blanks;
  const std::string arguments = encode_launch(launch, remote_address(*launch.function), blanks);
  submit(QueueCommand::launch, arguments, {}, blanks);
}

void RemoteQueue::copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  for (const Endpoint end : {from, to})
    if (!end.device || end.device->traits().rank != target_.rank)
      throw std::logic_error("a copy between ranks needs the communicator");
  submit(QueueCommand::copy, encode_endpoint(from) + encode_endpoint(to) + encoded(boxes));
}

void RemoteQueue::fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) {
  submit(QueueCommand::fill, encode_endpoint(target) + encoded(value, boxes));
}

void RemoteQueue::call(std::function<void()> function) {
  Frontier earlier;
  earlier.add(mark());
  relay().await(earlier);
  relay().call(std::move(function));
  await_relay();
}

void RemoteQueue::stamp(std::function<void(Instant)> note) {
  expect_stamp(std::move(note));
  submit(QueueCommand::stamp);
}

void RemoteQueue::fill_identity(const Changes& changes) {
  submit(QueueCommand::fill_identity, encode_changes(changes));
}

void RemoteQueue::pack_changes(const Changes& changes) {
  submit(QueueCommand::pack_changes, encode_changes(changes));
}

void RemoteQueue::apply_changes(const Changes& changes, std::atomic<Offset>& arrived) {
  hub_.count_merges_in(arrived);
  submit(QueueCommand::apply_changes, encode_changes(changes));
}

Fence RemoteQueue::mark() {
  if (!has_unmarked_work_) return {this, marks_};
  has_unmarked_work_ = false;
  hub_.tell(target_, QueueCommand::mark);
  ++marks_;
  if (hub_.recording) hub_.recording->add_mark(*this);
  if (marks_ % lead == 0) hold_back();
  return {this, marks_};
}

void RemoteQueue::count_marks(std::uint64_t count) {
  marks_ += count;
  if (marks_ % lead < count) hold_back();
}

void RemoteQueue::hold_back() {
  const std::uint64_t ticket = marks_ - marks_ % lead;
  // A program that keeps waiting for the queue needs no further news of it.
  if (progress_ + lead / 2 < ticket) watch(ticket);
  wait(ticket - lead);
}

void RemoteQueue::watch(std::uint64_t ticket) {
  const std::lock_guard lock(watching_);
  watched_.erase(watched_.begin(), watched_.upper_bound(progress_));
  if (!watched_.insert(ticket).second) return;
  hub_.watch(target_, ticket);
}

bool RemoteQueue::has_heard_of(std::uint64_t ticket) {
  if (progress_ >= ticket || hub_.is_lost(target_)) return true;
  watch(ticket);
  hub_.read_notices();
  return progress_ >= ticket;
}

bool RemoteQueue::reached(std::uint64_t ticket) {
  if (progress_ < ticket) hub_.link().poll();
  return has_heard_of(ticket);
}

void RemoteQueue::wait(std::uint64_t ticket) {
  hub_.link().wait_until([&] { return has_heard_of(ticket); }, Hub::is_program_thread);
}

std::shared_ptr<JointFence> RemoteQueue::ask_about(const Frontier& frontier) {
  const auto unknown = [](Fence fence) {
    auto* const queue = fence.queue->is_remote() ? static_cast<RemoteQueue*>(fence.queue) : nullptr;
    return queue && queue->progress_ < fence.ticket ? queue : nullptr;
  };
  std::vector<RemoteFence> fences;
  for (const Fence fence : frontier)
    if (const RemoteQueue* const queue = unknown(fence))
      fences.push_back({queue->target_.rank, queue->target_.number, fence.ticket});
  // A roll call takes a message to each child and back, and involves every rank.
  const int ranks = hub_.link().size();
  if (ranks > 2 && !hub_.link().expects_losses() &&
      std::ssize(fences) >= command_tree::children(0, ranks)) {
    std::ranges::sort(fences);
    return hub_.call_roll(std::move(fences));
  }
  for (const Fence fence : frontier)
    if (RemoteQueue* const queue = unknown(fence)) queue->watch(fence.ticket);
  return nullptr;
}

Queue& RemoteQueue::relay() {
  if (!relay_) relay_ = open_host_queue(hub_.faults());
  return *relay_;
}

void RemoteQueue::await_relay() {
  Link& link = hub_.link();
  const Parcel signal = link.new_parcel();
  relay().call([&link, signal, rank = target_.rank] {
    link.post(rank, signal, {});
    link.flush();
  });
  submit(QueueCommand::await_signal, {}, signal);
}

void RemoteQueue::await_foreign(Fence fence) {
  const auto* const other = dynamic_cast<const RemoteQueue*>(fence.queue);
  if (other && other->target_.rank == target_.rank)
    return submit(QueueCommand::await_fence,
                  encoded(other->target_.number, other->marks_ - fence.ticket));
  if (hub_.recording) hub_.recording->spoil();
  if (fence.queue->reached(fence.ticket)) return;
  Frontier awaited;
  awaited.add(fence);
  relay().await(awaited);
  await_relay();
}

} // namespace mekong::cluster
