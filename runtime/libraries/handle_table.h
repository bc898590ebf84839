// What is known about each of the program's handles of one kind.
#pragma once

#include "runtime/libraries/library_call.h"

#include <map>
#include <mutex>
#include <optional>

namespace mekong::libraries {

/// Calls from inside a library find it empty, and leave it alone: their handles are the library's.
template <class Handle, class State>
class HandleTable {
public:
  /// Lets `use` see a handle's state, and returns whether it has one.
  template <class Use>
  bool with(Handle handle, Use use) {
    if (InsideLibrary::is_so()) return false;
    const std::lock_guard lock(mutex_);
    const auto found = states_.find(handle);
    if (found != states_.end()) use(found->second);
    return found != states_.end();
  }

  std::optional<State> find(Handle handle) {
    std::optional<State> copy;
    with(handle, [&](const State& state) { copy = state; });
    return copy;
  }

  void set(Handle handle, const State& state) {
    const std::lock_guard lock(mutex_);
    if (!InsideLibrary::is_so()) states_.insert_or_assign(handle, state);
  }

  /// Returns whether it was known.
  bool erase(Handle handle) {
    const std::lock_guard lock(mutex_);
    return !InsideLibrary::is_so() && states_.erase(handle) > 0;
  }

  /// A number that can stand for a handle where there is no real library.
  std::uintptr_t unused_number() {
    const std::lock_guard lock(mutex_);
    return ++last_number_;
  }

private:
  std::mutex mutex_;
  std::map<Handle, State> states_;
  std::uintptr_t last_number_ = 0;
};

/// A value for each of the driver's streams. Only the thread that submits to a stream uses its own.
template <class Value>
Value& own_of(cudaStream_t stream) {
  static std::mutex mutex;
  static auto* const all = new std::map<cudaStream_t, Value>;
  const std::lock_guard lock(mutex);
  return all->try_emplace(stream).first->second;
}

} // namespace mekong::libraries
