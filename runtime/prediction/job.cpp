#include "runtime/prediction/job.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>

namespace mekong::prediction {
namespace {

Job job_from(const nlohmann::json& json) {
  if (json.at("version") != format_version)
    throw std::runtime_error("mekc-predict and libmekong are of different versions");
  const auto link = [&](const std::string& name) {
    return LinkSpeed{json.value(name + ".seconds", 0.0),
                     json.value(name + ".bytes_per_second", 1.0)};
  };
  Job job{.name = json.at("name"),
          .simulator = json.at("simulator"),
          .has_gpus = json.at("device.kind") == "gpu",
          .has_peer_atomics = json.value("peer_link.atomics", false),
          .devices = json.at("devices"),
          .devices_per_node = json.at("node.devices"),
          .memory_bytes = json.at("device.memory_bytes"),
          .multiprocessors = json.at("device.multiprocessors"),
          .lanes = json.at("device.lanes"),
          .speed = {json.at("device.operations_per_second"), json.at("device.bytes_per_second"),
                    json.at("device.launch_seconds"), link("host_link"), link("peer_link"),
                    link("network")},
          .host_bytes_per_second = json.at("node.bytes_per_second"),
          .submit_seconds = json.at("node.submit_seconds"),
          .fence_seconds = json.at("node.fence_seconds"),
          .command_seconds = json.value("network.command_seconds", 0.0),
          .message_seconds = json.value("network.message_seconds", 0.0),
          .runs_kernels = json.at("runs_kernels"),
          .first_launches = json.at("first_launches"),
          .fills_results = json.at("fills_results"),
          .max_launches = json.at("max_launches"),
          .kernel_factors = json.at("kernel_factors")};
  if (job.devices < 1 || job.devices_per_node < 1) throw std::runtime_error("it has no device");
  return job;
}

} // namespace

double Job::work_seconds(const Operation& launch, bool is_beside_others) const {
  const double occupancy = is_beside_others ? 1 : std::min(1.0, launch.threads / lanes);
  const double remote = launch.remote_bytes > 0 ? speed.to_peer.time_for(launch.remote_bytes) : 0;
  return remote + std::max({launch.operations / (speed.operations_per_second * occupancy),
                            launch.bytes / speed.bytes_per_second,
                            launch.host_bytes / speed.to_host.bytes_per_second});
}

Job read_job(const std::string& path) {
  try {
    std::ifstream file(path);
    if (!file) throw std::runtime_error("it cannot be read");
    return job_from(nlohmann::json::parse(file));
  } catch (const std::exception& failure) {
    throw std::runtime_error("'" + path + "' is not a job of mekc-predict: " + failure.what());
  }
}

} // namespace mekong::prediction
