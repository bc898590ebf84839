// What every entry point shares: the process's engine, and the way from exceptions to error codes.
#pragma once

#include "runtime/engine/engine.h"
#include "runtime/prediction/prediction.h"
#include "runtime/support/error.h"

#include <cuda_runtime_api.h>

namespace mekong::api {

/// From the environment. A bad value ends the process.
const Settings& settings();

/// Starts it on first use, and throws the same error every time if it cannot start.
Engine& engine();
/// Null if it has not started, or if this process is a fork of the one that started it.
Engine* running_engine();

/// Whether `exit` has begun, in a process whose engine has started.
bool is_exiting();

/// While one exists, the thread is in a callback of the program's, where CUDA allows no calls.
struct InCallback {
  InCallback();
  ~InCallback();
};

/// The calling thread's error for cudaGetLastError.
cudaError_t& last_error();
/// Must be called from a handler. Records the exception as the last error, and prints its cause.
cudaError_t record_current_exception() noexcept;

/// Runs the body of an entry point.
template <class Body>
cudaError_t guarded(Body body) noexcept {
  const prediction::Call call;
  try {
    body();
    return cudaSuccess;
  } catch (...) {
    return record_current_exception();
  }
}

/// For a query, whose "not ready" is an answer and not an error.
template <class Body>
cudaError_t guarded_query(Body is_ready) noexcept {
  bool ready = false;
  const cudaError_t error = guarded([&] {
    prediction::Call::note_query();
    ready = is_ready();
  });
  return error == cudaSuccess && !ready ? cudaErrorNotReady : error;
}

/// The place for a result. Throws cudaErrorInvalidValue if it is null.
template <class Value>
Value& out(Value* pointer) {
  require(pointer);
  return *pointer;
}

/// The program sees one device.
inline void require_device(int device) {
  engine();
  require(device == 0, cudaErrorInvalidDevice);
}

/// Whether it names the host, rather than the device.
inline bool is_host(cudaMemLocation location) {
  require(location.type >= cudaMemLocationTypeDevice &&
          location.type <= cudaMemLocationTypeHostNumaCurrent);
  if (location.type == cudaMemLocationTypeDevice) require_device(location.id);
  return location.type != cudaMemLocationTypeDevice;
}

} // namespace mekong::api
