// Other code in the process may use a GPU through its driver: the program's own driver calls, a
// library that has no wrappers, or a CUDA-aware MPI. This is what the runtime does for it.
#pragma once

#include "runtime/devices/queue.h"

#include <driver_types.h>

namespace mekong {

class Interop {
public:
  /// Begins each call of the runtime, on the program's thread and outside the engine's lock. It
  /// makes the GPU's context current if the thread has none, and looks at newly loaded libraries.
  /// True if one of them is the first such code: the caller must then gather all memory and
  /// `share`. Throws if that code may have seen stale data already.
  virtual bool enter() = 0;
  /// Says that all memory is current on this GPU, and stays so until the next `enter`.
  virtual void expect_outsider() = 0;
  virtual void share() = 0;

  /// Says that devices of other ranks work beside those of this process.
  virtual void note_other_ranks() = 0;

  /// Whether there is such code. The GPU then does all the work, and its compute queue is the
  /// driver's legacy stream. Every queue hands work to the driver at once, an `await` of the host
  /// included, and every `mark` also covers what others have put into its stream.
  virtual bool is_active() const = 0;

  /// The driver's handle for a queue of this device, which others can submit to.
  virtual cudaStream_t stream_of(Queue& queue) const = 0;
  /// Whether everything in that stream has finished. Polling `mark` may never tell, since each
  /// mark is more work.
  virtual bool is_idle(Queue& queue) const = 0;
  /// Waits for the work in all streams of the context, those that others have made included.
  virtual void wait_for_all() const = 0;

protected:
  ~Interop() = default;
};

} // namespace mekong
