// Devices with a queue for every lane, which write all that an engine submits into one graph. So
// tests can ask about the order of work across operations, without measuring any time.
#pragma once

#include "runtime/graph/graph.h"
#include "tests/runtime/native_kernels.h"

#include <deque>
#include <mutex>

namespace mekong::test {

struct Trace {
  /// In the order of submission.
  std::vector<graph::Id> in(LaneKind lane, Place place = Place::home) const {
    std::vector<graph::Id> found;
    for (graph::Id id = 0; id < graph.instructions.size(); ++id)
      if (graph.instructions[id].lane == graph::Lane{place, lane}) found.push_back(id);
    return found;
  }

  graph::Graph graph;
  std::mutex mutex;
  Frontier waited_for; ///< By any thread of the host. All later work follows that.
};

/// Work is done at once. A ticket is one more than the position of an instruction.
class TracedQueue final : public Queue {
public:
  TracedQueue(Trace& trace, graph::Lane lane, Queue& real)
      : trace_(trace), lane_(lane), real_(real) {}

  void launch(const GridLaunch& launch) override {
    real_.launch(launch);
    finish(graph::Kind::kernel);
  }
  void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) override {
    real_.copy(from, to, boxes);
    finish(graph::Kind::copy);
  }
  void fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) override {
    real_.fill(target, value, boxes);
    finish(graph::Kind::fill);
  }
  void call(std::function<void()> function) override { function(); }

  Fence mark() override { return {this, ticket_}; }
  bool reached(std::uint64_t ticket) override {
    wait(ticket);
    return true;
  }
  void wait(std::uint64_t ticket) override {
    const std::lock_guard lock(trace_.mutex);
    trace_.waited_for.add({this, ticket});
  }

private:
  void await_foreign(Fence fence) override {
    if (dynamic_cast<TracedQueue*>(fence.queue))
      awaited_.add(fence);
    else
      fence.queue->wait(fence.ticket);
  }

  void finish(graph::Kind kind) {
    real_.wait(real_.mark().ticket);
    const std::lock_guard lock(trace_.mutex);
    awaited_.add(trace_.waited_for);
    std::vector<graph::Id>& predecessors = trace_.graph.predecessors;
    const auto first = static_cast<std::uint32_t>(predecessors.size());
    for (const Fence fence : awaited_)
      if (fence.ticket > 0) predecessors.push_back(fence.ticket - 1);
    const graph::Slice slice{first, static_cast<std::uint32_t>(predecessors.size() - first)};
    trace_.graph.instructions.push_back({.kind = kind, .lane = lane_, .predecessors = slice});
    ticket_ = trace_.graph.instructions.size();
  }

  Trace& trace_;
  graph::Lane lane_;
  Queue& real_;
  Frontier awaited_;
  std::uint64_t ticket_ = 0;
};

class TracedDevice final : public Device {
public:
  TracedDevice(Trace& trace, Place place, std::unique_ptr<Device> real) : real_(std::move(real)) {
    for (const LaneKind kind : lane_kinds)
      queues_.emplace_back(trace, graph::Lane{place, kind}, real_->compute_queue());
  }

  Queue& queue(LaneKind kind) override { return queues_[static_cast<std::size_t>(kind)]; }
  Queue& compute_queue() override { return queue(LaneKind::compute); }
  Queue& copy_queue() override { return queue(LaneKind::peer); }

  const DeviceTraits& traits() const override { return real_->traits(); }
  Address reserve(Offset bytes) override { return real_->reserve(bytes); }
  void back(ByteRange pages) override { real_->back(pages); }
  void release(ByteRange pages) override { real_->release(pages); }
  void* allocate_host(Offset bytes) override { return real_->allocate_host(bytes); }
  void free_host(void* memory) override { real_->free_host(memory); }
  std::unique_ptr<Module> load(const CodeImage& image) override { return real_->load(image); }

private:
  std::unique_ptr<Device> real_;
  std::deque<TracedQueue> queues_;
};

inline std::function<Devices(FaultLatch&)> traced_devices(Trace& trace, unsigned count) {
  return [&trace, count](FaultLatch& faults) {
    Devices devices = open_native_devices(count, 1, faults);
    for (std::size_t i = 0; i < count; ++i)
      devices[i] = std::make_unique<TracedDevice>(trace, device_place(i), std::move(devices[i]));
    return devices;
  };
}

} // namespace mekong::test
