#include "runtime/policy/cycle_policy.h"

#include "runtime/policy/balance.h"
#include "runtime/policy/rehearsal.h"
#include "runtime/policy/tuning.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

namespace mekong {
namespace {

constexpr double for_ever = std::numeric_limits<double>::infinity();

class Search {
public:
  Search(const MachineModel& machine, const Cycle& cycle) : machine_(machine), cycle_(cycle) {
    double longest = -1;
    for (std::size_t index = 0; index < cycle.steps.size(); ++index) {
      const auto* const run = std::get_if<Cycle::Run>(&cycle.steps[index].operation);
      if (!run) continue;
      const Cycle::Launch& launch = cycle.launches[run->launch];
      const double seconds =
          part_seconds(machine, launch, launch.division({}).parts.front(), Place::home);
      (launch.can_split ? divisible_seconds_ : fixed_seconds_) += seconds;
      fixed_seconds_ += machine[Place::home].speed.launch_seconds;
      if (launch.can_split && seconds > longest) {
        longest = seconds;
        first_step_ = index;
      }
    }
  }

  /// With perfect scaling, and nothing to move.
  double ideal_seconds(unsigned devices) const {
    return fixed_seconds_ + divisible_seconds_ / devices;
  }

  /// The best layouts that cut launches into `parts`, if they are cut at all.
  Layouts best_with(unsigned parts) const { return settle(parts, std::nullopt, for_ever); }

  /// Layouts with fewer `parts` than these, but along the same axis. They are only of use if a lap
  /// takes less than `enough`.
  Layouts narrowed(const Layouts& wider, unsigned parts, double enough) const {
    const std::optional<unsigned> leader = longest_launch();
    if (!leader || wider.assignments[*leader].is_whole())
      return settle(parts, std::nullopt, enough);
    const unsigned axis = main_axis(wider.assignments[*leader].decomposition.counts);
    return settle(parts, Assignment{{along(axis, parts)}}, enough);
  }

private:
  std::optional<unsigned> longest_launch() const {
    const auto* const run = std::get_if<Cycle::Run>(&cycle_.steps[first_step_].operation);
    return run ? std::optional(run->launch) : std::nullopt;
  }

  /// The outermost axis comes first, since its parts of an array are contiguous.
  static std::vector<Assignment> cuts_of(const Cycle::Launch& launch, unsigned parts) {
    std::vector<Assignment> cuts;
    if (!launch.can_split || parts == 1) return cuts;
    for (unsigned axis = 3; axis-- > 0;)
      if (launch.bound->grid[axis] >= parts) cuts.push_back({{along(axis, parts)}});
    // Tiles and unequal parts, where the launch has found them better by itself.
    const auto [x, y, z] = launch.present.decomposition.counts;
    if (x * y * z == parts && !std::ranges::count(cuts, launch.present))
      cuts.push_back(launch.present);
    return cuts;
  }

  struct Priced {
    Assignment assignment;
    double seconds = for_ever;
    bool moves_little = false;
  };
  /// Launches of one kernel and grid, such as those of a stack of layers, mostly want the same.
  using Precedents = std::map<std::pair<const KernelProfile*, Dimensions>, Priced>;

  /// It costs for ever if the launch cannot run so, and may if it takes more than `enough`.
  Priced priced(const Rehearsal& rehearsal, const Cycle::Launch& launch,
                const Assignment& assignment, double enough) const {
    const std::optional<Rehearsal::Price> price = rehearsal.price(launch, assignment, enough);
    if (!price) return {assignment};
    const Cut cut = *cut_for(assignment.decomposition, launch.bound->grid);
    const double peer_speed = machine_[Place::home].speed.to_peer.bytes_per_second;
    const double seconds = price->computing + price->moving +
                           tuning.weight_of_replicas * launch.division(cut).replicated_bytes /
                               cut.parts() / peer_speed;
    return {assignment, seconds, seconds < tuning.resolution * price->computing};
  }

  /// From the rehearsal's present state. It takes `enough` if nothing takes less.
  Priced cheapest(const Rehearsal& rehearsal, const Cycle::Launch& launch, unsigned parts,
                  const Assignment& previous, double enough) const {
    Priced best{{.device = launch.devices.front()}, enough};
    const auto is_better = [&](const Assignment& cut) {
      Priced other = priced(rehearsal, launch, cut, best.seconds / tuning.resolution);
      if (tuning.resolution * other.seconds >= best.seconds) return false;
      best = std::move(other);
      return true;
    };
    for (const Assignment& cut : cuts_of(launch, parts)) {
      if (!is_better(cut)) continue;
      if (best.moves_little && launch.present.decomposition.borders.empty()) break;
      if (const std::optional<Assignment> aligned = rehearsal.aligned(launch, cut, previous))
        is_better(*aligned);
    }
    const Part& everything = launch.division({}).parts.front();
    if (part_seconds(machine_, launch, everything, Place::home) > best.seconds) return best;
    const Priced whole =
        priced(rehearsal, launch, {.device = rehearsal.nearest(launch)}, best.seconds);
    return whole.seconds <= best.seconds ? whole : best;
  }

  Priced assign(const Rehearsal& rehearsal, const Cycle::Launch& launch, unsigned parts,
                const Assignment& previous, Precedents& precedents, double enough) const {
    if (parts == 1) return {{.device = launch.devices.front()}, 0};
    const auto [entry, is_first] = precedents.try_emplace({launch.profile, launch.bound->grid});
    Priced& precedent = entry->second;
    const double alike = tuning.resolution * precedent.seconds;
    if (is_first || !launch.can_split || precedent.assignment.is_whole() ||
        priced(rehearsal, launch, precedent.assignment, alike).seconds > alike)
      precedent = cheapest(rehearsal, launch, parts, previous, enough);
    return precedent;
  }

