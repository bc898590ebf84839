// Copies and fills.
#include "tests/stand_in/memory.h"
#include "tests/stand_in/streams.h"
#include "tests/stand_in/textures.h"

#include <algorithm>
#include <climits>
#include <cstring>

namespace stand_in {
namespace {

struct End {
  Address address;
  const Gpu* gpu; ///< Whose memory the call says it is. Null for the host.
  std::size_t pitch = 0, height = 1;
  bool is_array = false;
  std::shared_ptr<Block> block;

  Address row(std::size_t y, std::size_t z) const { return address + (z * height + y) * pitch; }

  void resolve(const Extent& extent, const Gpu& user) {
    static const std::size_t max_pitch = setting("STAND_IN_MAX_PITCH", INT_MAX);
    expect(pitch >= extent.width && height >= extent.rows, "the rows or slices overlap");
    expect(pitch <= max_pitch || extent.rows * extent.slices == 1, "the pitch is too large");
    block = block_at(address);
    if (!gpu) {
      expect(!is_reserved(address) && !(block && block->kind == Block::Kind::plain),
             "foreign address: device memory was passed as the host's");
      // Images do not say which of their variables are `__managed__`.
      if (block && block->kind == Block::Kind::variable && !block->is_reachable_from(user)) return;
      if (!block) return;
    } else {
      expect(block && block->kind != Block::Kind::pinned, "unmapped address");
      expect(block->gpu == gpu || block->kind == Block::Kind::managed,
             "foreign address: it belongs to another GPU");
    }
    expect(row(extent.rows - 1, extent.slices - 1) + extent.width <= block->end,
           "unmapped address: it leaves its mapping or allocation");
    expect(block->is_reachable_from(user), "missing grant: the stream's GPU cannot reach it");
  }

