// Proves that a read finds only what its own thread has written before, as in a scratch array.
// Such a read needs nothing from other devices.
#pragma once

#include "analysis/effects/effects.h"
#include "analysis/indices/evaluator.h"

namespace mekc::analysis {

class OwnWrites {
public:
  /// Each of the `writes` overwrites all its bytes whenever it executes.
  OwnWrites(KernelContext& kernel, Evaluator& evaluator,
            std::vector<const MemoryOperation*> writes);

  /// Writes of which one comes before every execution of `read`, in the same thread and at the same
  /// address. That holds wherever the obligations of the read and of these writes are met.
  std::optional<std::vector<const MemoryOperation*>> covering(const MemoryOperation& read);

private:
  Value address_of(const MemoryOperation& operation);
  bool comes_first(const llvm::Instruction& first, const llvm::Instruction& second) const;
  std::optional<std::vector<const llvm::Loop*>>
  free_loops(const Piece& write, const llvm::BasicBlock& block, const llvm::BasicBlock& reader);
  Symbol counter_of(const llvm::Loop& loop);
  Symbol writers_counter(const llvm::Loop& loop);
  std::optional<isl::set> where_zero(const Polynomial& difference);
  std::optional<isl::set> written_before(const MemoryOperation& write, Piece written,
                                         const MemoryOperation& read, const Polynomial& offset);

  KernelContext& kernel_;
  Evaluator& evaluator_;
  std::vector<const MemoryOperation*> writes_;
  std::map<const llvm::BasicBlock*, unsigned> ranks_; ///< In reverse post-order.
  std::map<const llvm::Loop*, Symbol> writers_counters_;
};

} // namespace mekc::analysis
