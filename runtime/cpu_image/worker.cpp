#include "runtime/cpu_image/worker.h"

#include "runtime/cpu_image/stray_accesses.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace mekong::cpu {

namespace fcontext = boost::context::detail;

namespace {

// Registering a thread_local's destructor takes the dynamic loader's lock, which a library holds
// while its initialiser waits for a kernel. A key is also safe to read in a signal handler.
pthread_key_t worker_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* ended) { delete static_cast<Worker*>(ended); });
    return made;
  }();
  return key;
}

} // namespace

std::byte* BlockMemory::shared_for(const format::KernelEntry& kernel,
                                   const format::Context& context) {
  std::byte* memory = shared.reserve(kernel.dynamic_shared_offset + context.dynamic_shared_bytes);
  std::memset(memory, 0, format::vote_counter_bytes);
  return memory;
}

Worker& Worker::current() {
  auto* worker = static_cast<Worker*>(pthread_getspecific(worker_key()));
  if (worker) return *worker;
  catch_stray_accesses();
  worker = new Worker;
  pthread_setspecific(worker_key(), worker);
  return *worker;
}

Worker* Worker::running() {
  auto* worker = static_cast<Worker*>(pthread_getspecific(worker_key()));
  return worker && worker->caller_ ? worker : nullptr;
}

std::optional<Fault> Worker::run(std::size_t stack_bytes, void (*body)(void*), void* argument) {
  struct Call {
    Worker* worker;
    void (*body)(void*);
    void* argument;
  } call{this, body, argument};
  const auto enter = [](fcontext::transfer_t from) {
    const Call& entered = *static_cast<Call*>(from.data);
    entered.worker->caller_ = from.fctx;
    entered.body(entered.argument);
    fcontext::jump_fcontext(from.fctx, nullptr);
  };
  std::byte* top = stack_.reserve(stack_bytes) + stack_bytes;
  fcontext::jump_fcontext(fcontext::make_fcontext(top, stack_bytes, enter), &call);
  caller_ = nullptr;
  return std::exchange(fault_, std::nullopt);
}

void Worker::fail(int cuda_error, const char* message) {
  fault_ = Fault{cuda_error, message};
  fcontext::jump_fcontext(caller_, nullptr);
  __builtin_unreachable();
}

bool Worker::is_global(const void* address) const {
  if (block_memory->shared.contains(address) || stack_.contains(address) ||
      block_memory->fiber_stacks.contains(address) ||
      lies_within(address, context->parameters, parameter_bytes) ||
      (context->grid_workspace &&
       lies_within(address, context->grid_workspace, BlockSupply::workspace_bytes)))
    return false;
  if (!lies_within(address, image->mapped.data(), image->mapped.size())) return true;
  return std::ranges::any_of(image->variables, [&](const format::VariableEntry& variable) {
    return lies_within(address, variable.address, variable.size);
  });
}

} // namespace mekong::cpu