  void* touch(const Extent& extent, std::size_t y, std::size_t z, bool writes,
              Accesses& accesses) const {
    expect(!block || block->is_live, "unmapped address: it was freed while work was queued");
    if (block) accesses.add(row(y, z), extent.width, writes);
    return reinterpret_cast<void*>(row(y, z));
  }
};

template <class Visit>
void for_each_row(const Extent& extent, Visit visit) {
  for (std::size_t z = 0; z < extent.slices; ++z)
    for (std::size_t y = 0; y < extent.rows; ++y) visit(y, z);
}

void copy(End from, End to, Extent extent, CUstream stream) {
  from.resolve(extent, gpu_of(stream));
  to.resolve(extent, gpu_of(stream));
  // Pageable memory may be read at once, whatever the stream still waits for, and the call may
  // block until the stream has done the copy.
  const bool is_pageable = (!from.block && !from.is_array) || (!to.block && !to.is_array);
  auto staged = std::make_shared<std::vector<std::byte>>();
  if (!from.block && !from.is_array) {
    for_each_row(extent, [&](std::size_t y, std::size_t z) {
      const auto* const row = reinterpret_cast<const std::byte*>(from.row(y, z));
      staged->insert(staged->end(), row, row + extent.width);
    });
    from = {reinterpret_cast<Address>(staged->data()), nullptr, extent.width, extent.rows};
  }
  submit(stream, "a copy", [from, to, extent, staged](Accesses& accesses) {
    for_each_row(extent, [&](std::size_t y, std::size_t z) {
      std::memmove(to.touch(extent, y, z, true, accesses),
                   from.touch(extent, y, z, false, accesses), extent.width);
    });
  });
  if (is_pageable) block_until_done(stream);
}

void copy_run(Address from, const Gpu* sender, Address to, const Gpu* receiver, std::size_t size,
              CUstream stream) {
  copy({from, sender, size}, {to, receiver, size}, {size}, stream);
}

template <class Description>
void copy_box(const Description& box, const Gpu& sender, const Gpu& receiver, CUstream stream) {
  const auto end = [](CUmemorytype type, const void* host, Address device, const Gpu& gpu,
                      std::size_t pitch, std::size_t height) {
    if (type == CU_MEMORYTYPE_HOST)
      return End{reinterpret_cast<Address>(host), nullptr, pitch, height};
    expect(type == CU_MEMORYTYPE_DEVICE, "the stand-in has no such type of memory");
    return End{device, &gpu, pitch, height};
  };
  const Extent extent{box.WidthInBytes, box.Height, box.Depth};
  expect(extent.width * extent.rows * extent.slices > 0, "the copy is empty");
  const auto array_end = [&](CUarray handle, std::size_t x, std::size_t y, std::size_t z) {
    Array& array = array_at(handle);
    expect(x + extent.width <= array.extent.width && y + extent.rows <= array.extent.rows &&
               z + extent.slices <= array.extent.slices,
           "the copy leaves the array");
    return End{reinterpret_cast<Address>(array.texels.data()), nullptr, array.extent.width,
               array.extent.rows, true};
  };
  End from =
      box.srcMemoryType == CU_MEMORYTYPE_ARRAY
          ? array_end(box.srcArray, box.srcXInBytes, box.srcY, box.srcZ)
          : end(box.srcMemoryType, box.srcHost, box.srcDevice, sender, box.srcPitch, box.srcHeight);
  End to = box.dstMemoryType == CU_MEMORYTYPE_ARRAY
               ? array_end(box.dstArray, box.dstXInBytes, box.dstY, box.dstZ)
               : end(box.dstMemoryType, box.dstHost, box.dstDevice, receiver, box.dstPitch,
                     box.dstHeight);
  from.address = from.row(box.srcY, box.srcZ) + box.srcXInBytes;
  to.address = to.row(box.dstY, box.dstZ) + box.dstXInBytes;
  copy(from, to, extent, stream);
}

void fill(End target, unsigned char value, Extent extent, CUstream stream) {
  target.resolve(extent, gpu_of(stream));
  submit(stream, "a fill", [=](Accesses& accesses) {
    for_each_row(extent, [&](std::size_t y, std::size_t z) {
      std::memset(target.touch(extent, y, z, true, accesses), value, extent.width);
    });
  });
}

PROVIDE(cuMemcpyHtoD, 3020) << [](CUdeviceptr to, const void* from, std::size_t size) {
  synchronise(CU_STREAM_LEGACY);
  const bool is_pinned = block_at(reinterpret_cast<Address>(from)) != nullptr;
  copy_run(reinterpret_cast<Address>(from), nullptr, to, &current_gpu(), size, CU_STREAM_LEGACY);
  // From pageable memory, the call promises only that the data is on its way.
  if (is_pinned) synchronise(CU_STREAM_LEGACY);
};

PROVIDE(cuMemcpyDtoH, 3020) << [](void* to, CUdeviceptr from, std::size_t size) {
  copy_run(from, &current_gpu(), reinterpret_cast<Address>(to), nullptr, size, CU_STREAM_LEGACY);
  synchronise(CU_STREAM_LEGACY);
};

PROVIDE(cuMemcpyDtoD, 3020) << [](CUdeviceptr to, CUdeviceptr from, std::size_t size) {
  copy_run(from, &current_gpu(), to, &current_gpu(), size, CU_STREAM_LEGACY);
};

PROVIDE(cuMemcpyHtoDAsync, 3020) <<
    [](CUdeviceptr to, const void* from, std::size_t size, CUstream stream) {
      copy_run(reinterpret_cast<Address>(from), nullptr, to, &current_gpu(), size, stream);
    };

PROVIDE(cuMemcpyDtoHAsync, 3020) <<
    [](void* to, CUdeviceptr from, std::size_t size, CUstream stream) {
      copy_run(from, &current_gpu(), reinterpret_cast<Address>(to), nullptr, size, stream);
    };

PROVIDE(cuMemcpyDtoDAsync, 3020) <<
    [](CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
      copy_run(from, &current_gpu(), to, &current_gpu(), size, stream);
    };

PROVIDE(cuMemcpyPeerAsync, 4000) <<
    [](CUdeviceptr to, CUcontext receiver, CUdeviceptr from, CUcontext sender, std::size_t size,
       CUstream stream) { copy_run(from, &gpu_of(sender), to, &gpu_of(receiver), size, stream); };

PROVIDE(cuMemcpy3DAsync, 3020) << [](const CUDA_MEMCPY3D* box, CUstream stream) {
  copy_box(*box, current_gpu(), current_gpu(), stream);
};

PROVIDE(cuMemcpy3DPeerAsync, 4000) << [](const CUDA_MEMCPY3D_PEER* box, CUstream stream) {
  copy_box(*box, gpu_of(box->srcContext), gpu_of(box->dstContext), stream);
};

PROVIDE(cuMemsetD8Async, 3020) <<
    [](CUdeviceptr to, unsigned char value, std::size_t size, CUstream stream) {
      fill({to, &current_gpu(), size}, value, {size}, stream);
    };

PROVIDE(cuMemsetD2D8Async, 3020) <<
    [](CUdeviceptr to, std::size_t pitch, unsigned char value, std::size_t width, std::size_t rows,
       CUstream stream) { fill({to, &current_gpu(), pitch, rows}, value, {width, rows}, stream); };

} // namespace
} // namespace stand_in
