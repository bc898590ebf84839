// The calls on streams and events that do not depend on which stream is the default.
#include "runtime/api/graphs/capture.h"

using namespace mekong;
using namespace mekong::api;

namespace {

Event copy_of(cudaEvent_t event) {
  require(!is_captured(event), cudaErrorCapturedEvent);
  return engine().with_streams([&](Streams& streams) { return streams.event(event); });
}

} // namespace

/// There is one priority, and as in CUDA any other is clamped to it.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return guarded([&] {
    require(stream && !(flags & ~cudaStreamNonBlocking));
    *stream =
        engine().with_streams([&](Streams& streams) { return streams.create_stream({flags}); });
  });
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return guarded([&] {
    engine().with_streams([&](Streams& streams) { streams.destroy(stream); });
    forget_in_captures(stream);
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return guarded([&] {
    require(event && !(flags & ~(cudaEventBlockingSync | cudaEventDisableTiming)));
    *event = engine().with_streams([&](Streams& streams) { return streams.create_event(flags); });
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return guarded([&] {
    engine().with_streams([&](Streams& streams) { streams.destroy(event); });
    forget_in_captures(event);
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return guarded_query([&] { return engine().reached(copy_of(event).frontier); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return guarded([&] { engine().wait(copy_of(event).frontier); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return guarded_query([&] {
    const Event first = copy_of(start), last = copy_of(end);
    require(first.time && last.time, cudaErrorInvalidResourceHandle);
    if (!engine().reached(first.frontier) || !engine().reached(last.frontier)) return false;
    // Only a wait ensures that the queues' stamps have come.
    engine().wait(first.frontier);
    engine().wait(last.frontier);
    out(milliseconds) =
        std::chrono::duration<float, std::milli>(last.time->load() - first.time->load()).count();
    return true;
  });
}
