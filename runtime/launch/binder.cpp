#include "runtime/launch/binder.h"

namespace mekong {
namespace {

/// A pointer that the program has aligned within a variable must be aligned on every device.
bool is_aligned_alike(const Allocation& allocation) {
  constexpr Address widest_access = 16;
  return std::ranges::all_of(allocation.replicas, [&](const Replica& replica) {
    return !replica.base || (replica.base - allocation.base) % widest_access == 0;
  });
}

/// The host memory that a launch wants lent views of: the `__managed__` variables that it names
/// and, if its arguments can be made to point to copies, what it accumulates in. In a cluster that
/// goes for all that it uses.
std::vector<SharedAllocation> memory_to_borrow(const LoadedKernel& kernel,
                                               const LaunchRequest& request,
                                               const AddressSpace& memory) {
  std::vector<SharedAllocation> borrowed;
  if (!memory.has_host_memory() || kernel.devices.front() != Place::home) return borrowed;
  const auto add = [&](const SharedAllocation& allocation) {
    if (allocation && !allocation->tracker) borrowed.push_back(allocation);
  };
  std::ranges::for_each(kernel.symbols, add);
  const KernelModel& model = *kernel.model;
  if (kernel.placement != Placement::split || model.keeps_home_addresses) return borrowed;
  const bool may_leave_rank = memory.host_views().is_remote(kernel.devices.back());
  for (const Access& access : std::span(model.accesses, model.access_count))
    if (const Buffer& buffer = model.buffers[access.buffer];
        (may_leave_rank || access.kind >= AccessKind::atomic_add) && buffer.is_argument() &&
        buffer.texture == TextureShape::none)
      add(memory.find(request.pointer(buffer)));
  return borrowed;
}

/// Notes whether any access goes through one buffer.
class UseSink final : public FootprintSink {
public:
  UseSink(const KernelModel& model, unsigned buffer) : model_(model), buffer_(buffer) {}

  bool is_used() const { return is_used_; }

  bool touch(unsigned access, bool, long long, const Repeat*, unsigned) override {
    touch_anywhere(access);
    return false;
  }
  void touch_anywhere(unsigned access) override {
    is_used_ |= model_.accesses[access].buffer == buffer_;
  }
  bool value_range(unsigned, long long&, long long&) override { return false; }

private:
  const KernelModel& model_;
  unsigned buffer_;
  bool is_used_ = false;
};

/// Whether an argument points to memory that only the host has, and that this launch leaves alone,
/// such as a result that the kernel stores directly only if a flag says that it can.
bool is_idle_host_pointer(const KernelModel& model, unsigned buffer, const LaunchRequest& request,
                          const AddressSpace& memory) {
  const Address pointer = request.pointer(model.buffers[buffer]);
  if (!pointer || memory.find(pointer)) return false;
  // A pointer that the kernel only compares with others may be a biased one, which must move with
  // its array. So may any that lies among the devices' addresses.
  const auto follows_it = [&](const Access& access) { return access.buffer == buffer; };
  const Arena& arena = memory.arena();
  if (std::none_of(model.accesses, model.accesses + model.access_count, follows_it) ||
      pointer - arena.base(0) < Address(arena.size()))
    return false;
  UseSink sink(model, buffer);
  const auto [x, y, z] = request.block;
  model.footprint({whole_grid(request.grid), {x, y, z}, request.arguments}, sink);
  return !sink.is_used();
}

/// For pointers of which there is at least one.
bool are_all_equal(std::span<const LoadedPointers::Pointer> pointers) {
  return std::ranges::count(pointers, pointers.front().value, &LoadedPointers::Pointer::value) ==
         std::ssize(pointers);
}

class Binder {
public:
  Binder(const LoadedKernel& kernel, const LaunchRequest& request, const AddressSpace& memory)
      : model_(*kernel.model), memory_(memory),
        borrowed_(memory_to_borrow(kernel, request, memory)),
        bound_{{&model_, request.grid, request.block}} {}

