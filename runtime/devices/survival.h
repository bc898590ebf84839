// What the engine and the other ranks agree on, so that a job can go on without one of them.
#pragma once

#include <string>

namespace mekong {

/// A lost rank ends the job, unless the engine has *covered* that case. Then transfers between
/// ranks carry nothing and kernels are skipped, so that all queues run empty, until the job is
/// resumed.
class Survival {
public:
  virtual void cover() = 0;
  /// False, with nothing changed, while there is a loss to recover from.
  virtual bool uncover() = 0;
  virtual bool is_interrupted() const = 0;
  /// How many ranks have been lost so far.
  virtual unsigned losses() const = 0;
  /// No work may be queued. False, with nothing changed, if there are further losses by now.
  virtual bool resume(unsigned losses) = 0;
  /// Ends the job, and names the ranks that it has lost.
  [[noreturn]] virtual void give_up(const std::string& cause) const = 0;

protected:
  ~Survival() = default;
};

} // namespace mekong
