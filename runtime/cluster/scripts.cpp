#include "runtime/cluster/scripts.h"

#include "runtime/cluster/trees.h"

namespace mekong::cluster {
namespace {

using namespace std::chrono_literals;

/// Starts each frame of `channel::commands`.
enum class Order : std::uint32_t { command, learn, replay, forget };

/// Beyond either of these, all ranks start afresh.
constexpr std::size_t max_known = 1024, max_known_bytes = 32 << 20;
/// A batch of this size, or of this age, does not wait for the end of its plan.
constexpr std::size_t max_batch_bytes = 4 << 20;
constexpr auto max_batch_age = 5ms;

} // namespace

/// The parts of a launch share their values, so these do not grow with the number of ranks.
std::uint32_t ScriptWriter::place_value(std::size_t ordinal, std::string_view bytes) {
  for (const Value& value : placed_)
    if (value.ordinal == ordinal && values_.compare(value.from, value.size, bytes) == 0)
      return value.from;
  placed_.push_back({ordinal, std::uint32_t(values_.size()), std::uint32_t(bytes.size())});
  values_ += bytes;
  return placed_.back().from;
}

void ScriptWriter::add(int rank, CommandHeader header, std::string_view arguments,
                       std::span<const Blank> blanks) {
  const std::lock_guard lock(mutex_);
  if (scripts_.empty()) begun_ = Instant::clock::now();
  if (header.parcel != Parcel{}) {
    if (first_parcel_ == Parcel{}) first_parcel_ = header.parcel;
    header.parcel = Parcel{distance(first_parcel_, header.parcel)};
  }
  auto& [insertions, commands] = scripts_[rank];
  encode(commands, header);
  encode(commands, arguments);
  const std::size_t start = commands.size() - arguments.size();
  for (std::size_t i = 0; i < blanks.size(); ++i) {
    const auto [at, size] = blanks[i];
    insertions.push_back(
        {std::uint32_t(start + at), size, place_value(i, arguments.substr(at, size))});
    commands.replace(start + at, size, size, '\0');
  }
  bytes_ += sizeof header + arguments.size();
  if (bytes_ > max_batch_bytes) post_scripts();
}

void ScriptWriter::post_scripts() {
  if (scripts_.empty()) return;
  if (known_.size() >= max_known || known_bytes_ > max_known_bytes) {
    link_.post_command(command_tree::everyone, encoded(Order::forget));
    known_.clear();
    known_bytes_ = 0;
  }
  std::string all;
  for (const auto& [rank, script] : scripts_)
    all += encoded(rank, script.insertions, script.commands);
  const auto [entry, is_new] = known_.try_emplace(std::move(all), known_.size());
  const std::string cue =
      encoded(is_new ? Order::learn : Order::replay, entry->second, first_parcel_, values_);
  if (is_new) known_bytes_ += entry->first.size();

  if (!is_new && std::ssize(scripts_) > command_tree::fan_out)
    link_.post_command(command_tree::everyone, cue);
  else
    for (const auto& [rank, script] : scripts_)
      link_.post_command(rank, is_new ? cue + encoded(script.insertions, script.commands) : cue);
  scripts_.clear();
  bytes_ = 0;
  first_parcel_ = {};
  values_.clear();
  placed_.clear();
}

void ScriptWriter::send() {
  const std::lock_guard lock(mutex_);
  post_scripts();
  link_.flush();
}

void ScriptWriter::send_with(int rank, const CommandHeader& header, std::string_view arguments) {
  const std::lock_guard lock(mutex_);
  post_scripts();
  link_.post_command(rank, encoded(Order::command, header).append(arguments));
  link_.flush();
}

void ScriptWriter::send_if_overdue() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || scripts_.empty() || Instant::clock::now() - begun_ < max_batch_age) return;
  post_scripts();
  link_.flush();
}

void ScriptReader::read(Frame& frame, const Obey& obey) {
  const auto order = frame.read<Order>();
  if (order == Order::command) return obey(frame.read<CommandHeader>(), frame);
  if (order == Order::forget) return known_.clear();

  const auto number = frame.read<std::uint64_t>();
  const auto first_parcel = frame.read<Parcel>();
  const std::string values = frame.read_string();
  if (order == Order::learn) known_[number] = {frame.read_vector<Insertion>(), frame.read_string()};
  const auto found = known_.find(number);
  // A broadcast also reaches ranks that have no part in it.
  if (found == known_.end()) return;

  auto& [insertions, commands] = found->second;
  for (const auto [at, size, from] : insertions) commands.replace(at, size, values, from, size);
  for (Frame rest(0, nullptr, commands); rest.size() > 0;) {
    auto header = rest.read<CommandHeader>();
    if (header.is_for_queue) header.parcel = advanced(first_parcel, std::uint64_t(header.parcel));
    Frame arguments(0, nullptr, rest.take(rest.read<std::size_t>()));
    obey(header, arguments);
  }
}

} // namespace mekong::cluster
