#include "runtime/devices/gpu/staging.h"

#include "runtime/devices/gpu/moves.h"

namespace mekong::gpu {
namespace {

/// One fills while the other empties.
constexpr std::size_t slot_count = 2;
constexpr Offset piece_alignment = 16;

} // namespace

Staging::Staging(const Gpu& sender, const Stream& receiving)
    : receiving_(receiving), sending_(sender), started_(receiving.gpu()) {}

void Staging::copy(std::span<const BoxCopy> pieces) {
  // The source is ready, and the slots are empty, once the receiving stream has got this far.
  driver().cuEventRecord(started_, receiving_);
  for (std::size_t round = 0; !pieces.empty(); ++round) {
    if (round == slots_.size() && round < slot_count)
      slots_.emplace_back(sending_.gpu(), receiving_.gpu());
    const Slot& slot = slots_[round % slot_count];
    {
      const Current current(sending_.gpu());
      driver().cuStreamWaitEvent(sending_, round < slot_count ? started_ : slot.emptied, 0);
    }
    pieces = pieces.subspan(copy_through(slot, pieces));
    if (!pieces.empty()) driver().cuEventRecord(slot.emptied, receiving_);
  }
}

std::size_t Staging::copy_through(const Slot& slot, std::span<const BoxCopy> pieces) {
  std::vector<Layout> packed;
  Offset used = 0;
  for (const auto& [shape, from, to] : pieces) {
    if (used + shape.bytes() > slot_bytes) break;
    packed.push_back(
        {static_cast<Offset>(slot.memory.address()) + used, shape.width, shape.width * shape.rows});
    used += round_up(shape.bytes(), piece_alignment);
  }

  {
    const Current current(sending_.gpu());
    for (std::size_t i = 0; i < packed.size(); ++i)
      copy_piece({pieces[i].shape, pieces[i].from, packed[i]}, {.from = &sending_.gpu()}, sending_);
    driver().cuEventRecord(slot.filled, sending_);
  }
  driver().cuStreamWaitEvent(receiving_, slot.filled, 0);
  for (std::size_t i = 0; i < packed.size(); ++i)
    copy_piece({pieces[i].shape, packed[i], pieces[i].to}, {.to = &receiving_.gpu()}, receiving_);
  return packed.size();
}

} // namespace mekong::gpu
