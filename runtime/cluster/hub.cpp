#include "runtime/cluster/hub.h"

#include "runtime/cluster/command_tree.h"
#include "runtime/cluster/remote_routine.h"

#include <cstdio>

namespace mekong::cluster {

struct Hub::RollCall final : JointFence {
  RollCall(Hub& hub, std::vector<RemoteFence> fences)
      : hub(hub), fences(std::move(fences)),
        silent_children(command_tree::children(0, hub.link_.size())) {}

  bool has_heard_all() {
    if (!has_finished) hub.read_notices();
    return has_finished;
  }
  bool reached() override {
    hub.link_.poll();
    return has_heard_all();
  }
  void wait() override {
    hub.link_.wait_until([this] { return has_heard_all(); }, is_program_thread);
  }

  Hub& hub;
  std::vector<RemoteFence> fences;
  int silent_children;
  int missing_notices = 0; ///< It is negative while they come before their count.
  std::atomic<bool> has_finished = false;
};

Hub::Hub(Link& link, CommandWriter& commands, FaultLatch& faults, std::vector<int> machines)
    : link_(link), commands_(commands), faults_(faults),
      network_(link, std::move(machines), [&](int rank, Parcel parcel) {
        commands.send_with(rank, header_of(DeviceCommand::answer_probes), encoded(parcel));
      }) {}

void Hub::tell(Target queue, QueueCommand command, std::string_view arguments, Parcel parcel,
               std::span<const Blank> blanks) {
  const CommandHeader header = header_of(command, queue.number, parcel);
  commands_.add(queue.rank, header, arguments);
  if (recording) recording->add(queue.rank, header, arguments, blanks);
}

void Hub::tell(Target device, DeviceCommand command, std::string_view arguments) {
  commands_.add(device.rank, header_of(command, device.number), arguments);
}

Parcel Hub::request(Target device, DeviceCommand command, std::string_view arguments) {
  const Parcel reply = link_.new_parcel();
  commands_.send_with(device.rank, header_of(command, device.number, reply), arguments);
  return reply;
}

void Hub::watch(Target queue, std::uint64_t ticket) {
  commands_.send_with(queue.rank, header_of(QueueCommand::watch, queue.number), encoded(ticket));
}

std::shared_ptr<JointFence> Hub::call_roll(std::vector<RemoteFence> fences) {
  const std::lock_guard lock(mutex_);
  for (const auto& [number, unfinished] : roll_calls_)
    if (unfinished->fences == fences) return unfinished;
  const std::uint64_t number = ++last_roll_call_;
  commands_.send_with(command_tree::everyone, header_of(DeviceCommand::roll_call),
                      encoded(number, last_finished_) + encode_fences(fences));
  return roll_calls_[number] = std::make_shared<RollCall>(*this, std::move(fences));
}

std::optional<Frame> Hub::results(Parcel request, int rank) {
  std::optional<Frame> frame;
  link_.wait_until([&] { return (frame = link_.try_take(request)) || is_lost({rank}); });
  if (!frame) return std::nullopt;
  const auto code = frame->read<cudaError_t>();
  if (code == cudaSuccess) return frame;
  std::string cause = frame->read_string();
  if (cause.empty() && code == cudaErrorMemoryAllocation) cause = "out of memory";
  throw Error(code, cause.empty() ? cause : text("on rank {}: {}", rank, cause));
}

Frame Hub::ask(Target device, DeviceCommand command, std::string_view arguments) {
  std::optional<Frame> frame = try_ask(device, command, arguments);
  if (!frame) throw Error(cudaErrorDevicesUnavailable, text("rank {} is lost", device.rank));
  return std::move(*frame);
}

const std::atomic<std::uint64_t>& Hub::progress_of(Target queue) {
  const std::lock_guard lock(mutex_);
  auto& of_rank = progress_[queue.rank];
  while (of_rank.size() <= queue.number) of_rank.emplace_back();
  return of_rank[queue.number];
}

void Hub::note_fault(cudaError_t fault, int rank) {
  if (fault != cudaSuccess) faults_.raise(fault, text("a device of rank {} has failed", rank));
}

void Hub::advance(RemoteFence fence) {
  std::atomic<std::uint64_t>& progress = progress_.at(fence.rank).at(fence.queue);
  if (fence.ticket > progress) progress = fence.ticket;
}

void Hub::add_to_roll_call(Answer answer, int children) {
  if (answer.merged_bytes > 0) *merged_.load() += answer.merged_bytes;
  RollCall& roll_call = *roll_calls_.at(answer.roll_call);
  roll_call.silent_children -= children;
  roll_call.missing_notices += answer.notices;
  if (roll_call.silent_children > 0 || roll_call.missing_notices != 0) return;
  for (const RemoteFence fence : roll_call.fences) advance(fence);
  roll_call.has_finished = true;
  last_finished_ = answer.roll_call;
  roll_calls_.erase(answer.roll_call);
}

void Hub::read_notices() {
  const std::lock_guard lock(mutex_);
  while (std::optional<Frame> frame = link_.try_take(channel::notices))
    switch (frame->read<Notice>()) {
    case Notice::output: {
      const std::string output = frame->read_string();
      std::fwrite(output.data(), 1, output.size(), stdout);
      break;
    }
    case Notice::reached: {
      const auto reached = frame->read<Reached>();
      read_stamps();
      note_fault(reached.fault, frame->source());
      if (reached.merged_bytes > 0) *merged_.load() += reached.merged_bytes;
      advance({frame->source(), unsigned(reached.queue), reached.ticket});
      break;
    }
    case Notice::answer:
      add_to_roll_call(frame->read<Answer>(), 1);
      break;
    case Notice::present:
      read_stamps();
      note_fault(frame->read<cudaError_t>(), frame->source());
      add_to_roll_call({.roll_call = frame->read<std::uint64_t>(), .notices = -1}, 0);
    }
}

void Hub::expect_stamp(Target queue, std::function<void(Instant)> note) {
  const std::lock_guard lock(notes_mutex_);
  notes_[{queue.rank, queue.number}].waiting.push_back(std::move(note));
}

std::function<void(Instant)> Hub::take_note(int rank, const Stamp& stamp) {
  const std::lock_guard lock(notes_mutex_);
  auto& [first, waiting] = notes_.at({rank, stamp.queue});
  std::function<void(Instant)> note = std::move(waiting.at(stamp.number - first));
  // Any before it were dropped after a fault.
  for (; first <= stamp.number; ++first) waiting.pop_front();
  return note;
}

void Hub::read_stamps() {
  const std::lock_guard lock(stamp_mutex_);
  while (std::optional<Frame> frame = link_.try_take(channel::stamps))
    for (const Stamp& stamp : frame->read_vector<Stamp>())
      take_note(frame->source(), stamp)(stamp.time - network_.clock_lead(frame->source()));
}

} // namespace mekong::cluster
