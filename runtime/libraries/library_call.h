// Calls into the real cuBLAS and its kin. Those libraries use the GPU through its driver, behind
// the runtime's back, so a call without a descriptor (see descriptor.h) runs like a kernel that may
// reach any memory: on the home device, where everything is current first and is held alone after.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <type_traits>

namespace mekong::libraries {

/// Whether the first device is a GPU of this process, on which the real libraries can run.
enum class Setting { no_gpu, one_gpu, gpu_and_more };
/// Calls that only make or change a handle reach none of the program's memory.
enum class Reach { any_memory, no_memory };

} // namespace mekong::libraries

// These are in libmekong.
extern "C" {
cudaError_t mekongLibrarySetting(mekong::libraries::Setting* setting);
cudaError_t mekongCallLibrary(const char* name, mekong::libraries::Reach reach, void (*call)(void*),
                              void* context);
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

/// Finds the function, and runs `body(context)` as a library call. False if that was refused.
bool call(Entry& entry, Reach reach, void (*body)(void*), void* context);

template <class Body>
bool call(Entry& entry, Body body, Reach reach = Reach::any_memory) {
  return call(entry, reach, [](void* context) { (*static_cast<Body*>(context))(); }, &body);
}

/// Calls the real function that has the type of `Wrapper`, or returns `refusal`.
template <auto& Wrapper, class Status, class... Arguments>
Status call_real(const char* name, const char* library, Reach reach, Status refusal,
                 Arguments... arguments) {
  static Entry entry{name, library};
  Status status = refusal;
  call(
      entry, [&] { status = reinterpret_cast<decltype(&Wrapper)>(entry.function)(arguments...); },
      reach);
  return status;
}

/// For a refused function that has no status to return.
[[noreturn]] void give_up(const Entry& entry);

/// The driver's stream that stands for one of the program's. Only within a call.
cudaStream_t real_stream(cudaStream_t stream);
/// So that a handle gives back the stream that the program gave it.
void remember_stream(std::uintptr_t handle, cudaStream_t stream);
void recall_stream(std::uintptr_t handle, cudaStream_t* stream);

} // namespace mekong::libraries
