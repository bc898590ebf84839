#pragma once

#include "runtime/devices/gpu/gpu_device.h"

namespace mekong::gpu {

/// Linear and pitched texels are sampled where they lie, and those of an array from a copy.
std::unique_ptr<Texture> make_texture(GpuDevice& device, const TextureDescription& description);
std::unique_ptr<Surface> make_surface(GpuDevice& device, const TextureDescription& array);

} // namespace mekong::gpu
