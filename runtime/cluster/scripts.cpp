#include "runtime/cluster/scripts.h"

#include "runtime/cluster/command_tree.h"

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
std::uint32_t Batch::place_value(Blank blank, std::string_view bytes) {
  for (const Blank& value : placed_)
    if (value.parameter == blank.parameter && values_.compare(value.at, value.size, bytes) == 0)
      return value.at;
  blank.at = values_.size();
  values_ += bytes;
  return placed_.emplace_back(blank).at;
}

void Batch::add(int rank, CommandHeader header, std::string_view arguments,
                std::span<const Blank> blanks) {
  if (header.parcel != Parcel{}) {
    if (first_parcel_ == Parcel{}) first_parcel_ = header.parcel;
    header.parcel = Parcel{distance(first_parcel_, header.parcel)};
  }
  auto& [insertions, commands] = scripts_[rank];
  encode(commands, header);
  encode(commands, arguments);
  const std::size_t start = commands.size() - arguments.size();
  for (const Blank& blank : blanks) {
    const std::uint32_t at = start + blank.at;
    insertions.push_back(
        {at, blank.size, place_value(blank, arguments.substr(blank.at, blank.size))});
    commands.replace(at, blank.size, blank.size, '\0');
  }
  bytes_ += sizeof header + arguments.size();
}

void Batch::renew(Parcel first, const void* const* arguments) {
  first_parcel_ = first;
  for (const auto [at, size, parameter, varies] : placed_)
    if (varies) values_.replace(at, size, static_cast<const char*>(arguments[parameter]), size);
}

void ScriptWriter::add(int rank, CommandHeader header, std::string_view arguments,
                       std::span<const Blank> blanks) {
  const std::lock_guard lock(mutex_);
  if (batch_.scripts_.empty()) begun_ = Instant::clock::now();
  batch_.add(rank, header, arguments, blanks);
  if (batch_.bytes_ > max_batch_bytes) post_scripts();
}

void ScriptWriter::post_lesson(Batch& batch) {
  if (batch.era_ == era_) return;
  if (known_.size() >= max_known || known_bytes_ > max_known_bytes) {
    link_.post_command(command_tree::everyone, encoded(Order::forget));
    known_.clear();
    known_bytes_ = 0;
    ++era_;
  }
  std::string all;
  for (const auto& [rank, script] : batch.scripts_)
    all += encoded(rank, script.insertions, script.commands);
  const auto [entry, is_new] = known_.try_emplace(std::move(all), known_.size());
  batch.era_ = era_;
  batch.number_ = entry->second;
  if (!is_new) return;
  known_bytes_ += entry->first.size();
  for (const auto& [rank, script] : batch.scripts_)
    link_.post_command(rank,
                       encoded(Order::learn, batch.number_, script.insertions, script.commands));
}

void ScriptWriter::post_cue(Batch& batch) {
  post_lesson(batch);
  const std::string cue = encoded(Order::replay, batch.number_, batch.first_parcel_, batch.values_);
  if (std::ssize(batch.scripts_) > command_tree::fan_out)
    return link_.post_command(command_tree::everyone, cue);
  for (const auto& [rank, script] : batch.scripts_) link_.post_command(rank, cue);
}

void ScriptWriter::post_scripts() {
  if (batch_.scripts_.empty()) return;
  post_cue(batch_);
  batch_ = Batch();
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

void ScriptWriter::send_with(Batch& batch) {
  const std::lock_guard lock(mutex_);
  post_scripts();
  post_cue(batch);
  link_.flush();
}

void ScriptWriter::teach(Batch& batch) {
  const std::lock_guard lock(mutex_);
  post_scripts();
  link_.flush();
  post_lesson(batch);
}

void ScriptWriter::send_if_overdue() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || batch_.scripts_.empty() || Instant::clock::now() - begun_ < max_batch_age) return;
  post_scripts();
  link_.flush();
}

void ScriptReader::read(Frame& frame, const Obey& obey) {
  const auto order = frame.read<Order>();
  if (order == Order::command) return obey(frame.read<CommandHeader>(), frame);
  if (order == Order::forget) return known_.clear();

  const auto number = frame.read<std::uint64_t>();
  if (order == Order::learn) {
    known_[number] = {frame.read_vector<Insertion>(), frame.read_string()};
    return;
  }
  const auto first_parcel = frame.read<Parcel>();
  const std::string values = frame.read_string();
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
