#include "runtime/devices/gpu/merger.h"

#include <algorithm>
#include <utility>

namespace mekong::gpu {
namespace {

alignas(16) constexpr char merge_kernels[] =
#include "merge_kernels.inc"
    ;

/// Adds the steps for some of the patches.
void add_steps(const Changes& changes, std::span<const Address> patches,
               std::vector<MergeStep>& steps) {
  const MergeRule& rule = changes.rule;
  MergeStep empty{rule.operation, rule.number, rule.width, rule.is_atomic, rule.keeps_denormals};
  empty.identity = rule.combines() ? rule.identity() : 0;
  empty.baseline = changes.baseline;
  empty.patch_count = patches.size();
  std::ranges::copy(patches, empty.patches);
  empty.values_offset = changes.layout().values_offset();

  const std::size_t earlier = steps.size();
  for (const auto& [shape, layout] : changes.boxes) {
    if (shape.bytes() == 0) continue;
    if (steps.size() == earlier || steps.back().box_count == MergeStep::max_boxes) {
      empty.first = empty.end = steps.size() == earlier ? 0 : steps.back().end;
      steps.push_back(empty);
    }
    MergeStep& step = steps.back();
    step.boxes[step.box_count++] = {
        step.end,         shape.width / rule.width,
        shape.rows,       static_cast<Offset>(changes.data) + layout.offset,
        layout.row_pitch, layout.slice_pitch};
    step.end += shape.bytes() / rule.width;
  }
}

std::vector<MergeStep> steps_of(const Changes& changes) {
  std::vector<Address> patches{changes.patch};
  patches.insert(patches.end(), changes.later_patches.begin(), changes.later_patches.end());
  std::vector<MergeStep> steps;
  for (std::span<const Address> left = patches; !left.empty();) {
    const std::size_t count = std::min<std::size_t>(left.size(), MergeStep::max_patches);
    add_steps(changes, left.first(count), steps);
    left = left.subspan(count);
  }
  return steps;
}

std::atomic_ref<Offset> total_in(const PinnedMemory& memory) {
  return std::atomic_ref(*reinterpret_cast<Offset*>(memory.address()));
}

} // namespace

const void* built_in_kernels() { return merge_kernels; }

Merger::Merger(const Gpu& gpu)
    : module_(gpu, merge_kernels), device_total_(module_.variable("mekong_arrived_bytes")),
      host_total_(gpu, sizeof(Offset)) {
  total_in(host_total_) = 0;
}

Merger::Work Merger::steps(const std::string& kernel, const Changes& changes) {
  return [&function = module_.function(kernel), steps = steps_of(changes)](CUstream stream) {
    for (const MergeStep& step : steps) {
      constexpr unsigned threads = MergeStep::block_threads;
      const unsigned blocks = round_up(step.end - round_down(step.first, 32), threads) / threads;
      const void* const argument = &step;
      function.launch({&function, {blocks, 1, 1}, {threads, 1, 1}, 0, &argument}, stream);
    }
  };
}

Merger::Work Merger::apply_changes(const Changes& changes, std::atomic<Offset>& arrived) {
  arrived_ = &arrived;
  return [this, apply = steps("mekong_apply_changes", changes)](CUstream stream) {
    apply(stream);
    driver().cuMemcpyDtoHAsync(host_total_, device_total_, sizeof(Offset), stream);
  };
}

void Merger::count_arrivals() {
  const std::lock_guard lock(counting_);
  const Offset total = total_in(host_total_);
  if (total != counted_) *arrived_ += total - std::exchange(counted_, total);
}

} // namespace mekong::gpu
