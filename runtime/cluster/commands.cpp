#include "runtime/cluster/commands.h"

#include "runtime/cluster/command_tree.h"

#include <utility>

namespace mekong::cluster {
namespace {

using namespace std::chrono_literals;

/// Starts each frame of `channel::commands`.
enum class Order : std::uint32_t { obey, learn, repeat, forget };

/// Batches of this size, or of this age, do not wait for the end of their plan.
constexpr std::size_t max_batch_bytes = 4 << 20;
constexpr auto max_batch_age = 5ms;

void obey_all(Frame& commands, const Cue* cue, const CommandReader::Obey& obey) {
  while (commands.size() > 0) {
    auto header = commands.read<CommandHeader>();
    Frame arguments(0, nullptr, commands.take(commands.read<std::size_t>()));
    if (cue && !cue->stamps && QueueCommand{header.command} == QueueCommand::stamp) continue;
    if (cue) header.parcel = advanced(cue->first, std::uint64_t(header.parcel));
    obey(header, arguments);
  }
}

} // namespace

void CommandWriter::add(int rank, const CommandHeader& header, std::string_view arguments) {
  const std::lock_guard lock(mutex_);
  if (batches_.empty()) begun_ = Instant::clock::now();
  batches_[rank] += encoded(header, arguments);
  bytes_ += sizeof header + arguments.size();
  if (bytes_ > max_batch_bytes) post_batches();
}

void CommandWriter::post_batches() {
  for (const auto& [rank, batch] : std::exchange(batches_, {}))
    link_.post_command(rank, encoded(Order::obey).append(batch));
  bytes_ = 0;
}

void CommandWriter::send() {
  const std::lock_guard lock(mutex_);
  post_batches();
  link_.flush();
}

void CommandWriter::send_with(int rank, const CommandHeader& header, std::string_view arguments) {
  const std::lock_guard lock(mutex_);
  post_batches();
  link_.post_command(rank, encoded(Order::obey, header, arguments));
  link_.flush();
}

void CommandWriter::send_if_overdue() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || batches_.empty() || Instant::clock::now() - begun_ < max_batch_age) return;
  post_batches();
  link_.flush();
}

std::uint64_t CommandWriter::teach(const Shares& shares) {
  send();
  const std::lock_guard lock(mutex_);
  if (!forgotten_.empty())
    link_.post_command(command_tree::everyone,
                       encoded(Order::forget, std::exchange(forgotten_, {})));
  ++routines_;
  for (const auto& [rank, share] : shares)
    link_.post_command(rank, encoded(Order::learn, routines_, share.insertions, share.commands));
  return routines_;
}

void CommandWriter::repeat(const Cue& cue, std::span<const int> ranks, std::string_view values) {
  const std::lock_guard lock(mutex_);
  post_batches();
  const std::string frame = encoded(Order::repeat, cue, values);
  if (std::ssize(ranks) > command_tree::fan_out)
    link_.post_command(command_tree::everyone, frame);
  else
    for (const int rank : ranks) link_.post_command(rank, frame);
  link_.flush();
}

void CommandWriter::forget(std::uint64_t routine) {
  const std::lock_guard lock(mutex_);
  forgotten_.push_back(routine);
}

void CommandReader::read(Frame& frame, const Obey& obey) {
  const auto order = frame.read<Order>();
  if (order == Order::obey) return obey_all(frame, nullptr, obey);
  if (order == Order::forget) {
    for (const std::uint64_t routine : frame.read_vector<std::uint64_t>()) routines_.erase(routine);
    return;
  }
  if (order == Order::learn) {
    const auto routine = frame.read<std::uint64_t>();
    routines_[routine] = {frame.read_vector<Insertion>(), frame.read_string()};
    return;
  }
  const auto cue = frame.read<Cue>();
  const auto found = routines_.find(cue.routine);
  // A broadcast also reaches ranks that have no part in it.
  if (found == routines_.end()) return;
  const std::string values = frame.read_string();
  auto& [insertions, commands] = found->second;
  for (const auto [at, size, from] : insertions) commands.replace(at, size, values, from, size);
  Frame repeated(0, nullptr, commands);
  obey_all(repeated, &cue, obey);
}

} // namespace mekong::cluster
