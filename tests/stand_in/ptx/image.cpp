// Offers the PTX in a fatbin to the stand-in driver as an image, and runs its blocks.
#include "runtime/cpu_image/float_environment.h"
#include "tests/stand_in/images.h"
#include "tests/stand_in/ptx/warp.h"
#include "tests/stand_in/stand_in.h"

#include <driver_types.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <list>

namespace stand_in::ptx {
namespace {

namespace cpu = mekong::cpu;

/// More than the stand-in's GPUs say that they hold.
constexpr std::size_t max_resident_blocks = 256;

class Block {
public:
  Block(const Program& program, const Function& kernel, const cpu::Launch& launch,
        std::uint64_t number, std::span<std::byte> grid_workspace)
      : shared_(std::make_unique_for_overwrite<Line[]>(program.shared_bytes / sizeof(Line) + 1)),
        surroundings_{program,
                      launch,
                      {unsigned(number % launch.grid[0]),
                       unsigned(number / launch.grid[0] % launch.grid[1]),
                       unsigned(number / launch.grid[0] / launch.grid[1])},
                      reinterpret_cast<std::byte*>(shared_.get()),
                      grid_workspace} {
    for (unsigned rank = 0; rank < launch.block[0] * launch.block[1] * launch.block[2]; ++rank)
      lanes_.push_back({Thread(surroundings_, kernel, rank)});
  }

  bool has_ended() const {
    return std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.thread.has_ended(); });
  }

  /// Gives each warp a turn. Returns whether some thread may be waiting for another block.
  bool advance() {
    bool moved = false, polled = false;
    for (std::span<Lane> rest = lanes_; !rest.empty();) {
      const std::size_t size = std::min<std::size_t>(rest.size(), 32);
      const WarpProgress progress = run_warp(rest.first(size));
      moved |= progress.moved;
      polled |= progress.polled;
      rest = rest.subspan(size);
    }
    if (!open_barriers(lanes_) && !moved)
      throw cpu::Fault{cudaErrorLaunchFailure, "the threads of a block are deadlocked"};
    return polled;
  }

private:
  std::unique_ptr<Line[]> shared_;
  Surroundings surroundings_;
  std::vector<Lane> lanes_;
};

class Kernel final : public cpu::Kernel {
public:
  Kernel(const Program& program, const Function& function)
      : program_(program), function_(function) {}

  std::span<const Slot> parameters() const override { return function_.parameters; }
  std::size_t static_shared_bytes() const override {
    std::size_t sum = 0;
    for (const auto& [address, bytes] : function_.shared_variables) sum += bytes;
    return sum;
  }
  unsigned max_threads_per_block() const override { return function_.max_threads; }
  std::string_view unsupported_feature() const override { return ""; }
  bool may_wait() const override { return true; }

  std::optional<cpu::Fault> run_blocks(const cpu::Launch& launch, std::uint64_t first,
                                       std::uint64_t end) const override {
    cpu::BlockSupply supply(first, end, false);
    return run_supplied(launch, supply);
  }

  std::optional<cpu::Fault> run_supplied(const cpu::Launch& launch,
                                         cpu::BlockSupply& supply) const override try {
    const cpu::DeviceFloatEnvironment environment;
    auto* const start = static_cast<std::byte*>(supply.grid_workspace());
    const std::span workspace(start, start ? cpu::BlockSupply::workspace_bytes : 0);
    std::list<Block> resident;
    for (bool polled = false; !resident.empty() || !supply.is_empty();) {
      if (resident.empty() || (polled && resident.size() < max_resident_blocks))
        if (const auto number = supply.take())
          resident.emplace_back(program_, function_, launch, *number, workspace);
      polled = false;
      for (Block& block : resident) polled |= block.advance();
      resident.remove_if([](const Block& block) { return block.has_ended(); });
    }
    return std::nullopt;
  } catch (const cpu::Fault& fault) {
    return fault;
  }

private:
  const Program& program_;
  const Function& function_;
};

class Image final : public cpu::Image {
public:
  explicit Image(const std::string& text) : program_(text) {
    for (const auto& [name, function] : program_.functions)
      if (function.is_kernel && !function.code.empty())
        kernels_.try_emplace(name, program_, function);
  }

  const cpu::Kernel* find_kernel(std::string_view name) const override {
    const auto found = kernels_.find(name);
    return found == kernels_.end() ? nullptr : &found->second;
  }

  std::span<std::byte> find_variable(std::string_view name) const override {
    const auto found = program_.variables.find(name);
    return found == program_.variables.end() ? std::span<std::byte>{} : found->second;
  }

private:
  Program program_;
  std::map<std::string_view, Kernel> kernels_;
};

template <class Field>
Field field_at(const char* bytes, std::size_t offset) {
  Field field;
  std::memcpy(&field, bytes + offset, sizeof field);
  return field;
}

/// The text of one entry of a fatbin.
std::string unpack(const char* entry) {
  const char* const payload = entry + field_at<std::uint32_t>(entry, 4);
  const auto packed_bytes = field_at<std::uint32_t>(entry, 16);
  if (packed_bytes == 0) return {payload, strnlen(payload, field_at<std::uint64_t>(entry, 8))};
  std::string text(field_at<std::uint64_t>(entry, 56), '\0');
  expect(!ZSTD_isError(ZSTD_decompress(text.data(), text.size(), payload, packed_bytes)),
         "the PTX is compressed with something other than zstd");
  return text.substr(0, text.find('\0'));
}

/// Takes the newest PTX that suits the GPU. Failing that it takes a newer one, since libmekong's
/// own kernels have only that beside their machine code.
std::unique_ptr<cpu::Image> load(const void* fatbin, int architecture) try {
  if (is_ptx_text(fatbin)) return std::make_unique<Image>(static_cast<const char*>(fatbin));
  constexpr std::uint16_t ptx_kind = 1;
  const char* entry = static_cast<const char*>(fatbin);
  const auto payload_bytes = field_at<std::uint64_t>(entry, 8);
  entry += field_at<std::uint16_t>(entry, 6);
  std::map<int, const char*> by_architecture;
  for (const char* const end = entry + payload_bytes; entry < end;
       entry += field_at<std::uint32_t>(entry, 4) + field_at<std::uint64_t>(entry, 8))
    if (field_at<std::uint16_t>(entry, 0) == ptx_kind)
      by_architecture[field_at<std::int32_t>(entry, 28)] = entry;
  expect(!by_architecture.empty(), "STAND_IN_PTX is set, but this fatbin has no PTX");
  const auto newer = by_architecture.upper_bound(architecture);
  return std::make_unique<Image>(
      unpack((newer == by_architecture.begin() ? newer : std::prev(newer))->second));
} catch (const std::runtime_error& error) {
  violation(error.what());
}

[[maybe_unused]] const bool is_offered = (load_ptx = load, true);

} // namespace
} // namespace stand_in::ptx
