// Managed memory. It follows where each page would lie, as cuda.h describes prefetches and advice,
// and counts what GPUs would fault on, move and use remotely. The host's own accesses are not seen.
#include "tests/stand_in/memory.h"
#include "tests/stand_in/streams.h"

#include <sys/mman.h>

#include <cstring>
#include <map>
#include <optional>
#include <span>

namespace stand_in {
namespace {

constexpr Address page_bytes = Accesses::page_bytes;
/// A driver reuses the memory of smaller allocations, and does not clear it.
constexpr std::size_t min_fresh_bytes = 2 << 20;

/// A null GPU stands for the host.
struct Page {
  std::set<const Gpu*> holders{nullptr}, accessed_by;
  std::optional<const Gpu*> preferred;
  bool is_read_mostly = false;
};

auto& allocations = *new std::map<Address, std::vector<Page>>;

/// Empty unless the range lies within one allocation.
std::span<Page> pages_of(Address begin, std::size_t size) {
  const auto above = allocations.upper_bound(begin);
  if (above == allocations.begin() || size == 0) return {};
  auto& [base, pages] = *std::prev(above);
  const std::size_t first = (begin - base) / page_bytes;
  const std::size_t end = (begin + size - 1 - base) / page_bytes + 1;
  return end <= pages.size() ? std::span(pages).subspan(first, end - first) : std::span<Page>();
}

std::span<Page> managed_pages(Address begin, std::size_t size) {
  const std::span<Page> pages = pages_of(begin, size);
  expect(!pages.empty(), "the range is empty, or is not within managed memory");
  return pages;
}

const Gpu* processor_at(CUmemLocation location) {
  if (location.type == CU_MEM_LOCATION_TYPE_HOST) return nullptr;
  expect(location.type == CU_MEM_LOCATION_TYPE_DEVICE, "this kind of location is not modelled");
  return &gpu_at(location.id);
}

void bring(Page& page, const Gpu* processor, bool writes) {
  if (!page.holders.contains(processor))
    count(!processor                       ? "pages_to_host"
          : page.holders.contains(nullptr) ? "pages_from_host"
                                           : "pages_between_gpus");
  if (writes || !page.is_read_mostly) page.holders.clear();
  page.holders.insert(processor);
}

bool is_mapped_for(const Page& page, const Gpu& gpu) {
  const Gpu* const holder = *page.holders.begin();
  if (page.is_read_mostly || page.preferred == &gpu || (holder && !can_be_peers(gpu, *holder)))
    return false;
  return page.accessed_by.contains(&gpu) || page.preferred == holder;
}

void apply(CUmem_advise advice, CUmemLocation location, Page& page) {
  switch (advice) {
  case CU_MEM_ADVISE_SET_READ_MOSTLY:
    page.is_read_mostly = true;
    return;
  case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
    page.is_read_mostly = false;
    page.holders = {*page.holders.begin()};
    return;
  case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
    page.preferred = processor_at(location);
    return;
  case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
    page.preferred.reset();
    return;
  case CU_MEM_ADVISE_SET_ACCESSED_BY:
    page.accessed_by.insert(processor_at(location));
    return;
  case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
    page.accessed_by.erase(processor_at(location));
    return;
  }
  violation("there is no such advice");
}

PROVIDE(cuMemAllocManaged, 6000) << [](CUdeviceptr* address, std::size_t size, unsigned flags) {
  expect(flags == CU_MEM_ATTACH_GLOBAL, "only memory that every stream may use is modelled");
  expect(setting("STAND_IN_MANAGED", 1), "the host could not touch it while a kernel runs");
  Gpu& gpu = current_gpu();
  if (size == 0) refuse(CUDA_ERROR_INVALID_VALUE);
  void* const memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) refuse(CUDA_ERROR_OUT_OF_MEMORY);
  if (size < min_fresh_bytes) std::memset(memory, 0xA5, size);
  const Address begin = *address = reinterpret_cast<Address>(memory);
  add_block({Block::Kind::managed, &gpu, begin, begin + size});
  allocations[begin].resize((size + page_bytes - 1) / page_bytes);
};

PROVIDE(cuMemAdvise, 12020) <<
    [](CUdeviceptr begin, std::size_t size, CUmem_advise advice, CUmemLocation location) {
      current_gpu();
      for (Page& page : managed_pages(begin, size)) apply(advice, location, page);
    };

PROVIDE(cuMemPrefetchAsync, 12020) << [](CUdeviceptr begin, std::size_t size,
                                         CUmemLocation location, unsigned flags, CUstream stream) {
  expect(flags == 0, "the flags must be 0");
  managed_pages(begin, size);
  submit(stream, "a prefetch",
         [=, block = block_at(begin), to = processor_at(location)](Accesses&) {
           expect(block->is_live, "unmapped address: it was freed while work was queued");
           for (Page& page : managed_pages(begin, size)) bring(page, to, false);
         });
};

} // namespace

void resolve_page_fault(Address address, const Gpu& gpu, bool writes) {
  for (Page& page : pages_of(address, 1)) {
    const bool is_here = page.holders.contains(&gpu);
    if (is_here && (!writes || page.holders.size() == 1)) return;
    if (!is_here && is_mapped_for(page, gpu)) return count("remote_pages");
    count("page_faults");
    bring(page, &gpu, writes);
  }
}

bool free_managed(Address begin) {
  if (!allocations.erase(begin)) return false;
  munmap(reinterpret_cast<void*>(begin), block_at(begin)->end - begin);
  remove_block(begin, Block::Kind::managed);
  return true;
}

} // namespace stand_in
