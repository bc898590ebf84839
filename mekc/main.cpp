#include "mekc/build.h"
#include "mekc/messages.h"
#include "mekc/queries.h"

#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

namespace mekc {
namespace {

std::string kept_folder(const Options& options) {
  if (!options.keep) return "";
  return (options.keep_folder.empty() ? "." : options.keep_folder) + "/mekc-intermediates";
}

/// Returns the last file that it wrote, if any.
std::string build(const Options& options) {
  const Toolchain toolchain(options);
  if (options.running.verbose) print_settings(toolchain);
  if (options.running.verbose && options.inputs.empty()) return "";

  ScratchFolder scratch(kept_folder(options));
  const auto [steps, deliveries] = plan_build(toolchain, scratch);
  if (options.print_phases) print_phases(steps);
  if (options.dry_run) print_commands(steps);
  if (options.print_phases || options.dry_run) return "";

  for (const Delivery& delivery : deliveries) require_writable(delivery.to);
  run_steps(steps, scratch, options.running);
  for (const Delivery& delivery : deliveries) deliver(delivery.from, delivery.to);
  return deliveries.back().to;
}

[[noreturn]] void run_program(const std::string& program, const Words& arguments) {
  const Words command = Words{std::filesystem::absolute(program)} + arguments;
  std::vector<const char*> words = c_strings(command);
  words.push_back(nullptr);
  std::signal(SIGXFSZ, SIG_DFL);
  execv(words[0], const_cast<char* const*>(words.data()));
  throw Failure("cannot run '" + program + "': " + std::strerror(errno));
}

void drive(const Words& arguments) {
  const Options options = parse_options(arguments);
  if (options.query != Query::none) return answer_query(options);
  const std::string result = build(options);
  if (options.goal == Goal::run && !result.empty()) run_program(result, options.run_arguments);
}

} // namespace
} // namespace mekc

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN); // Writing past the limit then fails, and can be reported.
  const int status = mekc::report_failure([&] { mekc::drive({argv + 1, argv + argc}); });
  mekc::resume_interruption();
  return status;
}
