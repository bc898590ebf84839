#include "mekc/support/steps.h"

#include "mekc/support/files.h"
#include "mekc/support/messages.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/InterleavedRange.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/Threading.h>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>
#include <set>

namespace mekc {
namespace {

constexpr int interrupting_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
volatile std::sig_atomic_t interruption = 0;

void handle_interruptions(void (*handler)(int)) {
  for (const int signal : interrupting_signals) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action = {}; // Without SA_RESTART, so that waiting ends.
    action.sa_handler = handler;
    sigaction(signal, &action, nullptr);
  }
}

/// For each step, the earlier ones that it must wait for.
std::vector<std::set<std::size_t>> find_prerequisites(const Steps& steps) {
  std::map<std::string, std::size_t> producers;
  std::vector<std::set<std::size_t>> prerequisites(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    for (const std::string& input : steps[i].inputs)
      if (const auto found = producers.find(input); found != producers.end())
        prerequisites[i].insert(found->second);
    for (const std::string& output : steps[i].outputs) producers[output] = i;
  }
  return prerequisites;
}

std::string describe(const Step& step) {
  if (!step.command.empty()) return shell_line(step.command);
  return "# " + step.phase + ": " + shell_line(step.inputs) + " -> " + shell_line(step.outputs);
}

[[noreturn]] void perform(const Step& step, const std::string& log) {
  handle_interruptions(SIG_DFL);
  const int status = report_failure([&] {
    const int messages = open(log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (messages < 0 || dup2(messages, STDERR_FILENO) < 0)
      throw Failure("cannot write '" + log + "': " + std::strerror(errno));
    // What a step leaves when it is stopped then goes with the rest.
    setenv("TMPDIR", llvm::sys::path::parent_path(log).str().c_str(), /*overwrite=*/1);
    if (step.body) {
      llvm::sys::PrintStackTraceOnErrorSignal("mekc");
      std::signal(SIGXFSZ, SIG_IGN); // LLVM has just taken it for a crash.
      return step.body();
    }
    std::signal(SIGXFSZ, SIG_DFL); // Not every tool checks its writes.
    std::vector<const char*> arguments = c_strings(step.command);
    arguments.push_back(nullptr);
    execvp(arguments[0], const_cast<char* const*>(arguments.data()));
    throw Failure("cannot run '" + step.command[0] + "': " + std::strerror(errno));
  });
  llvm::outs().flush();
  std::fflush(nullptr);
  _exit(status);
}

double seconds(const timeval& time) { return time.tv_sec + time.tv_usec / 1e6; }

/// The steps that are running. Any that remain at the end are stopped.
class Workers {
public:
  struct Work {
    std::size_t step;
    std::string log;
    int status = 0; ///< As `wait` gives it.
    double cpu_seconds = 0;
  };

  ~Workers() {
    for (const auto& [process, work] : running_) kill(process, SIGTERM);
    for (const auto& [process, work] : running_) waitpid(process, nullptr, 0);
  }

  std::size_t count() const { return running_.size(); }

  void start(const Step& step, const Work& work) {
    llvm::outs().flush();
    const pid_t process = fork();
    if (process < 0) throw Failure(std::string("cannot start a process: ") + std::strerror(errno));
    if (process == 0) perform(step, work.log);
    running_[process] = work;
  }

  void stop_if(llvm::function_ref<bool(std::size_t step)> is_unwanted) {
    std::erase_if(running_, [&](const auto& entry) {
      if (!is_unwanted(entry.second.step)) return false;
      kill(entry.first, SIGTERM);
      waitpid(entry.first, nullptr, 0);
      return true;
    });
  }

  Work wait_for_any() {
    while (true) {
      int status = 0;
      rusage used{};
      const pid_t process = interruption ? -1 : wait4(-1, &status, 0, &used);
      if (interruption) throw Failure();
      if (auto finished = running_.extract(process))
        return {finished.mapped().step, finished.mapped().log, status,
                seconds(used.ru_utime) + seconds(used.ru_stime)};
      if (process < 0 && errno != EINTR)
        throw Failure(std::string("cannot wait for a step: ") + std::strerror(errno));
    }
  }

private:
  std::map<pid_t, Work> running_;
};

void report(const Step& step, const std::string& log, int status, const ScratchFolder& scratch) {
  // A step that cannot write its files may be unable to say so, or may die of it.
  if (status != 0) scratch.require_room();
  const std::string messages = read_file(log);
  const bool met_limit = (WIFSIGNALED(status) && WTERMSIG(status) == SIGXFSZ) ||
                         llvm::StringRef(messages).contains(std::strerror(EFBIG));
  if (met_limit && !about_file_size_limit().empty())
    throw Failure("phase '" + step.phase + "' cannot write its output: " + about_file_size_limit());
  llvm::errs() << messages;
  if (WIFSIGNALED(status))
    print_message("internal error",
                  "phase '" + step.phase + "' died: " + strsignal(WTERMSIG(status)));
  else if (status != 0 && messages.empty())
    print_message("error", "phase '" + step.phase + "' failed");
  if (status != 0) throw Failure();
}

/// Rows are: phase, output, seconds of processor time.
void record_time(const std::string& table, const Step& step, double cpu_seconds) {
  const llvm::StringRef output =
      step.outputs.empty() ? "" : llvm::sys::path::filename(step.outputs[0]);
  append_to_file(table, llvm::formatv("{0},{1},{2:f3}\n", step.phase, output, cpu_seconds).str());
}

class Runner {
public:
  Runner(const Steps& steps, ScratchFolder& scratch, const RunSettings& settings)
      : steps_(steps), scratch_(scratch), settings_(settings),
        waiting_for_(find_prerequisites(steps)), started_(steps.size()) {}

  void run() {
    for (start_ready_steps(); workers_.count() > 0; start_ready_steps())
      finish(workers_.wait_for_any());
  }

private:
  void start(const Step& step, std::size_t index) {
    if (settings_.verbose) llvm::errs() << "#$ " + describe(step) + "\n";
    workers_.start(step,
                   {index, step.log.empty() ? scratch_.new_file(step.phase, ".log") : step.log});
    started_[index] = true;
  }

  void start_ready_steps() {
    const unsigned limit = llvm::hardware_concurrency(settings_.threads).compute_thread_count();
    for (std::size_t i = 0; i < steps_.size() && workers_.count() < limit; ++i)
      if (!started_[i] && waiting_for_[i].empty()) start(steps_[i], i);
  }

  /// The fallback runs in the place of the last step that it stands in for.
  void fall_back(const Workers::Work& failed) {
    const Fallback* fallback = steps_[failed.step].fallback.get();
    const auto is_replaced = [&](std::size_t step) {
      return steps_[step].fallback.get() == fallback;
    };
    workers_.stop_if(is_replaced);
    std::size_t last = 0;
    for (std::size_t i = 0; i < steps_.size(); ++i)
      if (is_replaced(i)) started_[last = i] = true;
    failures_.emplace(fallback, failed);
    start(fallback->step, last);
  }

  void finish(const Workers::Work& work) {
    const Step* step = &steps_[work.step];
    if (const auto failed = failures_.find(step->fallback.get()); failed != failures_.end()) {
      const Workers::Work& first = failed->second;
      if (work.status != 0) report(steps_[first.step], first.log, first.status, scratch_);
      step->fallback->announce(read_file(first.log));
      step = &step->fallback->step;
    } else if (work.status != 0 && step->fallback &&
               llvm::is_contained(step->fallback->phases, step->phase)) {
      return fall_back(work);
    }
    report(*step, work.log, work.status, scratch_);
    if (!settings_.time_table.empty()) record_time(settings_.time_table, *step, work.cpu_seconds);
    for (std::set<std::size_t>& prerequisites : waiting_for_) prerequisites.erase(work.step);
  }

  const Steps& steps_;
  ScratchFolder& scratch_;
  const RunSettings& settings_;
  std::vector<std::set<std::size_t>> waiting_for_;
  std::vector<bool> started_;
  std::map<const Fallback*, Workers::Work> failures_; ///< What made each fallback start.
  Workers workers_;
};

} // namespace

void run_steps(const Steps& steps, ScratchFolder& scratch, const RunSettings& settings) {
  std::signal(SIGCHLD, SIG_DFL);
  handle_interruptions([](int signal) { interruption = signal; });
  Runner(steps, scratch, settings).run();
}

void resume_interruption() {
  handle_interruptions(SIG_DFL);
  if (interruption) std::raise(interruption);
}

std::string ask(const Words& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): each word is quoted.
  FILE* answer = popen((shell_line(command) + " 2>/dev/null").c_str(), "r");
  if (!answer) return "";
  char line[4096] = "";
  const bool answered = std::fgets(line, sizeof line, answer);
  return pclose(answer) == 0 && answered ? llvm::StringRef(line).trim().str() : "";
}

void print_phases(const Steps& steps) {
  const auto prerequisites = find_prerequisites(steps);
  const auto file_names = [](const Words& paths) {
    return llvm::join(
        llvm::map_range(paths,
                        [](llvm::StringRef path) { return llvm::sys::path::filename(path); }),
        " ");
  };
  for (const auto& [i, step] : llvm::enumerate(steps)) {
    llvm::errs() << i << ": " << step.phase << ", {" << llvm::interleaved(prerequisites[i]) << "}, "
                 << file_names(step.inputs) << " -> " << file_names(step.outputs) << "\n";
  }
}

void print_commands(const Steps& steps) {
  for (const Step& step : steps) llvm::errs() << describe(step) + "\n";
}

} // namespace mekc
