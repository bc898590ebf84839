// Streams, events, and the order in which operations run.
#include "tests/stand_in/streams.h"

#include "tests/stand_in/graphs.h"
#include "tests/stand_in/memory.h"

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <memory>

namespace stand_in {
namespace {

constexpr std::size_t max_events = 1 << 16;
/// With this many operations in a stream, the next call blocks.
constexpr std::size_t max_pending = 1024;

struct Operation {
  std::string name;
  Clock after;
  std::function<bool(Accesses&)> advance;
  std::unique_ptr<Accesses> accesses; ///< Once it has started.
};

struct Stream {
  enum class Kind { legacy, blocking, non_blocking };

  Gpu* gpu;
  std::size_t number;
  Kind kind;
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
auto& legacy_work = *new std::map<const Gpu*, Clock>;
Clock& finished = *new Clock;
/// What the host has been told is finished.
Clock& seen = *new Clock;

enum class Progress { none_is_ready, some, all_wait_for_the_host };

bool try_to_finish_first(Stream& stream) {
  Operation& operation = stream.pending.front();
  if (!operation.accesses) operation.accesses = std::make_unique<Accesses>();
  if (!operation.advance(*operation.accesses)) return false;
  // The work of a failed GPU never finishes, so whatever waits for it on another GPU is stuck.
  if (stream.gpu->error == CUDA_SUCCESS) {
    operation.after.advance(stream.number);
    operation.accesses->commit(operation.name, *stream.gpu, stream.number, operation.after);
    finished.advance(stream.number);
  }
  stream.pending.pop_front();
  return true;
}

/// Runs one ready operation: if there is a `goal`, one that it needs.
Progress step(const Clock* goal) {
  std::vector<Stream*> ready;
  for (Stream* stream : all_streams)
    if (!stream->pending.empty() && stream->gpu->error == CUDA_SUCCESS &&
        (!goal || finished[stream->number] < (*goal)[stream->number]) &&
        finished.covers(stream->pending.front().after))
      ready.push_back(stream);
  if (ready.empty()) return Progress::none_is_ready;

  const std::size_t first = random_below(ready.size());
  for (std::size_t i = 0; i < ready.size(); ++i)
    if (try_to_finish_first(*ready[(first + i) % ready.size()])) return Progress::some;
  return Progress::all_wait_for_the_host;
}

/// False if nothing that `goal` needs can run. Other threads may have their turn meanwhile.
bool work_towards(const Clock& goal) {
  const Progress progress = step(&goal);
  if (progress == Progress::some) make_some_progress();
  if (progress == Progress::all_wait_for_the_host && step(nullptr) != Progress::some)
    let_others_in();
  return progress != Progress::none_is_ready;
}

Stream* new_stream(Stream::Kind kind) {
  return all_streams.emplace_back(new Stream{&current_gpu(), all_streams.size(), kind});
}

/// The legacy stream takes turns with the blocking streams of its context.
Stream& stream_at(CUstream handle) {
  static auto& legacy_streams = *new std::map<const Gpu*, Stream*>;
  if (handle && handle != CU_STREAM_LEGACY) return streams[handle];
  Stream*& legacy = legacy_streams[&current_gpu()];
  if (!legacy) legacy = new_stream(Stream::Kind::legacy);
  for (const Stream* other : all_streams)
    if (other->kind == Stream::Kind::blocking && other->gpu == legacy->gpu)
      legacy->clock.join(other->clock);
  return *legacy;
}

/// For a call that puts something into it.
Stream& own_stream(CUstream handle) {
  Stream& stream = stream_at(handle);
  expect(stream.gpu == &current_gpu(), "wrong context: the stream belongs to another");
  stream.clock.join(seen);
  if (stream.kind == Stream::Kind::blocking) stream.clock.join(legacy_work[stream.gpu]);
  return stream;
}

/// What has been put into the legacy stream comes before all later work of blocking streams.
void note_work_in(const Stream& stream) {
  if (stream.kind == Stream::Kind::legacy) legacy_work[stream.gpu] = stream.clock;
}

void report_progress(const Gpu& gpu, const Clock& clock) {
  gpu.check_health();
  if (!finished.covers(clock)) refuse(CUDA_ERROR_NOT_READY);
  seen.join(clock);
}

/// Returns a copy of the clock, since other threads may advance it meanwhile.
Clock run_up_to(const Gpu& gpu, const Clock& clock) {
  Clock goal = clock;
  while (work_towards(goal)) {
  }
  expect(finished.covers(goal) || gpu.error != CUDA_SUCCESS,
         "this would hang: it waits for a GPU that has failed");
  return goal;
}

void synchronise(Gpu& gpu, const Clock& clock) {
  const Clock goal = run_up_to(gpu, clock);
  gpu.flush_output();
  gpu.check_health();
  seen.join(goal);
}

void create_stream(CUstream* handle, unsigned flags) {
  expect(flags <= CU_STREAM_NON_BLOCKING, "there is no such flag");
  *handle = streams.add(
      new_stream(flags == CU_STREAM_DEFAULT ? Stream::Kind::blocking : Stream::Kind::non_blocking));
}

PROVIDE(cuStreamCreate, 2000) <<
    [](CUstream* handle, unsigned flags) { create_stream(handle, flags); };

PROVIDE(cuStreamCreateWithPriority, 5050)
    << [](CUstream* handle, unsigned flags, int) { create_stream(handle, flags); };

PROVIDE(cuStreamGetCtx, 9020) << [](CUstream handle, CUcontext* context) {
  *context = reinterpret_cast<CUcontext>(stream_at(handle).gpu);
};

PROVIDE(cuStreamWaitValue32, 11070)
    << [](CUstream stream, CUdeviceptr word, cuuint32_t least, unsigned flags) {
         expect(flags == CU_STREAM_WAIT_VALUE_GEQ, "only this comparison is modelled");
         const auto block = block_at(word);
         expect(block && block->is_reachable_from(current_gpu()), "unmapped address");
         submit_waiting(stream, "a wait for a value", [=](Accesses&) {
           expect(block->is_live, "unmapped address: it was freed while work was queued");
           return static_cast<std::int32_t>(std::atomic_ref(*reinterpret_cast<cuuint32_t*>(word)) -
                                            least) >= 0;
         });
       };

PROVIDE(cuCtxSynchronize, 2000) << [] {
  Clock all;
  for (const Stream* stream : all_streams)
    if (stream->gpu == &current_gpu()) all.join(stream->clock);
  synchronise(current_gpu(), all);
};

PROVIDE(cuStreamDestroy, 4000) << [](CUstream handle) { streams.remove(handle); };

PROVIDE(cuStreamQuery, 2000) << [](CUstream handle) {
  expect(!is_captured(handle), "a stream that is being captured cannot be queried");
  const Stream& stream = stream_at(handle);
  step(&stream.clock);
  report_progress(*stream.gpu, stream.clock);
};

PROVIDE(cuStreamWaitEvent, 3020) << [](CUstream stream, CUevent event, unsigned flags) {
  expect(flags == 0, "the flags must be 0");
  follow(stream, events[event].clock);
};

PROVIDE(cuEventCreate, 2000) << [](CUevent* handle, unsigned flags) {
  Gpu& gpu = current_gpu();
  expect(gpu.resources.size() < max_events, "leak: events pile up");
  *handle = events.add(new Event{&gpu, !(flags & CU_EVENT_DISABLE_TIMING)});
};

PROVIDE(cuEventDestroy, 4000) << [](CUevent handle) { events.remove(handle); };

PROVIDE(cuEventRecord, 2000) << [](CUevent handle, CUstream stream) {
  expect(!is_captured(stream), "events in a capture are not modelled");
  Event& event = events[handle];
  const Stream& recording = own_stream(stream);
  expect(event.gpu == recording.gpu, "wrong context: the event belongs to another");
  event = {event.gpu, event.is_timed};
  if (event.is_timed) {
    using Time = std::chrono::steady_clock;
    event.time = std::make_shared<Time::time_point>(Time::now());
    if (!finished.covers(recording.clock))
      submit(stream, "a timed event", [time = event.time](Accesses&) { *time = Time::now(); });
  }
  event.clock = recording.clock;
  note_work_in(recording);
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
  for (unsigned steps = (1U << std::min(event.polls++, 20U)) - 1;
       steps > 0 && step(&event.clock) == Progress::some;)
    --steps;
  report_progress(*event.gpu, event.clock);
};

PROVIDE(cuEventSynchronize, 2000) <<
    [](CUevent handle) { synchronise(*events[handle].gpu, events[handle].clock); };

PROVIDE(cuStreamSynchronize, 2000) << [](CUstream handle) { stand_in::synchronise(handle); };

} // namespace

Gpu& gpu_of(CUstream stream) { return *own_stream(stream).gpu; }

CUstream new_hidden_stream() {
  CUstream handle = streams.add(new_stream(Stream::Kind::non_blocking));
  current_gpu().release("stream");
  return handle;
}

Clock end_of(CUstream stream) { return own_stream(stream).clock; }

void follow(CUstream handle, const Clock& work) {
  Stream& stream = own_stream(handle);
  stream.clock.join(work);
  note_work_in(stream);
}

void submit(CUstream handle, std::string name, std::function<void(Accesses&)> run) {
  submit_waiting(handle, std::move(name), [run = std::move(run)](Accesses& accesses) {
    run(accesses);
    return true;
  });
}

void submit_waiting(CUstream handle, std::string name, std::function<bool(Accesses&)> advance) {
  if (is_captured(handle)) return add_to_capture(handle, std::move(name), std::move(advance));
  for (const Stream& full = own_stream(handle);
       full.pending.size() >= max_pending && work_towards(full.clock);) {
  }
  Stream& stream = own_stream(handle);
  stream.pending.push_back({std::move(name), stream.clock, std::move(advance)});
  stream.clock.advance(stream.number);
  note_work_in(stream);
}

void block_until_done(CUstream handle) {
  const Stream& stream = stream_at(handle);
  run_up_to(*stream.gpu, stream.clock);
}

void synchronise(CUstream handle) {
  const Stream& stream = stream_at(handle);
  synchronise(*stream.gpu, stream.clock);
}

void make_some_progress() {
  // From never running anything that is not waited for, to nearly keeping up with the host.
  constexpr unsigned percentages[] = {0, 2, 10, 50};
  static const unsigned percentage = percentages[setting("STAND_IN_SEED", 0) % 4];
  while (random_below(100) < percentage && step(nullptr) == Progress::some) {
  }
}

} // namespace stand_in
