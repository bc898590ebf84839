// LLVM's optimiser and code generator, set up for the processor that images are built for.
#pragma once

#include "cpugen/llvm.h"

#include <llvm/Support/Error.h>

#include <memory>

namespace llvm {
class TargetMachine;
}

namespace mekc::cpugen {

class Target {
public:
  /// `cpu` is an LLVM processor name, or "native".
  static Expected<Target> create(StringRef cpu);
  Target(Target&&) noexcept;
  ~Target();

  /// The N of x86-64-vN. Code uses nothing beyond that level, whatever it is tuned for.
  unsigned isa_level() const { return isa_level_; }

  void retarget(Module& module) const;
  /// `pipeline` is in the syntax of `opt -passes=`.
  void run_passes(Module& module, StringRef pipeline) const;
  void run_passes(Function& function, StringRef pipeline) const;

  Error write_shared_object(Module& module, StringRef linker, StringRef path,
                            unsigned threads) const;

private:
  Target(std::unique_ptr<TargetMachine> machine, std::string tuning, unsigned isa_level);

  std::unique_ptr<TargetMachine> machine_;
  std::string tuning_;
  unsigned isa_level_;
};

} // namespace mekc::cpugen
