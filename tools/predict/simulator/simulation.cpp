#include "tools/predict/simulator/simulation.h"

#include "runtime/cluster/command_tree.h"
#include "tools/predict/simulator/network.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>
#include <stdexcept>
#include <unordered_map>
#include <utility>

namespace mekong::prediction {
namespace {

using Kind = Operation::Kind;

/// A parcel is staged and sent in chunks, so that the two overlap. Finer ones change little.
constexpr double chunk_bytes = 1 << 20, max_chunks = 16;

/// A submitter without work goes to sleep after this long.
constexpr double submitter_spin_seconds = 2e-3;

int chunks_in(double bytes) { return std::clamp(std::ceil(bytes / chunk_bytes), 1.0, max_chunks); }

Activity activity_of_move(int from, int to) {
  if (from == to) return from == host_place ? Activity::host_memory : Activity::device_memory;
  if (from == host_place) return Activity::upload;
  return to == host_place ? Activity::download : Activity::transfer;
}

/// Among the launches of the profiled ranges.
std::optional<Repetition> repetition_in(const Recording& recording) {
  bool counts =
      std::ranges::count(recording.operations, Kind::start_profile, &Operation::kind) == 0;
  std::vector<int> kernels;
  std::size_t skipped = 0, end = 0;
  for (const Operation& operation : recording.operations) {
    if (operation.kind == Kind::start_profile) counts = true;
    if (operation.kind == Kind::stop_profile) counts = false;
    if (operation.kind != Kind::begin_launch) continue;
    if (!counts && kernels.empty()) {
      ++skipped;
      continue;
    }
    // One that does not count is unlike any other.
    kernels.push_back(counts ? operation.kernel : -1 - static_cast<int>(kernels.size()));
    if (counts) end = kernels.size();
  }
  std::optional<Repetition> found = find_repetition(std::span(kernels).first(end));
  if (found) found->first += skipped;
  return found;
}

/// A large download after the last launch is only the program's output.
bool reads_results(const Recording& recording) {
  constexpr double max_scalar_bytes = 64;
  bool has_launched = false, has_downloaded = false;
  for (const Operation& operation : recording.operations) {
    if (operation.kind == Kind::launch) {
      if (has_downloaded || operation.is_visible) return true;
      has_launched = true;
    } else if (has_launched && operation.kind == Kind::copy &&
               activity_of_move(operation.from, operation.to) == Activity::download) {
      if (operation.bytes <= max_scalar_bytes) return true;
      has_downloaded = true;
    }
  }
  return false;
}

struct Task {
  const Operation* operation;
  bool counts;
  Moment ready;
  std::size_t launches = 0; ///< That had begun when it was submitted.

  Cause cause(Activity activity) const { return {activity, operation->kernel, counts}; }
};

/// Tasks that one actor does in order.
struct Worker {
  std::deque<Task> waiting;
  std::uint64_t submitted = 0;
  std::vector<Moment> finished;
  Signal has_work, has_finished;
};

struct Node {
  Moment server;            ///< Of the thread that makes its driver calls.
  std::vector<Task> unsent; ///< Commands that wait on the first node.
  Worker port;              ///< Sends one chunk at a time.
};

class Simulation {
public:
  Simulation(const Job& job, const Recording& recording)
      : job_(job), recording_(recording), network_(job), nodes_(job.nodes()) {
    outcome_.kernels.resize(recording.kernels.size());
    for (const RecordedKernel& kernel : recording.kernels) {
      const auto factor = job.kernel_factors.find(kernel.name);
      factors_.push_back(factor == job.kernel_factors.end() ? 1 : factor->second);
    }
    outcome_.repetition = repetition_in(recording);
    outcome_.reads_results = reads_results(recording);
    std::map<int, const Operation*> interiors; // The latest launch of each compute lane.
    for (const Operation& operation : recording.operations) {
      if (operation.kind == Kind::launch) {
        const int compute_lane = queue_number(place_of(operation.queue));
        if (operation.queue == compute_lane)
          interiors[compute_lane] = &operation;
        else
          displaced_seconds_[interiors[compute_lane]] +=
              factors_[operation.kernel] * job_.work_seconds(operation, true);
      }
      if (operation.kind == Kind::start_profile) counts_ = false;
      if (operation.kind == Kind::receive)
        activities_[operation.number] = activity_of_move(operation.from, operation.to);
      if (operation.kind == Kind::relay) relays_.emplace(operation.source, &operation);
    }
  }

