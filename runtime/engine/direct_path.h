// Runs the program on the home device as CUDA's own runtime would: memory is mapped when it is
// allocated, each call goes straight into its stream's queue, and nothing is tracked or planned.
// While it is on, every allocation is gathered (see address_space.h). It serves
//  - a single device, on which other code may also use the memory through the driver;
//  - a program that is too small to gain from more devices, or has turned out not to;
//  - the time during which a kernel may be waiting for the host or for another stream, since only
//    streams, and no data, may then order work behind it.
#pragma once

#include "runtime/engine/graph_bundler.h"
#include "runtime/engine/streams.h"
#include "runtime/execute/copier.h"
#include "runtime/launch/launcher.h"
#include "runtime/program/virtual_device.h"

namespace mekong {

class DirectPath {
public:
  DirectPath(const Settings& settings, const Devices& devices, AddressSpace& memory,
             Streams& streams, Launcher& launcher, Scheduler& scheduler, Report& report,
             VirtualDevice& virtual_device);

  bool is_on() const { return is_on_; }
  /// If so, no other device has had any work.
  bool has_always_been_on() const { return has_always_been_on_; }
  /// Whether a kernel has been launched that may never end unless the program lets it.
  bool has_run_waiting_kernel() const { return has_run_waiting_kernel_; }

  /// Whether nobody needs to see the launches one by one.
  bool takes_bundles() const;

  /// Maps and clears the allocations that are new, in the order of `stream` if there is one. If
  /// they do not fit, it turns itself off, or else throws cudaErrorMemoryAllocation.
  void adopt_allocations(Stream* stream = nullptr);

  /// Other code is about to use the GPU, and all allocations have been gathered for it.
  void note_outsider() { is_on_ = true; }

  /// Any allocation may have been written.
  void note_kernel() { has_run_kernel_ = true; }

  // These return false, and submit nothing, if the work has to be planned.

  bool try_launch(const LoadedKernel& kernel, const LaunchRequest& request, Stream& stream);
  bool try_launch(const BundledGraph& graph, Stream& stream);
  bool try_copy(const Located& target, const Located& source, const Shape& shape, Stream& stream);
  bool try_fill(const Located& target, std::uint8_t value, const Shape& shape, Stream& stream);

private:
  /// Whether it must stay on, whatever that costs. May wait a while for the answer to be no.
  bool is_needed();
  /// Turns it off if it is neither preferred nor needed. Returns whether it is on.
  bool stays_on();
  void turn_on(const std::string& cause, Stream& stream);
  bool may_wait_for_others(const LoadedKernel& kernel, const LaunchRequest& request);
  bool may_create_non_blocking_stream();
  /// Submits the launch unless it is time to plan. That may also come only after it.
  bool submit_if_brief(const LoadedKernel& kernel, const LaunchRequest& request, Queue& queue);
  void map(Allocation& allocation, Stream* stream);
  void submit(const LoadedKernel& kernel, const LaunchRequest& request, Queue& queue);
  const std::string& reason_for(const LoadedKernel& kernel, const LaunchRequest& request) const;

  const Settings& settings_;
  Device& home_;
  bool is_only_device_;
  AddressSpace& memory_;
  Streams& streams_;
  Launcher& launcher_;
  Scheduler& scheduler_;
  Report& report_;
  VirtualDevice& virtual_device_;

  bool is_preferred_, is_on_, has_always_been_on_ = is_on_;
  bool may_return_ = is_preferred_; ///< If plans turn out to gain nothing.
  bool has_run_kernel_ = false;
  Frontier waiting_kernels_;
  bool has_awaited_them_ = false, has_run_waiting_kernel_ = false;
  bool imports_stream_creation_ = false;
  std::uint64_t examined_loads_ = 0;
};

} // namespace mekong
