#include "tests/stand_in/memory.h"

#include "tests/stand_in/hazards.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

namespace stand_in {
namespace {

/// Fresh memory is not zero. Beyond this, filling it would take too long.
constexpr std::size_t max_poisoned_bytes = 32 << 20;
constexpr std::size_t host_page = 4096;

struct Physical {
  Gpu* gpu;
  std::size_t size;
  bool is_on_host;
  Address mapped_at = 0;
};

struct Reservation {
  Gpu* gpu;
  Address end;
};

auto& blocks = *new std::map<Address, std::shared_ptr<Block>>;
auto& reservations = *new std::map<Address, Reservation>;
auto& physicals = *new Handles<CUmemGenericAllocationHandle, Physical>("memory handle");
auto& unreleased = *new std::set<const Physical*>;

std::size_t granularity() {
  static const std::size_t bytes = setting("STAND_IN_PAGE", 2 << 20);
  return bytes;
}

void expect_granular(Address value) { expect(value % granularity() == 0, "bad granularity"); }

Address map_anonymous(Address at, std::size_t size, int protection) {
  void* const memory =
      mmap(reinterpret_cast<void*>(at), size, protection,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
  if (memory == MAP_FAILED) refuse(CUDA_ERROR_OUT_OF_MEMORY);
  if (protection != PROT_NONE) std::memset(memory, 0xA5, std::min(size, max_poisoned_bytes));
  return reinterpret_cast<Address>(memory);
}

void take_memory(Gpu& gpu, std::size_t size) {
  if (size > gpu.total_bytes - gpu.used_bytes) refuse(CUDA_ERROR_OUT_OF_MEMORY);
  gpu.used_bytes += size;
}

Gpu& gpu_in(const CUmemLocation& location) {
  expect(setting("STAND_IN_VMM", 1), "this GPU has no virtual memory management");
  expect(location.type == CU_MEM_LOCATION_TYPE_DEVICE, "the location must be a GPU");
  return gpu_at(location.id);
}

void free_block(Address begin, Block::Kind kind) {
  const auto block = block_at(begin);
  remove_block(begin, kind);
  munmap(reinterpret_cast<void*>(begin), block->end - begin);
  if (kind == Block::Kind::plain) block->gpu->used_bytes -= block->end - begin;
}

PROVIDE(cuMemGetInfo, 3020) << [](std::size_t* free, std::size_t* total) {
  *total = current_gpu().total_bytes;
  *free = *total - current_gpu().used_bytes;
};

PROVIDE(cuMemAlloc, 3020) << [](CUdeviceptr* address, std::size_t size) {
  if (size == 0) refuse(CUDA_ERROR_INVALID_VALUE);
  take_memory(current_gpu(), size);
  const Address begin = *address = map_anonymous(0, size, PROT_READ | PROT_WRITE);
  add_block({Block::Kind::plain, &current_gpu(), begin, begin + size});
};

PROVIDE(cuMemFree, 3020) << [](CUdeviceptr address) {
  if (!free_managed(address)) free_block(address, Block::Kind::plain);
};

PROVIDE(cuMemHostAlloc, 2020) << [](void** memory, std::size_t size, unsigned flags) {
  Gpu& gpu = current_gpu();
  const Address begin = map_anonymous(0, size, PROT_READ | PROT_WRITE);
  add_block({Block::Kind::pinned,
             &gpu,
             begin,
             begin + size,
             {},
             (flags & CU_MEMHOSTALLOC_PORTABLE) != 0});
  *memory = reinterpret_cast<void*>(begin);
};

PROVIDE(cuMemFreeHost, 2000) <<
    [](void* memory) { free_block(reinterpret_cast<Address>(memory), Block::Kind::pinned); };

PROVIDE(cuMemHostRegister, 6050) << [](void* memory, std::size_t size, unsigned flags) {
  const auto begin = reinterpret_cast<Address>(memory);
  if (block_at(begin) || blocks.lower_bound(begin) != blocks.lower_bound(begin + size))
    refuse(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  add_block({Block::Kind::pinned,
             &current_gpu(),
             begin,
             begin + size,
             {},
             (flags & CU_MEMHOSTREGISTER_PORTABLE) != 0});
};

PROVIDE(cuMemHostUnregister, 4000)
    << [](void* memory) { remove_block(reinterpret_cast<Address>(memory), Block::Kind::pinned); };

PROVIDE(cuMemGetAllocationGranularity, 10020)
    << [](std::size_t* bytes, const CUmemAllocationProp* properties,
          CUmemAllocationGranularity_flags) {
         gpu_in(properties->location);
         *bytes = granularity();
       };

PROVIDE(cuMemAddressReserve, 10020)
    << [](CUdeviceptr* address, std::size_t size, std::size_t alignment, CUdeviceptr,
          unsigned long long flags) {
         expect(size % host_page == 0 && (alignment & (alignment - 1)) == 0, "bad granularity");
         expect(flags == 0, "the flags must be 0");
         // No better aligned than was asked for.
         alignment = std::max(alignment, host_page);
         const Address start = map_anonymous(0, size + 3 * alignment, PROT_NONE);
         const Address begin = *address = (start / (2 * alignment) * 2 + 3) * alignment;
         reservations[begin] = {&current_gpu(), begin + size};
         current_gpu().acquire("reservation");
       };

PROVIDE(cuMemAddressFree, 10020) << [](CUdeviceptr address, std::size_t size) {
  const auto reservation = reservations.extract(address);
  expect(reservation && reservation.mapped().end == address + size, "this is not a reservation");
  expect(blocks.lower_bound(address) == blocks.lower_bound(address + size),
         "leak: the reservation still has a mapping");
  munmap(reinterpret_cast<void*>(address), size);
  reservation.mapped().gpu->release("reservation");
};

PROVIDE(cuMemCreate, 10020) << [](CUmemGenericAllocationHandle* handle, std::size_t size,
                                  const CUmemAllocationProp* properties, unsigned long long flags) {
  expect(flags == 0 && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, "bad flags or type");
  expect(properties->allocFlags.gpuDirectRDMACapable == setting("STAND_IN_RDMA", 0),
         "memory must be open to the network exactly where the GPU offers that");
  expect_granular(size);
  const bool is_on_host = properties->location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA;
  expect(!is_on_host || properties->location.id == 0, "the host has one node");
  Gpu& gpu = is_on_host ? current_gpu() : gpu_in(properties->location);
  gpu.check_health();
  if (!is_on_host) take_memory(gpu, size);
  auto* const physical = new Physical{&gpu, size, is_on_host};
  unreleased.insert(physical);
  *handle = physicals.add(physical);
};

PROVIDE(cuMemRelease, 10020) << [](CUmemGenericAllocationHandle handle) {
  const Physical& physical = physicals.remove(handle);
  unreleased.erase(&physical);
  if (!physical.mapped_at && !physical.is_on_host) physical.gpu->used_bytes -= physical.size;
};

PROVIDE(cuMemMap, 10020) << [](CUdeviceptr address, std::size_t size, std::size_t offset,
                               CUmemGenericAllocationHandle handle, unsigned long long flags) {
  Physical& physical = physicals[handle];
  expect(offset == 0 && flags == 0 && size == physical.size, "all of the memory must be mapped");
  expect(!physical.mapped_at, "the stand-in cannot map memory twice");
  expect_granular(address);
  expect(is_reserved(address) && is_reserved(address + size - 1), "the range is not reserved");
  expect(!block_at(address) && blocks.lower_bound(address) == blocks.lower_bound(address + size),
         "the range is already mapped");
  physical.mapped_at = map_anonymous(address, size, PROT_READ | PROT_WRITE);
  add_block({Block::Kind::mapping, physical.gpu, address, address + size});
  block_at(address)->is_on_host = physical.is_on_host;
};

PROVIDE(cuMemUnmap, 10020) << [](CUdeviceptr address, std::size_t size) {
  const auto block = block_at(address);
  expect(block && block->end == address + size, "only a whole mapping can be unmapped");
  remove_block(address, Block::Kind::mapping);
  map_anonymous(address, size, PROT_NONE);
  if (!block->is_on_host) block->gpu->used_bytes -= size;
};

PROVIDE(cuMemSetAccess, 10020) << [](CUdeviceptr address, std::size_t size,
                                     const CUmemAccessDesc* grants, std::size_t count) {
  for (Address at = address; at != address + size;) {
    const auto block = block_at(at);
    expect(block && block->begin == at && block->end <= address + size,
           "the range must consist of whole mappings");
    for (const CUmemAccessDesc& grant : std::span(grants, count)) {
      const Gpu& user = gpu_in(grant.location);
      expect(&user == block->gpu || can_be_peers(user, *block->gpu), "these GPUs are not peers");
      if (grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) block->grants.insert(&user);
    }
    at = block->end;
  }
};

} // namespace

bool Block::is_reachable_from(const Gpu& user) const {
  if (kind == Kind::managed) return true;
  if (kind == Kind::mapping) return grants.contains(&user);
  return &user == gpu || (kind == Kind::pinned ? is_portable : user.enabled_peers.contains(gpu));
}

std::shared_ptr<Block> block_at(Address address) {
  const auto above = blocks.upper_bound(address);
  if (above == blocks.begin() || std::prev(above)->second->end <= address) return nullptr;
  return std::prev(above)->second;
}

bool is_reserved(Address address) {
  const auto above = reservations.upper_bound(address);
  return above != reservations.begin() && address < std::prev(above)->second.end;
}

void add_block(Block block) {
  block.gpu->acquire("block of memory");
  const Address begin = block.begin;
  blocks[begin] = std::make_shared<Block>(std::move(block));
}

void remove_block(Address begin, Block::Kind kind) {
  const auto entry = blocks.extract(begin);
  expect(entry && entry.mapped()->kind == kind, "no such memory begins at this address");
  Block& block = *entry.mapped();
  block.is_live = false;
  block.gpu->release("block of memory");
  forget_accesses(block.begin, block.end);
}

void check_no_memory_is_lost() { expect(unreleased.empty(), "leak: a memory handle was kept"); }

} // namespace stand_in
