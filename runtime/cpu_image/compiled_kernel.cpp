#include "runtime/cpu_image/compiled_kernel.h"

#include "runtime/cpu_image/fibers.h"
#include "runtime/cpu_image/float_environment.h"

#include <driver_types.h>
#include <mekong/kernel_model.h>

#include <algorithm>
#include <cstring>
#include <utility>

namespace mekong::cpu {
namespace {

/// Room for spilled vectors and for services, beyond what the kernel's own variables need.
constexpr std::size_t base_stack_bytes = std::size_t{8} << 20;

/// The frames of blocks that run together should stay in the nearer caches.
constexpr std::size_t frame_budget = std::size_t{32} << 10;

/// Prefetches run ahead by the work of about this many threads, which outlasts a cache miss.
constexpr unsigned prefetched_threads = 1024;

} // namespace

CompiledKernel::CompiledKernel(const format::KernelEntry& entry, const ImageMemory& image)
    : entry_(entry), image_(image),
      code_parameter_bytes_(has(format::runs_as_twin) ? sizeof(Partition) : 0) {
  for (const format::Parameter& parameter : std::span(entry.parameters, entry.parameter_count)) {
    parameters_.push_back(
        {static_cast<std::uint32_t>(parameter.offset), static_cast<std::uint32_t>(parameter.size)});
    code_parameter_bytes_ = parameter.code_offset + parameter.size;
  }
  if (entry.exchange_test) exchange_test_ = std::make_unique<ExchangeTest>(*entry.exchange_test);
}

bool CompiledKernel::needs_lockstep(const Launch& launch) const try {
  if (!exchange_test_) return false;
  const format::ExchangeTest& test = *entry_.exchange_test;
  Worker& worker = Worker::current();
  format::Context context{};
  enter(worker, context, launch);
  const auto [rows, layers] = distinct_rows(entry_, context);
  const std::array block{launch.block[0], rows, layers};
  if (block == std::array{1U, 1U, 1U}) return false;
  // A gang that holds a whole warp keeps its lockstep anyway.
  const format::GangCode* code = choose_gang_code(launch);
  if (code && code->width == format::warp_size && !test.has_copies &&
      (code->fit == format::Fit::flat || has_warps_in_rows(launch)))
    return false;

  std::vector<std::int64_t> constants(test.constant_count);
  const DeviceFloatEnvironment environment(has(format::flushes));
  const std::optional<Fault> fault = worker.run(
      base_stack_bytes, [&] { test.find_constants(context.parameters, constants.data()); });
  return fault || exchange_test_->may_exchange(launch, block, constants);
} catch (const std::bad_alloc&) {
  return true;
}

void CompiledKernel::enter(Worker& worker, format::Context& context, const Launch& launch) const {
  std::ranges::copy(launch.block, context.block_size);
  std::ranges::copy(launch.grid, context.grid_size);
  context.dynamic_shared_bytes = launch.dynamic_shared_bytes;
  context.parameters = parameters_for_code(worker, launch);
  worker.context = &context;
  worker.scheduler = nullptr;
  worker.checker = launch.checker;
  worker.image = &image_;
  worker.parameter_bytes = code_parameter_bytes_;
}

std::optional<Fault> CompiledKernel::run_blocks(const Launch& launch, std::uint64_t first,
                                                std::uint64_t end) const {
  return run(launch, {first, end});
}

std::optional<Fault> CompiledKernel::run_supplied(const Launch& launch, BlockSupply& supply) const {
  std::optional<Fault> fault = run(launch, {0, 0, &supply});
  if (fault) supply.abandoned = true;
  return fault;
}

std::optional<Fault> CompiledKernel::run(const Launch& launch, Blocks blocks) const try {
  if (!unsupported_feature().empty())
    return Fault{cudaErrorNotSupported,
                 "CPU devices do not support " + std::string(unsupported_feature())};

  Worker& worker = Worker::current();
  worker.keeps_lockstep = launch.needs_lockstep ? *launch.needs_lockstep : needs_lockstep(launch);
  format::Context context{};
  enter(worker, context, launch);
  context.checked = launch.checker != nullptr || worker.keeps_lockstep;

  const DeviceFloatEnvironment environment(has(format::flushes));
  if (blocks.supply) return run_fibers(worker, context, *blocks.supply);
  const format::GangCode* code = context.checked ? nullptr : choose_gang_code(launch);
  if (worker.keeps_lockstep || (!code && has(format::has_barriers | format::needs_warps |
                                             format::waits | format::exchanges))) {
    BlockSupply supply(blocks.first, blocks.end, false);
    return run_fibers(worker, context, supply);
  }
  worker.block_memory = &worker.block_memories.front();
  context.shared = worker.block_memory->shared_for(entry_, context);
  return code ? run_gangs(worker, context, blocks, *code) : run_threads(worker, context, blocks);
} catch (const std::bad_alloc&) {
  return Fault{cudaErrorLaunchOutOfResources, "no memory for the stacks of the kernel's threads"};
}

bool CompiledKernel::has_warps_in_rows(const Launch& launch) const {
  // Where rows repeat each other and run as one, the first warp stands for all.
  return launch.block[0] % format::warp_size == 0 || launch.block[1] * launch.block[2] == 1 ||
         (has(format::ignores_y) && has(format::ignores_z));
}

const format::GangCode* CompiledKernel::choose_gang_code(const Launch& launch) const {
  if (launch.checker || launch.largest_allocation >= entry_.wrapping_bytes) return nullptr;
  const unsigned row_length = launch.block[0];
  const bool has_one_row = launch.block[1] * launch.block[2] == 1;
  // Codes are listed from narrow to wide. Idle lanes cost more than narrow vectors do.
  const format::GangCode* chosen = nullptr;
  for (const format::GangCode& code : std::span(entry_.gang_codes, entry_.gang_code_count)) {
    const bool divides = row_length % code.width == 0;
    if (code.row_length != 0 && code.row_length != row_length) continue;
    if (code.fit == format::Fit::exact_rows) return &code;
    if (code.fit == format::Fit::one_row) {
      if (divides && has_one_row) chosen = &code;
    } else if (code.fit == format::Fit::flat) {
      if (!chosen) return &code;
    } else if (has(format::exchanges) && !has_warps_in_rows(launch)) {
      continue;
    } else if (divides || (!has(format::needs_warps) && (!chosen || row_length > 4 * code.width))) {
      chosen = &code;
    }
  }
  return chosen;
}

const std::byte* CompiledKernel::parameters_for_code(Worker& worker, const Launch& launch) const {
  if (!has(format::runs_as_twin)) return launch.parameters;
  // The twin may take an `Addressing` last, whose zeros leave every address as it is.
  constexpr std::size_t tail = alignof(Addressing) + sizeof(Addressing);
  std::byte* packed = worker.twin_parameters.reserve(code_parameter_bytes_ + tail);
  std::memset(packed + code_parameter_bytes_, 0, tail);
  Partition whole{};
  std::ranges::copy(launch.grid, whole.end);
  std::ranges::copy(launch.grid, whole.grid);
  std::memcpy(packed, &whole, sizeof whole);
  for (const format::Parameter& parameter : std::span(entry_.parameters, entry_.parameter_count))
    std::memcpy(packed + parameter.code_offset, launch.parameters + parameter.offset,
                parameter.size);
  return packed;
}

void CompiledKernel::list_gangs(Worker& worker, format::Context& context,
                                const format::GangCode& code, unsigned block_count) const {
  const unsigned width = code.width;
  unsigned row_length = context.block_size[0];
  auto [rows, layers] = distinct_rows(entry_, context);
  if (code.fit == format::Fit::flat)
    row_length *= std::exchange(rows, 1) * std::exchange(layers, 1);
  worker.gangs.clear();
  for (unsigned z = 0; z < layers; ++z)
    for (unsigned y = 0; y < rows; ++y)
      for (unsigned block = 0; block < block_count; ++block)
        for (unsigned x = 0; x < (streams(code) ? 1 : row_length); x += width)
          worker.gangs.push_back({{x, y, z}, ~0U >> (32 - std::min(width, row_length - x)), block});
  context.gangs = worker.gangs.data();
  context.gang_count = worker.gangs.size();
  context.lead = std::max(1U, prefetched_threads / (context.gang_count * width));
}

std::optional<Fault> CompiledKernel::run_gangs(Worker& worker, format::Context& context,
                                               Blocks blocks, const format::GangCode& code) const {
  list_gangs(worker, context, code, 1);
  const std::size_t block_frame_bytes =
      code.frame_bytes * (code.pauses || has(format::has_barriers) ? context.gang_count : 1);
  const unsigned most_together = code.pauses && has(format::mixes_blocks)
                                     ? std::max<std::size_t>(1, frame_budget / block_frame_bytes)
                                     : 1;
  const bool runs_whole_rows = streams(code) || !has(format::mixes_blocks);
  std::byte* frames = worker.frames.reserve(block_frame_bytes * most_together);
  worker.deferred_atomics.clear();
  context.deferred_atomics = worker.deferred_atomics.table();

  return worker.run(base_stack_bytes + entry_.stack_bytes, [&] {
    unsigned listed = 1;
    for (std::uint64_t number = blocks.first; number < blocks.end;) {
      select_block(context, number);
      const unsigned row_end =
          std::min<std::uint64_t>(context.grid_size[0], context.block[0] + (blocks.end - number));
      number += row_end - context.block[0];
      for (; context.block[0] < row_end; context.block[0] = context.block_x_end) {
        const unsigned together = std::min(most_together, row_end - context.block[0]);
        if (together != listed) list_gangs(worker, context, code, listed = together);
        context.block_x_end = runs_whole_rows ? row_end : context.block[0] + together;
        code.run(&context, context.parameters, frames);
      }
    }
    worker.deferred_atomics.apply_all();
  });
}

std::optional<Fault> CompiledKernel::run_threads(Worker& worker, format::Context& context,
                                                 Blocks blocks) const {
  const std::array<unsigned, 2> rows = distinct_rows(entry_, context);
  return worker.run(base_stack_bytes + entry_.stack_bytes, [&] {
    auto& [x, y, z] = context.thread;
    for (std::uint64_t number = blocks.first; number < blocks.end; ++number) {
      select_block(context, number);
      for (z = 0; z < rows[1]; ++z)
        for (y = 0; y < rows[0]; ++y)
          for (x = 0; x < context.block_size[0]; ++x) entry_.run_thread(context.parameters);
    }
  });
}

std::optional<Fault> CompiledKernel::run_fibers(Worker& worker, const format::Context& context,
                                                BlockSupply& supply) const {
  FiberScheduler scheduler(worker, entry_, context, supply, needed_residents_);
  worker.scheduler = &scheduler;
  return worker.run(base_stack_bytes, [&] { scheduler.run(); });
}

} // namespace mekong::cpu
