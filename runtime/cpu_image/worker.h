// The state of one host thread while it runs device code.
#pragma once

#include "runtime/cpu_image/cpu_image.h"
#include "runtime/cpu_image/deferred_atomics.h"
#include "runtime/cpu_image/mapping.h"

#include <boost/context/detail/fcontext.hpp>

#include <deque>
#include <vector>

namespace mekong::cpu {

class FiberScheduler;

/// Where a loaded image lies, and the variables in it that the host can name.
struct ImageMemory {
  std::span<const std::byte> mapped;
  std::span<const format::VariableEntry> variables;
};

/// What one resident block needs.
struct BlockMemory {
  Mapping shared, fiber_stacks;

  /// Shared memory as a block must find it when it starts. Throws std::bad_alloc.
  std::byte* shared_for(const format::KernelEntry& kernel, const format::Context& context);
};

/// Sets the context's block index. Blocks are numbered with x fastest.
inline void select_block(format::Context& context, std::uint64_t number) {
  const std::uint64_t row = number / context.grid_size[0];
  context.block[0] = number % context.grid_size[0];
  context.block[1] = row % context.grid_size[1];
  context.block[2] = row / context.grid_size[1];
}

/// The rows and layers of a block that have to run.
inline std::array<unsigned, 2> distinct_rows(const format::KernelEntry& kernel,
                                             const format::Context& context) {
  return {kernel.flags & format::ignores_y ? 1 : context.block_size[1],
          kernel.flags & format::ignores_z ? 1 : context.block_size[2]};
}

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

  /// False for shared memory, local memory, parameters, the grid's workspace and the image's
  /// private constants.
  bool is_global(const void* address) const;

  const format::Context* context = nullptr; ///< Of the running thread or gang.
  FiberScheduler* scheduler = nullptr;      ///< Null unless threads run as fibers.
  BlockMemory* block_memory = nullptr;      ///< Of the running block.
  AccessChecker* checker = nullptr;
  bool keeps_lockstep = false; ///< A warp's fibers meet wherever thread code reports.
  const ImageMemory* image = nullptr;
  std::size_t parameter_bytes = 0;

  // Kept from launch to launch, because fresh pages are slow.
  std::deque<BlockMemory> block_memories{1};
  Mapping frames, twin_parameters;
  std::vector<format::Gang> gangs;
  DeferredAtomics deferred_atomics;

private:
  std::optional<Fault> run(std::size_t stack_bytes, void (*body)(void*), void* argument);

  Mapping stack_;
  boost::context::detail::fcontext_t caller_ = nullptr;
  std::optional<Fault> fault_;
};

} // namespace mekong::cpu