  Outcome run() {
    bool has_ended = false;
    network_.run([&] {
      for (const Operation& operation : recording_.operations) run_on_host(operation);
      drain();
      has_ended = true;
    });
    if (!has_ended) throw std::runtime_error("the recorded work waits for itself");
    outcome_.end_seconds = host_.seconds;
    outcome_.whole.critical_path = history_.critical_path(host_);
    outcome_.steady.critical_path = history_.critical_path(last_lap_end_, steady_start_.seconds);
    outcome_.early_seconds = steady_start_.seconds - first_lap_end_.seconds;
    outcome_.ending.critical_path = history_.critical_path(host_, last_lap_end_.seconds);
    return outcome_;
  }

private:
  int place_of(int queue) const {
    return queue < queue_number(job_.devices) ? queue / queues_per_device : host_place;
  }
  int node_of_queue(int queue) const { return job_.node_of(place_of(queue)); }

  void run_on_host(const Operation& operation) {
    const Task task{&operation, counts_, host_, outcome_.launches};
    if (operation.is_queued()) return submit(task);
    switch (operation.kind) {
    case Kind::runtime:
      history_.spend(host_, operation.seconds, task.cause(Activity::planning));
      if (counts_) outcome_.runtime_seconds += operation.seconds;
      break;
    case Kind::program:
      if (counts_) outcome_.program_seconds += operation.seconds;
      break;
    case Kind::begin_launch:
      ++outcome_.launches;
      break;
    case Kind::relay:
      return write_command(task);
    case Kind::teach:
      return history_.spend(host_,
                            double(operation.number) * job_.command_seconds +
                                operation.to * job_.message_seconds,
                            task.cause(Activity::submission));
    case Kind::cue:
      return broadcast_cue(task.cause(Activity::submission));
    case Kind::end_plan:
      return send_commands();
    case Kind::wait:
      return wait(operation.queue, operation.number);
    default:
      drain();
      counts_ = operation.kind == Kind::start_profile;
    }
  }

  void write_command(const Task& task) {
    if (task.operation->is_routine) return;
    history_.spend(host_, job_.command_seconds, task.cause(Activity::submission));
    outcome_.commands += task.counts;
  }

  void submit(const Task& task) {
    const int node = node_of_queue(task.operation->queue);
    if (node == 0) return submit_on_first_node(task);
    write_command(task);
    nodes_[node].unsent.push_back(task);
    nodes_with_commands_.insert(node);
  }

  /// A queue's awaits of other nodes in a row are one roll call, and one call of the driver.
  void submit_on_first_node(const Task& task) {
    const Operation& operation = *task.operation;
    const bool asks = operation.kind == Kind::await && node_of_queue(operation.from) != 0;
    if (std::exchange(asking_queue_, asks ? operation.queue : -1) == operation.queue && asks)
      return give(queues_[operation.queue], task, &Simulation::run_in_queue);
    if (asks)
      history_.spend(host_, cluster::command_tree::children(0, job_.nodes()) * job_.message_seconds,
                     task.cause(Activity::submission));
    call_driver(host_, task);
  }

  void send_commands() {
    for (const int number : std::exchange(nodes_with_commands_, {})) {
      Node& node = nodes_[number];
      const Cause cause = node.unsent.back().cause(Activity::submission);
      history_.spend(host_, job_.message_seconds, cause);
      Moment arrival = host_;
      history_.spend(arrival, job_.speed.to_other_rank.seconds, cause);
      obey(node, arrival);
    }
  }