  /// What the planner sees of it.
  SharedAllocation view_of(const SharedAllocation& allocation) const {
    if (allocation->tracker) return allocation;
    const SharedAllocation view =
        memory_.host_views().view_of(*allocation, std::ranges::count(borrowed_, allocation) > 0);
    return view ? view : allocation;
  }

  Binding bind(const SharedAllocation& allocation, Offset offset) {
    std::vector<SharedAllocation>& list =
        allocation->tracker ? bound_.allocations : bound_.host_allocations;
    const auto [index, is_new] = indices_.try_emplace(allocation.get(), list.size());
    if (is_new) list.push_back(allocation);
    if (!allocation->tracker) {
      const SharedAllocation view = view_of(allocation);
      return view->tracker ? bind(view, offset) : Binding{.on_host = true};
    }
    if (is_new) bound_.launch.allocations.push_back(allocation->bounds);
    return {index->second, offset, allocation->original && !allocation->bounds.is_lent};
  }

  Binding bind(const Buffer& buffer, Address pointer) {
    if (!pointer) return {};
    const SharedAllocation allocation = memory_.find(pointer);
    if (!allocation) return refuse(buffer, "points into no known allocation");
    const SharedAllocation view = view_of(allocation);
    if (view->kind == MemoryKind::symbol && model_.keeps_home_addresses)
      return refuse(buffer, "points into a variable, and the kernel needs its own address");
    if (!is_aligned_alike(*view))
      return refuse(buffer, "points into a variable that devices align differently");
    Binding binding = bind(allocation, Offset(pointer - allocation->base));
    binding.leeway = memory_.leeway(pointer, *allocation);
    return binding;
  }

  /// One pointer binds as an argument would.
  Binding bind_loaded(unsigned index, std::span<const LoadedPointers::Pointer> pointers) {
    const Buffer& buffer = model_.buffers[index];
    if (pointers.empty()) return {};
    if (are_all_equal(pointers)) return bind(buffer, pointers.front().value);

    alternatives_.resize(model_.buffer_count);
    std::vector<StoredPointer>& stored = alternatives_[index];
    stored.reserve(pointers.size());
    bool on_host = false;
    for (const auto [slot, value] : pointers) {
      const Binding holder = bind(buffer, slot);
      stored.push_back({holder.allocation, holder.offset, bind(buffer, value)});
      on_host |= stored.back().target.on_host;
    }
    std::ranges::sort(stored, {},
                      [](const StoredPointer& of) { return std::pair(of.holder, of.slot); });
    return {.on_host = on_host};
  }

  Binding bind_texture(unsigned index, cudaTextureObject_t handle, const Textures& textures) {
    const Buffer& buffer = model_.buffers[index];
    if (!handle) return {};
    const std::shared_ptr<LiveTexture> texture =
        textures.find_object(handle, buffer.pointee == Pointee::surface);
    if (!texture || texture->memory->freed || texture->memory->kind != MemoryKind::device)
      return refuse(buffer, "is no texture or surface over allocated device memory");
    bound_.textures.resize(model_.buffer_count);
    bound_.textures[index] = texture;
    bound_.launch.textures.resize(model_.buffer_count);
    TexelRows& rows = bound_.launch.textures[index].emplace(texture->rows_for(buffer.texture));
    rows.is_indivisible |= texture->is_array() && !texture->surface && textures.has_gpus();
    return bind(texture->memory, Offset(texture->description.texels - texture->memory->base));
  }

  Binding bind_loaded_texture(unsigned index, std::span<const LoadedPointers::Pointer> handles,
                              const Textures& textures) {
    if (handles.empty()) return {};
    return are_all_equal(handles) ? bind_texture(index, handles.front().value, textures)
                                  : refuse(model_.buffers[index], "may be one of several textures");
  }

