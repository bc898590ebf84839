#include "runtime/devices/gpu/lane.h"

#include "runtime/devices/gpu/submitter.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

namespace mekong::gpu {
namespace {

using namespace std::chrono_literals;

/// How far the program may run ahead.
constexpr std::size_t max_commands = 4096;
/// Commands that do not advance for this long, for each that waits, may be held. Twice as many are
/// then allowed. Slow ones thus raise the limit only until the patience outlasts them.
constexpr auto patience = 25us;

/// Gives up the core, for longer as a wait drags on.
void pause_after(Instant::duration waited) {
  if (waited < 100us) return std::this_thread::yield();
  std::this_thread::sleep_for(std::min<Instant::duration>(waited / 8, 1ms));
}

} // namespace

void Command::keep(const GridLaunch& original) {
  const std::vector<unsigned>& sizes = original.function->traits().parameter_sizes;
  argument_bytes.resize(std::reduce(sizes.begin(), sizes.end()));
  arguments.clear();
  for (std::byte* place = argument_bytes.data(); const unsigned size : sizes) {
    std::memcpy(place, original.arguments[arguments.size()], size);
    arguments.push_back(std::exchange(place, place + size));
  }
  launch = original;
  launch.arguments = arguments.data();
}

void Lane::wait_until_empty() const {
  if (is_empty()) return;
  for (const Instant start = Instant::clock::now(); !is_empty();)
    pause_after(Instant::clock::now() - start);
}

void Lane::keep_within_limit() {
  if (is_empty()) raised_limit_ = 0;
  const std::size_t limit = std::max(max_commands, raised_limit_);
  if (pushed_ - popped_ < limit) return;
  for (const Instant start = Instant::clock::now(); pushed_ - popped_ >= limit;) {
    const auto waited = Instant::clock::now() - start;
    if (waited > limit * patience) {
      raised_limit_ = 2 * limit;
      return;
    }
    pause_after(waited);
  }
}

void Lane::push() {
  keep_within_limit();
  // The submitter follows this slot's link only after the command has been published.
  if (pushed_ - popped_ + 1 == slots_.size()) {
    Slot& added = slots_.emplace_back();
    added.next = std::exchange(back_->next, &added);
  }
  back_ = back_->next;
  ++pushed_;
  submitter_.wake();
}

bool Lane::advance(bool is_impatient) {
  if (!needs_attention()) return false;
  Command& command = front_->command;
  if (command.wait && submitter_.has_one_lane()) {
    command.wait(command);
  } else if (command.wait && !(command.is_due && command.is_due(command))) {
    if (command.is_due && !is_impatient) return false;
    is_with_helper_ = true;
    helper_.push([this, &command] {
      std::exchange(command.wait, nullptr)(command);
      is_with_helper_ = false;
      submitter_.wake();
    });
    return false;
  }
  if (command.run) command.run(command);
  command.wait = command.run = nullptr;
  command.is_due = nullptr;
  front_ = front_->next;
  ++popped_;
  return true;
}

} // namespace mekong::gpu
