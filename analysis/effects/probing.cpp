#include "analysis/effects/probing.h"

#include <llvm/ADT/SetOperations.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>

#include <numeric>

namespace mekc::analysis {
namespace {

/// Whether a value is a variable of the loop to which every turn adds, perhaps wrapping around.
bool advances(const llvm::Value& value, const llvm::Loop& loop) {
  using namespace llvm::PatternMatch;
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(&value);
  if (!phi || phi->getParent() != loop.getHeader() || !loop.getLoopLatch()) return false;
  llvm::Value* step = nullptr;
  const auto sum = m_ZExtOrSExtOrSelf(m_c_Add(m_ZExtOrSExtOrSelf(m_Specific(phi)), m_Value(step)));
  const auto wrapped = m_CombineOr(m_IRem(sum, m_Value()), m_c_And(sum, m_Value()));
  return match(phi->getIncomingValueForBlock(loop.getLoopLatch()),
               m_TruncOrSelf(m_CombineOr(wrapped, sum))) &&
         loop.isLoopInvariant(step);
}

bool moves_on(const llvm::Value& address, const llvm::Loop& loop) {
  llvm::SmallSetVector<const llvm::Value*, 8> parts;
  parts.insert(&address);
  for (std::size_t next = 0; next < parts.size(); ++next)
    if (llvm::isa<llvm::GetElementPtrInst, llvm::CastInst, llvm::BinaryOperator>(parts[next]))
      parts.insert_range(llvm::cast<llvm::User>(parts[next])->operand_values());
  return llvm::any_of(parts, [&](const llvm::Value* part) { return advances(*part, loop); });
}

/// Its object, phase and stride, also for an address that a loop has left behind.
Extent field_of(const llvm::Value& address, const Pointers& pointers) {
  Extent field = pointers.extents().of(address);
  const auto* phi = llvm::dyn_cast<llvm::PHINode>(field.object);
  if (!phi || phi->getNumIncomingValues() != 1) return field;
  const Extent inner = field_of(*phi->getIncomingValue(0), pointers);
  return {.object = inner.object,
          .phase = field.phase + inner.phase,
          .stride = std::gcd(field.stride, inner.stride)};
}

/// Whether `writer` may store into the field of the table's slots that `claim` swaps.
bool may_release(const llvm::Instruction& writer, const llvm::AtomicCmpXchgInst& claim,
                 const Pointers& pointers) {
  const llvm::DataLayout& layout = claim.getDataLayout();
  const auto* swap = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(&writer);
  if (!writer.mayWriteToMemory() || llvm::isa<llvm::LoadInst>(writer) ||
      (swap && swap->getCompareOperand() == claim.getCompareOperand()))
    return false;
  const Origins table = pointers.origins(*claim.getPointerOperand());
  const Extent key = field_of(*claim.getPointerOperand(), pointers);
  const std::int64_t key_bytes = layout.getTypeStoreSize(claim.getNewValOperand()->getType());
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(&writer);
  return llvm::any_of(writer.operand_values(), [&](const llvm::Value* address) {
    if (!address->getType()->isPointerTy()) return false;
    const Origins written = pointers.origins(*address);
    if (!written.unknown && !llvm::set_intersects(written.buffers, table.buffers)) return false;
    const Extent field = field_of(*address, pointers);
    const std::int64_t stride = std::gcd(field.stride, key.stride);
    if (field.object != key.object || stride == 0 ||
        !(store || llvm::isa<llvm::AtomicRMWInst>(writer)))
      return true;
    const std::int64_t bytes =
        layout.getTypeStoreSize((store ? store->getValueOperand() : &writer)->getType());
    const std::int64_t after_key = ((field.phase - key.phase) % stride + stride) % stride;
    return after_key < key_bytes || after_key + bytes > stride;
  });
}

} // namespace

bool only_probes(const llvm::Loop& loop, llvm::ArrayRef<const llvm::Instruction*> polls,
                 const Pointers& pointers) {
  const auto is_claimed = [&](const llvm::Value* address) {
    return llvm::any_of(polls, [&](const llvm::Instruction* poll) {
      return llvm::isa<llvm::AtomicCmpXchgInst>(poll) && poll->getOperand(0) == address;
    });
  };
  for (const llvm::Instruction* poll : polls) {
    // A load of anything but the slot that is about to be claimed may wait for its writer.
    if (!llvm::isa<llvm::LoadInst, llvm::AtomicCmpXchgInst>(poll) ||
        !is_claimed(poll->getOperand(0)) || !moves_on(*poll->getOperand(0), loop))
      return false;
    const auto* claim = llvm::dyn_cast<llvm::AtomicCmpXchgInst>(poll);
    if (!claim) continue;
    for (const llvm::Instruction& other : llvm::instructions(*poll->getFunction()))
      if (may_release(other, *claim, pointers)) return false;
  }
  return true;
}

} // namespace mekc::analysis
