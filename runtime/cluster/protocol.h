// What rank 0 and the ranks that serve devices say to each other.
#pragma once

#include "runtime/cluster/link.h"
#include "runtime/devices/device.h"

namespace mekong::cluster {

/// Each mirrors the function of that name, or says what it does.
enum class DeviceCommand : std::uint32_t {
  answer_probes,
  mapping_top,
  enclose, ///< Keeps the rank's further mappings below an address.
  list_gpus,
  open, ///< Opens all of the rank's devices, and describes them.
  roll_call,
  leave, ///< Ends the rank.
  // Those from here on are for one device.
  reserve,
  back,
  releasable,
  release,
  allocate_host,
  free_host,
  map_shared,
  unmap_shared,
  load,
  unload,
  function,
  variable,
  set_attribute,
  resident_blocks,
  set_limit,
  forget_fault,
  create_texture,
  refresh_texture,
  destroy_texture,
};

enum class QueueCommand : std::uint32_t {
  launch,
  copy,
  fill,
  fill_identity,
  pack_changes,
  apply_changes,
  send,
  broadcast,
  receive,
  send_changes,
  receive_changes,
  contribute,
  end_reduction,
  start_direct,
  finish_direct,
  end_sends,
  stamp,
  mark,
  await_fence,  ///< Of another queue of the same rank, counted back from its latest.
  await_signal, ///< An empty frame from rank 0.
  watch,        ///< Asks for a notice when a ticket is reached.
  // These are for no queue in particular.
  join_broadcast,
  join_reduction,
};

struct CommandHeader {
  std::uint32_t is_for_queue = 0, command = 0;
  std::uint64_t target = 0; ///< A device, or a queue, as numbered within its rank.
  /// What a queue sends or awaits. A device, if it is set, sends an error code in it, and then the
  /// cause or the results.
  Parcel parcel{};
};

constexpr CommandHeader header_of(DeviceCommand command, unsigned device = 0, Parcel reply = {}) {
  return {false, static_cast<std::uint32_t>(command), device, reply};
}
constexpr CommandHeader header_of(QueueCommand command, unsigned queue, Parcel parcel = {}) {
  return {true, static_cast<std::uint32_t>(command), queue, parcel};
}

/// Bytes among a launch command's arguments that may differ when it is repeated.
struct Blank {
  std::uint32_t at = 0, size = 0, parameter = 0;
};

constexpr unsigned queue_number(unsigned device, bool is_copy_queue) {
  return 2 * device + is_copy_queue;
}

/// Starts each frame of `channel::notices`. Output comes before the ticket that follows it.
enum class Notice : std::uint32_t {
  output,
  reached,
  answer,  ///< To a roll call, from a child.
  present, ///< A notice that an answer has counted: the rank's fault, and the roll call's number.
};

struct Reached {
  std::uint64_t queue = 0, ticket = 0;
  Offset merged_bytes = 0; ///< Since the rank's last notice.
  cudaError_t fault = cudaSuccess;
};

/// A frame of `channel::stamps` has several. They leave before the notice of any later ticket.
struct Stamp {
  std::uint64_t queue = 0, number = 0;
  Instant time; ///< On the clock of the queue's rank.
};

struct DeviceDescription {
  DeviceTraits traits;
  std::optional<DeviceSpeed> speed;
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

/// `function` is the address of the launch's function on the rank that runs it. Varying arguments
/// become blanks, and so do small ones that do not point into `arena`.
std::string encode_launch(const GridLaunch& launch, Address function, std::vector<Blank>& blanks);
std::string encode_changes(const Changes& changes);
std::string encode_description(Device& device);
DeviceDescription read_description(Frame& frame);
std::string encode_traits(const Function::Traits& traits);
Function::Traits read_traits(Frame& frame);

} // namespace mekong::cluster
