// Copies, fills, and the arrays behind textures.
#include "tests/stand_in/memory.h"
#include "tests/stand_in/streams.h"

#include <algorithm>
#include <climits>
#include <cstring>

namespace stand_in {
namespace {

struct Extent {
  std::size_t width, rows = 1, slices = 1;
};

struct Array {
  Gpu* gpu;
  Extent extent;
  std::vector<std::byte> texels;
};

struct Texture {
  Gpu* gpu;
};

auto& arrays = *new Handles<CUarray, Array>("array");
auto& textures = *new Handles<CUtexObject, Texture>("texture");

struct End {
  Address address;
  const Gpu* gpu; ///< Whose memory the call says it is. Null for the host.
  std::size_t pitch = 0, height = 1;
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
      if (!block) return;
    } else {
      expect(block && block->kind != Block::Kind::pinned, "unmapped address");
      expect(block->gpu == gpu, "foreign address: it belongs to another GPU");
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
  // Pageable memory may be read at once, whatever the stream still waits for.
  auto staged = std::make_shared<std::vector<std::byte>>();
  if (!from.block) {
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
  End from =
      end(box.srcMemoryType, box.srcHost, box.srcDevice, sender, box.srcPitch, box.srcHeight);
  End to{};
  if (box.dstMemoryType == CU_MEMORYTYPE_ARRAY) {
    Array& array = arrays[box.dstArray];
    expect(box.dstXInBytes + extent.width <= array.extent.width &&
               box.dstY + extent.rows <= array.extent.rows &&
               box.dstZ + extent.slices <= array.extent.slices,
           "the copy leaves the array");
    to = {reinterpret_cast<Address>(array.texels.data()), nullptr, array.extent.width,
          array.extent.rows};
  } else {
    to = end(box.dstMemoryType, box.dstHost, box.dstDevice, receiver, box.dstPitch, box.dstHeight);
  }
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

PROVIDE(cuArray3DCreate, 3020) << [](CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  // The formats count 8, 16 and 32 bits from 1 if they are unsigned, and from 8 if signed.
  const int format = shape->Format;
  const std::size_t channel_bytes =
      format >= CU_AD_FORMAT_HALF ? format / 8 : 1 << (format >= 8 ? format - 8 : format - 1);
  const Extent extent{shape->Width * shape->NumChannels * channel_bytes,
                      std::max<std::size_t>(shape->Height, 1),
                      std::max<std::size_t>(shape->Depth, 1)};
  *handle = arrays.add(new Array{
      &current_gpu(), extent, std::vector<std::byte>(extent.width * extent.rows * extent.slices)});
};

PROVIDE(cuArrayDestroy, 2000) << [](CUarray handle) { arrays.remove(handle); };

auto& texture_of = *new std::unordered_multimap<CUtexObject, CUtexObject>;

// Kernels cannot sample here. The handle is the address of the texels, so that tests can see them.
PROVIDE(cuTexObjectCreate, 5000) << [](CUtexObject* handle, const CUDA_RESOURCE_DESC* resource,
                                       const CUDA_TEXTURE_DESC*, const CUDA_RESOURCE_VIEW_DESC*) {
  *handle = resource->resType == CU_RESOURCE_TYPE_ARRAY
                ? reinterpret_cast<Address>(arrays[resource->res.array.hArray].texels.data())
                : resource->res.linear.devPtr;
  texture_of.emplace(*handle, textures.add(new Texture{&current_gpu()}));
};

PROVIDE(cuTexObjectDestroy, 5000) << [](CUtexObject handle) {
  const auto entry = texture_of.extract(handle);
  textures.remove(entry ? entry.mapped() : 0);
};

} // namespace
} // namespace stand_in
