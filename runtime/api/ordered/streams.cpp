// Ordering and waiting within streams.
#include "runtime/api/ordered/default_stream.h"

using namespace mekong;
using namespace mekong::api;

namespace {

Frontier work_in(cudaStream_t stream) {
  return engine().with_streams([&](Streams& all) { return all.frontier(or_default(stream)); });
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
  return guarded_query([&] { return engine().reached(work_in(stream)); });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return guarded([&] { out(flags) = options_of(stream).flags; });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return guarded([&] { out(priority) = options_of(stream).priority; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return guarded([&] {
    engine().with_streams(
        [&](Streams& all) { all.frontier(or_default(stream)).add(all.event(event).frontier); });
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return guarded([&] {
    engine().with_streams([&](Streams& all) {
      Frontier& frontier = all.frontier(or_default(stream));
      all.event(event).record(frontier);
      frontier.add(all.event(event).frontier);
    });
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}
