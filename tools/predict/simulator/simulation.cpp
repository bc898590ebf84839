#include "tools/predict/simulator/simulation.h"

#include "runtime/cluster/trees.h"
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

struct Task {
  const Operation* operation;
  bool counts;
  Moment ready;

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
    for (const Operation& operation : recording.operations) {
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
    outcome_.critical_path = history_.critical_path(host_);
    return outcome_;
  }

private:
  int place_of(int queue) const { return queue / 2 < job_.devices ? queue / 2 : host_place; }
  int node_of_queue(int queue) const { return job_.node_of(place_of(queue)); }

  void run_on_host(const Operation& operation) {
    const Task task{&operation, counts_, host_};
    if (operation.is_queued()) return submit(task);
    switch (operation.kind) {
    case Kind::runtime:
      history_.spend(host_, operation.seconds, task.cause(Activity::planning));
      if (counts_) outcome_.runtime_seconds += operation.seconds;
      break;
    case Kind::program:
      if (counts_) outcome_.program_seconds += operation.seconds;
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
    if (node == 0) return call_driver(host_, task);
    write_command(task);
    nodes_[node].unsent.push_back(task);
    nodes_with_commands_.insert(node);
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
      history_.spend(*caller, is_fence ? job_.fence_seconds : job_.submit_seconds, cause);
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
    // Such news goes by way of the first node.
    if (const int origin = node_of_queue(queue); origin != node)
      history_.spend(moment, ((origin != 0) + (node != 0)) * job_.speed.to_other_rank.seconds,
                     cause);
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

  /// A roofline: whichever of arithmetic and memory takes longer.
  void run_kernel(const Task& task, Moment& now) {
    const Operation& launch = *task.operation;
    const DeviceSpeed& speed = job_.speed;
    const double occupancy = std::min(1.0, launch.threads / job_.lanes);
    const double work = factors_[launch.kernel] *
                        std::max(launch.operations / (speed.operations_per_second * occupancy),
                                 launch.bytes / speed.bytes_per_second);
    history_.spend(now, speed.launch_seconds + work,
                   task.cause(launch.whole ? Activity::whole_kernel : Activity::kernel));
    if (!task.counts) return;
    outcome_.kernels[launch.kernel].launch_seconds += speed.launch_seconds;
    outcome_.kernels[launch.kernel].work_seconds += work;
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
    if (task.counts) outcome_.bytes[cause.activity] += copy.bytes;
    double seconds = job_.speed.to_host.time_for(copy.bytes);
    if (copy.kind == Kind::merge) {
      seconds *= 2;
    } else if (copy.from == copy.to) {
      seconds = pass_seconds(copy.to, copy.to == host_place ? copy.bytes : 2 * copy.bytes);
    } else if (cause.activity == Activity::transfer) {
      const double start = now.seconds + job_.speed.to_peer.seconds;
      seconds = network_.move_between_devices(copy.from, copy.to, copy.bytes, start) - now.seconds;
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
      give(nodes_[job_.node_of(send.from)].port, {&send, task.counts, now},
           &Simulation::run_in_port);
    }
  }

  void run_in_port(const Task& task, Moment& now) {
    const Operation& send = *task.operation;
    const int from = send.kind == Kind::relay ? send.from : job_.node_of(send.from);
    const double end =
        network_.move_between_nodes(from, send.to, send.bytes / chunks_in(send.bytes), now.seconds);
    history_.spend(now, end - now.seconds, cause_of_parcel(task));
    if (task.counts) outcome_.bytes_between_nodes += send.bytes / chunks_in(send.bytes);
    Moment arrival = now;
    history_.spend(arrival, job_.speed.to_other_rank.seconds, cause_of_parcel(task));
    deliver(send.number, task.counts, arrival);
  }

  void deliver(std::uint64_t parcel, bool counts, const Moment& arrival) {
    for (auto [entry, end] = relays_.equal_range(parcel); entry != end; ++entry) {
      const Operation& relay = *entry->second;
      if (relay.from == relay.to)
        deliver(relay.number, counts, arrival);
      else
        give(nodes_[relay.from].port, {&relay, counts, arrival}, &Simulation::run_in_port);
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
    if (!task.counts) return;
    outcome_.bytes[cause.activity] += receive.bytes;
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
  std::unordered_map<std::uint64_t, Activity> activities_; ///< By parcel.
  std::multimap<std::uint64_t, const Operation*> relays_;  ///< By the parcel that they pass on.

  Moment host_;
  bool counts_ = true;
  std::vector<Node> nodes_;
  std::map<int, Moment> submitters_; ///< By device.
  std::set<int> nodes_with_commands_;
  std::map<int, Worker> queues_;
  std::unordered_map<std::uint64_t, Arrivals> parcels_;
};

} // namespace

Outcome simulate(const Job& job, const Recording& recording) {
  return Simulation(job, recording).run();
}

} // namespace mekong::prediction
