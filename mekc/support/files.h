// Files, with errors that name them. Everything here throws Failure.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <set>
#include <string>

namespace mekc {

std::string read_file(const std::string& path);
void write_file(const std::string& path, llvm::StringRef contents);
void append_to_file(const std::string& path, llvm::StringRef contents);

void require_readable(const std::string& path);
void require_writable(const std::string& path);

/// Words for the limit on the size of files, or nothing if there is none.
std::string about_file_size_limit();

/// Copies a finished file to where the user wants it, whole or not at all. `-` is standard output.
void deliver(const std::string& from, const std::string& to);

/// Holds intermediate files, so that a failed run leaves nothing among the user's own.
class ScratchFolder {
public:
  /// With `kept`, that folder is used, and survives.
  explicit ScratchFolder(const std::string& kept = "");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  /// A path that has not been handed out before, with a name close to `stem + suffix`.
  std::string new_file(const std::string& stem, const std::string& suffix);
  /// Throws if the folder's file system is full.
  void require_room() const;

private:
  std::string path_;
  bool kept_;
  std::set<std::string> names_;
};

} // namespace mekc
