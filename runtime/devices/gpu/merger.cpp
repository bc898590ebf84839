#include "runtime/devices/gpu/merger.h"

#include <utility>

namespace mekong::gpu {
namespace {

alignas(16) constexpr char merge_kernels[] =
#include "merge_kernels.inc"
    ;

std::vector<MergeStep> steps_of(const Changes& changes) {
  const MergeRule& rule = changes.rule;
  MergeStep empty{rule.operation, rule.number, rule.width};
  empty.identity = rule.combines() ? rule.identity() : 0;
  empty.baseline = changes.baseline;
  empty.mask = changes.patch;
  empty.values = changes.patch + changes.layout().values_offset();

  std::vector<MergeStep> steps;
  for (const auto& [shape, layout] : changes.boxes) {
    if (shape.bytes() == 0) continue;
    if (steps.empty() || steps.back().box_count == MergeStep::max_boxes) {
      empty.first = empty.end = steps.empty() ? 0 : steps.back().end;
      steps.push_back(empty);
    }
    MergeStep& step = steps.back();
    step.boxes[step.box_count++] = {
        step.end,         shape.width / rule.width,
        shape.rows,       static_cast<Offset>(changes.data) + layout.offset,
        layout.row_pitch, layout.slice_pitch};
    step.end += shape.bytes() / rule.width;
  }
  return steps;
}

std::atomic_ref<Offset> total_in(const PinnedMemory& memory) {
  return std::atomic_ref(*reinterpret_cast<Offset*>(memory.address()));
}

} // namespace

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
