// A launch whose pointers are bound to allocations, and the footprints of the cuts that have been
// evaluated for it. They hold for as long as that memory and the values that they rest on do.
#pragma once

#include "runtime/execute/value_reader.h"
#include "runtime/launch/binder.h"
#include "runtime/operations/cut.h"

namespace mekong {

class Footprints {
public:
  /// With `are_blind`, each part needs all of every allocation.
  Footprints(BoundMemory bound, const AddressSpace& memory, bool are_blind = false);
  Footprints(const Footprints&) = delete;

  /// Whether its pointers still mean what they did.
  bool is_current(const AddressSpace& memory) const;
  /// If it is not empty, the launch may reach any memory.
  const std::string& obstacle() const { return memory_.obstacle; }

  /// These must stay valid while cuts are evaluated.
  void set_arguments(const void* const* arguments) { memory_.launch.arguments = arguments; }
  void set_fills_gaps(bool fills_gaps) { memory_.launch.fills_gaps = fills_gaps; }
  void note_drift() { memory_.launch.drifts = true; }
  /// Before any cut into several parts is evaluated.
  void set_lack_of_peers(const std::string& why) { memory_.launch.lack_of_peers = why; }
  /// Evaluates each cut once. The result stays in place until `forget`.
  const Division& division(const Cut& cut);
  /// Of the whole grid. It asks for no values, whose changes nobody may be noting.
  const Division& whole(const void* const* arguments);
  void forget() {
    divisions_.clear();
    weight_of_divisions_ = 0;
    ++version_;
  }
  /// Changes with each `forget`.
  std::uint64_t version() const { return version_; }

  /// From now on, cuts are evaluated with the values in memory.
  void use_values(ValueReader& reader) { memory_.launch.values = values_from(reader, false); }
  bool uses_values() const { return bool(memory_.launch.values); }
  /// With `insists`, no scan is too costly.
  ValueSource values_from(ValueReader& reader, bool insists) const;
  /// Whether the divisions would get the same answers again.
  bool readings_hold(ValueReader& values);

  const BoundLaunch& bound() const { return memory_.launch; }
  std::span<const SharedAllocation> allocations() const { return memory_.allocations; }
  std::span<const SharedAllocation> host_allocations() const { return memory_.host_allocations; }
  bool uses_host_memory() const { return !memory_.host_allocations.empty(); }
  /// For each of the model's buffers, or for none.
  std::span<const std::shared_ptr<LiveTexture>> textures() const { return memory_.textures; }
  std::span<const Address> code() const { return memory_.code; }
  std::span<Usage* const> usage() const { return usage_; }
  std::vector<SharedTracker> trackers() const;
  /// A measure of the memory that it has ever taken.
  std::size_t weight() const { return weight_of_pointers_ + weight_of_divisions_; }

private:
  BoundMemory memory_;
  bool are_blind_;
  std::vector<Usage*> usage_; ///< Of the allocations.
  std::uint64_t memory_generation_, version_ = 0;
  std::map<Cut, Division> divisions_;
  std::optional<Division> whole_;
  /// Of the allocations' known values, when the divisions' readings last held. Empty if a division
  /// has not been checked since, or was refused an answer that it may yet get.
  std::vector<std::uint64_t> versions_;
  std::size_t weight_of_pointers_ = 0, weight_of_divisions_ = 0;
};

} // namespace mekong
