// Whether two accesses can touch the same bytes in different threads of one warp.
//
// In shared memory they can unless their addresses show otherwise. In global memory, where nearly
// every kernel would then be suspect, the usual layouts are expected: different parameters point
// to different arrays, and rows and planes do not overlap. Each launch checks that (launch_test.h).
// No launch can check a function that was not inlined, so there any two accesses can.
#pragma once

#include "cpugen/warps/accesses.h"
#include "cpugen/warps/polynomials.h"

namespace mekc::cpugen::warps {

struct Access {
  Instruction* instruction;
  AccessKind kind;
  std::int64_t bytes = 0;     ///< Zero if it is not a constant.
  Polynomial own{}, common{}; ///< The parts of the address that vary among threads, and the rest.
  SmallVector<SymbolId, 1> objects{};
  bool is_shared = false;
  bool is_anywhere_in_shared = false;
  bool is_anywhere = false; ///< Nothing is known about its address.
};

bool may_share_object(const Access& x, const Access& y);

class Conflicts {
public:
  Conflicts(Function& function, const DominatorTree& dominators, const LoopInfo& loops,
            bool is_kernel);

  /// Nothing if no other thread can write there.
  std::optional<Access> describe(Instruction& instruction, AccessKind kind, const Value* pointer,
                                 std::int64_t bytes);

  /// With `across_turns`, loops may have gone round between the two.
  bool between(const Access& earlier, const Access& later, bool across_turns) const;
  /// For two accesses to one object, in different threads.
  bool may_overlap(const Access& x, const Access& y, bool across_turns) const;
  /// Whether they are different fields of records, whichever records those are.
  bool are_different_fields(const Access& x, const Access& y) const;
  /// Whether two different objects may be the same array in global memory.
  bool may_alias(SymbolId one, SymbolId other) const;

  Polynomials& polynomials() { return polynomials_; }
  unsigned read_axes() const { return axes_; }

private:
  bool order_of_writes_matters(const Access& earlier, const Access& later) const;
  Product without(const Product& factors, bool Symbol::* property) const;
  bool tells_threads_apart(const Access& access) const;
  bool are_different_buffers(const Access& x, const Access& y) const;
  bool may_reach_neighbour(const Access& x, const Access& y, const Product& product,
                           std::int64_t distance) const;

  const DominatorTree& dominators_;
  const LoopInfo& loops_;
  Polynomials polynomials_;
  bool is_kernel_;
  unsigned axes_ = 1; ///< A bit for each axis along which threads can tell themselves apart.
  mutable std::map<std::pair<Polynomial, std::int64_t>, bool> different_buffers_;
};

} // namespace mekc::cpugen::warps
