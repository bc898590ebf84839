// Turns the stream of lattices that a footprint function reports into few strided regions.
#pragma once

#include "runtime/regions/region.h"

#include <mekong/kernel_model.h>

#include <array>
#include <span>

namespace mekong {

/// `width` bytes at `offset + Σ i[d] × repeats[d].stride`, with positive, ascending strides.
class Lattice {
public:
  /// Takes up to `FootprintSink::max_rank` repeats, of any sign and in any order.
  Lattice(Offset offset, Offset width, std::span<const Repeat> repeats);

  ByteRange hull() const;
  bool is_solid() const { return rank_ == 0; }
  bool same_shape(const Lattice& other) const;
  Offset offset() const { return offset_; }
  void repeat(Repeat repeat);
  /// Nothing if it is too irregular to describe.
  std::optional<Region> region() const;

  /// How often `repeat` may be applied after construction.
  static constexpr unsigned spare_rank = 2;

private:
  void insert(Repeat repeat);
  void fold();

  Offset offset_, width_;
  unsigned rank_ = 0;
  std::array<Repeat, FootprintSink::max_rank + spare_rank> repeats_;
};

/// The union of many lattices within some bounds. Those of one shape that arrive evenly spaced are
/// joined on the fly, so memory follows the structure and not the number of calls.
class LatticeUnion {
public:
  explicit LatticeUnion(ByteRange bounds) : bounds_(bounds) {}

  void add(const Lattice& lattice);
  /// How many separate pieces it holds so far.
  std::size_t pieces() const { return solids_.size() + regions_.size(); }

  struct Result {
    Region region;
    bool exact; ///< Otherwise it is a superset.
  };
  Result finish();
  bool empty() const { return !first_; }
  /// Makes it empty again, after `finish`.
  void clear();

private:
  struct Series {
    Lattice first;
    Repeat repeat;
  };

  void add(const Lattice& lattice, unsigned level);
  void close(Series series, unsigned level);

  ByteRange bounds_;
  /// Most accesses are one lattice, which waits here and needs none of the lists below.
  std::optional<Lattice> first_;
  bool has_several_ = false;
  /// Series that may still grow. Those of a later level are series of series.
  std::array<std::vector<Series>, Lattice::spare_rank> open_;
  std::vector<ByteRange> solids_;
  std::vector<Region> regions_;
  bool exact_ = true;
};

} // namespace mekong
