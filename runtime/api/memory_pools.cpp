// Memory pools. All of them draw on the engine's one pool, and their settings only tune CUDA's.
#include "runtime/api/api.h"

#include <list>

using namespace mekong;
using namespace mekong::api;

struct CUmemPoolHandle_st {
  std::uint64_t release_threshold = 0;
  /// Indexed by the three attributes that allow reuse.
  std::array<int, cudaMemPoolAttrReleaseThreshold> reuse{0, 1, 1, 1};
};

namespace {

struct Pools {
  std::mutex mutex;
  std::list<CUmemPoolHandle_st> all{1}; ///< The default one is the first.
  cudaMemPool_t current = &all.front();

  auto find(cudaMemPool_t handle) {
    const auto found =
        std::find_if(all.begin(), all.end(), [&](const auto& pool) { return &pool == handle; });
    require(found != all.end());
    return found;
  }
};

Pools& all_pools() {
  static auto* const pools = new Pools;
  return *pools;
}

template <class Body>
cudaError_t with_pools(int device, Body body) {
  return guarded([&] {
    require_device(device);
    const std::lock_guard guard(all_pools().mutex);
    body(all_pools());
  });
}

std::span<std::byte> setting(CUmemPoolHandle_st& pool, cudaMemPoolAttr attribute) {
  if (attribute == cudaMemPoolAttrReleaseThreshold)
    return std::as_writable_bytes(std::span(&pool.release_threshold, 1));
  if (attribute > cudaMemPoolAttrReleaseThreshold)
    throw Error(cudaErrorNotSupported, "the statistics of memory pools are not supported");
  require(attribute > 0);
  return std::as_writable_bytes(std::span(&pool.reuse[attribute], 1));
}

} // namespace

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int device) {
  return with_pools(device, [&](Pools& pools) { out(pool) = &pools.all.front(); });
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return with_pools(device, [&](Pools& pools) { out(pool) = pools.current; });
}

cudaError_t cudaDeviceSetMemPool(int device, cudaMemPool_t pool) {
  return with_pools(device, [&](Pools& pools) { pools.current = &*pools.find(pool); });
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return with_pools(0, [&](Pools& pools) {
    if (out(properties).location.type != cudaMemLocationTypeDevice ||
        properties->allocType != cudaMemAllocationTypePinned || properties->handleTypes)
      throw Error(cudaErrorNotSupported,
                  "host, managed and shareable memory pools are not supported");
    require_device(properties->location.id);
    require(pool);
    *pool = &pools.all.emplace_back();
  });
}

cudaError_t cudaMemPoolDestroy(cudaMemPool_t pool) {
  return with_pools(0, [&](Pools& pools) {
    require(pool != &pools.all.front());
    if (pool == pools.current) pools.current = &pools.all.front();
    pools.all.erase(pools.find(pool));
  });
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return with_pools(0, [&](Pools& pools) {
    const std::span<std::byte> stored = setting(*pools.find(pool), attribute);
    std::copy_n(&out(static_cast<std::byte*>(value)), stored.size(), stored.begin());
  });
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value) {
  return with_pools(0, [&](Pools& pools) {
    const std::span<std::byte> stored = setting(*pools.find(pool), attribute);
    std::copy(stored.begin(), stored.end(), &out(static_cast<std::byte*>(value)));
  });
}

/// Freed memory goes back by itself, as soon as any other allocation needs it.
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, std::size_t) {
  return with_pools(0, [&](Pools& pools) { pools.find(pool); });
}
