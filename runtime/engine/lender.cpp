#include "runtime/engine/lender.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

namespace mekong {
namespace {

/// A stand-in keeps the alignment of its original up to this, which is that of allocations.
constexpr Offset alignment = 512;
/// Each box is a copy of its own, so a region with more is taken with its gaps.
constexpr std::size_t max_boxes = 32;
/// Of the passes over lent data within the host, together.
constexpr double host_bytes_per_second = 2e9;
/// For a loan of nothing, beside the link's latency.
constexpr double loan_seconds = 100e-6;

Region coarse(const Region& region) {
  return region.boxes().size() > max_boxes ? Region(region.hull()) : region;
}

Layout packed(const Shape& shape, Offset offset) {
  return {offset, shape.width, shape.width * shape.rows};
}

void write_changes(char* live, const char* before, const char* after, Offset bytes) {
  const auto differs_throughout = [](std::uint64_t bits) {
    return ((bits - 0x0101010101010101) & ~bits & 0x8080808080808080) == 0;
  };
  for (Offset at = 0; at < bytes; at += 8) {
    const Offset size = std::min<Offset>(8, bytes - at);
    if (size == 8) {
      std::uint64_t old = 0, fresh = 0;
      std::memcpy(&old, before + at, 8);
      std::memcpy(&fresh, after + at, 8);
      if (old == fresh) continue;
      if (differs_throughout(old ^ fresh)) {
        std::memcpy(live + at, &fresh, 8);
        continue;
      }
    }
    for (Offset byte = at; byte < at + size; ++byte)
      if (before[byte] != after[byte]) live[byte] = after[byte];
  }
}

/// Binds only the buffers that lie in host memory, and lists their allocations in `originals`. It
/// leaves out those that the launch's plan copies and merges by itself.
BoundLaunch bind_host_memory(const LoadedKernel& kernel, const LaunchRequest& request,
                             const AddressSpace& memory, std::vector<SharedAllocation>& originals) {
  const KernelModel& model = *kernel.model;
  const std::vector<SharedAllocation> borrowed = memory_to_borrow(kernel, request, memory);
  BoundLaunch launch{&model, request.grid, request.block, request.arguments};
  for (const Buffer& buffer : std::span(model.buffers, model.buffer_count)) {
    Binding& binding = launch.bindings.emplace_back();
    const Address pointer = buffer.symbol ? 0 : request.pointer(buffer);
    const SharedAllocation allocation = memory.find(pointer);
    // Such a launch runs on the home device, where it may reach the originals too.
    if (pointer && !allocation) {
      originals.clear();
      break;
    }
    if (!allocation || allocation->tracker || std::ranges::count(borrowed, allocation)) continue;
    const std::size_t index = std::ranges::find(originals, allocation) - originals.begin();
    if (index == originals.size()) {
      originals.push_back(allocation);
      launch.allocations.push_back(allocation->bounds);
    }
    binding = {.allocation = index,
               .offset = Offset(pointer - allocation->base),
               .leeway = memory.leeway(pointer, *allocation)};
  }
  return launch;
}

} // namespace

struct Lender::Loan {
  SharedAllocation original;
  Region read_only, written; ///< Of the original.
  SharedAllocation stand_in{};
  /// The written boxes back to back, as they were before the kernel, and then as they are after.
  std::shared_ptr<char[]> versions{};

