// Ordering and waiting within streams.
#include "runtime/api/ordered/default_stream.h"

using namespace mekong;
using namespace mekong::api;

namespace {

Frontier work_in(cudaStream_t stream) {
  require_not_captured(or_default(stream));
  return engine().with_streams([&](Streams& all) { return all.work_of(or_default(stream)); });
}

StreamOptions options_of(cudaStream_t stream) {
  return engine().with_streams(
      [&](Streams& all) { return all.stream(or_default(stream)).options; });
}

} // namespace

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return guarded([&] { engine().wait(work_in(stream)); });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return guarded_query([&] {
    require_not_captured(or_default(stream));
    return engine().is_idle(or_default(stream));
  });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return guarded([&] { out(flags) = options_of(stream).flags; });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return guarded([&] { out(priority) = options_of(stream).priority; });
}

cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  return guarded([&] { out(id) = options_of(stream).id; });
}

cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device) {
  return guarded([&] {
    options_of(stream);
    out(device) = 0;
  });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return guarded([&] {
    const bool captured = flags & cudaEventWaitExternal
                              ? capture(or_default(stream), [&] { return await_operation(event); })
                              : capture_wait(event, or_default(stream));
    if (!captured) await_event(event, or_default(stream));
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return guarded([&] {
    const bool captured = flags & cudaEventRecordExternal
                              ? capture(or_default(stream), [&] { return record_operation(event); })
                              : capture_record(event, or_default(stream));
    if (!captured) record_event(event, or_default(stream));
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, cudaEventRecordDefault);
}
