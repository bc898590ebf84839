// What the generated wrappers of cuBLAS and its kin are made of. Those libraries use the GPU
// through its driver, behind the runtime's back, so each call into them runs like a kernel that may
// reach any memory: on the home device, where everything is current first and is held alone after.
#pragma once

#include <driver_types.h>

#include <cstdint>

/// Runs `call(context)` in that way. In libmekong.
extern "C" cudaError_t mekongCallLibrary(const char* name, void (*call)(void*), void* context);

namespace mekong::libraries {

/// One function of a real library.
struct Entry {
  const char* name;
  const char* library; ///< Where to find it, if the program has not loaded it.
  void* function = nullptr;
};

/// Finds the function, and runs `body(context)` as a library call. False if that was refused.
bool call(Entry& entry, void (*body)(void*), void* context);

template <class Body>
bool call(Entry& entry, Body body) {
  return call(entry, [](void* context) { (*static_cast<Body*>(context))(); }, &body);
}

/// For a refused function that has no status to return.
[[noreturn]] void give_up(const Entry& entry);

/// The driver's stream that stands for one of the program's. Only within a call.
cudaStream_t real_stream(cudaStream_t stream);
/// So that a handle gives back the stream that the program gave it.
void remember_stream(std::uintptr_t handle, cudaStream_t stream);
void recall_stream(std::uintptr_t handle, cudaStream_t* stream);

} // namespace mekong::libraries
