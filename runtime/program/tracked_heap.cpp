#include "runtime/program/tracked_heap.h"

#include "runtime/devices/gpu/loaded_objects.h"
#include "runtime/devices/interop.h"
#include "runtime/program/registry.h"

#include <algorithm>

namespace mekong {

bool TrackedHeap::is_wanted() const {
  Device& home = *devices_.front();
  if (devices_.size() == 1 || settings_.split == SplitMode::never || settings_.memory_cap ||
      home.traits().rank != 0 ||
      memory_.arena().allocatable() - memory_.device_bytes_in_use() < Offset{tracked_heap_bytes})
    return false;
  // Code that mekc has not built would hand such a block to the driver's `free`.
  const KernelNeeds needs = Registry::instance().needs();
  return needs.follows_pointers && !needs.lacks_models &&
         !(home.interop() && home.interop()->is_active()) &&
         std::ranges::none_of(gpu::read_programs_objects(), &gpu::LoadedObject::may_load_plugins);
}

SharedAllocation TrackedHeap::attach(Module* module) {
  const Address variable = module ? module->variable(tracked_heap_variable) : 0;
  if (!variable) return nullptr;
  if (!heap_ || (*heap_ && (*heap_)->freed))
    heap_ = is_wanted() ? memory_.allocate(MemoryKind::device, tracked_heap_bytes) : nullptr;
  if (*heap_) module->initialise(variable, (*heap_)->pointer());
  return *heap_;
}

} // namespace mekong