  /// Lets each launch follow the data, from the longest one on. The first lap lays the data out,
  /// and in the second each launch sees where the cycle really leaves it. It gives up on a lap that
  /// takes more than `enough`.
  Layouts settle(unsigned parts, const std::optional<Assignment>& lead, double enough) const {
    Layouts choice{std::vector<Assignment>(cycle_.launches.size())};
    Rehearsal rehearsal(machine_, cycle_, Rehearsal::Start::with_data_anywhere);
    bool has_changed = false;
    for (int lap = 0; lap < 2; ++lap) {
      const double start = rehearsal.seconds();
      std::vector<bool> is_assigned(cycle_.launches.size());
      Precedents precedents;
      has_changed = false;
      for (std::size_t i = 0; i < cycle_.steps.size(); ++i) {
        const Cycle::Step& step = cycle_.steps[(first_step_ + i) % cycle_.steps.size()];
        const auto* const run = std::get_if<Cycle::Run>(&step.operation);
        if (run && !is_assigned[run->launch]) {
          const Cycle::Launch& launch = cycle_.launches[run->launch];
          const bool leads = i == 0 && lead && rehearsal.price(launch, *lead, for_ever);
          const Assignment& previous = lap == 0 ? launch.present : choice.assignments[run->launch];
          const Priced next = leads
                                  ? Priced{*lead, 0}
                                  : assign(rehearsal, launch, parts, previous, precedents, enough);
          if (next.seconds >= enough && enough < for_ever) return {{}, for_ever};
          const Assignment& assignment = next.assignment;
          has_changed |= std::exchange(choice.assignments[run->launch], assignment) != assignment;
          is_assigned[run->launch] = true;
        }
        rehearsal.run(step, choice.assignments);
        // What the second lap changes, it also has to move.
        if (rehearsal.seconds() - start > enough && (lap == 0 || !has_changed))
          return {{}, for_ever};
      }
      choice.lap_seconds = rehearsal.seconds() - start;
    }
    if (!has_changed) return choice;
    const double start = rehearsal.seconds();
    for (std::size_t i = 0; i < cycle_.steps.size(); ++i)
      rehearsal.run(cycle_.steps[(first_step_ + i) % cycle_.steps.size()], choice.assignments);
    choice.lap_seconds = rehearsal.seconds() - start;
    return choice;
  }

  const MachineModel& machine_;
  const Cycle& cycle_;
  std::size_t first_step_ = 0;
  double divisible_seconds_ = 0, fixed_seconds_ = 0;
};

} // namespace

CycleChoice choose_for_cycle(const MachineModel& machine, const Cycle& cycle, Offset live_bytes,
                             const std::function<double()>& clock) {
  CycleChoice choice;
  Layouts &present = choice.present, &best = choice.best;
  for (const Cycle::Launch& launch : cycle.launches) present.assignments.push_back(launch.present);
  Rehearsal staying(machine, cycle, Rehearsal::Start::as_it_is);
  const double next_lap = staying.run_lap(present.assignments);
  present.lap_seconds = staying.run_lap(present.assignments);

  const Search search(machine, cycle);
  const auto fits = [&](unsigned parts) {
    return 2 * live_bytes / parts <= machine[Place::home].capacity;
  };
  best = present;
  std::optional<Layouts> wider;
  for (unsigned parts = machine.size(); parts > 1 && fits(parts); parts = (parts + 1) / 2) {
    if (tuning.resolution * search.ideal_seconds(parts) >= best.lap_seconds) break;
    Layouts other =
        wider ? search.narrowed(*wider, parts, wider->lap_seconds) : search.best_with(parts);
    // Fewer devices only save overheads. Once that gains nothing, still fewer will not either.
    if (wider && other.lap_seconds >= wider->lap_seconds) break;
    if (tuning.resolution * other.lap_seconds < best.lap_seconds) best = other;
    wider = std::move(other);
  }
  double margin = 1;
  if (fits(1) && search.ideal_seconds(1) < tuning.min_gain_of_spreading * best.lap_seconds)
    if (Layouts alone = search.best_with(1);
        alone.lap_seconds < tuning.min_gain_of_spreading * best.lap_seconds) {
      best = std::move(alone);
      margin = tuning.min_gain_of_spreading;
    }
  if (!choice.has_better_layouts()) return choice;

  const double start = clock();
  Rehearsal moving(machine, cycle, Rehearsal::Start::as_it_is);
  choice.moving_seconds = moving.run_lap(best.assignments) - next_lap;
  choice.planning_seconds = tuning.rehearsals_like_planning * (clock() - start);
  choice.gain = margin * present.lap_seconds - best.lap_seconds;
  choice.lap_seconds_at_home = search.ideal_seconds(1);
  return choice;
}

bool CycleChoice::pays_to_change(const Outlook& outlook) const {
  const double expected_laps =
      std::max({tuning.min_expected_laps, outlook.laps, outlook.seconds / lap_seconds_at_home});
  if (moving_seconds > (expected_laps - 1) * gain) return false;
  if (!std::ranges::all_of(present.assignments, &Assignment::is_whole)) return true;
  // The program may end at any time. On one device it is safe, so it leaves only for a small stake.
  const double stake = outlook.lost_seconds + moving_seconds +
                       std::max(0.0, planning_seconds - outlook.queued_seconds);
  if (present.lap_seconds < tuning.clear_gain * best.lap_seconds)
    return stake <= tuning.max_share_at_risk * outlook.seconds;
  return !outlook.is_cautious || stake <= tuning.max_share_for_a_clear_gain * outlook.seconds;
}

} // namespace mekong
