// Streams, events, and the order in which operations run.
#include "tests/stand_in/streams.h"

#include <chrono>
#include <deque>
#include <memory>

namespace stand_in {
namespace {

constexpr std::size_t max_events = 1 << 16;

struct Operation {
  std::string name;
  Clock after;
  std::function<void(Accesses&)> run;
};

struct Stream {
  Gpu* gpu;
  std::size_t number;
  bool is_blocking;
  Clock clock; ///< What its next operation follows.
  std::deque<Operation> pending;
};

struct Event {
  Gpu* gpu;
  bool is_timed;
  Clock clock;
  unsigned polls = 0;
  std::shared_ptr<std::chrono::steady_clock::time_point> time; ///< Null until it is recorded.
};

auto& streams = *new Handles<CUstream, Stream>("stream");
auto& events = *new Handles<CUevent, Event>("event");
auto& all_streams = *new std::vector<Stream*>;
Clock& finished = *new Clock;
/// What the host has been told is finished.
Clock& seen = *new Clock;

/// Runs one ready operation: if there is a `goal`, one that it needs.
bool step(const Clock* goal) {
  std::vector<Stream*> ready;
  for (Stream* stream : all_streams)
    if (!stream->pending.empty() && stream->gpu->error == CUDA_SUCCESS &&
        (!goal || finished[stream->number] < (*goal)[stream->number]) &&
        finished.covers(stream->pending.front().after))
      ready.push_back(stream);
  if (ready.empty()) return false;

  Stream& stream = *ready[random_below(ready.size())];
  Operation operation = std::move(stream.pending.front());
  stream.pending.pop_front();
  Accesses accesses;
  operation.run(accesses);
  // The work of a failed GPU never finishes, so whatever waits for it on another GPU is stuck.
  if (stream.gpu->error != CUDA_SUCCESS) return true;
  operation.after.advance(stream.number);
  accesses.commit(operation.name, stream.number, operation.after);
  finished.advance(stream.number);
  return true;
}

/// The legacy stream, which libraries use, takes turns with the blocking streams of its context.
/// With only one of those, the two are the same.
Stream& legacy_stream() {
  std::vector<Stream*> blocking;
  for (Stream* stream : all_streams)
    if (stream->is_blocking && stream->gpu == &current_gpu()) blocking.push_back(stream);
  expect(blocking.size() == 1, "the legacy stream is modelled only beside one blocking stream");
  return *blocking.front();
}

Stream& own_stream(CUstream handle) {
  Stream& stream = handle ? streams[handle] : legacy_stream();
  expect(stream.gpu == &current_gpu(), "wrong context: the stream belongs to another");
  stream.clock.join(seen);
  return stream;
}

void report_progress(const Gpu& gpu, const Clock& clock) {
  gpu.check_health();
  if (!finished.covers(clock)) refuse(CUDA_ERROR_NOT_READY);
  seen.join(clock);
}

void synchronise(Gpu& gpu, const Clock& clock) {
  while (step(&clock)) make_some_progress();
  gpu.flush_output();
  gpu.check_health();
  expect(finished.covers(clock), "this would hang: it waits for a GPU that has failed");
  seen.join(clock);
}

PROVIDE(cuStreamCreate, 2000) << [](CUstream* handle, unsigned flags) {
  expect(flags <= CU_STREAM_NON_BLOCKING, "there is no such flag");
  all_streams.push_back(new Stream{&current_gpu(), all_streams.size(), flags == CU_STREAM_DEFAULT});
  *handle = streams.add(all_streams.back());
};

PROVIDE(cuStreamDestroy, 4000) << [](CUstream handle) { streams.remove(handle); };

PROVIDE(cuStreamQuery, 2000) << [](CUstream handle) {
  const Stream& stream = streams[handle];
  step(&stream.clock);
  report_progress(*stream.gpu, stream.clock);
};

PROVIDE(cuStreamWaitEvent, 3020) << [](CUstream stream, CUevent event, unsigned flags) {
  expect(flags == 0, "the flags must be 0");
  own_stream(stream).clock.join(events[event].clock);
};

PROVIDE(cuEventCreate, 2000) << [](CUevent* handle, unsigned flags) {
  Gpu& gpu = current_gpu();
  expect(gpu.resources.size() < max_events, "leak: events pile up");
  *handle = events.add(new Event{&gpu, !(flags & CU_EVENT_DISABLE_TIMING)});
};

PROVIDE(cuEventDestroy, 4000) << [](CUevent handle) { events.remove(handle); };

PROVIDE(cuEventRecord, 2000) << [](CUevent handle, CUstream stream) {
  Event& event = events[handle];
  expect(event.gpu == own_stream(stream).gpu, "wrong context: the event belongs to another");
  event = {event.gpu, event.is_timed};
  if (event.is_timed) {
    using Time = std::chrono::steady_clock;
    event.time = std::make_shared<Time::time_point>(Time::now());
    if (!finished.covers(streams[stream].clock))
      submit(stream, "a timed event", [time = event.time](Accesses&) { *time = Time::now(); });
  }
  event.clock = streams[stream].clock;
};

PROVIDE(cuEventElapsedTime, 2000) << [](float* milliseconds, CUevent start, CUevent end) {
  const Event &first = events[start], &last = events[end];
  expect(first.gpu == &current_gpu() && last.gpu == first.gpu,
         "wrong context: the event belongs to another");
  expect(first.time && last.time, "an event is untimed, or has never been recorded");
  expect(seen.covers(first.clock) && seen.covers(last.clock),
         "an event is not known to have happened");
  *milliseconds = std::chrono::duration<float, std::milli>(*last.time - *first.time).count();
};

PROVIDE(cuEventQuery, 2000) << [](CUevent handle) {
  Event& event = events[handle];
  for (unsigned steps = (1U << std::min(event.polls++, 20U)) - 1; steps > 0 && step(&event.clock);)
    --steps;
  report_progress(*event.gpu, event.clock);
};

PROVIDE(cuEventSynchronize, 2000) <<
    [](CUevent handle) { synchronise(*events[handle].gpu, events[handle].clock); };

PROVIDE(cuStreamSynchronize, 2000)
    << [](CUstream handle) { synchronise(*streams[handle].gpu, streams[handle].clock); };

} // namespace

Gpu& gpu_of(CUstream stream) { return *own_stream(stream).gpu; }

void submit(CUstream handle, std::string name, std::function<void(Accesses&)> run) {
  Stream& stream = own_stream(handle);
  stream.pending.push_back({std::move(name), stream.clock, std::move(run)});
  stream.clock.advance(stream.number);
}

void make_some_progress() {
  // From never running anything that is not waited for, to nearly keeping up with the host.
  constexpr unsigned percentages[] = {0, 2, 10, 50};
  static const unsigned percentage = percentages[setting("STAND_IN_SEED", 0) % 4];
  while (random_below(100) < percentage && step(nullptr)) {
  }
}

} // namespace stand_in
