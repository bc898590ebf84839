#include "runtime/policy/model_file.h"

#include "runtime/support/log.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace mekong {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "mekc performance model";
constexpr int format_version = 1;
constexpr std::uintmax_t max_file_bytes = 16 << 20;
/// No operation or byte takes a time outside of these.
constexpr double min_seconds = 1e-30, max_seconds = 1e3;
/// A smaller change decides nothing that matters, and is not worth a write.
constexpr double notable_ratio = 1.3;
/// The times of shorter launches change that much from run to run.
constexpr double min_notable_seconds = 20e-6;

double operations_of(int size) { return std::ldexp(1.0, 2 * size); }

Json json_of(const std::map<std::string, Samples>& series) {
  Json json = Json::object();
  for (const auto& [name, samples] : series)
    if (!samples.empty()) json[name] = samples.values();
  return json;
}

Json json_of(const PerformanceModel& model) {
  Json kernels = Json::object();
  for (const auto& [name, kernel] : model.kernels) {
    Json sizes = Json::array();
    for (const auto& [size, paces] : kernel.paces)
      sizes.push_back(
          {{"operations", operations_of(size)}, {"seconds_per_operation", json_of(paces)}});
    kernels[name] = {{"launches", kernel.launches},
                     {"hidden", kernel.is_hidden},
                     {"planning_seconds", kernel.planning.values()},
                     {"sizes", std::move(sizes)}};
  }
  return {{"format", format_name},
          {"version", format_version},
          {"kernels", std::move(kernels)},
          {"seconds_per_byte", json_of(model.links)}};
}

Samples samples_in(const Json& json) {
  Samples samples;
  for (const double seconds : json.get<std::vector<double>>()) {
    if (seconds < min_seconds || seconds > max_seconds)
      throw std::range_error(text("{} is no possible time", seconds));
    samples.add(seconds);
  }
  return samples;
}

std::map<std::string, Samples> series_in(const Json& json) {
  std::map<std::string, Samples> series;
  for (const auto& [name, values] : json.get_ref<const Json::object_t&>())
    if (Samples samples = samples_in(values); !samples.empty()) series[name] = std::move(samples);
  return series;
}

PerformanceModel model_in(const Json& json) {
  PerformanceModel model{.links = series_in(json.at("seconds_per_byte"))};
  for (const auto& [name, entry] : json.at("kernels").get_ref<const Json::object_t&>()) {
    KernelMeasurements& kernel = model.kernels[name];
    kernel.launches = entry.at("launches").get_ref<const Json::number_unsigned_t&>();
    kernel.is_hidden = entry.value("hidden", false);
    kernel.planning = samples_in(entry.at("planning_seconds"));
    for (const Json& size : entry.at("sizes").get_ref<const Json::array_t&>())
      kernel.paces[size_class(size.at("operations").get<double>())] =
          series_in(size.at("seconds_per_operation"));
  }
  return model;
}

bool has_news(const Samples& now, const Samples& then) {
  // Every run adds to a short series, or its median could never outvote a bad first measurement.
  return differ(now.median(), then.median(), notable_ratio) ||
         now.values().size() > then.values().size();
}

bool has_news(const KernelMeasurements& now, const KernelMeasurements& then);

template <class Key, class Value>
bool has_news(const std::map<Key, Value>& now, const std::map<Key, Value>& then) {
  return std::ranges::any_of(now, [&](const auto& entry) {
    const auto found = then.find(entry.first);
    return has_news(entry.second, found == then.end() ? Value{} : found->second);
  });
}

bool has_news(const KernelMeasurements& now, const KernelMeasurements& then) {
  auto paces = now.paces;
  for (auto& [size, of_kinds] : paces)
    std::erase_if(of_kinds, [&](const auto& entry) {
      return operations_of(size) * entry.second.median() < min_notable_seconds &&
             then.paces.contains(size);
    });
  return differ(now.launches, then.launches, notable_ratio) || has_news(paces, then.paces) ||
         has_news(now.planning, then.planning) || now.is_hidden != then.is_hidden;
}

void replace_file(const fs::path& path, const std::string& contents) {
  std::error_code ignored; // It shows in what follows.
  fs::create_directories(path.parent_path(), ignored);
  std::string temporary = path.string() + ".XXXXXX";
  const int file = mkstemp(temporary.data());
  if (file < 0) throw std::system_error(errno, std::generic_category());
  const bool written = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) == 0 && written && rename(temporary.c_str(), path.c_str()) == 0) return;
  const int cause = errno;
  unlink(temporary.c_str());
  throw std::system_error(cause, std::generic_category());
}

} // namespace

PerformanceModel ModelFile::load() {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (!fs::exists(status)) return {};
  const auto leave_alone = [&](std::string_view because) {
    log(Topic::always, "ignoring the performance model {}: {}", path_, because);
    path_.clear();
    return PerformanceModel{};
  };
  if (!fs::is_regular_file(status) || fs::file_size(path_, error) > max_file_bytes)
    return leave_alone("it is something else");
  if ((status.permissions() & fs::perms::owner_write) == fs::perms::none ||
      access(path_.c_str(), W_OK) != 0)
    return leave_alone("it is read-only");
  std::ifstream file(path_);
  if (!file) return leave_alone(std::strerror(errno));
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  if (!contents.empty() && contents.find(format_name) == std::string::npos)
    return leave_alone("it is something else; remove it to keep measurements there");

  try {
    const Json json = Json::parse(contents);
    if (const int version = json.at("version"); version != format_version)
      return leave_alone(
          text("it has version {}, and this release knows {}", version, format_version));
    return stored_ = model_in(json);
  } catch (const std::exception& damage) {
    log(Topic::always, "ignoring the performance model {}: it is damaged, and will be replaced",
        path_);
    log(Topic::devices, "{}", damage.what());
    is_damaged_ = true;
    return {};
  }
}

void ModelFile::save(const PerformanceModel& model) {
  if (path_.empty() || !(is_damaged_ || has_news(model.kernels, stored_.kernels) ||
                         has_news(model.links, stored_.links)))
    return;
  try {
    replace_file(path_, json_of(model).dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
    stored_ = model;
  } catch (const std::system_error& failure) {
    // A home that cannot be written is normal in containers and batch jobs.
    log(Topic::devices, "cannot keep the performance model {}: {}", path_, failure.what());
  }
}

} // namespace mekong
