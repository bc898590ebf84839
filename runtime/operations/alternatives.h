// Footprints through a loaded pointer that may be one of several, as from a table or a tree.
#pragma once

#include "runtime/operations/footprint.h"

#include <map>

namespace mekong {

/// What an access touches, in bytes from wherever its pointer points.
struct Offsets {
  /// No allocation is larger.
  static constexpr ByteRange bounds{-(Offset{1} << 50), Offset{1} << 50};

  Region bytes;
  bool anywhere = false;
};

/// The range of a size in memory, such as the length of an object's table, by the read that finds
/// it.
/// It has none until that read has found one.
using Sizes = std::map<unsigned, std::optional<std::pair<long long, long long>>>;

/// Those of each access over the whole grid. No value in memory is known but the `sizes`, if they
/// are given. One that is missing is added, and counts as 1 while it has no range.
std::vector<Offsets> offsets_of(const BoundLaunch& launch, Sizes* sizes = nullptr);

/// Finds the pointers that one part loads, and so the bytes that it touches through them.
class AlternativesResolver {
public:
  struct Result {
    std::map<unsigned, Region> bytes; ///< By allocation.
    bool exceeds_leeway = false;
  };

  /// `offsets` has an entry for each access. Those matter that load a pointer, and those whose
  /// buffers have alternatives.
  AlternativesResolver(const BoundLaunch& launch, std::span<const Offsets> offsets)
      : launch_(launch), offsets_(offsets) {}

  const Result& resolve(unsigned access);

private:
  using Targets = std::vector<const Binding*>;

  const Targets& targets_of(unsigned buffer);
  Targets loaded_by(unsigned access);

  const BoundLaunch& launch_;
  std::span<const Offsets> offsets_;
  std::map<unsigned, Result> results_;
  std::map<unsigned, Targets> targets_;
};

} // namespace mekong
