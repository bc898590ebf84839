#include "runtime/support/settings.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <set>
#include <stdexcept>

namespace mekong {
namespace {

constexpr unsigned max_devices = 4096;
constexpr double min_memory = 64 << 10, max_memory = 1LL << 50;

std::string trimmed(std::string_view value) {
  const std::size_t first = value.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return std::string(value.substr(first, value.find_last_not_of(" \t") + 1 - first));
}

std::vector<std::string> items_of(std::string_view list) {
  std::vector<std::string> items;
  for (std::size_t at = 0; at <= list.size();) {
    const std::size_t end = std::min(list.find(',', at), list.size());
    items.push_back(trimmed(list.substr(at, end - at)));
    at = end + 1;
  }
  return items;
}

std::optional<unsigned> number_in(std::string_view digits, unsigned lowest, unsigned highest) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end() || value < lowest || value > highest) return {};
  return value;
}

bool read_devices(const std::string& value, Settings& settings) {
  unsigned total = 0;
  for (const std::string& item : items_of(value)) {
    const std::size_t colon = item.find(':');
    const std::string kind = item.substr(0, colon);
    if (kind != "cpu" && kind != "gpu") return false;
    DeviceRequest request{kind == "cpu" ? DeviceKind::cpu : DeviceKind::gpu, {}};
    if (colon != std::string::npos) {
      request.count = number_in(item.substr(colon + 1), 1, max_devices);
      if (!request.count) return false;
    }
    total += request.count.value_or(1);
    settings.devices.push_back(request);
  }
  return total <= max_devices;
}

bool read_split(const std::string& value, Settings& settings) {
  if (value == "always") settings.split = SplitMode::always;
  if (value == "never") settings.split = SplitMode::never;
  return value == "auto" || settings.split != SplitMode::by_cost;
}

bool read_cluster(const std::string& value, Settings& settings) {
  ClusterSettings& cluster = settings.cluster;
  cluster.off = value == "off";
  for (const std::string& item : items_of(value)) {
    bool* const option = item == "patient"        ? &cluster.patient
                         : item == "isolate"      ? &cluster.isolate
                         : item == "direct"       ? &cluster.direct
                         : item == "uncompressed" ? &cluster.uncompressed
                                                  : nullptr;
    if (!option) return cluster.off || value == "on";
    *option = true;
  }
  return true;
}

bool read_log_level(const std::string& value, Settings& settings) {
  const auto level = number_in(value, 0, static_cast<unsigned>(Topic::everything));
  if (level) settings.log_level = static_cast<Topic>(*level);
  return level.has_value();
}

bool read_debug(const std::string& value, Settings& settings) {
  for (std::string& item : items_of(value)) {
    for (char& letter : item) letter = std::tolower(static_cast<unsigned char>(letter));
    if (item == "notransfers")
      settings.no_transfers = true;
    else if (item == "nopatterns")
      settings.no_patterns = true;
    else if (item == "nopeers")
      settings.no_peers = true;
    else if (item == "check")
      settings.check = true;
    else
      return false;
  }
  return true;
}

bool read_memory(const std::string& value, Settings& settings) {
  double amount = 0;
  const char* const last = value.data() + value.size();
  const auto [end, error] = std::from_chars(value.data(), last, amount, std::chars_format::fixed);
  if (error != std::errc()) return false;
  std::string unit = trimmed({end, last});
  for (char& letter : unit) letter = std::toupper(static_cast<unsigned char>(letter));
  if (const std::size_t power = std::string_view("KMGT").find(unit[0]); power != unit.npos) {
    amount = std::ldexp(amount, 10 * (power + 1));
    unit.erase(0, unit.ends_with("IB") ? 2 : 1);
  }
  if (!(unit.empty() || unit == "B") || !(amount >= min_memory && amount <= max_memory))
    return false;
  settings.memory_cap = amount;
  return true;
}

std::string models_path(const Environment& environment) {
  const auto value_of = [&](const char* name) -> std::string {
    const char* const value = environment(name);
    return value ? value : "";
  };
  if (const std::string path = value_of("MEMODELS"); !path.empty())
    return path == "off" ? "" : path;
  std::string cache = value_of("XDG_CACHE_HOME");
  if (const std::string home = value_of("HOME"); !cache.starts_with('/'))
    cache = home.empty() ? "" : home + "/.cache";
  return cache.empty() ? ""
                       : text("{}/mekc/performance/{}.json", cache, program_invocation_short_name);
}

/// As in CUDA, an invalid item ends the list, and a repeated one hides every device.
unsigned count_visible(std::string_view list) {
  std::set<std::string> seen;
  for (std::string& item : items_of(list)) {
    if (!item.starts_with("GPU-") && !item.starts_with("MIG-")) {
      const auto index = number_in(item.substr(0, item.find_first_not_of("0123456789")), 0, ~0U);
      if (!index) break;
      item = std::to_string(*index);
    }
    if (!seen.insert(item).second) return 0;
  }
  return std::min<std::size_t>(seen.size(), max_devices);
}

bool read_verify(const std::string& value, Settings& settings) {
  settings.verify = value == "on";
  return settings.verify || value == "off";
}

struct Variable {
  const char* name;
  bool (*read)(const std::string& value, Settings& settings);
  const char* accepts;
};

constexpr Variable variables[] = {
    {"MEDEVICES", read_devices, "a comma list of gpu, cpu, gpu:N and cpu:N, for 1 to 4096 devices"},
    {"MESPLIT", read_split, "auto, always or never"},
    {"MEMEMORY", read_memory, "a size from 64K to 1024T, such as 512M or 40G"},
    {"MECLUSTER", read_cluster,
     "on, off, or a comma list of patient, isolate, direct and uncompressed"},
    {"MELOGLEVEL", read_log_level, "a number from 0 to 8"},
    {"MEDEBUG", read_debug, "a comma list of check, nopeers, notransfers and nopatterns"},
    {"MEVERIFY", read_verify, "on or off"},
};

} // namespace

Settings read_settings(const Environment& environment) {
  Settings settings;
  for (const Variable& variable : variables) {
    const char* value = environment(variable.name);
    if (value && *value && !variable.read(trimmed(value), settings))
      throw std::invalid_argument(
          text("{} is '{}', but must be {}", variable.name, value, variable.accepts));
  }
  if (const char* list = environment("CUDA_VISIBLE_DEVICES"))
    settings.visible_devices = count_visible(list);
  if (const char* path = environment("MEREPORT")) settings.report_path = path;
  if (const char* path = environment("METRACE")) settings.trace_path = path;
  if (const char* path = environment("MECHECKPOINTS")) settings.checkpoint_folder = path;
  if (const char* path = environment("MEPREDICT")) settings.prediction_job = path;
  settings.models_path = models_path(environment);
  return settings;
}

} // namespace mekong
