#include "runtime/cluster/network.h"

#include "runtime/support/log.h"

#include <algorithm>

namespace mekong::cluster {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

/// Each series stops early once it has taken this long.
constexpr auto series_time = 10ms;
constexpr int pings = 12;
/// The first of a size mostly measures how fast buffers are mapped.
constexpr std::size_t loads[] = {256 << 10, 1 << 20, 1 << 20, 1 << 20, 1 << 20};
/// Machines that come after this are only pinged, and get the bandwidth of the one before.
constexpr auto loading_time = 200ms;

struct RoundTrip {
  Instant::duration time = Instant::duration::max(), clock_lead{};
};

RoundTrip probe(Link& link, int rank, Parcel parcel, std::size_t bytes) {
  const std::string load(bytes, '\0');
  const Instant start = Instant::clock::now();
  link.post(rank, parcel, load);
  const auto there = link.take(parcel).read<Instant>();
  const auto time = Instant::clock::now() - start;
  return {time, there - (start + time / 2)};
}

RoundTrip best_ping(Link& link, int rank, Parcel parcel) {
  // The first one has to wake the rank.
  RoundTrip best = probe(link, rank, parcel, 1);
  const Instant deadline = Instant::clock::now() + series_time;
  for (int ping = 0; ping < pings && Instant::clock::now() < deadline; ++ping)
    if (const RoundTrip trip = probe(link, rank, parcel, 1); trip.time < best.time) best = trip;
  // Clocks that cannot be told apart are most likely one.
  if (std::chrono::abs(best.clock_lead) <= best.time / 2) best.clock_lead = {};
  return best;
}

double best_bandwidth(Link& link, int rank, Parcel parcel, Instant::duration ping) {
  double best = 0;
  // A link that answers this fast is rarely slow, but its first loads meet memory that is new.
  const Instant deadline = Instant::clock::now() + (ping < 10us ? 8 : 1) * series_time;
  for (const std::size_t bytes : loads) {
    const auto time = probe(link, rank, parcel, bytes).time;
    best = std::max(best, bytes / Seconds(std::max(time - ping, time / 2)).count());
    if (Instant::clock::now() > deadline) break;
  }
  return best;
}

} // namespace

Network::Network(Link& link, std::vector<int> machines, const Summon& summon)
    : machines_(std::move(machines)), measured_(machines_.size()) {
  // Stands for ranks that share another machine, if rank 0 is alone on its own.
  measured_[0].speed = {5e-6, 3e9};
  std::vector<bool> is_measured(machines_.size());
  const Instant deadline = Instant::clock::now() + loading_time;
  double remote_bandwidth = 0;
  for (int rank = 1; rank < std::ssize(machines_); ++rank) {
    const int machine = machines_[rank];
    if (is_measured[machine]) continue;
    is_measured[machine] = true;
    const Parcel parcel = link.new_parcel();
    summon(rank, parcel);
    const RoundTrip ping = best_ping(link, rank, parcel);
    const bool loads = machine == 0 || remote_bandwidth == 0 || Instant::clock::now() < deadline;
    const double bandwidth =
        loads ? best_bandwidth(link, rank, parcel, ping.time) : remote_bandwidth;
    if (machine != 0) remote_bandwidth = bandwidth;
    link.post(rank, parcel, {});
    measured_[machine] = {{Seconds(ping.time).count() / 2, bandwidth}, ping.clock_lead};
    log(Topic::devices, "the link to rank {} takes {:.1f} microseconds and carries {:.0f} MB/s",
        rank, 1e6 * measured_[machine].speed.seconds, bandwidth / 1e6);
  }
  link.flush();
}

LinkSpeed Network::speed(int from, int to) const {
  if (shares_machine(from, to)) return measured_[0].speed;
  const int one = machines_[from], other = machines_[to];
  const LinkSpeed first = measured_[one ? one : other].speed,
                  second = measured_[other ? other : one].speed;
  return {std::max(first.seconds, second.seconds),
          std::min(first.bytes_per_second, second.bytes_per_second)};
}

void answer_probes(Link& link, Parcel parcel) {
  while (link.take(parcel).size() > 0) {
    link.post(0, parcel, encoded(Instant::clock::now()));
    link.flush();
  }
}

} // namespace mekong::cluster
