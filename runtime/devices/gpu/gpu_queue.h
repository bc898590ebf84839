// A queue as one of the driver's streams. Work goes straight to the driver from the thread that
// submits it, unless the driver would block that thread, or the work must follow something that
// happens on the host. It then waits in a backlog.
#pragma once

#include "runtime/devices/gpu/backlog.h"
#include "runtime/devices/gpu/gate.h"
#include "runtime/devices/gpu/merger.h"
#include "runtime/devices/gpu/moves.h"
#include "runtime/devices/gpu/pieces.h"
#include "runtime/devices/gpu/staging.h"
#include "runtime/devices/gpu/stopwatch.h"
#include "runtime/devices/gpu/timeline.h"

#include <map>

namespace mekong::gpu {

class GpuDevice;

class GpuQueue final : public Queue {
public:
  GpuQueue(GpuDevice& device, StreamKind kind);
  ~GpuQueue() override;

  void launch(const GridLaunch& launch) override;
  void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) override;
  void fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) override;
  void call(std::function<void()> function) override;
  void stamp(std::function<void(Instant)> note) override;
  Fence mark() override;
  bool reached(std::uint64_t ticket) override;
  void wait(std::uint64_t ticket) override;

  bool can_merge() const override { return true; }
  void fill_identity(const Changes& changes) override;
  void pack_changes(const Changes& changes) override;
  void apply_changes(const Changes& changes, std::atomic<Offset>& arrived) override;

  CUstream stream() const { return stream_; }
  /// Whether all work has finished, that of others in the same stream included.
  bool is_idle();
  /// Submits some `calls` of the driver. `work` is given the stream, with its context current.
  void submit(std::function<void(CUstream)> work, std::size_t calls);
  /// Runs `work` on this thread, once everything earlier is in the stream.
  void submit_here(const std::function<void()>& work);

private:
  /// What becomes of an error that leaves the GPU usable. Unless the caller can tell the program
  /// that nothing has happened, results would be wrong, so it counts as a fault.
  enum class Refusal { is_fault, is_thrown };

  void await_foreign(Fence fence) override;
  template <class Work>
  void issue(const Work& work, Refusal refusal);
  template <class Work>
  void submit_in_order(Work work, Refusal refusal = Refusal::is_fault);
  template <class Work>
  void defer(Work work);
  void defer_until_idle();
  bool must_defer();
  void make_room_for(std::size_t calls);
  void prepare_for_pageable_memory(bool belongs_to_device);
  void await_host(Fence fence);
  template <class Step>
  void submit_merge_step(const Changes& changes, Step step);

  GpuDevice& device_;
  Machine& machine_;
  Stream stream_;
  Timeline timeline_;
  Stopwatch stopwatch_{machine_, stream_};
  std::map<const Gpu*, Staging> staging_; ///< By sender.
  std::optional<Merger> merger_;          ///< Loaded on first use.
  std::atomic<bool> has_merger_ = false;
  std::atomic<std::uint64_t> marks_ = 0;
  bool has_unmarked_work_ = false;
  std::size_t calls_in_batch_ = 0;
  std::deque<std::uint64_t> batch_ends_; ///< Tickets of the batches that may be in the driver.
  std::optional<Gate> gate_;
  Backlog backlog_;
};

} // namespace mekong::gpu
