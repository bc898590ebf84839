#include "tools/predict/simulator/network.h"

#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Comm.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <simgrid/s4u/Semaphore.hpp>

#include <utility>

namespace mekong::prediction {
namespace {

namespace s4u = simgrid::s4u;

/// SimGrid's defaults imitate TCP over a wide area, and its stacks are too large for thousands.
constexpr const char* configuration[] = {"network/model:CM02", "network/crosstraffic:0",
                                         "network/TCP-gamma:0", "contexts/stack-size:128"};

std::vector<s4u::Host*> add_ports(s4u::NetZone& zone, const std::string& prefix, int count,
                                  const LinkSpeed& speed) {
  std::vector<s4u::Host*> ports;
  for (int i = 0; i < count; ++i) {
    const std::string name = prefix + std::to_string(i);
    s4u::Host* const port = ports.emplace_back(zone.create_host(name, 1)->seal());
    s4u::Link* const link = zone.create_split_duplex_link(name, speed.bytes_per_second)->seal();
    zone.add_route(port->get_netpoint(), nullptr, nullptr, nullptr,
                   {{link, s4u::LinkInRoute::Direction::UP}}, true);
  }
  return ports;
}

double move(s4u::Host* from, s4u::Host* to, double bytes, double start) {
  s4u::this_actor::sleep_until(start);
  s4u::Comm::sendto(from, to, static_cast<std::uint64_t>(bytes));
  return std::max(start, s4u::Engine::get_clock());
}

} // namespace

struct Signal::State {
  s4u::SemaphorePtr wakeups = s4u::Semaphore::create(0);
  unsigned waiters = 0;
};

Signal::Signal() : state_(std::make_unique<State>()) {}
Signal::~Signal() = default;

void Signal::wait() {
  ++state_->waiters;
  state_->wakeups->acquire();
}

void Signal::notify() {
  for (unsigned left = std::exchange(state_->waiters, 0); left > 0; --left)
    state_->wakeups->release();
}

struct Network::State {
  s4u::Engine engine{"mekc-simulate"};
  std::vector<s4u::Host*> devices, nodes;
};

Network::Network(const Job& job) : state_(std::make_unique<State>()) {
  xbt_log_control_set("root.threshold:error");
  for (const char* setting : configuration) s4u::Engine::set_config(setting);
  s4u::NetZone& zone = *s4u::create_star_zone("machine");
  state_->devices = add_ports(zone, "device", job.devices, job.speed.to_peer);
  state_->nodes = add_ports(zone, "node", job.nodes(), job.speed.to_other_rank);
  zone.seal();
}

Network::~Network() = default;

void Network::run(const std::function<void()>& body) {
  s4u::Actor::create("host", state_->nodes.front(), body);
  state_->engine.run();
}

void Network::start_actor(const std::function<void()>& body) {
  s4u::Actor::create("worker", state_->nodes.front(), body)->daemonize();
}

double Network::move_between_devices(int from, int to, double bytes, double start) {
  return move(state_->devices[from], state_->devices[to], bytes, start);
}

double Network::move_between_nodes(int from, int to, double bytes, double start) {
  return move(state_->nodes[from], state_->nodes[to], bytes, start);
}

} // namespace mekong::prediction