  /// Each node passes it on to its children, one after the other.
  void broadcast_cue(Cause cause) {
    std::vector<Moment> arrivals(nodes_.size());
    for (int number = 0; number < std::ssize(nodes_); ++number) {
      Moment& sender = number == 0 ? host_ : arrivals[number];
      const int first = cluster::command_tree::first_child(number);
      const int end = std::min(first + cluster::command_tree::fan_out, job_.nodes());
      for (int child = first; child < end; ++child) {
        history_.spend(sender, job_.message_seconds, cause);
        history_.spend(arrivals[child] = sender, job_.speed.to_other_rank.seconds, cause);
      }
      if (number > 0) obey(nodes_[number], sender);
    }
    nodes_with_commands_.clear();
  }

  void obey(Node& node, const Moment& arrival) {
    node.server.follow(arrival);
    for (const Task& task : node.unsent) call_driver(node.server, task);
    node.unsent.clear();
  }

  /// Where a process has several GPUs, each has a thread that makes its driver calls. While all of
  /// those sleep, the caller makes the first GPU's itself.
  bool goes_to_submitter(int place, const Moment& caller) const {
    if (place == host_place || !job_.has_gpus) return false;
    const int first = place - place % job_.devices_per_node;
    const auto is_awake = [&](const auto& submitter) {
      return caller.seconds < submitter.second.seconds + submitter_spin_seconds;
    };
    return place != first ||
           std::any_of(submitters_.lower_bound(first),
                       submitters_.lower_bound(first + job_.devices_per_node), is_awake);
  }

  void call_driver(Moment& thread, Task task) {
    const Operation& operation = *task.operation;
    const bool is_fence = operation.kind == Kind::mark || operation.kind == Kind::await;
    const int place = place_of(operation.queue);
    const Cause cause = task.cause(Activity::submission);
    Moment* caller = &thread;
    // Handing a call over is taken to be as slow as a fence, for a thread that had nothing to do.
    if (goes_to_submitter(place, thread)) {
      Moment handed_over = thread;
      history_.spend(handed_over, job_.fence_seconds, cause);
      caller = &submitters_[place];
      caller->follow(handed_over);
    }
    if (place != host_place)
      history_.spend(*caller, is_fence ? job_.fence_seconds : operation.calls * job_.submit_seconds,
                     cause);
    task.ready = *caller;
    give(queues_[operation.queue], task, &Simulation::run_in_queue);
  }

  void give(Worker& worker, const Task& task, void (Simulation::*run)(const Task&, Moment&)) {
    worker.waiting.push_back(task);
    if (worker.submitted++ > 0) return worker.has_work.notify();
    network_.start_actor([this, &worker, run] {
      for (Moment now;; worker.waiting.pop_front()) {
        worker.has_work.wait_until([&] { return !worker.waiting.empty(); });
        now.follow(worker.waiting.front().ready);
        (this->*run)(worker.waiting.front(), now);
        worker.finished.push_back(now);
        worker.has_finished.notify();
      }
    });
  }

  /// When `node` learns that a queue has reached a ticket.
  Moment reached(int queue, std::uint64_t ticket, int node, Cause cause) {
    if (ticket == 0) return {};
    Worker& worker = queues_[queue];
    worker.has_finished.wait_until([&] { return worker.finished.size() >= ticket; });
    Moment moment = worker.finished[ticket - 1];
    // Such news goes up the tree of commands, and by way of the first node.
    if (const int origin = node_of_queue(queue); origin != node) {
      int hops = node != 0;
      for (int at = origin; at != 0; at = cluster::command_tree::parent(at)) ++hops;
      history_.spend(moment, hops * job_.speed.to_other_rank.seconds, cause);
    }
    return moment;
  }

  void wait(int queue, std::uint64_t ticket) {
    send_commands();
    host_.follow(reached(queue, ticket, 0, {Activity::submission, no_kernel, counts_}));
  }