  BoundMemory finish(std::vector<Binding> bindings) {
    bound_.launch.bindings = std::move(bindings);
    // Variables lie side by side, so a footprint that is too wide would often meet the next.
    boost::container::small_vector<Address, 4> bases;
    for (const SharedAllocation& allocation : bound_.allocations)
      bases.push_back(allocation->kind == MemoryKind::symbol ? 0 : allocation->base);
    bound_.launch.lies_in_other = [&memory = memory_, bases = std::move(bases)](unsigned allocation,
                                                                                Offset offset) {
      return bases[allocation] && memory.find(bases[allocation] + offset);
    };
    if (!alternatives_.empty())
      bound_.launch.alternatives =
          std::make_shared<const decltype(alternatives_)>(std::move(alternatives_));
    return std::move(bound_);
  }

private:
  Binding refuse(const Buffer& buffer, std::string_view why) {
    if (bound_.obstacle.empty()) bound_.obstacle = text("'{}' {}", buffer.name, why);
    return {};
  }

  const KernelModel& model_;
  const AddressSpace& memory_;
  std::vector<SharedAllocation> borrowed_;
  BoundMemory bound_;
  std::map<const Allocation*, unsigned> indices_;
  std::vector<std::vector<StoredPointer>> alternatives_;
};

} // namespace

BoundMemory bind_memory(const LoadedKernel& kernel, const LaunchRequest& request,
                        const AddressSpace& memory, const Textures& textures,
                        const LoadedPointers* loaded) {
  const KernelModel& model = *kernel.model;
  if (loaded && !loaded->obstacle.empty()) return {.obstacle = loaded->obstacle};
  Binder binder(kernel, request, memory);
  std::vector<Binding> bindings;
  bindings.reserve(model.buffer_count);
  for (unsigned index = 0; index < model.buffer_count; ++index) {
    const Buffer& buffer = model.buffers[index];
    if (buffer.texture != TextureShape::none) {
      bindings.push_back(buffer.is_loaded
                             ? binder.bind_loaded_texture(index, loaded->by_buffer[index], textures)
                             : binder.bind_texture(index, request.pointer(buffer), textures));
      continue;
    }
    if (buffer.pointee == Pointee::heap) {
      bindings.push_back(binder.bind(buffer, kernel.heap ? kernel.heap->pointer() : 0));
      continue;
    }
    if (buffer.pointee == Pointee::code ||
        (buffer.is_argument() && is_idle_host_pointer(model, index, request, memory))) {
      bindings.emplace_back();
      continue;
    }
    bindings.push_back(buffer.symbol      ? binder.bind(kernel.symbols[index], 0)
                       : buffer.is_loaded ? binder.bind_loaded(index, loaded->by_buffer[index])
                                          : binder.bind(buffer, request.pointer(buffer)));
  }
  BoundMemory bound = binder.finish(std::move(bindings));
  if (loaded) bound.code = loaded->code;
  return bound;
}

bool may_use_host_memory(const LoadedKernel& kernel, const LaunchRequest& request,
                         const AddressSpace& memory) {
  if (!kernel.model || kernel.loads_pointers || !memory.has_host_memory())
    return memory.has_host_memory();
  for (unsigned index = 0; index < kernel.model->buffer_count; ++index) {
    const Buffer& buffer = kernel.model->buffers[index];
    const SharedAllocation target =
        buffer.symbol ? kernel.symbols[index] : memory.find(request.pointer(buffer));
    if (target && !target->tracker) return true;
  }
  return false;
}

BoundMemory bind_all(const std::map<Address, SharedAllocation>& allocations) {
  BoundMemory bound{{nullptr, {1, 1, 1}}};
  for (const auto& [base, allocation] : allocations) {
    if (allocation->is_retired) continue;
    (allocation->tracker ? bound.allocations : bound.host_allocations).push_back(allocation);
    if (allocation->tracker) bound.launch.allocations.push_back(allocation->bounds);
  }
  return bound;
}

} // namespace mekong
