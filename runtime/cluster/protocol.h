// What rank 0 and the ranks that serve devices say to each other.
#pragma once

#include "runtime/cluster/link.h"
#include "runtime/devices/device.h"

namespace mekong::cluster {

/// Each mirrors the function of that name, or says what it does.
enum class DeviceCommand : std::uint32_t {
  open,  ///< Opens all of the rank's devices, and describes them.
  leave, ///< Ends the rank.
  reserve,
  back,
  releasable,
  release,
  allocate_host,
  free_host,
  load,
  unload,
  function,
  variable,
  set_attribute,
  resident_blocks,
  set_limit,
  forget_fault,
};

enum class QueueCommand : std::uint32_t {
  launch,
  copy,
  fill,
  fill_identity,
  pack_changes,
  apply_changes,
  send,
  receive,
  send_changes,
  receive_changes,
  end_sends,
  mark,
  await_fence,  ///< Of another queue of the same rank.
  await_signal, ///< An empty frame from rank 0.
  watch,        ///< Asks for a notice when a ticket is reached.
};

/// Starts each frame of `channel::commands`.
struct CommandHeader {
  std::uint32_t is_for_queue = 0, command = 0;
  std::uint64_t target = 0; ///< A device, or a queue, as numbered within its rank.
  /// If set, it gets an error code, and then the cause or the results.
  Parcel reply{};
};

constexpr unsigned queue_number(unsigned device, bool is_copy_queue) {
  return 2 * device + is_copy_queue;
}

/// Starts each frame of `channel::notices`. Output comes before the ticket that follows it.
enum class Notice : std::uint32_t { output, reached };

struct Reached {
  std::uint64_t queue = 0, ticket = 0;
  Offset merged_bytes = 0; ///< Since the rank's last notice.
  cudaError_t fault = cudaSuccess;
};

struct DeviceDescription {
  DeviceTraits traits;
  ArenaTerms terms;
  bool has_copy_queue = false, can_merge = false;
};

/// A launch with its own copy of the arguments.
struct ReceivedLaunch {
  explicit ReceivedLaunch(Frame& frame);
  ReceivedLaunch(const ReceivedLaunch&) = delete;

  GridLaunch launch;
  std::vector<std::string> values;
  std::vector<const void*> arguments;
};

struct ReceivedChanges {
  explicit ReceivedChanges(Frame& frame);
  ReceivedChanges(const ReceivedChanges&) = delete;

  Changes changes;
  std::vector<Box> boxes;
};

/// `function` is the address of the launch's function on the rank that runs it.
std::string encode_launch(const GridLaunch& launch, Address function);
std::string encode_changes(const Changes& changes);
std::string encode_description(Device& device);
DeviceDescription read_description(Frame& frame);
std::string encode_traits(const Function::Traits& traits);
Function::Traits read_traits(Frame& frame);

} // namespace mekong::cluster