  void drain() {
    send_commands();
    for (const auto& [queue, worker] : queues_) wait(queue, worker.submitted);
  }

  void run_in_queue(const Task& task, Moment& now) {
    const Operation& operation = *task.operation;
    const int place = place_of(operation.queue);
    switch (operation.kind) {
    case Kind::launch:
      return run_kernel(task, now);
    case Kind::copy:
    case Kind::merge:
      return run_copy(task, now);
    case Kind::pass:
      return history_.spend(now, pass_seconds(place, operation.bytes),
                            task.cause(activity_of_move(place, place)));
    case Kind::send:
      return run_send(task, now);
    case Kind::receive:
      return run_receive(task, now);
    case Kind::await:
      return now.follow(reached(operation.from, operation.number, job_.node_of(place),
                                task.cause(Activity::submission)));
    default:
      return;
    }
  }

  void run_kernel(const Task& task, Moment& now) {
    const Operation& launch = *task.operation;
    const DeviceSpeed& speed = job_.speed;
    const double work = factors_[launch.kernel] * job_.work_seconds(launch);
    const auto displaced = displaced_seconds_.find(&launch);
    const double delay = displaced == displaced_seconds_.end() ? 0 : displaced->second;
    history_.spend(now, speed.launch_seconds + work + delay,
                   task.cause(launch.whole ? Activity::whole_kernel : Activity::kernel));
    if (const std::optional<Repetition>& repetition = outcome_.repetition) {
      if (task.launches <= repetition->first + repetition->period) first_lap_end_.follow(now);
      if (task.launches <= repetition->first_steady()) steady_start_.follow(now);
      if (task.launches <= repetition->end()) last_lap_end_.follow(now);
    }
    if (!task.counts) return;
    outcome_.kernels[launch.kernel].launch_seconds += speed.launch_seconds;
    outcome_.kernels[launch.kernel].work_seconds += work;
  }

  template <class Count>
  void count_in_phases(const Task& task, Count count) {
    if (!task.counts) return;
    count(outcome_.whole);
    const std::optional<Repetition>& repetition = outcome_.repetition;
    // What follows the last launch of a lap goes with the next one.
    const std::size_t launches = task.launches + (task.operation->kernel == no_kernel);
    if (repetition && launches > repetition->first_steady())
      count(launches > repetition->end() ? outcome_.ending : outcome_.steady);
  }

  double pass_seconds(int place, double bytes) const {
    if (place == host_place) return bytes / job_.host_bytes_per_second;
    return job_.speed.launch_seconds + bytes / job_.speed.bytes_per_second;
  }

  /// Between a place and the memory that its node's network port uses.
  double staging_seconds(int place, double bytes) const {
    if (place == host_place) return bytes / job_.host_bytes_per_second;
    return job_.speed.to_host.time_for(bytes);
  }

  void run_copy(const Task& task, Moment& now) {
    const Operation& copy = *task.operation;
    const Cause cause = task.cause(activity_of_move(copy.from, copy.to));
    count_in_phases(task, [&](Phase& phase) { phase.bytes[cause.activity] += copy.bytes; });
    double seconds = job_.speed.to_host.time_for(copy.bytes);
    if (copy.kind == Kind::merge) {
      seconds *= 2;
    } else if (copy.from == copy.to) {
      seconds = pass_seconds(copy.to, copy.to == host_place ? copy.bytes : 2 * copy.bytes);
    } else if (cause.activity == Activity::transfer) {
      const double latency = job_.speed.to_peer.seconds;
      const double start =
          now.seconds +
          (copy.is_collected ? copy.calls * (job_.speed.launch_seconds + latency) : latency);
      seconds = network_.move_between_devices(copy.from, copy.to, copy.bytes, start) - now.seconds;
    } else if (copy.is_pageable && job_.has_gpus) {
      // The driver copies it through pinned memory in pieces, while the link carries earlier ones.
      seconds = std::max(seconds, copy.bytes / job_.host_bytes_per_second);
    }
    history_.spend(now, seconds, cause);
  }

