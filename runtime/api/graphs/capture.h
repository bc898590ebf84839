// Stream capture: while it lasts, a stream's operations become nodes of a graph instead of running.
// While nothing is being captured, each function here costs one atomic load.
#pragma once

#include "runtime/api/graphs/graph.h"

namespace mekong::api {

void begin_capture(cudaStream_t stream);
/// Ends the capture even if it throws.
cudaGraph_t end_capture(cudaStream_t stream);
void forget_captures();

struct CaptureState {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  unsigned long long id = 0;
  cudaGraph_t graph = nullptr;
  std::span<Node* const> leaves; ///< What the next node will follow. Valid until then.
};
CaptureState capture_state(cudaStream_t stream);
bool is_capturing_anywhere();

/// Each of these returns false, having done nothing, if the call is no part of a capture. They
/// throw for the legacy stream while it would have to wait for a captured one.
bool capture(cudaStream_t stream, const std::function<Operation()>& make);
bool capture_record(cudaEvent_t event, cudaStream_t stream);
bool capture_wait(cudaEvent_t event, cudaStream_t stream);
/// The memory lives as long as any graph that holds the node.
bool capture_allocation(void*& pointer, std::size_t bytes, cudaStream_t stream);
bool capture_free(void* pointer, cudaStream_t stream);

/// For a call that cannot be captured, and that spoils a capture.
void require_not_captured(cudaStream_t stream);
/// Whether it was last recorded in a capture that still lasts.
bool is_captured(cudaEvent_t event);
void forget_in_captures(cudaEvent_t event);
void forget_in_captures(cudaStream_t stream);

} // namespace mekong::api
