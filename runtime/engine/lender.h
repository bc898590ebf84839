// Lets kernels on other ranks use pinned, mapped and managed memory, which lies with rank 0.
#pragma once

#include "runtime/engine/copier.h"
#include "runtime/engine/launcher.h"
#include "runtime/engine/ordered_pool.h"

namespace mekong {

/// For one launch, device memory stands in for each allocation of host memory. What the kernel
/// touches is copied in before it, and the bytes that it has changed are copied back, all in stream
/// order. The host and other streams may use the other bytes meanwhile.
class Lender {
public:
  /// The parts of the engine that it works through.
  struct Means {
    const Devices& devices;
    Queue& host_queue;
    AddressSpace& memory;
    OrderedPool& pool;
    Copier& copier;
    Launcher& launcher;
  };

  Lender(SplitMode split, const Means& means);

  /// False if the launch is left to the caller, because it uses no host memory, could not run
  /// on other ranks anyway, or would not gain by that.
  bool try_launch(Program& program, const LaunchRequest& request, Frontier& stream) {
    return lends_ && lend(program.kernel(request.kernel), request, stream);
  }

private:
  struct Loan;

  bool lend(const LoadedKernel& kernel, const LaunchRequest& request, Frontier& stream);
  double seconds_to_gain(const LoadedKernel& kernel, const LaunchRequest& request) const;
  double seconds_to_lend(std::span<const Loan> loans) const;
  void copy_in(Loan& loan, Frontier& stream);
  void copy_back(const Loan& loan, Frontier& stream);
  void close(Loan& loan, Frontier& stream);

  SplitMode split_;
  Means means_;
  bool lends_;
  /// Operations a second, of the home device's rank and of all.
  double own_speed_ = 0, total_speed_ = 0;
  LinkSpeed link_;
};

} // namespace mekong
