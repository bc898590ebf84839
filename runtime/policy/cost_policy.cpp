#include "runtime/policy/cost_policy.h"

#include "runtime/policy/alignment.h"
#include "runtime/policy/balance.h"
#include "runtime/policy/payoff.h"
#include "runtime/policy/task_placement.h"
#include "runtime/policy/tuning.h"

#include <set>

namespace mekong {
namespace {

/// All devices, each kind's and its predecessors', and halves of that.
std::set<unsigned, std::greater<>> device_counts(const Costs& costs) {
  const std::span<const Place> devices = costs.situation.devices;
  const unsigned widest =
      std::min<std::uint64_t>(devices.size(), block_count(whole_grid(costs.situation.launch.grid)));
  std::set<unsigned, std::greater<>> counts;
  for (unsigned count = widest; count > 1; count = (count + 1) / 2) counts.insert(count);
  for (unsigned count = 2; count < widest; ++count) {
    if (costs.machine.kind_of(devices[count]) != costs.machine.kind_of(devices[count - 1]))
      counts.insert(count);
  }
  for (const unsigned extent : costs.situation.launch.grid)
    if (extent > 1 && extent < widest) counts.insert(extent);
  return counts;
}

/// For each pair of axes, the `count` tiles with the shortest borders, measured in threads.
std::vector<Dimensions> tilings(const BoundLaunch& launch, unsigned count) {
  std::vector<Dimensions> all;
  const auto length = [&](unsigned axis) { return 1.0 * launch.grid[axis] * launch.block[axis]; };
  for (const auto& [inner, outer] : {std::pair{1U, 2U}, {0U, 1U}, {0U, 2U}}) {
    std::optional<Dimensions> best;
    const auto borders = [&](const Dimensions& counts) {
      return (counts[inner] - 1) * length(outer) + (counts[outer] - 1) * length(inner);
    };
    for (unsigned across = 2; across <= count / 2; ++across) {
      Dimensions counts = along(inner, across);
      counts[outer] = count / across;
      if (count % across != 0 || across > launch.grid[inner] || counts[outer] > launch.grid[outer])
        continue;
      if (!best || borders(counts) < borders(*best)) best = counts;
    }
    if (best) all.push_back(*best);
  }
  return all;
}

class Search {
public:
  Search(const Costs& costs, const Forecast& forecast, bool is_new)
      : costs_(costs), is_new_(is_new), best_(choose_task(costs, forecast, {})),
        whole_seconds_(best_.estimate.compute) {
    Estimate whole = best_.estimate;
    // Among enough independent launches, other devices have their own to run meanwhile.
    const std::span<const Place> devices = costs.situation.devices;
    const double side_by_side = devices.size() / costs.machine.crowding(devices);
    if (forecast.width() >= 2 * side_by_side && side_by_side > 1) {
      // At the end, each device idles for half a launch.
      whole.compute *= tuning.task_advantage / side_by_side + 0.5 / forecast.width();
      whole.recurring /= side_by_side;
      whole.once /= side_by_side;
      are_tasks_ = true;
      // Where the data of one task happens to lie says nothing about the next.
      stays_task_ = costs.profile.favourite == Decomposition{} && whole.overflow == 0 &&
                    whole.recurring + whole.once < tuning.max_task_traffic * whole.compute;
    }
    least_ = score(best_, whole);
  }

  CostedChoice run() && {
    if (!stays_task_)
      for (const unsigned count : device_counts(costs_))
        if (!has_seen_enough()) try_count(count);
    if (best_.decomposition == Decomposition{}) best_.choice.reason = reason();
    return std::move(best_);
  }

private:
  /// On equal GPUs, narrower cuts and tiles gain little for one launch, and leave layouts that the
  /// others cannot follow. The search for a cycle weighs fewer devices for all launches together.
  bool has_seen_enough() const { return costs_.machine.has_equal_gpus() && saw_disjoint_; }

  double score(const CostedChoice& candidate, const Estimate& estimate) const {
    const Decomposition& decomposition = candidate.decomposition;
    const KernelProfile& profile = costs_.profile;
    const auto [x, y, z] = decomposition.counts;
    const double idle = 1 - 1.0 * x * y * z / costs_.situation.devices.size();
    return (estimate.over(profile.horizon(decomposition.counts)) +
            std::max(profile.seconds_for_readers(decomposition.counts),
                     costs_.seconds_for_straying(*candidate.choice.division, whole_seconds_))) *
           (1 + tuning.overflow_penalty * estimate.overflow) *
           (1 + tuning.idle_device_penalty * idle) *
           (decomposition == profile.favourite ? 1 : tuning.change_penalty);
  }

  /// Whether so many devices could win with perfect balance and no traffic. A GPU's launches are so
  /// short that they must also make up for the time that looking takes.
  bool is_promising(std::span<const Place> devices) const {
    double speed = 0;
    for (const Place device : devices) speed += 1 / costs_.pace(device);
    const BoundLaunch& launch = costs_.situation.launch;
    const double compute =
        costs_.work(whole_grid(launch.grid)) / speed * costs_.machine.crowding(devices);
    const double ideal = std::max(compute, costs_.coordination(devices, is_new_));
    if (!costs_.machine.has_equal_gpus()) return ideal < least_;
    const double launches = std::max(tuning.min_expected_laps, costs_.profile.horizon({1, 1, 1}));
    return launches * (least_ - tuning.resolution * ideal - tuning.split_launch_seconds) >
           seconds_to_evaluate(*launch.model, devices.size());
  }

