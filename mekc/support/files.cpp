#include "mekc/support/files.h"

#include "mekc/support/messages.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>

namespace mekc {
namespace {

namespace fs = llvm::sys::fs;

void check_file(std::error_code error, const std::string& verb, const std::string& path) {
  if (error == std::errc::file_too_large && !about_file_size_limit().empty())
    throw Failure("cannot " + verb + " '" + path + "': " + about_file_size_limit());
  if (error) throw Failure("cannot " + verb + " '" + path + "': " + error.message());
}

std::error_code access_error(const std::string& path, int mode) {
  return {access(path.c_str(), mode) == 0 ? 0 : errno, std::generic_category()};
}

std::error_code folder_error(const std::string& path) {
  return fs::is_directory(path) ? std::make_error_code(std::errc::is_a_directory)
                                : std::error_code();
}

/// NVIDIA's tools split their arguments at these.
constexpr llvm::StringLiteral troublesome = ",=\"'\\ ";

/// A device or a pipe, which must be written to and never replaced.
bool is_stream(const std::string& path) {
  return path == "-" || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") ||
         (fs::exists(path) && !fs::is_regular_file(path));
}

std::error_code write_bytes(const std::string& path, llvm::StringRef contents,
                            fs::OpenFlags flags = fs::OF_None) {
  std::error_code error;
  llvm::raw_fd_ostream out(path, error, flags);
  if (error) return error;
  out << contents;
  out.flush();
  error = out.error();
  out.clear_error();
  return error;
}

} // namespace

std::string about_file_size_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return "";
  return "the file size limit (ulimit -f) is " + std::to_string(limit.rlim_cur) + " bytes";
}

std::string read_file(const std::string& path) {
  const auto buffer = llvm::MemoryBuffer::getFile(path);
  check_file(buffer.getError(), "read", path);
  return (*buffer)->getBuffer().str();
}

void write_file(const std::string& path, llvm::StringRef contents) {
  check_file(write_bytes(path, contents), "write", path);
}

void append_to_file(const std::string& path, llvm::StringRef contents) {
  check_file(write_bytes(path, contents, fs::OF_Append), "write", path);
}

void require_readable(const std::string& path) {
  check_file(access_error(path, R_OK), "read", path);
  check_file(folder_error(path), "read", path);
}

void require_writable(const std::string& path) {
  if (path == "-") return;
  check_file(folder_error(path), "write", path);
  const std::string folder = llvm::sys::path::parent_path(path).str();
  const std::string decides = is_stream(path) ? path : folder.empty() ? "." : folder + "/";
  check_file(access_error(decides, W_OK), "write", path);
}

void deliver(const std::string& from, const std::string& to) {
  const std::string contents = read_file(from);
  if (is_stream(to)) return write_file(to, contents);

  const std::string partial = to + ".tmp" + std::to_string(getpid());
  std::error_code error = write_bytes(partial, contents);
  if (const auto permissions = fs::getPermissions(from); permissions && !error)
    std::ignore = fs::setPermissions(partial, *permissions); // Some file systems have none.
  if (!error) error = fs::rename(partial, to);
  if (error) unlink(partial.c_str());
  check_file(error, "write", to);
}

ScratchFolder::ScratchFolder(const std::string& kept) : path_(kept), kept_(!kept.empty()) {
  if (kept_) {
    check_file(fs::create_directories(kept), "create", kept);
    return;
  }
  llvm::SmallString<128> pattern;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, pattern);
  const std::string parent(
      pattern.find_first_of(troublesome) == llvm::StringRef::npos ? pattern.str() : "/tmp");
  path_ = parent + "/mekc-XXXXXX";
  if (!mkdtemp(path_.data()))
    check_file({errno, std::generic_category()}, "create a temporary folder in", parent);
}

ScratchFolder::~ScratchFolder() {
  if (!kept_) std::ignore = fs::remove_directories(path_);
}

void ScratchFolder::require_room() const {
  // Tools remove what they could not finish, so a little room may have come free again.
  constexpr std::uint64_t least = 1 << 20;
  if (const auto space = fs::disk_space(path_); space && space->available < least)
    throw Failure("no space left in '" + llvm::sys::path::parent_path(path_).str() +
                  "' for temporary files; free some, or name another folder with TMPDIR");
}

std::string ScratchFolder::new_file(const std::string& stem, const std::string& suffix) {
  std::string plain = stem;
  for (char& c : plain)
    if (troublesome.contains(c)) c = '_';
  std::string name = plain + suffix;
  for (unsigned copy = 2; !names_.insert(name).second; ++copy)
    name = (plain + "-" + llvm::Twine(copy) + suffix).str();
  return path_ + "/" + name;
}

} // namespace mekc
