#include "runtime/cluster/hub.h"

#include "runtime/cluster/remote_routine.h"

#include <cstdio>

namespace mekong::cluster {

Hub::Hub(Link& link, ScriptWriter& scripts, FaultLatch& faults, std::vector<int> machines)
    : link_(link), scripts_(scripts), faults_(faults),
      network_(link, std::move(machines), [&](int rank, Parcel parcel) {
        scripts.send_with(rank, header_of(DeviceCommand::answer_probes), encoded(parcel));
      }) {}

void Hub::tell(Target queue, QueueCommand command, std::string_view arguments, Parcel parcel,
               std::span<const Blank> blanks) {
  const CommandHeader header = header_of(command, queue.number, parcel);
  scripts_.add(queue.rank, header, arguments, blanks);
  if (recording) recording->add(queue.rank, header, arguments, blanks);
}

void Hub::tell(Target device, DeviceCommand command, std::string_view arguments) {
  scripts_.add(device.rank, header_of(command, device.number), arguments);
}

Parcel Hub::request(Target device, DeviceCommand command, std::string_view arguments) {
  const Parcel reply = link_.new_parcel();
  scripts_.send_with(device.rank, header_of(command, device.number, reply), arguments);
  return reply;
}

void Hub::watch(Target queue, std::uint64_t ticket, bool is_last_work) {
  scripts_.send_with(queue.rank, header_of(QueueCommand::watch, queue.number),
                     encoded(ticket, is_last_work));
}

Frame Hub::results(Parcel request) {
  Frame frame = link_.take(request);
  const auto code = frame.read<cudaError_t>();
  if (code == cudaSuccess) return frame;
  std::string cause = frame.read_string();
  if (cause.empty() && code == cudaErrorMemoryAllocation) cause = "out of memory";
  throw Error(code, cause.empty() ? cause : text("on rank {}: {}", frame.source(), cause));
}

const std::atomic<std::uint64_t>& Hub::progress_of(Target queue) {
  const std::lock_guard lock(mutex_);
  return progress_[{queue.rank, queue.number}];
}

void Hub::read_notices() {
  const std::lock_guard lock(mutex_);
  while (std::optional<Frame> frame = link_.try_take(channel::notices)) {
    if (frame->read<Notice>() == Notice::output) {
      const std::string output = frame->read_string();
      std::fwrite(output.data(), 1, output.size(), stdout);
      continue;
    }
    const auto reached = frame->read<Reached>();
    read_stamps();
    if (reached.fault != cudaSuccess)
      faults_.raise(reached.fault, text("a device of rank {} has failed", frame->source()));
    if (reached.merged_bytes > 0) *merged_.load() += reached.merged_bytes;
    std::atomic<std::uint64_t>& progress = progress_[{frame->source(), reached.queue}];
    if (reached.ticket > progress) progress = reached.ticket;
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
