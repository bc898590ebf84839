// How the driver tells the user what went wrong.
#pragma once

#include <llvm/Support/Error.h>
#include <llvm/Support/raw_ostream.h>

#include <stdexcept>
#include <string>

namespace mekc {

/// Ends the run with one line. An empty message means that the cause has been printed already.
struct Failure : std::runtime_error {
  explicit Failure(const std::string& message = "") : std::runtime_error(message) {}
};

inline void print_message(llvm::StringRef severity, llvm::StringRef text) {
  llvm::errs() << ("mekc: " + severity + ": " + text + "\n").str();
}

/// Runs `work`, and returns the exit status for it.
template <class Work>
int report_failure(const Work& work) {
  try {
    work();
    return 0;
  } catch (const Failure& failure) {
    if (*failure.what()) print_message("error", failure.what());
  } catch (const std::exception& bug) {
    print_message("internal error", bug.what());
  }
  return 1;
}

inline void check(llvm::Error error, const std::string& context = "") {
  if (error) throw Failure(context + llvm::toString(std::move(error)));
}

template <class T>
T check(llvm::Expected<T> result, const std::string& context = "") {
  check(result.takeError(), context);
  return std::move(*result);
}

} // namespace mekc
