#include "runtime/insight/output_file.h"

#include "runtime/support/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

namespace mekong::insight {
namespace {

/// The error that writing would meet, or zero. Leaves the path as it is.
int obstacle_at(const std::string& path) {
  // Only trying tells: permissions say nothing about root, or about file systems such as /proc.
  if (const int made = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL, 0666); made >= 0) {
    close(made);
    unlink(path.c_str());
    return 0;
  }
  if (errno != EEXIST) return errno;
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return EISDIR;
  // A link may name a file that is yet to be made.
  return access(path.c_str(), W_OK) == 0 || errno == ENOENT ? 0 : errno;
}

/// Keeps a signal from ending the process, whose own output may still lie in buffers.
class Ignoring {
public:
  explicit Ignoring(int signal) : signal_(signal) {
    struct sigaction ignore{};
    ignore.sa_handler = SIG_IGN;
    sigaction(signal, &ignore, &before_);
  }
  Ignoring(const Ignoring&) = delete;
  ~Ignoring() { sigaction(signal_, &before_, nullptr); }

private:
  int signal_;
  struct sigaction before_{};
};

} // namespace

OutputFile::OutputFile(const char* variable, std::string path)
    : variable_(variable), path_(std::move(path)) {
  if (path_.empty()) return;
  std::error_code error;
  const std::string absolute = std::filesystem::absolute(path_, error);
  if (const int obstacle = error ? error.value() : obstacle_at(absolute))
    warn(std::strerror(obstacle));
  else
    absolute_ = absolute;
}

void OutputFile::yield_to(const OutputFile& other) {
  if (!is_wanted() || !other.is_wanted()) return;
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::weakly_canonical(absolute_, ignored);
  if (file.empty() || std::filesystem::is_other(file, ignored) ||
      file != std::filesystem::weakly_canonical(other.absolute_, ignored))
    return;
  warn(text("{} names the same file", other.variable_));
  absolute_.clear();
}

void OutputFile::write(const std::function<void(std::ostream&)>& contents) const {
  if (!is_wanted()) return;
  const Ignoring closed_pipe(SIGPIPE), size_limit(SIGXFSZ);
  std::ofstream file(absolute_);
  if (file) {
    contents(file);
    file.close();
  }
  if (!file) warn(std::strerror(errno));
}

void OutputFile::warn(const std::string& cause) const {
  log(Topic::always, "warning: cannot write {} '{}': {}", variable_, path_, cause);
}

} // namespace mekong::insight
