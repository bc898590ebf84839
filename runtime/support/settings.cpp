#include "runtime/support/settings.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>
#include <stdexcept>

namespace mekong {
namespace {

constexpr unsigned max_devices = 4096;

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
  if (value == "off") settings.cluster = ClusterMode::off;
  if (value == "patient") settings.cluster = ClusterMode::patient;
  return value == "on" || settings.cluster != ClusterMode::on;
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
    else if (item == "check")
      settings.check = true;
    else
      return false;
  }
  return true;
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

struct Variable {
  const char* name;
  bool (*read)(const std::string& value, Settings& settings);
  const char* accepts;
};

constexpr Variable variables[] = {
    {"MEDEVICES", read_devices, "a comma list of gpu, cpu, gpu:N and cpu:N, for 1 to 4096 devices"},
    {"MESPLIT", read_split, "auto, always or never"},
    {"MECLUSTER", read_cluster, "on, off or patient"},
    {"MELOGLEVEL", read_log_level, "a number from 0 to 8"},
    {"MEDEBUG", read_debug, "a comma list of check, notransfers and nopatterns"},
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
  return settings;
}

} // namespace mekong
