#include "runtime/cluster/hub.h"

#include <cstdio>

namespace mekong::cluster {

void post_command(Link& link, int rank, const CommandHeader& header, std::string_view arguments) {
  link.post(rank, channel::commands, encoded(header).append(arguments));
}

void Hub::tell(Target queue, QueueCommand command, std::string_view arguments) {
  post_command(link_, queue.rank, {true, static_cast<std::uint32_t>(command), queue.number},
               arguments);
}

void Hub::tell(Target device, DeviceCommand command, std::string_view arguments) {
  post_command(link_, device.rank, {false, static_cast<std::uint32_t>(command), device.number},
               arguments);
}

Parcel Hub::request(Target device, DeviceCommand command, std::string_view arguments) {
  const Parcel reply = link_.new_parcel();
  post_command(link_, device.rank,
               {false, static_cast<std::uint32_t>(command), device.number, reply}, arguments);
  link_.flush();
  return reply;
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
    if (reached.fault != cudaSuccess)
      faults_.raise(reached.fault, text("a device of rank {} has failed", frame->source()));
    if (reached.merged_bytes > 0) *merged_.load() += reached.merged_bytes;
    std::atomic<std::uint64_t>& progress = progress_[{frame->source(), reached.queue}];
    if (reached.ticket > progress) progress = reached.ticket;
  }
}

} // namespace mekong::cluster
