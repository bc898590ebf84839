#include "runtime/cluster/protocol.h"

#include "runtime/devices/access_limits.h"

namespace mekong::cluster {
namespace {

std::string encode_limits(const AccessLimits& limits) {
  std::string bytes = encoded(limits.kernel, limits.first_block, limits.extents.size());
  for (const auto& [name, base, padded, payload, readable, writable] : limits.extents)
    bytes += encoded(name, base, padded, payload, readable.boxes(), writable.boxes());
  return bytes;
}

Region read_region(Frame& frame) {
  std::vector<Region> parts;
  for (const Box& box : frame.read_vector<Box>()) parts.emplace_back(box);
  return Region::union_of(std::move(parts));
}

AccessLimits read_limits(Frame& frame) {
  AccessLimits limits{frame.read_string(), frame.read<std::array<unsigned, 3>>()};
  limits.extents.resize(frame.read<std::size_t>());
  for (AccessLimits::Extent& extent : limits.extents)
    extent = {frame.read_string(),     frame.read<Address>(), frame.read<ByteRange>(),
              frame.read<ByteRange>(), read_region(frame),    read_region(frame)};
  return limits;
}

} // namespace

std::string encode_launch(const GridLaunch& launch, Address function, std::vector<Blank>& blanks) {
  std::string bytes = encoded(function, launch.grid, launch.block, launch.dynamic_shared_bytes,
                              launch.cooperative, launch.largest_allocation);
  const std::vector<unsigned>& sizes = launch.function->traits().parameter_sizes;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (i < 64 && (launch.varying >> i & 1))
      blanks.push_back({std::uint32_t(bytes.size()), sizes[i], std::uint32_t(i)});
    bytes.append(static_cast<const char*>(launch.arguments[i]), sizes[i]);
  }
  if (launch.limits) bytes += encode_limits(*launch.limits);
  return bytes;
}

ReceivedLaunch::ReceivedLaunch(Frame& frame)
    : launch{.function = reinterpret_cast<const Function*>(frame.read<Address>()),
             .grid = frame.read<std::array<unsigned, 3>>(),
             .block = frame.read<std::array<unsigned, 3>>(),
             .dynamic_shared_bytes = frame.read<std::size_t>(),
             .cooperative = frame.read<bool>(),
             .largest_allocation = frame.read<Offset>()} {
  for (const unsigned size : launch.function->traits().parameter_sizes)
    values.emplace_back(frame.take(size));
  for (const std::string& value : values) arguments.push_back(value.data());
  launch.arguments = arguments.data();
  if (frame.size() > 0) launch.limits = std::make_shared<const AccessLimits>(read_limits(frame));
}

std::string encode_changes(const Changes& changes) {
  return encoded(changes.rule, changes.data, changes.baseline, changes.patch, changes.boxes);
}

ReceivedChanges::ReceivedChanges(Frame& frame)
    : changes{.rule = frame.read<MergeRule>(),
              .data = frame.read<Address>(),
              .baseline = frame.read<Address>(),
              .patch = frame.read<Address>()},
      boxes(frame.read_vector<Box>()) {
  changes.boxes = boxes;
}

std::string encode_description(Device& device) {
  const DeviceTraits& traits = device.traits();
  return encoded(traits.kind, traits.name, traits.memory_bytes, traits.page_bytes,
                 traits.multiprocessors, traits.compute_capability, traits.max_shared_bytes,
                 device.described_speed(), device.arena_terms(),
                 &device.copy_queue() != &device.compute_queue(),
                 device.compute_queue().can_merge());
}

DeviceDescription read_description(Frame& frame) {
  return {{.kind = frame.read<DeviceKind>(),
           .rank = frame.source(),
           .name = std::string(frame.read_string()),
           .memory_bytes = frame.read<Offset>(),
           .page_bytes = frame.read<Offset>(),
           .multiprocessors = frame.read<unsigned>(),
           .compute_capability = frame.read<int>(),
           .max_shared_bytes = frame.read<std::size_t>()},
          frame.read<std::optional<DeviceSpeed>>(),
          frame.read<ArenaTerms>(),
          frame.read<bool>(),
          frame.read<bool>()};
}

std::string encode_traits(const Function::Traits& traits) {
  return encoded(traits.parameter_sizes, traits.static_shared_bytes, traits.max_threads_per_block,
                 traits.registers, traits.ptx_version);
}

Function::Traits read_traits(Frame& frame) {
  return {frame.read_vector<unsigned>(), frame.read<std::size_t>(), frame.read<unsigned>(),
          frame.read<unsigned>(), frame.read<unsigned>()};
}

} // namespace mekong::cluster
