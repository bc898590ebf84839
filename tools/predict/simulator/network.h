// The links that transfers compete for, and the actors that use them. Only this knows SimGrid.
#pragma once

#include "runtime/prediction/job.h"

#include <functional>
#include <memory>

namespace mekong::prediction {

/// Wakes actors whose condition may have come true.
class Signal {
public:
  Signal();
  ~Signal();

  template <class Condition>
  void wait_until(Condition condition) {
    while (!condition()) wait();
  }
  void notify();

private:
  void wait();

  struct State;
  std::unique_ptr<State> state_;
};

/// Every device has a full-duplex link to its node's switch, and every node one to the network's.
/// Neither switch is a bottleneck. Transfers that meet on a link share it fairly.
///
/// An actor keeps a time of its own, which may run ahead of SimGrid's but never behind, so that
/// work for which nobody competes costs no simulation. There can be only one network in a process.
class Network {
public:
  explicit Network(const Job& job);
  ~Network();

  /// Runs `body` as an actor, until it returns.
  void run(const std::function<void()>& body);
  /// Starts another actor, which ends with the first.
  void start_actor(const std::function<void()>& body);

  /// These block the calling actor, and return when the last byte has left. They add no latency.
  double move_between_devices(int from, int to, double bytes, double start);
  double move_between_nodes(int from, int to, double bytes, double start);

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace mekong::prediction
