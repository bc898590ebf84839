// Messages on standard error. Only log.cpp pays for compiling the formatter and the logger.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace mekong {

/// The value of MELOGLEVEL from which each topic is shown.
enum class Topic {
  always,
  devices,
  reasons,
  operations,
  transfers,
  regions,
  tracker,
  partitions,
  everything,
};

void set_log_level(Topic level);
bool logs(Topic topic);
void log_line(std::string_view line);
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

template <class... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... values) {
  return format_arguments(pattern, fmt::make_format_args(values...));
}

template <class... Args>
void log(Topic topic, fmt::format_string<Args...> pattern, Args&&... values) {
  if (logs(topic)) log_line(format_arguments(pattern, fmt::make_format_args(values...)));
}

} // namespace mekong
