#include "cpugen/gang/gang_code.h"

#include "cpugen/gang/costs.h"
#include "cpugen/gang/gang_function.h"
#include "cpugen/gang/prefetch.h"
#include "cpugen/gang/prepare.h"
#include "cpugen/gang/row_walks.h"
#include "cpugen/warps/exchanges.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace mekc::cpugen::gang {
namespace {

/// The size from which an allocation could be indexed on both sides of a 32-bit wrap.
std::uint64_t wrapping_bytes(const Analysis& kernel, std::int64_t walked_index_bytes) {
  constexpr std::uint64_t safe_elements = (std::uint64_t{1} << 32) - max_stride * format::warp_size;
  std::uint64_t bytes = ~std::uint64_t{0};
  const auto note_index_of = [&](std::uint64_t element) {
    bytes = std::min(bytes, safe_elements * std::clamp<std::uint64_t>(element, 1, max_stride));
  };
  for (const std::int64_t element : {kernel.groups.index_bytes, walked_index_bytes})
    if (element != 0) note_index_of(element);
  for (const Instruction& instruction : instructions(kernel.function)) {
    const auto* address = dyn_cast<GetElementPtrInst>(&instruction);
    if (address && any_of(address->indices(),
                          [&](const Value* index) { return !kernel.shapes.of(index).exact; }))
      note_index_of(address->getDataLayout().getTypeAllocSize(address->getResultElementType()));
  }
  return bytes;
}

/// More rows at once overtax the prefetchers, and their addresses the registers.
constexpr unsigned max_walked_rows = 16;

enum class Outcome { added, wants_one_lane, wants_fewer_rows, impossible };

Outcome add_variant(KernelCode& code, Variant variant, const Target& target) {
  const unsigned width = variant.width;
  // A flat gang spans rows, so it cannot follow one row through many blocks.
  const std::uint64_t flags =
      variant.fit == format::Fit::flat ? code.flags & ~std::uint64_t{format::streams} : code.flags;
  const bool must_hold_warps = (flags & (format::needs_warps | format::exchanges)) != 0;
  ValueToValueMapTy copies;
  Function* body = CloneFunction(code.thread, copies);
  const scope_exit erase([&] { body->eraseFromParent(); });
  if (!specialise(*body, variant, target) || !prepare(*body, width, target))
    return Outcome::impossible;

  std::int64_t walked_index_bytes = 0;
  if (width > 1) {
    const Divergence kernel(*body, variant, flags);
    if (!is_worth_vectorising(kernel, (flags & format::exchanges) != 0)) return Outcome::impossible;
    if (code.gangs.empty() && !must_hold_warps && is_faster_in_one_lane(kernel))
      return Outcome::wants_one_lane;
    const auto walks = find_row_walks(kernel);
    if (!walks.empty() && width > max_walked_rows && variant.fit == format::Fit::any_rows &&
        !must_hold_warps)
      return Outcome::wants_fewer_rows;
    add_prefetches(*body, kernel.loops, kernel.shapes, width, (flags & format::has_barriers) != 0);
    warps::protect_exchanges(
        *body, [&] { walked_index_bytes = unroll_row_walks(walks, kernel.loops, target); });
    localise_addresses(*body, target);
  }

  const Analysis kernel(*body, variant, flags);
  if (kernel.schedule.separates_partners()) return Outcome::impossible;
  code.gangs.push_back(write_gang_function(kernel, flags, target));
  code.wrapping_bytes = std::min(code.wrapping_bytes, wrapping_bytes(kernel, walked_index_bytes));
  return Outcome::added;
}

} // namespace

void add_gang_code(KernelCode& code, const Traits& traits, const Target& target) {
  for (const Variant variant : variants_for(*code.thread, traits)) {
    const Outcome outcome = add_variant(code, variant, target);
    if (outcome == Outcome::wants_one_lane) add_variant(code, {1}, target);
    if (outcome == Outcome::wants_fewer_rows && code.gangs.empty())
      add_variant(code, {max_walked_rows}, target);
    if (outcome != Outcome::added) return;
  }
}

} // namespace mekc::cpugen::gang
