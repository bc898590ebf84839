#include "runtime/support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

namespace mekong {
namespace {

Topic shown = Topic::always;

spdlog::logger& logger() {
  // Never destroyed: static destructors of the program may still call into the runtime.
  static auto* const instance = [] {
    auto* made = new spdlog::logger("mekong", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%n: %v");
    return made;
  }();
  return *instance;
}

} // namespace

void set_log_level(Topic level) { shown = level; }

bool logs(Topic topic) { return topic <= shown; }

void log_line(std::string_view line) {
  logger().log(spdlog::level::info, spdlog::string_view_t(line.data(), line.size()));
}

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

} // namespace mekong
