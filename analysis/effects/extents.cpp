#include "analysis/effects/extents.h"

#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/Module.h>

#include <numeric>

namespace mekc::analysis {
namespace {

std::int64_t saturated(const llvm::APInt& count, std::int64_t stride) {
  const llvm::APInt bytes = count.sextOrTrunc(128) * llvm::APInt(128, stride);
  if (bytes.abs().uge(Extent::far)) return bytes.isNegative() ? -Extent::far : Extent::far;
  return bytes.getSExtValue();
}

/// A bound that is missing stays so.
std::int64_t sum(std::int64_t a, std::int64_t b, std::int64_t missing) {
  return std::abs(a) >= Extent::far || std::abs(b) >= Extent::far ? missing : a + b;
}

} // namespace

bool Extent::may_overlap(std::int64_t size, std::int64_t at, std::int64_t width) const {
  if (stride != 0 && (at >= end || at + width <= begin)) return false;
  std::int64_t first = std::max(lowest, at - size + 1);
  if (stride != 0) first += ((phase - first) % stride + stride) % stride;
  return first <= std::min(highest, at + width - 1);
}

Extents::Extents(llvm::Function& function)
    : library_names_(function.getParent()->getTargetTriple()), library_(library_names_),
      assumptions_(function), dominators_(function), loops_(dominators_),
      evolution_(function, library_, assumptions_, dominators_, loops_) {}

void Extents::step(Extent& extent, const llvm::GEPOperator& element) const {
  const llvm::DataLayout& layout = evolution_.getDataLayout();
  const auto confine_to = [&](llvm::Type* aggregate) {
    // Programs step from one struct member to the next, and past an array of one element or none.
    if (extent.stride != 0 || !aggregate || !aggregate->isArrayTy() ||
        aggregate->getArrayNumElements() < 2)
      return;
    extent.begin = extent.phase;
    extent.end = extent.phase + layout.getTypeAllocSize(aggregate).getFixedValue();
  };
  const auto move = [&](std::int64_t least, std::int64_t most) {
    extent.lowest = sum(extent.lowest, least, -Extent::far);
    extent.highest = sum(extent.highest, most, Extent::far);
    if (least == most) extent.phase += least;
  };
  llvm::Type* outer = nullptr;
  for (auto at = llvm::gep_type_begin(element); at != llvm::gep_type_end(element); ++at) {
    if (llvm::StructType* record = at.getStructTypeOrNull()) {
      const auto field = llvm::cast<llvm::ConstantInt>(at.getOperand())->getZExtValue();
      const std::int64_t bytes = layout.getStructLayout(record)->getElementOffset(field);
      move(bytes, bytes);
      confine_to(at.getIndexedType());
    } else {
      const std::int64_t stride = at.getSequentialElementStride(layout);
      const llvm::ConstantRange range =
          evolution_.getSignedRange(evolution_.getSCEV(at.getOperand()));
      if (!range.isSingleElement()) {
        // They also run through all rows of a matrix from the first.
        if (extent.end == Extent::far) confine_to(outer);
        extent.stride = std::gcd(extent.stride, stride);
      }
      move(saturated(range.getSignedMin(), stride), saturated(range.getSignedMax(), stride));
    }
    outer = at.getIndexedType();
  }
  // The code has gone back from a member to the struct around it.
  if (extent.highest < extent.begin || extent.lowest >= extent.end)
    extent.begin = -Extent::far, extent.end = Extent::far;
}

Extent Extents::of(const llvm::Value& address) const {
  llvm::SmallVector<const llvm::GEPOperator*> steps;
  Extent extent{&address};
  while (llvm::isa<llvm::GEPOperator, llvm::AddrSpaceCastOperator>(extent.object) &&
         extent.object->getType()->isPointerTy()) {
    if (const auto* element = llvm::dyn_cast<llvm::GEPOperator>(extent.object))
      steps.push_back(element);
    extent.object = llvm::cast<llvm::User>(extent.object)->getOperand(0);
  }
  for (const llvm::GEPOperator* element : llvm::reverse(steps)) step(extent, *element);
  return extent;
}

} // namespace mekc::analysis
