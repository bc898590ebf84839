#include "runtime/insight/documents.h"

#include <nlohmann/json.hpp>

#include <numeric>

namespace mekong::insight {
namespace {

double seconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

Json json_of(Place place) {
  return place == Place::host ? Json("host") : Json(device_index(place));
}

Json json_of(const SourceLine& where) {
  return where.file.empty() ? Json() : Json{{"file", where.file}, {"line", where.line}};
}

Json json_of(const Outline& outline) {
  Json boxes = Json::array();
  for (const auto& [shape, layout] : outline.boxes)
    boxes.push_back({layout.offset, shape.width, shape.rows, layout.row_pitch, shape.slices,
                     layout.slice_pitch});
  return {{"bytes", outline.bytes}, {"boxes", std::move(boxes)}};
}

Json percentages(std::span<const std::int64_t> times, std::int64_t period, std::int64_t end) {
  Json all = Json::array();
  for (std::int64_t i = 0; i * period < end; ++i) {
    const std::int64_t length = std::min(period, end - i * period);
    all.push_back(std::min<std::int64_t>((100 * times[i] + length / 2) / length, 100));
  }
  return all;
}

void add_times(Json& report, const Observer::Times& times) {
  report["seconds"] = seconds(times.end);
  report["period_seconds"] = seconds(times.devices.front().period);
  for (std::size_t i = 0; i < times.devices.size(); ++i) {
    const Activity& activity = times.devices[i];
    const std::int64_t kernels = std::reduce(activity.kernels.begin(), activity.kernels.end());
    const std::int64_t copies = std::reduce(activity.copies.begin(), activity.copies.end());
    Json& device = report["devices"][i];
    device["kernel_seconds"] = seconds(kernels);
    device["copy_seconds"] = seconds(copies);
    device["idle_seconds"] = seconds(std::max<std::int64_t>(times.end - kernels - copies, 0));
    device["kernel_percent"] = percentages(activity.kernels, activity.period, times.end);
    device["copy_percent"] = percentages(activity.copies, activity.period, times.end);
  }
}

/// Starts an entry with whose it is, and which array it is about.
Json entry_for(const Cause& cause, const Operand* operand,
               const std::map<const Cause*, std::size_t>& kernels) {
  const auto kernel = kernels.find(&cause);
  const bool is_named = operand && !operand->name.empty();
  return {{"cause", cause.name},
          {"kernel", kernel == kernels.end() ? Json() : Json(kernel->second)},
          {"array", operand ? Json(operand->array->index) : Json()},
          {"buffer", is_named ? Json(operand->name) : Json()},
          {"source", json_of(is_named ? operand->pattern.where : cause.where)}};
}

Json layout_of(const Operand& operand, Json entry) {
  const AccessPattern& pattern = operand.pattern;
  entry.update({{"launch", operand.distribution->launch},
                {"launches", operand.launches},
                {"irregular", pattern.irregular},
                {"element_bytes", pattern.element_bytes},
                {"row_bytes", pattern.row_bytes},
                {"shares", Json::array()}});
  for (const auto& [device, reads, writes, fetched] : operand.distribution->shares)
    entry["shares"].push_back({{"device", json_of(device)},
                               {"reads", json_of(reads)},
                               {"writes", json_of(writes)},
                               {"fetched", json_of(fetched)}});
  return entry;
}

} // namespace

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void add_findings(Json& report, const Observer& observer, std::span<const Cause* const> kernels) {
  const Observer::Times times = observer.times();
  add_times(report, times);

  std::map<const Cause*, std::size_t> kernel_index;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const Cause& cause = *kernels[i];
    kernel_index[&cause] = i;
    report["kernels"][i].update(
        {{"source", json_of(cause.where)},
         {"seconds_per_device", std::vector<double>(times.devices.size())},
         {"predicted_seconds", cause.predicted_seconds ? Json(*cause.predicted_seconds) : Json()}});
  }

  const Ledger& ledger = observer.ledger();
  Json arrays = Json::array(), traffic = Json::array(), layouts = Json::array();
  for (const ArrayRecord& array : ledger.arrays())
    arrays.push_back(
        {{"names", array.names}, {"bytes", array.bytes}, {"allocations", array.allocations}});
  for (const Work& work : ledger.works()) {
    if (work.step == Step::kernel && kernel_index.contains(work.cause))
      report["kernels"][kernel_index[work.cause]]["seconds_per_device"][device_index(work.to)] =
          seconds(work.nanoseconds);
    if (work.from == work.to) continue;
    traffic.push_back(entry_for(*work.cause, work.operand, kernel_index));
    traffic.back().update({{"kind", work.step == Step::merge ? "merge" : "copy"},
                           {"from", json_of(work.from)},
                           {"to", json_of(work.to)},
                           {"transfers", work.count},
                           {"bytes", work.amount},
                           {"seconds", seconds(work.nanoseconds)}});
  }
  for (const Operand& operand : ledger.operands())
    if (operand.distribution)
      layouts.push_back(layout_of(operand, entry_for(*operand.cause, &operand, kernel_index)));
  report["arrays"] = std::move(arrays);
  report["traffic"] = std::move(traffic);
  report["layouts"] = std::move(layouts);
}

} // namespace mekong::insight
