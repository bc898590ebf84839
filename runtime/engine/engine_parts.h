// What lies behind `Engine`, for the files that define its members.
#pragma once

#include "runtime/devices/discovery.h"
#include "runtime/devices/simulator.h"
#include "runtime/engine/dispatcher.h"
#include "runtime/engine/engine.h"
#include "runtime/program/virtual_device.h"

namespace mekong {

struct Engine::Parts {
  std::mutex& mutex;
  FaultLatch& faults;
  Settings settings;
  Devices devices;
  Simulator* simulator = devices.front()->simulator();
  std::unique_ptr<Queue> host_queue =
      simulator ? simulator->open_host_queue() : open_host_queue(faults);
  VirtualDevice virtual_device{devices, settings.memory_cap};
  Report report{settings, devices};
  AddressSpace memory{devices, settings.memory_cap, host_memory_bytes()};
  Executor executor{devices, *host_queue, memory, report, settings};
  Program program{settings, devices, memory, report};
  Scheduler scheduler{settings, devices};
  Pager pager{devices, memory, executor};
  CycleFinder cycles{scheduler, memory};
  Textures textures{devices, memory};
  Prefetcher prefetcher{devices, memory, executor, scheduler};
  Launcher launcher{settings,  program, memory, textures,   executor,
                    scheduler, pager,   cycles, prefetcher, faults};
  Copier copier{memory, executor, scheduler, pager};
  OrderedPool pool{memory};
  LookAhead look_ahead{settings, memory, textures, executor, pager, launcher};
  Surfaces surfaces{*devices.front(), memory, textures};
  Streams streams{devices, [this](const Queue& queue) { report.add_queue(queue, Place::home); }};
  DirectPath direct{settings, devices,   memory, streams,
                    launcher, scheduler, report, virtual_device};
  std::unique_ptr<Recovery> recovery = Recovery::open(
      settings, {devices, faults, *host_queue, memory, program, launcher, copier, direct});
  Dispatcher dispatcher{{mutex, faults, *devices.front(), *host_queue, report, memory, pool,
                         program, textures, surfaces, streams, direct, launcher, look_ahead, cycles,
                         copier, prefetcher, recovery.get()}};
  std::atomic<bool> is_abandoned = false; ///< The exit has given up on some work.

  /// Whether `cudaFree` and `cudaMalloc` go through the pool, so that launches keep their plans.
  bool recycles() const { return scheduler.weighs_costs() && !direct.is_on() && !settings.check; }

  /// Comes before something is destroyed that earlier work has used.
  void uncover() const {
    if (recovery) recovery->uncover();
  }

  /// Lets the direct path map a new allocation, and runs `undo` if that fails.
  template <class Undo>
  void adopt_or(Undo undo) {
    try {
      direct.adopt_allocations();
    } catch (const Error&) {
      undo();
      throw;
    }
  }

  /// The managed allocation that holds these bytes, and their offsets in it.
  std::pair<SharedAllocation, ByteRange> managed(const void* pointer, std::size_t bytes) const {
    SharedAllocation allocation = memory.find(reinterpret_cast<Address>(pointer));
    require(allocation && allocation->kind == MemoryKind::managed);
    const auto offset = static_cast<Offset>(reinterpret_cast<Address>(pointer) - allocation->base);
    const ByteRange payload = allocation->bounds.payload;
    require(offset >= payload.begin && offset < payload.end &&
            bytes <= static_cast<std::size_t>(payload.end - offset));
    return {allocation, {offset, offset + static_cast<Offset>(bytes)}};
  }

  /// The live allocation that starts at `pointer`, which the program may free.
  SharedAllocation owned(const void* pointer) const {
    SharedAllocation allocation = memory.find(reinterpret_cast<Address>(pointer));
    require(allocation && allocation->pointer() == reinterpret_cast<Address>(pointer) &&
            allocation->kind != MemoryKind::symbol && !memory.is_borrowed(*allocation) &&
            !allocation->is_retired);
    log(Topic::operations, "free {}", pointer);
    return allocation;
  }
};

} // namespace mekong
