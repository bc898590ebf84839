// The observer's findings, as the report and the timeline state them. docs/reports.md has both.
#pragma once

#include "runtime/insight/observer.h"

#include <nlohmann/json_fwd.hpp>

#include <iosfwd>

namespace mekong::insight {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8, as names and paths may hold, become replacement characters.
std::string to_text(const Json& json, int indent = -1);

/// Adds to a report that already lists the devices, and a kernel for each of `kernels`.
void add_findings(Json& report, const Observer& observer, std::span<const Cause* const> kernels);

constexpr std::size_t max_trace_bytes = 64 << 20;
/// In the JSON form of Chrome's trace events, which Perfetto opens.
void write_trace(std::ostream& out, const Observer& observer, const Devices& devices);

} // namespace mekong::insight
