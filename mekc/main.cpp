#include "mekc/command_line/queries.h"
#include "mekc/planning/build.h"
#include "mekc/support/messages.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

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

/// nvcc's `--run` also takes a finished program, whose name it lets the shell unquote once more.
std::optional<std::string> finished_program(const Options& options) {
  if (options.goal != Goal::run || options.inputs.size() != 1 || options.dry_run ||
      options.inputs[0].kind != Input::Kind::object)
    return std::nullopt;
  const std::string path = llvm::StringRef(options.inputs[0].text).trim('"').str();
  const bool is_object = llvm::is_contained({".o", ".a", ".so"}, llvm::sys::path::extension(path));
  return !is_object && llvm::sys::fs::can_execute(path) ? std::optional(path) : std::nullopt;
}

void drive(const Words& arguments) {
  const Options options = parse_options(arguments);
  if (options.query != Query::none) return answer_query(options);
  if (const auto program = finished_program(options)) run_program(*program, options.run_arguments);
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
