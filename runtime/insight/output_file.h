// A file that the environment asks for, which is written at exit. Nothing that goes wrong with it
// may harm the program, so every failure is only a warning.
#pragma once

#include <functional>
#include <ostream>
#include <string>

namespace mekong::insight {

class OutputFile {
public:
  /// `path` is the value of `variable`, and may be empty. Warns if it cannot be written.
  OutputFile(const char* variable, std::string path);

  bool is_wanted() const { return !absolute_.empty(); }
  /// Gives up, with a warning, if the two would overwrite each other.
  void yield_to(const OutputFile& other);
  /// Does nothing unless it is wanted.
  void write(const std::function<void(std::ostream&)>& contents) const;

private:
  void warn(const std::string& cause) const;

  const char* variable_;
  std::string path_;
  std::string absolute_; ///< The program may change its directory.
};

} // namespace mekong::insight
