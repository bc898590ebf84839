// A queue as one of the driver's streams. Where several devices work together, its calls are made
// by its device's submitter. Otherwise the caller makes them, unless the driver would block it or
// the work must follow something that happens on the host.
#pragma once

#include "runtime/devices/bundle.h"
#include "runtime/devices/gpu/collector.h"
#include "runtime/devices/gpu/gate.h"
#include "runtime/devices/gpu/merger.h"
#include "runtime/devices/gpu/moves.h"
#include "runtime/devices/gpu/pieces.h"
#include "runtime/devices/gpu/scanner.h"
#include "runtime/devices/gpu/staging.h"
#include "runtime/devices/gpu/stopwatch.h"
#include "runtime/devices/gpu/submitter.h"
#include "runtime/devices/gpu/timeline.h"

#include <map>

namespace mekong::gpu {

class GpuDevice;

class GpuQueue final : public Queue, public ScanningQueue, public BundlingQueue {
public:
  /// Without a `submitter` it has one of its own, for the work that cannot go straight on.
  GpuQueue(GpuDevice& device, StreamKind kind, Submitter* submitter = nullptr);
  ~GpuQueue() override;

  void launch(const GridLaunch& launch) override;
  void copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) override;
  void collect(std::span<const PeerCopy> copies) override;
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
  std::optional<std::vector<ValueScan::Bucket>> scan_values(const ValueScan& scan) override;
  std::unique_ptr<Bundle> bundle(std::span<const BundledStep> steps) override;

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
  void issue(const Work& work, Refusal refusal = Refusal::is_fault);
  bool must_defer();
  void defer_until_reached(std::uint64_t ticket);
  void make_room_for(std::size_t calls);
  void copy_pieces(std::span<const BoxCopy> pieces, const Route& route);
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
  std::optional<Scanner> scanner_;        ///< Likewise.
  std::optional<Collector> collector_;    ///< Likewise.
  std::atomic<bool> has_merger_ = false;
  std::atomic<std::uint64_t> marks_ = 0;
  bool has_unmarked_work_ = false;
  bool is_capturing_ = false; ///< Calls then only add to a graph, so none waits or is a fault.
  std::size_t calls_in_batch_ = 0;
  std::vector<std::uint64_t> batch_ends_; ///< Tickets of the batches that may be in the driver.
  std::optional<Gate> gate_;
  std::vector<BoxCopy> pieces_; ///< Of the latest copy or fill, kept for its storage.
  std::unique_ptr<Submitter> own_submitter_;
  Lane& lane_;
};

} // namespace mekong::gpu