  /// Where the stand-in has the original's offset 0.
  Address base() const {
    return stand_in->pointer() + original->pointer() % alignment - original->bounds.payload.begin;
  }
  static MemoryOperand at(Address base, Layout layout) {
    const Address start = base + std::exchange(layout.offset, 0);
    return {reinterpret_cast<const void*>(start), layout};
  }
};

Lender::Lender(SplitMode split, const Means& means)
    : split_(split), means_(means),
      lends_(split != SplitMode::never &&
             means.devices.front()->traits().rank != means.devices.back()->traits().rank) {
  for (const auto& device : means.devices) {
    const DeviceSpeed speed = device->described_speed().value_or(DeviceSpeed{});
    total_speed_ += speed.operations_per_second;
    if (device->traits().rank == means.devices.front()->traits().rank)
      own_speed_ += speed.operations_per_second;
    link_ = speed.to_other_rank;
  }
}

double Lender::seconds_to_gain(const LoadedKernel& kernel, const LaunchRequest& request) const {
  if (!kernel.model->work) return 0;
  const auto [x, y, z] = request.block;
  const double work = kernel.model->work({whole_grid(request.grid), {x, y, z}, request.arguments});
  return work / own_speed_ - work / total_speed_;
}

/// Written bytes cross twice. What several ranks read passes through a tree, which is not counted.
double Lender::seconds_to_lend(std::span<const Loan> loans) const {
  double bytes = 0;
  for (const Loan& loan : loans) bytes += loan.read_only.size() + 2 * loan.written.size();
  return loan_seconds + link_.seconds + link_.time_for(bytes) + bytes / host_bytes_per_second;
}

void Lender::copy_in(Loan& loan, Frontier& stream) {
  Copier& copier = means_.copier;
  loan.stand_in = means_.pool.allocate(loan.original->bounds.payload.size() + alignment);
  for (const auto& [shape, layout] : loan.read_only.boxes())
    copier.copy(Loan::at(loan.base(), layout), Loan::at(loan.original->base, layout), shape,
                stream);
  if (loan.written.empty()) return;

  // Its pages cost nothing until the stream gets here.
  loan.versions = std::make_shared_for_overwrite<char[]>(2 * loan.written.size());
  Offset offset = 0;
  for (const auto& [shape, layout] : loan.written.boxes()) {
    const MemoryOperand before =
        Loan::at(reinterpret_cast<Address>(loan.versions.get()), packed(shape, offset));
    copier.copy(before, Loan::at(loan.original->base, layout), shape, stream);
    copier.copy(Loan::at(loan.base(), layout), before, shape, stream);
    offset += shape.bytes();
  }
}

void Lender::copy_back(const Loan& loan, Frontier& stream) {
  if (loan.written.empty()) return;
  const std::vector<Box> boxes = loan.written.boxes();
  const Offset bytes = loan.written.size();
  Offset offset = bytes;
  for (const auto& [shape, layout] : boxes) {
    means_.copier.copy(
        Loan::at(reinterpret_cast<Address>(loan.versions.get()), packed(shape, offset)),
        Loan::at(loan.base(), layout), shape, stream);
    offset += shape.bytes();
  }
  means_.host_queue.await(stream);
  means_.host_queue.call([boxes, bytes, versions = loan.versions, base = loan.original->base] {
    const char* before = versions.get();
    for (const auto& [shape, layout] : boxes)
      for (Offset slice = 0; slice < shape.slices; ++slice)
        for (Offset row = 0; row < shape.rows; ++row, before += shape.width)
          write_changes(reinterpret_cast<char*>(base + layout.row_start(row, slice)), before,
                        before + bytes, shape.width);
  });
  stream.add(means_.host_queue.mark());
}

/// For a launch that has failed, too, whose copies may still be queued.
void Lender::close(Loan& loan, Frontier& stream) {
  if (loan.versions) {
    means_.host_queue.await(stream);
    means_.host_queue.call([versions = std::move(loan.versions)] {});
  }
  if (loan.stand_in) means_.pool.retire(std::exchange(loan.stand_in, nullptr));
}

bool Lender::lend(const LoadedKernel& kernel, const LaunchRequest& request, Frontier& stream) {
  // Pointers in memory would still lead to the originals.
  if (kernel.placement != Placement::split || kernel.model->keeps_home_addresses ||
      request.cooperative || block_count(whole_grid(request.grid)) == 1)
    return false;
  const double gain = split_ == SplitMode::always ? HUGE_VAL : seconds_to_gain(kernel, request);
  if (gain <= seconds_to_lend({})) return false;
  const KernelModel& model = *kernel.model;
  std::vector<SharedAllocation> originals;
  const BoundLaunch launch = bind_host_memory(kernel, request, means_.memory, originals);
  if (originals.empty()) return false;

  const Partition all = whole_grid(request.grid);
  const Division division = divide(launch, {&all, 1});
  if (division.stray_access) return false;
  std::vector<Loan> loans;
  for (std::size_t i = 0; i < originals.size(); ++i) {
    const Use& use = division.parts.front().uses[i];
    const Region payload = originals[i]->bounds.payload;
    Region written = coarse(use.writes & payload);
    loans.push_back({originals[i], coarse((use.needs & payload) - written), std::move(written)});
  }
  // The estimates are nominal, so the gain has to be clear.
  if (gain <= 2 * seconds_to_lend(loans)) return false;

  const std::vector<unsigned>& sizes = kernel.traits.parameter_sizes;
  std::vector<std::string> values(sizes.size());
  std::vector<const void*> arguments(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i)
    arguments[i] =
        values[i].assign(static_cast<const char*>(request.arguments[i]), sizes[i]).data();
  LaunchRequest lent = request;
  lent.arguments = arguments.data();

  bool is_launched = false;
  try {
    for (Loan& loan : loans) copy_in(loan, stream);
    for (unsigned i = 0; i < model.buffer_count; ++i) {
      const Binding& binding = launch.bindings[i];
      if (!binding.allocation) continue;
      const Address pointer = loans[*binding.allocation].base() + binding.offset;
      const Buffer& buffer = model.buffers[i];
      std::memcpy(&values[buffer.parameter][buffer.offset], &pointer, sizeof pointer);
    }
    means_.launcher.launch(lent, stream);
    is_launched = true;
    for (const Loan& loan : loans) copy_back(loan, stream);
  } catch (const Error& error) {
    for (Loan& loan : loans) close(loan, stream);
    // In place, host memory needs no room on a device.
    if (!is_launched && error.code() == cudaErrorMemoryAllocation) return false;
    throw;
  }
  for (Loan& loan : loans) close(loan, stream);
  return true;
}

} // namespace mekong
