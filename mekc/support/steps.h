// A build as data: steps, which files connect, and the running of them.
#pragma once

#include "mekc/support/words.h"

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace mekc {

class ScratchFolder;
struct Fallback;

struct Step {
  std::string phase;
  Words inputs, outputs;
  /// What to run or, with `body`, the equivalent to show. May be empty if there is a body.
  Words command;
  /// Work that mekc does itself. It runs in a process of its own, so only its files survive.
  std::function<void()> body;
  /// If set, the step's messages can also be read from this file once it has finished.
  std::string log;
  /// Shared by all the steps that it can stand in for.
  std::shared_ptr<const Fallback> fallback;
};

/// Another way to the output of the last of several steps. If it fails too, the first failure is
/// the one that is reported.
struct Fallback {
  Step step;
  Words phases; ///< Only a failure in one of these is a reason to try it.
  /// Called once it has succeeded, with the messages of the step that failed.
  std::function<void(const std::string&)> announce;
};

/// Each step comes after those whose outputs it reads.
using Steps = std::vector<Step>;

struct RunSettings {
  unsigned threads = 0; ///< Zero means one for each core.
  bool verbose = false;
  std::string time_table; ///< If set, a CSV file that gets a row for each step.
};

/// Runs independent steps at once, and prints each one's messages in one piece. The first to fail
/// stops the others unheard, as they would only repeat it; then this throws Failure.
void run_steps(const Steps& steps, ScratchFolder& scratch, const RunSettings& settings);

/// If a signal interrupted `run_steps`, ends the process with it. To be called after cleaning up.
void resume_interruption();

/// The first line that `command` prints, or nothing if it fails. For questions asked while
/// planning.
std::string ask(const Words& command);

void print_phases(const Steps& steps);
void print_commands(const Steps& steps);

} // namespace mekc
