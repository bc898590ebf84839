// The vocabulary of footprints, which their bytecode calls. Plain C++11, for nvcc too.
#ifndef MEKONG_FOOTPRINT_H
#define MEKONG_FOOTPRINT_H

#include "launch_values.h"

namespace mekong {

/// One evaluation of one kernel's footprint. Its layout changes only together with `abi_version`.
class __attribute__((visibility("default"))) Footprint : public LaunchValues {
public:
  /// `count` values, `stride` apart. A count below one means no value at all.
  struct Run {
    Index count, stride;
  };

  /// A term `stride × floor(number / divisor)` of an offset.
  struct Quotient {
    Index divisor, stride;
  };

  Footprint(const FootprintQuery& query, FootprintSink& sink, unsigned accesses) noexcept;
  Footprint(const Footprint&) = delete;
  Footprint& operator=(const Footprint&) = delete;
  ~Footprint();

  /// Bounds on what a read finds, or `otherwise` if the runtime cannot tell.
  Index lowest_read(unsigned access, Index otherwise);
  Index highest_read(unsigned access, Index otherwise);
  /// Those values lie in one or more runs, between which the runtime has found wide gaps.
  bool has_run(unsigned access, unsigned run);
  Index first_of_run(unsigned access, Index otherwise, unsigned run);
  Index last_of_run(unsigned access, Index otherwise, unsigned run);

  // Assumptions. Between `assume` and `holds`, `visit` checks values instead of reporting them.

  void assume(Index lowest, Index highest) noexcept;
  bool holds() const noexcept;

  // Accesses.

  void begin(unsigned access) noexcept;
  void anywhere(unsigned access);
  /// Says whether what is visited next is surely written.
  void must_write(bool certain) noexcept;

  /// The condition of every generated loop, so that none runs long.
  bool proceed();

  /// Whether to visit the rectangle around some rows, instead of each. The ends of the rows move
  /// one way only, from those of the top row to those of the bottom one.
  bool outlines(Index rows, Index top_first, Index top_end, Index bottom_first, Index bottom_end);

  /// An image that takes nested loops has a box around it too. These are asked in turn, and say
  /// whether to visit the box, the image, and the box again. A check tries the box first, and an
  /// access turns to it if its loops run long.
  bool tries_box();
  bool scans();
  bool needs_box();

  void visit(Index offset, const Run* runs = nullptr, unsigned rank = 0);
  template <unsigned Rank>
  __attribute__((always_inline)) void visit(Index offset, const Run (&runs)[Rank]) {
    static_assert(Rank <= FootprintSink::max_rank, "too many subscripts");
    visit(offset, runs, Rank);
  }

  /// The last run counts a number up from `first`, and quotients of it are added to each offset.
  /// Each divisor must divide the next.
  void visit_digits(Index offset, const Run* runs, unsigned rank, Index first,
                    const Quotient* quotients, unsigned count);
  template <unsigned Rank, unsigned Count>
  __attribute__((always_inline)) void visit_digits(Index offset, const Run (&runs)[Rank],
                                                   Index first,
                                                   const Quotient (&quotients)[Count]) {
    static_assert(Rank + Count <= FootprintSink::max_rank, "too many subscripts");
    visit_digits(offset, runs, Rank, first, quotients, Count);
  }

private:
  static constexpr unsigned checking = ~0U;

  void stop();
  bool look_up_range(unsigned access);
  bool look_up_run(unsigned access, unsigned run, long long& first, long long& last);

  Index assumed_lowest_ = 0, assumed_highest_ = 0;
  FootprintSink& sink_;
  long long lowest_ = 0, highest_ = 0;
  unsigned accesses_;
  unsigned access_ = checking, range_access_ = checking, steps_ = 0;
  bool stopped_ = false, certain_ = false, range_known_ = false;
  bool tries_box_ = false, has_box_ = false, gave_up_ = false;
};

} // namespace mekong

#endif
