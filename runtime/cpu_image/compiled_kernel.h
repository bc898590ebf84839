// Chooses among a kernel's compiled forms, and drives the chosen one over blocks.
#pragma once

#include "runtime/cpu_image/exchange_test.h"
#include "runtime/cpu_image/worker.h"

#include <vector>

namespace mekong::cpu {

class CompiledKernel final : public Kernel {
public:
  CompiledKernel(const format::KernelEntry& entry, const ImageMemory& image);

  std::string_view name() const override { return entry_.name; }
  std::span<const ParameterSlot> parameters() const override { return parameters_; }
  std::size_t static_shared_bytes() const override { return entry_.static_shared_bytes; }
  unsigned max_threads_per_block() const override { return entry_.max_threads_per_block; }
  std::string_view unsupported_feature() const override { return entry_.unsupported_feature; }

  bool may_wait() const override { return has(format::waits); }
  bool has_solitary_threads() const override {
    return entry_.static_shared_bytes == 0 && !has(format::has_barriers | format::needs_warps |
                                                   format::waits | format::sees_addresses);
  }
  bool needs_lockstep(const Launch& launch) const override;

  std::optional<Fault> run_blocks(const Launch& launch, std::uint64_t first,
                                  std::uint64_t end) const override;
  std::optional<Fault> run_supplied(const Launch& launch, BlockSupply& supply) const override;

private:
  struct Blocks {
    std::uint64_t first, end;
    BlockSupply* supply = nullptr; ///< If set, it takes the place of the range.
  };

  bool has(std::uint64_t flags) const { return (entry_.flags & flags) != 0; }
  bool streams(const format::GangCode& code) const {
    return has(format::streams) && code.fit != format::Fit::flat;
  }
  std::optional<Fault> run(const Launch& launch, Blocks blocks) const;
  const format::GangCode* choose_gang_code(const Launch& launch) const;
  bool has_warps_in_rows(const Launch& launch) const;
  void enter(Worker& worker, format::Context& context, const Launch& launch) const;
  const std::byte* parameters_for_code(Worker& worker, const Launch& launch) const;

  /// For neighbouring blocks along x, in the order in which their rows usually lie in memory.
  void list_gangs(Worker& worker, format::Context& context, const format::GangCode& code,
                  unsigned block_count) const;

  std::optional<Fault> run_gangs(Worker& worker, format::Context& context, Blocks blocks,
                                 const format::GangCode& code) const;
  std::optional<Fault> run_threads(Worker& worker, format::Context& context, Blocks blocks) const;
  std::optional<Fault> run_fibers(Worker& worker, const format::Context& context,
                                  BlockSupply& supply) const;

  const format::KernelEntry& entry_;
  const ImageMemory& image_;
  std::vector<ParameterSlot> parameters_;
  std::size_t code_parameter_bytes_ = 0;
  std::unique_ptr<const ExchangeTest> exchange_test_;
  mutable std::atomic<std::size_t> needed_residents_ = 0;
};

} // namespace mekong::cpu
