#include "runtime/insight/report.h"

#include "runtime/devices/simulator.h"
#include "runtime/insight/documents.h"

#include <nlohmann/json.hpp>

namespace mekong {
namespace {

using insight::Json;

constexpr int report_version = 1;

Json reason_of(const KernelRecord& kernel) {
  std::string all;
  for (const std::string& reason : kernel.reasons) all += (all.empty() ? "" : "; ") + reason;
  return all.empty() ? Json() : Json(all);
}

} // namespace

void KernelRecord::add(const LaunchRequest& request, std::span<const SubLaunch> parts,
                       const std::string& reason) {
  const bool split = parts.size() > 1;
  ++launches;
  split_launches += split;
  if ((!split || !reason.empty()) && reasons.insert(reason).second)
    log(Topic::reasons, "'{}' runs {}: {}", name, split ? "on fewer devices at once" : "whole",
        reason);
  log(Topic::operations, "launch '{}' with grid {}x{}x{} and block {}x{}x{} in {} parts", name,
      request.grid[0], request.grid[1], request.grid[2], request.block[0], request.block[1],
      request.block[2], parts.size());
}

void KernelRecord::add_blocks(const LaunchRequest& request, std::span<const SubLaunch> parts) {
  for (const SubLaunch& part : parts) {
    const Partition blocks = parts.size() > 1 ? part.blocks : whole_grid(request.grid);
    blocks_per_device[device_index(part.device)] += block_count(blocks);
    log(Topic::partitions, "device {} runs blocks [{}, {}) x [{}, {}) x [{}, {})",
        device_index(part.device), blocks.first[0], blocks.end[0], blocks.first[1], blocks.end[1],
        blocks.first[2], blocks.end[2]);
  }
}

Report::Report(const Settings& settings, const Devices& devices)
    : evicted(devices.size()), simulator_(devices.front()->simulator()) {
  if (!settings.report_path.empty() || !settings.trace_path.empty())
    observer_ =
        std::make_unique<insight::Observer>(devices, !simulator_, !settings.trace_path.empty());
}

insight::ArrayRecord* Report::record_of(Allocation* allocation) {
  if (!allocation || !allocation->tracker) return nullptr;
  if (!allocation->record)
    allocation->record = &observer_->ledger().add_array(allocation->bounds.payload.size());
  return allocation->record;
}

void Report::observe_plan(const insight::PlannedLaunch& launch, Allocations allocations) {
  const Simulator::Pause pause(simulator_);
  arrays_.clear();
  if (launch.model)
    for (const SharedAllocation& allocation : allocations)
      arrays_.push_back({record_of(allocation.get()), allocation->bounds.payload});
  observer_->planned(launch, arrays_);
}

bool Report::repeat(const insight::Tally& tally) {
  const Simulator::Pause pause(simulator_);
  return observer_ && observer_->repeat(tally);
}

void Report::moved(const Transfer& transfer, Allocation& allocation) {
  if (observer_)
    observer_->count(Step::copy, record_of(&allocation), transfer.from.place, transfer.to.place,
                     transfer.bytes());
}

void Report::write_trace(std::ostream& out, const Devices& devices) const {
  if (observer_) insight::write_trace(out, *observer_, devices);
}

std::string Report::to_json(const Devices& devices, const Arena& arena,
                            const ManagedTotals& managed) const {
  // A prediction always asks for the report, but the run that it predicts does not.
  const Simulator::Pause pause(simulator_);
  Json json = {{"version", report_version}, {"devices", Json::array()}, {"kernels", Json::array()}};
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const DeviceTraits& traits = devices[i]->traits();
    json["devices"].push_back({{"kind", traits.kind == DeviceKind::cpu ? "cpu" : "gpu"},
                               {"rank", traits.rank},
                               {"peak_bytes", arena.peak_bytes(i) + managed.peak[i]},
                               {"managed_bytes", managed.peak[i]},
                               {"evicted_bytes", evicted[i]},
                               {"name", traits.label()}});
  }
  std::vector<const insight::Cause*> causes;
  for (const KernelRecord& kernel : kernels) {
    if (kernel.launches == 0) continue;
    json["kernels"].push_back({{"name", kernel.name},
                               {"launches", kernel.launches},
                               {"split_launches", kernel.split_launches},
                               {"blocks_per_device", kernel.blocks_per_device},
                               {"reason", reason_of(kernel)}});
    causes.push_back(kernel.cause);
  }
  json["bytes"] = {{"host_to_device", host_to_device},
                   {"device_to_host", device_to_host},
                   {"between_devices", between_devices + merged}};
  json["planning_seconds"] = std::chrono::duration<double>(planning_time).count();
  json["host_peak_bytes"] = host_peak_bytes;
  json["merged_bytes"] = merged.load();
  json["prefetched_bytes"] = managed.prefetched;
  json["remote_bytes"] = managed.remote;
  if (observer_) insight::add_findings(json, *observer_, causes);
  return insight::to_text(json, 1) + "\n";
}

} // namespace mekong
