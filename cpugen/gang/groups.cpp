#include "cpugen/gang/groups.h"

#include "cpugen/device_ops.h"

#include <numeric>

namespace mekc::cpugen::gang {
namespace {

constexpr std::int64_t max_grouped_stores = 8;

bool is_plain_number(const Instruction& access) {
  const Type* type = getLoadStoreType(&access);
  return !access.isAtomic() && !access.isVolatile() &&
         (type->isFloatTy() || type->isDoubleTy() || type->isIntegerTy(32) ||
          type->isIntegerTy(64) || (isa<StoreInst>(access) && type->isIntegerTy(8)));
}

bool is_scattered_load(const Instruction& instruction, const Shapes& shapes) {
  return isa<LoadInst>(instruction) && is_plain_number(instruction) &&
         likely_spread(instruction.getOperand(0), shapes).scatters();
}

/// The elements from one lane's store to the next lane's. Zero unless a group could fill that gap.
std::int64_t store_step(const Instruction& instruction, const Shapes& shapes) {
  if (!isa<StoreInst>(instruction) || !is_plain_number(instruction)) return 0;
  const Shape shape = shapes.of(instruction.getOperand(1));
  const std::int64_t size = accessed_bytes(instruction), step = shape.stride / size;
  return !shape.varying && shape.stride % size == 0 && step > 1 && step <= max_grouped_stores ? step
                                                                                              : 0;
}

} // namespace

AccessGroups::AccessGroups(Function& function, const Shapes& shapes) {
  for (BasicBlock& block : function) {
    SmallVector<Instruction*> loads, stores;
    for (Instruction& instruction : block) {
      if (is_scattered_load(instruction, shapes)) loads.push_back(&instruction);
      if (instruction.mayWriteToMemory() || instruction.isTerminator())
        gather(std::exchange(loads, {}), shapes);

      // A store waits for the last of its group, so it must not be passed by any other access.
      const auto terms = [&](const Instruction* store) {
        return LinearAddress(store->getOperand(1), function.getDataLayout()).terms;
      };
      const bool is_strided = store_step(instruction, shapes) != 0;
      const bool continues = is_strided && !stores.empty() &&
                             accessed_bytes(instruction) == accessed_bytes(*stores[0]) &&
                             terms(&instruction) == terms(stores[0]);
      if (instruction.isTerminator() ||
          (instruction.mayReadOrWriteMemory() && !reads_parameter(instruction) && !continues))
        gather(std::exchange(stores, {}), shapes);
      if (is_strided) stores.push_back(&instruction);
    }
  }
}

void AccessGroups::gather(ArrayRef<Instruction*> accesses, const Shapes& shapes) {
  using Row = std::pair<decltype(LinearAddress::terms), std::int64_t>;
  std::map<Row, std::map<std::int64_t, Instruction*>> rows;
  std::int64_t relied_on = index_bytes;
  for (Instruction* access : accesses) {
    const LinearAddress address(getLoadStorePointerOperand(access), access->getDataLayout());
    const bool is_new =
        rows[{address.terms, accessed_bytes(*access)}].emplace(address.constant, access).second;
    if (!is_new && isa<StoreInst>(access)) return;
    relied_on = std::gcd(relied_on, address.index_bytes);
  }
  for (const auto& [row, by_offset] : rows) {
    for (auto next = by_offset.begin(); next != by_offset.end();) {
      const auto [start, lowest] = *next;
      const bool loads = isa<LoadInst>(lowest);
      const std::int64_t wanted = loads ? max_grouped_loads : store_step(*lowest, shapes);
      AccessGroup group{{}, lowest};
      for (std::int64_t count = 0;
           count < wanted && next != by_offset.end() && next->first == start + count * row.second;
           ++count, ++next) {
        group.members.push_back(next->second);
        if (count > 0 && next->second->comesBefore(group.leader) == loads)
          group.leader = next->second;
      }
      if (loads ? group.members.size() < 2
                : std::ssize(group.members) != wanted || std::ssize(by_offset) != wanted)
        continue;
      for (const Instruction* member : group.members) positions_[member] = groups_.size();
      groups_.push_back(std::move(group));
      index_bytes = relied_on;
    }
  }
}

const AccessGroup* AccessGroups::of(const Instruction& instruction) const {
  const auto found = positions_.find(&instruction);
  return found == positions_.end() ? nullptr : &groups_[found->second];
}

bool walks_along_row(const Instruction& load, const LoopInfo& loops, const Shapes& shapes) {
  constexpr std::size_t max_instructions = 60;
  const BasicBlock* block = load.getParent();
  const Loop* loop = loops.getLoopFor(block);
  return loop && loop->getNumBlocks() == 1 && block->size() <= max_instructions &&
         !shapes.diverges(*cast<BranchInst>(block->getTerminator())) &&
         is_scattered_load(load, shapes) && bytes_per_turn(load, *loop) == accessed_bytes(load) &&
         none_of(*block, [](const Instruction& other) { return other.mayWriteToMemory(); });
}

} // namespace mekc::cpugen::gang