  Cause cause_of_parcel(const Task& task) const {
    const auto found = activities_.find(task.operation->number);
    return task.cause(found == activities_.end() ? Activity::transfer : found->second);
  }

  void run_send(const Task& task, Moment& now) {
    const Operation& send = *task.operation;
    const int chunks = chunks_in(send.bytes);
    for (int chunk = 0; chunk < chunks; ++chunk) {
      history_.spend(now, staging_seconds(send.from, send.bytes / chunks) + job_.message_seconds,
                     cause_of_parcel(task));
      give(nodes_[job_.node_of(send.from)].port, {&send, task.counts, now, task.launches},
           &Simulation::run_in_port);
    }
  }

  void run_in_port(const Task& task, Moment& now) {
    const Operation& send = *task.operation;
    const int from = send.kind == Kind::relay ? send.from : job_.node_of(send.from);
    const double end =
        network_.move_between_nodes(from, send.to, send.bytes / chunks_in(send.bytes), now.seconds);
    history_.spend(now, end - now.seconds, cause_of_parcel(task));
    count_in_phases(task, [&](Phase& phase) {
      phase.bytes_between_nodes += send.bytes / chunks_in(send.bytes);
    });
    Moment arrival = now;
    history_.spend(arrival, job_.speed.to_other_rank.seconds, cause_of_parcel(task));
    deliver(send.number, task, arrival);
  }

  void deliver(std::uint64_t parcel, const Task& sent, const Moment& arrival) {
    for (auto [entry, end] = relays_.equal_range(parcel); entry != end; ++entry) {
      const Operation& relay = *entry->second;
      if (relay.from == relay.to)
        deliver(relay.number, sent, arrival);
      else
        give(nodes_[relay.from].port, {&relay, sent.counts, arrival, sent.launches},
             &Simulation::run_in_port);
    }
    Arrivals& arrivals = parcels_[parcel];
    arrivals.chunks.push_back(arrival);
    if (arrivals.awaited) arrivals.awaited->notify();
  }

  void run_receive(const Task& task, Moment& now) {
    const Operation& receive = *task.operation;
    const Cause cause = cause_of_parcel(task);
    const std::size_t chunks = chunks_in(receive.bytes);
    Arrivals& arrivals = parcels_[receive.number];
    arrivals.awaited = &queues_[receive.queue].has_work;
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
      arrivals.awaited->wait_until([&] { return arrivals.chunks.size() > chunk; });
      now.follow(arrivals.chunks[chunk]);
      history_.spend(now, staging_seconds(receive.to, receive.bytes / double(chunks)), cause);
    }
    parcels_.erase(receive.number);
    count_in_phases(task, [&](Phase& phase) { phase.bytes[cause.activity] += receive.bytes; });
  }

  struct Arrivals {
    std::vector<Moment> chunks;
    Signal* awaited = nullptr;
  };

  const Job& job_;
  const Recording& recording_;
  Network network_;
  History history_;
  Outcome outcome_;
  std::vector<double> factors_;
  /// Borders share their device with the interior beside them, which takes so much longer.
  std::unordered_map<const Operation*, double> displaced_seconds_;
  std::unordered_map<std::uint64_t, Activity> activities_; ///< By parcel.
  std::multimap<std::uint64_t, const Operation*> relays_;  ///< By the parcel that they pass on.

  Moment host_, first_lap_end_, steady_start_, last_lap_end_;
  bool counts_ = true;
  std::vector<Node> nodes_;
  std::map<int, Moment> submitters_; ///< By device.
  std::set<int> nodes_with_commands_;
  int asking_queue_ = -1; ///< Whose latest operation awaits another node.
  std::map<int, Worker> queues_;
  std::unordered_map<std::uint64_t, Arrivals> parcels_;
};

} // namespace

Outcome simulate(const Job& job, const Recording& recording) {
  return Simulation(job, recording).run();
}

} // namespace mekong::prediction
