// The totals of a run: which call made which device do what, with which array. However long the run
// is, the tables stay bounded. Their entries stay in place.
#pragma once

#include "runtime/insight/distribution.h"

#include <atomic>
#include <deque>
#include <tuple>

namespace mekong::insight {

/// A kernel, or another reason for work such as `cudaMemcpy`.
struct Cause {
  std::string name;
  bool is_kernel = false;
  SourceLine where;
  std::optional<double> predicted_seconds;
};

struct Operand;

/// An allocation or, late in a run, all further ones of a size.
struct ArrayRecord {
  std::size_t index = 0;
  Offset bytes = 0; ///< Of the largest.
  std::uint64_t allocations = 0;
  std::vector<std::string> names; ///< The first few that kernels have for it.
  Operand* latest = nullptr;      ///< As the latest launch that names it sees it.
};

/// An array as one cause sees it.
struct Operand {
  const Cause* cause = nullptr;
  const ArrayRecord* array = nullptr;
  std::string name; ///< Empty if the cause has none for it.
  std::uint64_t launches = 0;
  AccessPattern pattern;
  std::optional<Distribution> distribution;
};

enum class Step : std::uint8_t { plan, kernel, copy, fill, merge, prepare_merge };

/// All steps of one kind for one cause, array and pair of places.
struct Work {
  Step step = Step::plan;
  Cause* cause = nullptr;
  const Operand* operand = nullptr; ///< Null for no array, or for those that found no room.
  Place from = Place::host, to = Place::host;
  std::uint64_t count = 0;
  Offset amount = 0; ///< Blocks for a kernel, and otherwise bytes.
  /// Queues add to both: how many steps have been timed or stood in for, and what they took.
  std::atomic<std::int64_t> timed = 0, nanoseconds = 0;
};

class Ledger {
public:
  Cause& add_kernel(const std::string& name, const KernelModel* model);
  Cause& cause(std::string_view name);
  ArrayRecord& add_array(Offset bytes);
  /// `buffer` indexes the kernel's model, or is `unnamed`. Null if the table is full.
  Operand* operand(const Cause& cause, const ArrayRecord& array, unsigned buffer);
  Work& work(Step step, Cause& cause, const Operand* operand, Place from, Place to);

  const std::deque<ArrayRecord>& arrays() const { return arrays_; }
  const std::deque<Operand>& operands() const { return operands_; }
  const std::deque<Work>& works() const { return works_; }

  static constexpr unsigned unnamed = ~0U;

private:
  std::deque<Cause> causes_;
  std::deque<ArrayRecord> arrays_;
  std::deque<Operand> operands_;
  std::deque<Work> works_;
  std::map<std::string, Cause*, std::less<>> causes_by_name_;
  std::map<Offset, ArrayRecord*> arrays_by_size_;
  std::map<std::tuple<const Cause*, const ArrayRecord*, unsigned>, Operand*> operand_index_;
  std::map<std::tuple<const Operand*, const Cause*, Step, Place, Place>, Work*> work_index_;
};

} // namespace mekong::insight
