// What has been learnt about the integers in one allocation, and when it is worth learning more.
#pragma once

#include "runtime/operations/values.h"

#include <cstddef>
#include <map>
#include <span>

namespace mekong {

/// Who writes: a copy or fill that the program asked for, or a kernel.
enum class Writer { program, kernel };

class KnownValues {
public:
  /// Brings the current contents of some bytes to the host, and waits for them.
  using Download = std::function<void(ByteRange, std::byte*)>;

  /// Has devices scan what they can of the integers. Adds their values, and returns the other
  /// bytes.
  using ScanInPlace = std::function<Region(const Integers&, std::vector<ValueRun>&)>;

  /// Changes whenever bytes that were asked about may have.
  std::uint64_t version() const { return version_; }
  void note_write(const Region& bytes, Writer writer);
  /// Whether a question that has been refused may get an answer later in this version.
  bool is_biding_its_time() const { return launches_ <= patience_; }
  /// Makes them count as asked about.
  void watch(const Region& bytes) { watched_ |= bytes; }

  /// Nothing if a value does not fit, or if finding out would not pay, unless it `insists`.
  /// `launch` is the same for all questions of one launch.
  std::optional<ValueRange> range_of(const Integers& integers, ByteRange allocation,
                                     std::uint64_t launch, const Download& download,
                                     bool insists = false, const ScanInPlace& scan_in_place = {});

private:
  struct Answer {
    Integers integers;
    std::optional<ValueRange> range;
  };

  using Answers = std::multimap<Offset, Answer>; ///< By their first byte.

  static Answers::iterator find(Answers& answers, const Integers& integers);
  ValueRange steadied(const Integers& integers, ValueRange found);
  bool is_worth_scanning(const Integers& integers, ByteRange allocation) const;
  std::optional<ValueRange> scan(const Integers& integers, ByteRange allocation,
                                 const Download& download, const ScanInPlace& scan_in_place);

  std::uint64_t version_ = 0;
  Region watched_; ///< Covers all that was ever asked about.
  Answers answers_;
  Answers vital_answers_; ///< The latest for each such question, even if it no longer holds.
  /// How many versions in a row have changed one of those, and whether this one has.
  unsigned surprises_ = 0;
  bool is_surprising_ = false;
  std::vector<std::byte> mirror_; ///< All of a small allocation, until it is written.
  Offset scan_cost_ = 0;          ///< Spent on this version.
  Region computed_;               ///< The watched bytes that a kernel wrote last.
  std::uint64_t last_launch_ = 0;
  /// How many launches have asked in this version, and how many must before a scan.
  std::uint64_t launches_ = 0, patience_ = 0;
};

} // namespace mekong
