// The vocabulary of generated footprint functions. Plain C++11, for nvcc too.
#ifndef MEKONG_FOOTPRINT_H
#define MEKONG_FOOTPRINT_H

#include "kernel_model.h"

namespace mekong {

/// Wide enough that no linear combination of launch values overflows.
__extension__ typedef __int128 Index;

/// One evaluation of one kernel's footprint.
class Footprint {
public:
  /// `count` values, `stride` apart. A count below one means no value at all.
  struct Run {
    Index count, stride;
  };

  Footprint(const FootprintQuery& query, FootprintSink& sink, unsigned accesses)
      : query_(query), sink_(sink), accesses_(accesses) {}
  Footprint(const Footprint&) = delete;
  Footprint& operator=(const Footprint&) = delete;
  ~Footprint() {
    for (unsigned access = 0; overflowed_ && access < accesses_; ++access) anywhere(access);
  }

  // Launch values. An operation of a given width does what the kernel's own instruction does.

  Index block_size(int axis) const { return query_.block[axis]; }
  Index grid_size(int axis) const { return query_.partition.grid[axis]; }
  Index first_block(int axis) const { return query_.partition.first[axis]; }
  Index end_block(int axis) const { return query_.partition.end[axis]; }
  Index first_thread(int axis) const { return first_block(axis) * block_size(axis); }
  Index end_thread(int axis) const { return end_block(axis) * block_size(axis); }

  Index unsigned_argument(int parameter, int offset, int bits) const {
    unsigned long long bytes = 0;
    __builtin_memcpy(&bytes, static_cast<const char*>(query_.arguments[parameter]) + offset,
                     static_cast<unsigned>(bits + 7) / 8);
    return as_unsigned(bits, bytes);
  }
  Index signed_argument(int parameter, int offset, int bits) const {
    return as_signed(bits, unsigned_argument(parameter, offset, bits));
  }
  Index is_null(int parameter, int offset) const {
    return unsigned_argument(parameter, offset, 64) == 0;
  }

  Index product(Index a, Index b) {
    if (a == 0 || b == 0) return 0;
    if (small(a) && small(b) && small(a * b)) return a * b;
    overflowed_ = true;
    return 0;
  }

  static Index as_unsigned(int bits, Index a) { return a & ((Index(1) << bits) - 1); }
  static Index as_signed(int bits, Index a) {
    const Index sign = Index(1) << (bits - 1);
    return (as_unsigned(bits, a) ^ sign) - sign;
  }
  static Index quotient(Index a, Index b) { return b == 0 ? 0 : a / b; }
  static Index remainder(Index a, Index b) { return b == 0 ? 0 : a % b; }
  static Index power_of_two(Index a) { return a < 0 || a > 63 ? 0 : Index(1) << a; }
  static Index is_power_of_two(Index a) { return a > 0 && (a & (a - 1)) == 0; }
  static Index bit_and(Index a, Index b) { return a & b; }
  static Index bit_or(Index a, Index b) { return a | b; }
  static Index bit_xor(Index a, Index b) { return a ^ b; }
  static Index minimum(Index a, Index b) { return a < b ? a : b; }
  static Index maximum(Index a, Index b) { return a > b ? a : b; }
  static Index floor_quotient(Index a, Index b) { return b < 1 ? 0 : a / b - (a % b < 0); }
  static Index round_up(Index a, Index step) { return -floor_quotient(-a, step) * step; }

  /// Bounds on what a read finds, or `otherwise` if the runtime cannot tell.
  Index lowest_read(unsigned access, Index otherwise) {
    return look_up_range(access) ? lowest_ : otherwise;
  }
  Index highest_read(unsigned access, Index otherwise) {
    return look_up_range(access) ? highest_ : otherwise;
  }

  // Assumptions. Between `assume` and `holds`, `visit` checks values instead of reporting them.

  void assume(Index lowest, Index highest) {
    start(checking);
    assumed_lowest_ = lowest;
    assumed_highest_ = highest;
  }
  bool holds() const { return !stopped_; }

  // Accesses.

  void begin(unsigned access) { start(access); }
  void anywhere(unsigned access) { sink_.touch_anywhere(access); }
  /// Says whether what is visited next is surely written.
  void must_write(bool certain) { certain_ = certain; }

  /// The condition of every generated loop, so that none runs long.
  bool proceed() {
    if (!stopped_ && ++steps_ > max_steps) stop();
    return !stopped_;
  }

  void visit(Index offset) { visit(offset, nullptr, 0); }
  template <unsigned Rank>
  void visit(Index offset, const Run (&runs)[Rank]) {
    static_assert(Rank <= FootprintSink::max_rank, "too many subscripts");
    visit(offset, runs, Rank);
  }

private:
  static constexpr unsigned checking = ~0U;
  static constexpr unsigned max_steps = 1U << 20;

  static bool small(Index a) { return -(Index(1) << 60) <= a && a <= Index(1) << 60; }

  void start(unsigned access) {
    access_ = access;
    steps_ = 0;
    stopped_ = certain_ = false;
  }

  void stop() {
    stopped_ = true;
    if (access_ != checking) anywhere(access_);
  }

  bool look_up_range(unsigned access) {
    if (range_access_ != access) range_known_ = sink_.value_range(access, lowest_, highest_);
    range_access_ = access;
    return range_known_;
  }

  __attribute__((noinline)) void visit(Index offset, const Run* runs, unsigned rank) {
    if (stopped_) return;
    for (unsigned d = 0; d < rank; ++d)
      if (runs[d].count < 1) return;

    Repeat repeats[FootprintSink::max_rank];
    unsigned used = 0;
    Index lowest = offset, highest = offset;
    for (unsigned d = 0; d < rank; ++d) {
      if (runs[d].count == 1 || runs[d].stride == 0) continue;
      if (!small(runs[d].count) || !small(runs[d].stride)) return stop();
      (runs[d].stride < 0 ? lowest : highest) += (runs[d].count - 1) * runs[d].stride;
      repeats[used++] = {static_cast<long long>(runs[d].count),
                         static_cast<long long>(runs[d].stride)};
    }
    if (access_ == checking) {
      if (lowest < assumed_lowest_ || highest > assumed_highest_) stop();
    } else if (!small(lowest) || !small(highest) ||
               !sink_.touch(access_, certain_ && !overflowed_, static_cast<long long>(offset),
                            repeats, used)) {
      stop();
    }
  }

  Index assumed_lowest_ = 0, assumed_highest_ = 0;
  const FootprintQuery& query_;
  FootprintSink& sink_;
  long long lowest_ = 0, highest_ = 0;
  unsigned accesses_;
  unsigned access_ = checking, range_access_ = checking, steps_ = 0;
  bool stopped_ = false, certain_ = false, overflowed_ = false, range_known_ = false;
};

} // namespace mekong

#endif
