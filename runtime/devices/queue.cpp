#include "runtime/devices/queue.h"

#include "runtime/support/error.h"

#include <algorithm>
#include <thread>

namespace mekong {
namespace {

[[noreturn]] void refuse_merge() { throw Error(cudaErrorNotSupported, "this device cannot merge"); }

template <class Iterator>
Iterator place_of(Fence fence, Iterator begin, Iterator end) {
  return std::partition_point(begin, end,
                              [&](Fence other) { return std::less<>()(other.queue, fence.queue); });
}

} // namespace

bool Frontier::add(Fence fence) {
  const auto at = place_of(fence, fences_.begin(), fences_.end());
  if (at == fences_.end() || at->queue != fence.queue) {
    fences_.insert(at, fence);
    return true;
  }
  if (at->ticket >= fence.ticket) return false;
  at->ticket = fence.ticket;
  return true;
}

void Frontier::add(const Frontier& other) {
  // Large frontiers mostly have the same queues, which then need no search.
  for (auto at = fences_.begin(); const Fence fence : other) {
    if (at == fences_.end() || at->queue != fence.queue) at = place_of(fence, at, fences_.end());
    if (at == fences_.end() || at->queue != fence.queue) at = fences_.insert(at, fence);
    at->ticket = std::max(at->ticket, fence.ticket);
    ++at;
  }
}

void Frontier::renew() {
  for (Fence& fence : fences_) fence = fence.queue->mark();
}

std::shared_ptr<JointFence> Frontier::ask_other_ranks() const {
  if (size() < 2) return nullptr;
  const auto remote = std::ranges::find_if(fences_, &Queue::is_remote, &Fence::queue);
  return remote == end() ? nullptr : remote->queue->ask_about(*this);
}

bool Frontier::reached() const {
  if (const auto joint = ask_other_ranks(); joint && !joint->reached()) return false;
  return std::all_of(begin(), end(),
                     [](Fence fence) { return fence.queue->reached(fence.ticket); });
}

void Frontier::wait() const {
  if (const auto joint = ask_other_ranks()) joint->wait();
  for (const Fence fence : fences_) fence.queue->wait(fence.ticket);
}

bool Frontier::reached_within(std::chrono::duration<double> patience) const {
  const Instant start = Instant::clock::now();
  while (!reached()) {
    const auto waited = Instant::clock::now() - start;
    if (waited > patience) return false;
    if (waited < std::chrono::microseconds(100))
      std::this_thread::yield();
    else
      std::this_thread::sleep_for(waited / 8);
  }
  return true;
}

void Frontier::drop_reached() {
  std::erase_if(fences_, [](Fence fence) { return fence.queue->reached(fence.ticket); });
}

void Frontier::restrict_to(std::span<Queue* const> queues) {
  Frontier kept;
  for (Queue* const queue : queues)
    if (const auto at = place_of({queue}, begin(), end()); at != end() && at->queue == queue)
      kept.add(*at);
  fences_.assign(kept.begin(), kept.end());
}

void Queue::stamp(std::function<void(Instant)> note) {
  call([note = std::move(note)] { note(std::chrono::steady_clock::now()); });
}

void Queue::fill_identity(const Changes&) { refuse_merge(); }
void Queue::pack_changes(const Changes&) { refuse_merge(); }
void Queue::apply_changes(const Changes&, std::atomic<Offset>&) { refuse_merge(); }

void Queue::await(const Frontier& frontier) {
  Frontier elsewhere;
  for (const Fence fence : frontier) {
    if (fence.queue == this || !awaited_.add(fence)) continue;
    if (fence.queue->is_remote() && !is_remote())
      elsewhere.add(fence);
    else
      await_foreign(fence);
  }
  if (const auto joint = elsewhere.ask_other_ranks()) return call([joint] { joint->wait(); });
  for (const Fence fence : elsewhere) await_foreign(fence);
}

} // namespace mekong