  void try_count(unsigned count) {
    const std::span<const Place> devices = costs_.situation.devices.first(count);
    if (!is_promising(devices)) return;
    if (costs_.profile.kernel().is_hidden && costs_.machine.takes_all_cores(devices) &&
        !costs_.is_tight(devices.front())) {
      spares_host_ = true;
      return;
    }
    const BoundLaunch& launch = costs_.situation.launch;
    bool wants_tiles = true;
    for (unsigned axis = 3; axis-- > 0;) {
      if (launch.grid[axis] < count) continue;
      if (costs_.machine.has_equal_gpus() && !is_promising(devices)) return;
      const Dimensions counts = along(axis, count);
      const std::optional<Estimate> even = consider({counts});
      if (!even) continue;
      wants_tiles &= even->recurring + even->once > tuning.traffic_worth_tiles * even->compute;
      if (const std::optional<Decomposition> decomposition = balanced(costs_, axis, devices))
        consider(*decomposition);
      // Where the data already lies, which another kernel may have decided.
      if (costs_.profile.favourite && costs_.profile.favourite->counts == counts)
        consider(*costs_.profile.favourite);
      for (const Usage* usage : costs_.usage)
        if (usage->borders.size() + 1 == count) consider({counts, usage->borders});
      if (const std::optional<Cut> cut =
              aligned_cut(even_cut(launch.grid, counts), costs_.situation))
        consider(decomposition_of(*cut, launch.grid));
    }
    if (wants_tiles && !has_seen_enough() && is_promising(devices))
      for (const Dimensions& counts : tilings(launch, count)) consider({counts});
  }

  std::optional<Estimate> consider(const Decomposition& decomposition) {
    if (std::ranges::count(tried_, decomposition)) return std::nullopt;
    tried_.push_back(decomposition);
    std::optional<CostedChoice> candidate = cost_of(costs_, decomposition, is_new_);
    const Division& division =
        costs_.situation.division(*cut_for(decomposition, costs_.situation.launch.grid));
    if (!candidate) {
      refusal_ = objection_to(division, costs_.situation);
      return std::nullopt;
    }
    const Estimate estimate = candidate->estimate;
    if (division.contributions.empty())
      saw_disjoint_ = true;
    else
      contest_ = division.contest;
    moves_too_much_ |= estimate.compute + estimate.overhead < whole_seconds_;
    if (const double cost = score(*candidate, estimate); cost < least_) {
      least_ = cost;
      best_ = std::move(*candidate);
    }
    return estimate;
  }

  std::string reason() const {
    if (block_count(whole_grid(costs_.situation.launch.grid)) == 1)
      return "the grid has only one block";
    if (!saw_disjoint_ && !contest_.empty())
      return contest_ + ", and merging costs more than it gains";
    if (!saw_disjoint_ && !refusal_.empty()) return refusal_;
    if (spares_host_) return "the program needs the other cores for its own work meanwhile";
    if (are_tasks_) return "independent launches keep the other devices busy";
    return moves_too_much_ ? "moving its data costs more than splitting gains"
                           : "the launch is too small to gain from splitting";
  }

  const Costs& costs_;
  bool is_new_;
  CostedChoice best_;
  double whole_seconds_, least_ = 0;
  bool stays_task_ = false;
  std::vector<Decomposition> tried_;
  // What a reason is made from.
  bool are_tasks_ = false, saw_disjoint_ = false, moves_too_much_ = false, spares_host_ = false;
  std::string refusal_, contest_;
};

} // namespace

CostedChoice choose_task(const Costs& costs, const Forecast& forecast, std::string reason) {
  const auto [device, estimate] = place_task(costs, forecast);
  return {{&costs.situation.division({}), {device}, std::move(reason)}, {}, estimate};
}

CostedChoice run_whole_on(const Costs& costs, Place device, std::string obstacle) {
  if (obstacle.empty())
    obstacle = block_count(whole_grid(costs.situation.launch.grid)) == 1
                   ? "the grid has only one block"
                   : "the steps that the program repeats are faster with it whole";
  const Division& whole = costs.situation.division({});
  return {{&whole, {device}, std::move(obstacle)}, {}, costs.estimate(whole, {&device, 1}, false)};
}

std::optional<CostedChoice> cost_of(const Costs& costs, const Decomposition& decomposition,
                                    bool is_new) {
  const Situation& situation = costs.situation;
  std::optional<Cut> cut = cut_for(decomposition, situation.launch.grid);
  if (!cut || cut->parts() > situation.devices.size()) return std::nullopt;
  const Division& division = situation.division(*cut);
  if (!objection_to(division, situation).empty()) return std::nullopt;

  const std::span<const Place> devices = situation.devices.first(cut->parts());
  const Estimate estimate = costs.estimate(division, devices, is_new);
  Choice choice{&division, {devices.begin(), devices.end()}, {}, std::move(*cut)};
  // The ends of a part are further launches. A GPU of this rank runs them beside the interior.
  const auto& last = costs.machine[devices.back()];
  const bool are_beside = last.is_gpu && last.rank == 0;
  const double further = are_beside ? 0 : 2 * last.speed.launch_seconds;
  choice.hides_halos =
      estimate.recurring > further && estimate.compute > 3 * costs.coordination(devices, is_new);
  return CostedChoice{std::move(choice), decomposition, estimate};
}

CostedChoice choose_by_cost(const Costs& costs, const Forecast& forecast, bool is_new) {
  return Search(costs, forecast, is_new).run();
}

} // namespace mekong
