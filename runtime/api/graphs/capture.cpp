#include "runtime/api/graphs/capture.h"

#include <algorithm>
#include <map>
#include <set>

namespace mekong::api {
namespace {

/// The thread matters only for the per-thread stream.
using StreamKey = std::pair<cudaStream_t, std::thread::id>;

StreamKey key_of(cudaStream_t stream) {
  return {stream, stream == cudaStreamPerThread ? std::this_thread::get_id() : std::thread::id()};
}

bool is_legacy(cudaStream_t stream) { return !stream || stream == cudaStreamLegacy; }

struct Capture {
  Graph* graph;
  StreamKey origin;
  unsigned long long id;
  bool invalidated = false;
  std::set<void*> allocations{}; ///< Not yet freed.

  [[noreturn]] void fail(cudaError_t code, const std::string& cause = {}) {
    invalidated = true;
    throw Error(code, cause);
  }
};

/// Where a stream or an event stands in a capture.
struct Position {
  std::shared_ptr<Capture> capture;
  std::vector<Node*> leaves;
  bool blocks_legacy = false;
};

struct Captures {
  std::map<StreamKey, Position> streams;
  std::map<cudaEvent_t, Position> events;
  unsigned long long last_id = 0;
};

std::atomic<bool> any_capture = false;

Captures& captures() {
  static auto* const all = new Captures;
  return *all;
}

/// Null if the stream is not being captured.
Position* position_of(cudaStream_t stream) {
  if (is_legacy(stream)) {
    for (auto& [key, position] : captures().streams)
      if (position.blocks_legacy) position.capture->fail(cudaErrorStreamCaptureImplicit);
    return nullptr;
  }
  const auto found = captures().streams.find(key_of(stream));
  if (found == captures().streams.end()) return nullptr;
  require(!found->second.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  return &found->second;
}

/// Calls `action` with the stream's position, if it has one.
template <class Action>
bool if_captured(cudaStream_t stream, Action action) {
  if (!any_capture) return false;
  const auto guard = lock_graphs();
  Position* const position = position_of(stream);
  if (position) action(*position);
  return position;
}

void append(Position& position, Operation operation) {
  position.leaves = {
      &graphs().add(*position.capture->graph, std::move(operation), position.leaves)};
}

Position& join(cudaStream_t stream, std::shared_ptr<Capture> capture) {
  const unsigned flags =
      engine().with_streams([&](Streams& all) { return all.stream(stream).options.flags; });
  any_capture = true;
  return captures().streams[key_of(stream)] = {
             std::move(capture), {}, !(flags & cudaStreamNonBlocking)};
}

/// Whether every node comes before these leaves.
bool is_joined(const Graph& graph, std::vector<Node*> unvisited) {
  std::set<const Node*> seen;
  while (!unvisited.empty()) {
    const Node* const node = unvisited.back();
    unvisited.pop_back();
    if (seen.insert(node).second)
      unvisited.insert(unvisited.end(), node->dependencies.begin(), node->dependencies.end());
  }
  return seen.size() == graph.nodes.size();
}

void dissolve(const std::shared_ptr<Capture>& capture) {
  const auto takes_part = [&](const auto& entry) { return entry.second.capture == capture; };
  std::erase_if(captures().streams, takes_part);
  std::erase_if(captures().events, takes_part);
  any_capture = !captures().streams.empty();
}

} // namespace

void begin_capture(cudaStream_t stream) {
  const auto guard = lock_graphs();
  require(!is_legacy(stream), cudaErrorStreamCaptureUnsupported);
  if (engine().with_streams(std::mem_fn(&Streams::are_shared)))
    throw Error(cudaErrorNotSupported, "stream capture would miss the work that other code puts "
                                       "into the stream through the driver");
  require(!captures().streams.contains(key_of(stream)), cudaErrorIllegalState);
  join(stream, std::make_shared<Capture>(Capture{nullptr, key_of(stream), ++captures().last_id}))
      .capture->graph = &graphs().create();
}

cudaGraph_t end_capture(cudaStream_t stream) {
  const auto guard = lock_graphs();
  const auto found = captures().streams.find(key_of(stream));
  require(found != captures().streams.end(), cudaErrorIllegalState);
  const Position end = found->second;
  Capture& capture = *end.capture;
  require(capture.origin == key_of(stream), cudaErrorStreamCaptureUnmatched);
  dissolve(end.capture);
  try {
    require(!capture.invalidated, cudaErrorStreamCaptureInvalidated);
    require(is_joined(*capture.graph, end.leaves), cudaErrorStreamCaptureUnjoined);
    if (!capture.allocations.empty())
      throw Error(cudaErrorNotSupported,
                  "memory that outlives the graph that allocates it is not supported");
  } catch (const Error&) {
    graphs().destroy(*capture.graph);
    throw;
  }
  return handle_of(*capture.graph);
}

void forget_captures() {
  captures().streams.clear();
  captures().events.clear();
  any_capture = false;
}

CaptureState capture_state(cudaStream_t stream) {
  engine().with_streams([&](Streams& all) { all.stream(stream); });
  if (!any_capture) return {};
  const auto guard = lock_graphs();
  const auto found = captures().streams.find(key_of(stream));
  if (found == captures().streams.end()) return {};
  const Capture& capture = *found->second.capture;
  return {capture.invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive,
          capture.id, handle_of(*capture.graph), found->second.leaves};
}

bool is_capturing_anywhere() { return any_capture; }

bool capture(cudaStream_t stream, const std::function<Operation()>& make) {
  // Making a launch may load its image, which must not happen under a lock.
  if (!if_captured(stream, [](Position&) {})) return false;
  Operation operation = make();
  return if_captured(stream, [&](Position& position) { append(position, std::move(operation)); });
}

bool capture_record(cudaEvent_t event, cudaStream_t stream) {
  const bool captured = if_captured(stream, [&](const Position& position) {
    engine().with_streams([&](Streams& all) { all.event(event); });
    captures().events[event] = position;
  });
  if (!captured) forget_in_captures(event);
  return captured;
}

bool capture_wait(cudaEvent_t event, cudaStream_t stream) {
  if (!any_capture) return false;
  const auto guard = lock_graphs();
  Position* position = position_of(stream);
  const auto found = captures().events.find(event);
  if (found == captures().events.end()) {
    // Work from before the capture is no part of the graph, so it must be over before any launch.
    if (position)
      engine().wait(engine().with_streams([&](Streams& all) { return all.event(event).frontier; }));
    return position;
  }
  const Position& recorded = found->second;
  if (is_legacy(stream)) recorded.capture->fail(cudaErrorStreamCaptureImplicit);
  if (!position) position = &join(stream, recorded.capture);
  if (position->capture != recorded.capture) position->capture->fail(cudaErrorStreamCaptureMerge);
  for (Node* leaf : recorded.leaves)
    if (std::find(position->leaves.begin(), position->leaves.end(), leaf) == position->leaves.end())
      position->leaves.push_back(leaf);
  return true;
}

bool capture_allocation(void*& pointer, std::size_t bytes, cudaStream_t stream) {
  return if_captured(stream, [&](Position& position) {
    pointer = engine().allocate_ordered(bytes);
    if (!pointer) return;
    const std::shared_ptr<void> memory(
        pointer, [](void* unused) { guarded([&] { engine().free_ordered(unused); }); });
    position.capture->allocations.insert(pointer);
    append(position, {cudaGraphNodeTypeMemAlloc, [memory](cudaStream_t) {}});
  });
}

bool capture_free(void* pointer, cudaStream_t stream) {
  return if_captured(stream, [&](Position& position) {
    if (!pointer) return;
    if (!position.capture->allocations.erase(pointer))
      position.capture->fail(cudaErrorNotSupported,
                             "a graph that frees memory that it did not allocate is not supported");
    append(position, {cudaGraphNodeTypeMemFree});
  });
}

void require_not_captured(cudaStream_t stream) {
  if_captured(stream, [](Position& position) {
    position.capture->fail(cudaErrorStreamCaptureUnsupported);
  });
}

bool is_captured(cudaEvent_t event) {
  if (!any_capture) return false;
  const auto guard = lock_graphs();
  return captures().events.contains(event);
}

void forget_in_captures(cudaEvent_t event) {
  if (!any_capture) return;
  const auto guard = lock_graphs();
  captures().events.erase(event);
}

void forget_in_captures(cudaStream_t stream) {
  if (!any_capture) return;
  const auto guard = lock_graphs();
  const auto entry = captures().streams.extract(key_of(stream));
  if (!entry || entry.mapped().capture->origin != entry.key()) return;
  dissolve(entry.mapped().capture);
  graphs().destroy(*entry.mapped().capture->graph);
}

} // namespace mekong::api
