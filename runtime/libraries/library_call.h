// Calls into the real cuBLAS and its kin. Those libraries use the GPU through its driver, behind
// the runtime's back, so a call without a descriptor (see descriptor.h) runs like a kernel
// without a model: on the home device, where all that it may reach is current first.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>

namespace mekong::libraries {

/// Whether the first device is a GPU of this process, on which the real libraries can run.
enum class Setting { no_gpu, one_gpu, gpu_and_more };

enum class Reach {
  any_memory,
  arguments, ///< The allocations that its arguments point into, and those that its handle keeps.
  no_memory, ///< It only makes or changes a handle.
  no_device, ///< It only works on the host, and needs no GPU.
};

struct Scope {
  Reach reach = Reach::any_memory;
  // These are for `Reach::arguments`.
  cudaStream_t stream = nullptr;
  std::span<const void* const> pointers{};
};

} // namespace mekong::libraries

// These are in libmekong.
extern "C" {
cudaError_t mekongLibrarySetting(mekong::libraries::Setting* setting);
cudaError_t mekongCallLibrary(const char* name, const mekong::libraries::Scope* scope,
                              void (*call)(void*), void* context);
/// `start` is null if the pointer lies in no allocation.
cudaError_t mekongAllocationOf(const void* pointer, const void** start);
/// Over how many devices work on the pointer's allocation is likely to be spread. If they are
/// several, no work is waiting for the program, so it is safe to wait for a stream.
cudaError_t mekongSpreadOf(const void* pointer, unsigned* devices);
}

namespace mekong::libraries {

/// `no_gpu` too if the runtime cannot start, which the first launch then reports.
Setting setting();
/// Whether handles and plans have real ones behind them.
bool has_real_library();

/// While one exists, the thread's calls go straight to the real library, with the driver's streams.
/// The libraries call each other, and so these wrappers.
class InsideLibrary {
public:
  InsideLibrary();
  ~InsideLibrary();
  InsideLibrary(const InsideLibrary&) = delete;
  static bool is_so();
};

/// One function of a real library.
struct Entry {
  const char* name;
  const char* library; ///< Where to find it, if the program has not loaded it.
  void* function = nullptr;
};

/// For `Reach::arguments`, the first of the pointers is the handle.
using Pointers = std::initializer_list<const void*>;

/// Finds the function, and runs `body(context)` as a library call. False if that was refused.
bool call(Entry& entry, Reach reach, Pointers pointers, void (*body)(void*), void* context);

template <class Body>
bool call(Entry& entry, Reach reach, Pointers pointers, Body body) {
  return call(
      entry, reach, pointers, [](void* context) { (*static_cast<Body*>(context))(); }, &body);
}

template <class Argument>
const void* as_pointer([[maybe_unused]] Argument argument) {
  if constexpr (std::is_pointer_v<Argument>)
    return argument;
  else
    return nullptr;
}

/// Calls the real function that has the type of `Wrapper`, or returns `refusal`.
template <auto& Wrapper, class Status, class... Arguments>
Status call_real(const char* name, const char* library, Reach reach, Status refusal,
                 Arguments... arguments) {
  static Entry entry{name, library};
  Status status = refusal;
  call(entry, reach, {as_pointer(arguments)...},
       [&] { status = reinterpret_cast<decltype(&Wrapper)>(entry.function)(arguments...); });
  return status;
}

/// For a refused function that has no status to return.
[[noreturn]] void give_up(const Entry& entry);

/// The driver's stream that stands for one of the program's. Only within a call.
cudaStream_t real_stream(cudaStream_t stream);

// What the program has given a handle decides the order and the reach of its calls.

void remember_stream(const void* handle, cudaStream_t stream);
void recall_stream(const void* handle, cudaStream_t* stream);
/// The handle keeps the pointer, such as a workspace, until the same function gives it another.
void remember_pointer(const void* handle, std::string_view setter, const void* pointer);
/// A later handle may have the same address.
void forget(const void* handle);

} // namespace mekong::libraries
