#include "analysis/prepare/local_fields.h"

#include "analysis/effects/extents.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/IntrinsicInst.h>

namespace mekc::analysis {
namespace {

/// Each field is compared with all accesses to its struct.
constexpr std::size_t max_accesses = 2000;

struct LocalAccess {
  llvm::Instruction* instruction;
  Extent extent;
  std::int64_t size;
  bool writes;

  bool has_fixed_place() const { return extent.lowest == extent.highest; }
  bool may_overlap(const LocalAccess& field) const {
    return extent.may_overlap(size, field.extent.lowest, field.size);
  }
};

/// Nothing if the local's address is used for anything but comparisons, loads, stores and copies
/// of a known size.
std::optional<std::vector<LocalAccess>> accesses_to(llvm::Value& local, const Extents& extents) {
  std::vector<LocalAccess> accesses;
  llvm::SmallSetVector<llvm::Value*, 16> addresses;
  addresses.insert(&local);
  for (std::size_t next = 0; next < addresses.size(); ++next) {
    Extent extent = extents.of(*addresses[next]);
    // Programs index past the end of a member, as in the struct hack, so only the range counts.
    extent.begin = -Extent::far, extent.end = Extent::far;
    if (extent.object != &local) extent = {&local, -Extent::far, Extent::far, 0, 1};
    for (llvm::Use& use : addresses[next]->uses()) {
      auto* const user = llvm::cast<llvm::Instruction>(use.getUser());
      if (user->isVolatile() || user->isAtomic()) return std::nullopt;
      const auto* const copy = llvm::dyn_cast<llvm::MemIntrinsic>(user);
      const bool stores = llvm::isa<llvm::StoreInst>(user) &&
                          use.getOperandNo() == llvm::StoreInst::getPointerOperandIndex();
      if (llvm::isa<llvm::GetElementPtrInst, llvm::AddrSpaceCastInst, llvm::PHINode>(user)) {
        addresses.insert(user);
      } else if (stores || llvm::isa<llvm::LoadInst>(user)) {
        const std::int64_t size =
            user->getDataLayout().getTypeStoreSize(llvm::getLoadStoreType(user));
        accesses.push_back({user, extent, size, stores});
      } else if (copy && llvm::isa<llvm::ConstantInt>(copy->getLength())) {
        accesses.push_back({user, extent,
                            llvm::cast<llvm::ConstantInt>(copy->getLength())->getSExtValue(),
                            &use == &copy->getRawDestUse()});
      } else if (!llvm::isa<llvm::ICmpInst>(user)) {
        return std::nullopt;
      }
    }
  }
  return accesses;
}

/// The loads that find what this store has written. Nothing unless those are all that may.
std::optional<std::vector<llvm::Instruction*>> readers_of(const LocalAccess& field,
                                                          llvm::ArrayRef<LocalAccess> accesses,
                                                          const llvm::DominatorTree& dominators) {
  llvm::Type* const type = llvm::getLoadStoreType(field.instruction);
  std::vector<llvm::Instruction*> readers;
  for (const LocalAccess& other : accesses) {
    if (&other == &field || !other.may_overlap(field)) continue;
    if (other.writes && dominators.dominates(other.instruction, field.instruction)) continue;
    if (!llvm::isa<llvm::LoadInst>(other.instruction) || other.instruction->getType() != type ||
        !other.has_fixed_place() || other.extent.lowest != field.extent.lowest ||
        !dominators.dominates(field.instruction, other.instruction))
      return std::nullopt;
    readers.push_back(other.instruction);
  }
  return readers;
}

} // namespace

bool forward_local_fields(llvm::Function& function) {
  std::vector<llvm::Instruction*> locals;
  for (llvm::Instruction& instruction : function.getEntryBlock())
    if (llvm::isa<llvm::AllocaInst>(instruction)) locals.push_back(&instruction);
  if (locals.empty()) return false;

  std::vector<std::pair<llvm::StoreInst*, std::vector<llvm::Instruction*>>> forwarded;
  {
    const Extents extents(function);
    const llvm::DominatorTree dominators(function);
    for (llvm::Instruction* local : locals) {
      const std::optional<std::vector<LocalAccess>> accesses = accesses_to(*local, extents);
      if (!accesses || accesses->size() > max_accesses) continue;
      for (const LocalAccess& field : *accesses) {
        auto* const store = llvm::dyn_cast<llvm::StoreInst>(field.instruction);
        if (!store || !field.has_fixed_place() || !llvm::getLoadStoreType(store)->isIntOrPtrTy())
          continue;
        if (auto readers = readers_of(field, *accesses, dominators))
          forwarded.emplace_back(store, std::move(*readers));
      }
    }
  }
  for (const auto& [store, loads] : forwarded) {
    for (llvm::Instruction* load : loads) {
      load->replaceAllUsesWith(store->getValueOperand());
      load->eraseFromParent();
    }
    store->eraseFromParent();
  }
  return !forwarded.empty();
}

} // namespace mekc::analysis
