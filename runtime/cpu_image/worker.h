// The state of one host thread while it runs device code.
#pragma once

#include "runtime/cpu_image/cpu_image.h"
#include "runtime/cpu_image/deferred_atomics.h"
#include "runtime/cpu_image/mapping.h"

#include <boost/context/detail/fcontext.hpp>

#include <vector>

namespace mekong::cpu {

class FiberScheduler;

/// Where a loaded image lies, and the variables in it that the host can name.
struct ImageMemory {
  std::span<const std::byte> mapped;
  std::span<const format::VariableEntry> variables;
};

class Worker {
public:
  static Worker& current();
  /// Null unless the calling thread is inside `run`.
  static Worker* running();

  /// Calls `body` on a stack of its own, so that `fail` can abandon it at any depth.
  template <class Body>
  std::optional<Fault> run(std::size_t stack_bytes, Body body) {
    return run(stack_bytes, [](void* erased) { (*static_cast<Body*>(erased))(); }, &body);
  }

  /// Ends `run`. No destructors run on the abandoned stacks.
  [[noreturn]] void fail(int cuda_error, const char* message);

  /// False for shared memory, local memory, parameters and the image's private constants.
  bool is_global(const void* address) const;

  const format::Context* context = nullptr; ///< Of the running thread or gang.
  FiberScheduler* scheduler = nullptr;      ///< Null unless threads run as fibers.
  AccessChecker* checker = nullptr;
  const ImageMemory* image = nullptr;
  std::size_t parameter_bytes = 0;

  // Kept from launch to launch, because fresh pages are slow.
  Mapping shared, frames, fiber_stacks, twin_parameters;
  std::vector<format::Gang> gangs;
  DeferredAtomics deferred_atomics;

private:
  std::optional<Fault> run(std::size_t stack_bytes, void (*body)(void*), void* argument);

  Mapping stack_;
  boost::context::detail::fcontext_t caller_ = nullptr;
  std::optional<Fault> fault_;
};

} // namespace mekong::cpu
