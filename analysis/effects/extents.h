// Which bytes of an argument, a variable or a local an address may name.
#pragma once

#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>

#include <cstdint>

namespace mekc::analysis {

/// The offsets from `lowest` to `highest` in `object` that are `phase` modulo `stride`.
struct Extent {
  /// Stands for "no bound", and leaves room for sums.
  static constexpr std::int64_t far = std::int64_t{1} << 40;

  const llvm::Value* object = nullptr;
  std::int64_t lowest = 0, highest = 0;
  std::int64_t phase = 0, stride = 0; ///< The stride is zero if there is only one offset.
  /// The array in the object to which an access through the address is confined.
  std::int64_t begin = -far, end = far;

  /// Whether `size` bytes at the address may overlap the `width` bytes at offset `at`.
  bool may_overlap(std::int64_t size, std::int64_t at, std::int64_t width) const;
};

class Extents {
public:
  explicit Extents(llvm::Function& function);

  /// The object is what remains of `address` without offsets and casts.
  Extent of(const llvm::Value& address) const;

private:
  void step(Extent& extent, const llvm::GEPOperator& element) const;

  llvm::TargetLibraryInfoImpl library_names_;
  llvm::TargetLibraryInfo library_;
  llvm::AssumptionCache assumptions_;
  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  mutable llvm::ScalarEvolution evolution_;
};

} // namespace mekc::analysis
