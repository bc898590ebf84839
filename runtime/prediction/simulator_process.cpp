#include "runtime/prediction/simulator_process.h"

#include "runtime/support/error.h"
#include "runtime/support/log.h"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>

namespace mekong::prediction {

double simulate_so_far(std::string simulator, std::string job, std::string recording) {
  const std::string output = recording + ".json";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  char* const arguments[] = {simulator.data(), job.data(), recording.data(), nullptr};
  pid_t child = 0;
  if (posix_spawn(&child, simulator.c_str(), &actions, nullptr, arguments, environ) == 0)
    // The program may reap its children itself, so only the output tells of success.
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
  posix_spawn_file_actions_destroy(&actions);

  const auto outcome = nlohmann::json::parse(std::ifstream(output), nullptr, false);
  if (!outcome.contains("end_seconds"))
    throw Error(cudaErrorUnknown, text("'{}' has failed on the recording so far", simulator));
  return outcome.at("end_seconds");
}

} // namespace mekong::prediction
