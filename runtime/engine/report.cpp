#include "runtime/engine/report.h"

#include <nlohmann/json.hpp>

namespace mekong {
namespace {

using Json = nlohmann::ordered_json;

constexpr int report_version = 1;

Json reason_of(const KernelRecord& kernel) {
  std::string all;
  for (const std::string& reason : kernel.reasons) all += (all.empty() ? "" : "; ") + reason;
  return all.empty() ? Json() : Json(all);
}

} // namespace

std::string Report::to_json(const Devices& devices, const Arena& arena) const {
  Json json = {{"version", report_version}, {"devices", Json::array()}, {"kernels", Json::array()}};
  for (std::size_t i = 0; i < devices.size(); ++i) {
    const DeviceTraits& traits = devices[i]->traits();
    json["devices"].push_back({{"kind", traits.kind == DeviceKind::cpu ? "cpu" : "gpu"},
                               {"rank", traits.rank},
                               {"peak_bytes", arena.peak_bytes(i)}});
  }
  for (const KernelRecord& kernel : kernels)
    if (kernel.launches > 0)
      json["kernels"].push_back({{"name", kernel.name},
                                 {"launches", kernel.launches},
                                 {"split_launches", kernel.split_launches},
                                 {"blocks_per_device", kernel.blocks_per_device},
                                 {"reason", reason_of(kernel)}});
  json["bytes"] = {{"host_to_device", host_to_device},
                   {"device_to_host", device_to_host},
                   {"between_devices", between_devices + merged}};
  json["planning_seconds"] = std::chrono::duration<double>(planning_time).count();
  // A reason names a file, whose path need not be UTF-8.
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

} // namespace mekong
