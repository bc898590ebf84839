#include "runtime/launch/device_arguments.h"

#include "runtime/lower/launch_planner.h"
#include "runtime/operations/sharing.h"

#include <mekong/texture_lookup.h>

#include <cstring>
#include <span>

namespace mekong {

void append_arguments(std::string& bytes, const LoadedKernel& kernel, const LaunchRequest& request,
                      std::uint64_t skipped) {
  const std::vector<unsigned>& sizes = kernel.traits.parameter_sizes;
  for (std::size_t i = 0; i < sizes.size(); ++i, skipped >>= 1)
    if (!(skipped & 1)) bytes.append(static_cast<const char*>(request.arguments[i]), sizes[i]);
}

const void* const* DeviceArguments::for_part(const LoadedKernel& kernel,
                                             const LaunchRequest& request,
                                             const Footprints& footprints, const SubLaunch& part,
                                             const Arena& arena) {
  bytes_.clear();
  append_arguments(bytes_, kernel, request);
  arguments_.assign(1, &part.blocks);
  offsets_.clear();
  std::size_t offset = 0;
  for (const unsigned size : kernel.traits.parameter_sizes) {
    arguments_.push_back(bytes_.data() + offsets_.emplace_back(offset));
    offset += size;
  }
  arguments_.push_back(&addressing_);

  const KernelModel& model = *kernel.model;
  const std::size_t device = device_index(part.device);
  addressing_ = {};
  if (model.keeps_home_addresses)
    addressing_ = {arena.base(0), Address(arena.size()),
                   static_cast<long long>(arena.base(device) - arena.base(0))};
  std::ranges::copy(footprints.code(), addressing_.code_addresses);
  const bool looks_up_textures =
      textures_to_look_up(std::span(model.buffers, model.buffer_count)) > 0;
  Address surfaces = 0;
  TexturePair* next_texture = addressing_.textures;
  for (unsigned index = 0; index < model.buffer_count; ++index) {
    const Buffer& buffer = model.buffers[index];
    const Binding& binding = footprints.bound().bindings[index];
    if (!binding.allocation) continue;
    Allocation& allocation = *footprints.allocations()[*binding.allocation];
    const Address own = allocation.replicas[device].base;
    const Address base = model.placement == Placement::peers
                             ? allocation.replica(place_of_copy(part, *binding.allocation)).base
                             : own;
    if (looks_up_textures && buffer.texture != TextureShape::none &&
        buffer.pointee != Pointee::surface) {
      const std::vector<LiveTexture::Copy>& copies = footprints.textures()[index]->copies;
      *next_texture++ = {copies.front().texture->handle(), copies[device].texture->handle()};
    } else if (buffer.symbol && base != own) {
      if (const std::optional<unsigned> slot = variable_slot(model, index))
        addressing_.variable_offsets[*slot] = static_cast<long long>(base - own);
    } else if (buffer.is_argument() &&
               (!model.keeps_home_addresses || buffer.texture != TextureShape::none)) {
      Address pointer = base + binding.offset;
      if (buffer.pointee == Pointee::surface) {
        addressing_.surfaces[surfaces] = footprints.textures()[index]->layout_on(device);
        pointer = ++surfaces;
      } else if (buffer.texture != TextureShape::none) {
        pointer = footprints.textures()[index]->copies[device].texture->handle();
      }
      std::memcpy(&bytes_[offsets_[buffer.parameter] + buffer.offset], &pointer, sizeof pointer);
    }
  }
  return arguments_.data();
}

} // namespace mekong
