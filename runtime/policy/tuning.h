// Every number on which the scheduler's choices rest, with its reason. Times are in seconds.
#pragma once

#include "runtime/regions/box.h"

#include <cstdint>

namespace mekong {

struct Tuning {
  // Whether to plan at all.

  /// A launch that is split over GPUs takes about this much longer than its parts do, for the
  /// hand-offs, the events between the devices, and the latency of its halos.
  double split_launch_seconds = 15e-6;
  /// A plan that is found in the cache, and the event that follows it, cost the host this much.
  double planned_launch_seconds = 2e-6;
  /// An attempt that gains nothing may cost this share of the time that the program has run.
  double max_share_at_risk = 0.025;
  /// Data is spread on trust unless irregular kernels have a larger share of all kernels' accesses.
  /// Regular programs have a few such kernels for their set-up and borders, or never launch them.
  double max_trusted_irregularity = 0.1;
  /// For each kernel, the search for a cycle takes as long as evaluating so many cuts. Deciding
  /// its launches one by one first takes as long again, and often has to be done twice.
  double cuts_for_a_cycle = 3, cuts_for_a_launch = 8;
  /// A kernel belongs to the set-up if those that came after it have recurred so often without it.
  std::uint64_t rounds_to_leave_behind = 6;
  /// While all data is at home, the devices may idle for this share of the run so far because the
  /// host searches, and for as much again because it looks up plans.
  double max_share_for_searching = 0.01;
  /// A search takes this share of the time for which the devices have work, which is an estimate.
  double share_of_queued_work = 0.5;
  /// A shorter slice of a search would go mostly on starting it, and on running over.
  double min_slice_seconds = 30e-6;
  /// The first plan of a launch, which keeps it whole, takes about this share of one cut over all.
  double share_of_a_first_plan = 0.25;
  /// The first of all plans also sets up queues and tables, in memory that has to be mapped.
  double seconds_to_start_planning = 0.5e-3;
  /// Each attempt that was given up makes the next wait so many times longer.
  double distrust_after_failure = 8;
  /// Enough for the longest cycle to close before an attempt is given up.
  double min_loss_to_stop = 1e-3;
  /// Data that one pass gets through sooner than this starts on one device: on GPUs, because its
  /// kernels would be shorter than ten split launches cost; elsewhere, than waking the devices.
  double max_little_seconds_on_gpus = 200e-6, max_little_seconds = 50e-6;
  /// A kernel passes over only a few arrays. If each is as little as this, there may be more data.
  double max_little_array_seconds = 70e-6, max_seconds_of_little_arrays = 600e-6;
  /// Shorter launches are not worth handing to another device, nor keeping in the forecast.
  double min_task_seconds = 10e-6;

  // Whether it has paid.

  /// Plans settle within a few laps, and a shorter stretch is at the mercy of one interruption.
  std::size_t laps_in_a_stretch = 3;
  double min_stretch_seconds = 2e-3;
  /// Stretches double in length up to this, which bounds how long a new slowness goes unnoticed.
  double max_stretch_seconds = 1;
  /// In one lap, a kernel has at most about so many launches that differ only in numbers, as the
  /// stages of a transform do, and so many in all, as in a stack of layers.
  unsigned max_stages = 12, max_layers = 512;
  /// Launches that never repeat are timed as if so many made a lap.
  std::size_t drifting_lap_steps = 4;
  /// A spread cycle is given up if so many in a row took longer than they would on one device.
  unsigned losing_stretches = 3;
  /// Pageable memory is copied this slowly at worst, on one device too.
  double slowest_host_bytes_per_second = 4e9;

  // What searching costs.

  /// To evaluate and plan one part of one cut: a fixed time, and one for each of its accesses.
  double search_seconds_per_part = 10e-6, search_seconds_per_access = 2e-6;
  /// Index lists have to be scanned, and their footprints have many pieces.
  double irregular_search_slowdown = 3;
  /// The search for one launch takes about this long for each device, and may take this share of
  /// the launches' own time.
  double search_seconds_per_device = 20e-6, search_share = 0.02;
  /// A repeated launch is reviewed whenever its count has doubled, unless a search takes longer.
  double short_search_seconds = 1e-3;
  /// Looking at a kernel's indices takes a good part of this.
  double min_seconds_to_inspect = 1e-3;
  /// The time that must be at stake doubles with each search of a cycle, up to so many times. A
  /// program whose cycle keeps changing then spends a small share on them.
  unsigned max_doublings = 6;
  /// The repeats to come, for a cycle or a launch that is new. Few steps are repeated only twice.
  double min_expected_laps = 4;

  // Choosing for a cycle.

  /// The model cannot tell smaller differences apart. Within them the present layout stays, an
  /// outer axis beats an inner one, and a search ends that has come so close to perfect scaling.
  double resolution = 1.05;
  /// The costs that the model leaves out all fall on a spread cycle, so it must win by this much.
  double min_gain_of_spreading = 1.15;
  /// A smaller gain than this takes many laps to pay for moving the data off one device.
  double clear_gain = 2;
  /// A larger one soon does, so for that the move may cost this share of the run so far.
  double max_share_for_a_clear_gain = 0.1;
  /// New layouts are planned from two states, and lowered, which takes as long as so many laps of
  /// a rehearsal.
  double rehearsals_like_planning = 4;
  /// Bytes that several parts need may have to move in every lap, even if they need not move now.
  double weight_of_replicas = 0.1;
  /// The host's time to find a cached plan, and to hand one of its steps to a submitter.
  double lookup_seconds = 2e-6, hand_off_seconds = 0.5e-6;
  /// In launches: a kernel comes with an event, and a copy with an event and two waits for events.
  double calls_for_kernel = 4.0 / 3, calls_for_copy = 2;

  // Choosing for one launch.

  /// In a near tie the present layout stays, and otherwise more devices win: their memory adds up.
  double change_penalty = 1.03, idle_device_penalty = 0.02;
  /// Whole launches side by side do not wait for each other at every step, as the parts of one do.
  double task_advantage = 0.85;
  /// Independent launches stay whole unless their data takes so many times longer to move than
  /// they run, with all of it taken to arrive in new memory.
  double max_task_traffic = 2;
  /// Data that moves for a whole launch keeps two devices' memories busy, and often has to return.
  double task_transfer_weight = 2;
  /// A whole launch moves only to gain this share of its time, since forecasts are no more exact.
  double min_task_gain = 0.1;
  /// How much of the past still counts in the forecast after each launch.
  double forecast_fading = 1 - 1.0 / 128;
  /// Eviction stalls the program and all devices, so no uncertain gain in speed is worth it.
  double overflow_penalty = 100;
  /// Tiles are tried once transfers take this share of a launch.
  double traffic_worth_tiles = 0.02;
  /// Less imbalance than this is not worth a layout that other kernels do not share.
  double notable_imbalance = 1.04;
  /// A layout that serves so many launches was worth moving to.
  std::uint64_t lasting_stint = 4;

  // Making cuts agree.

  /// Fewer bytes cross a link in less time than evaluating one more cut takes.
  Offset min_misaligned_bytes = 16 << 10;
  /// A border reaches its place in one step if all blocks are alike, and in two or three if not.
  unsigned alignment_steps = 4;
  /// Following the data may make the largest part this much larger.
  double max_aligned_imbalance = 1.125;
  /// So many slices of a grid tell whether dealing it out is worth a search. Beyond so many ranges,
  /// the search would take longer than most programs could win back.
  unsigned dealing_samples = 8;
  Offset max_dealt_ranges = 1024;
  /// Ranges through the first of several groups may be so many times shorter than the later ones.
  double doubt_of_a_dealing_round = 8;
  /// The search looks at so many slices at least. What it misses between two adds little to a part.
  unsigned dealing_steps = 128;
  /// One part in so many of the bytes that a slice touches tells where it belongs.
  Offset telling_share = 4;
  /// Dealing saves most of the traffic, which is worth more imbalance than moving a border is.
  double max_dealt_imbalance = 1.25;
  /// Under `always`, so many launches wait for those that follow, when data is first laid out.
  std::size_t look_ahead_launches = 8;

  // The costs of one launch.

  /// Kernels rarely reach a device's nominal speed. Erring this way is also cheaper: a needless
  /// split costs microseconds, and a missed one costs a share of the kernel.
  double unmeasured_slowdown = 3;
  /// These stand for the work of a kernel whose model has no count of it.
  double operations_per_thread = 16, operations_per_access = 4;
  /// With fewer threads for each multiprocessor, some of its lanes idle, as they do in a
  /// simulation.
  double threads_to_fill_multiprocessor = 128;
  /// The host's time for one more part, beyond the launch itself.
  double cached_part_seconds = 1e-6, new_part_seconds = 5e-6;
  /// Rank 0's time for a part that another rank repeats from memory.
  double repeated_part_seconds = 0.25e-6;
  /// A contested byte is saved, compared and applied, in so many steps of a queue.
  double merge_passes = 3, merge_steps = 4;
  /// An evicted byte goes out and comes back, each time to memory that has to be mapped first.
  double eviction_passes = 4;
  /// A launch on one part in so many of the program's data decides where most of it lies.
  Offset major_share = 8;
  /// Data that moves for the first time arrives in memory that has to be mapped.
  double first_move_slowdown = 2, first_move_slowdown_in_host_memory = 5;
  /// Rows that are shared between parts stream less well, and their halos are scattered.
  double strided_slowdown_on_gpus = 1.03, strided_slowdown_on_cpus = 1.25;

  // Costs that only CPU devices have.

  /// A device's first launch finds neither its code nor its stack in memory. After
  /// `warm_up_seconds` of work, that no longer matters.
  double first_use_seconds = 300e-6, warm_up_seconds = 10e-3;
  /// What a first launch maps beside its data, and the least that one new byte maps.
  Offset code_and_stack_bytes = 64 << 10, small_page_bytes = 4096;
  /// The system maps small pages at about this speed.
  double small_page_bytes_per_second = 1e9;
  /// Each row of a copy misses the caches at both ends, which is most of what a column costs.
  double row_seconds_on_cpus = 20e-9;
  /// Cores pick out scattered changes far below the speed of their memory.
  double merge_slowdown_on_cpus = 8;
  /// Where the host takes a core from one part, the others soon wait for that one, and each wait
  /// costs switches between threads.
  double interruption_factor = 4;
  /// Devices that share cores take turns after about this long.
  double time_slice_seconds = 3e-3;
  /// A shorter kernel says nothing of the host's own work: it is that slow between any two calls
  /// now and then.
  double min_hidden_seconds = 100e-6;
  /// A kernel is hidden behind the host's work if at most this share of its time is awaited.
  double max_awaited_share = 0.1;
  /// Splitting would end the wait sooner only if the host's work is shorter than this share of the
  /// kernels', since that work then slows down in turn.
  double hiding_share = 0.75;

  // Uploads.

  /// A smaller array is copied faster than a second device is woken.
  Offset min_spread_bytes = 1 << 20;
  /// A snapshot takes as much pinned memory as the whole array. So few bytes are not worth that,
  /// if they are under one part in `tiny_upload_share` of it.
  Offset max_tiny_upload_bytes = 256, tiny_upload_share = 1 << 16;

  // Measuring.

  /// Stamps cost driver calls. So all of a kernel's first launches are timed, and then one in this
  /// much time for each device.
  std::uint64_t first_timed_launches = 6;
  double seconds_between_timings = 1e-3;
  /// A shorter transfer says little about bandwidth.
  Offset min_timed_bytes = 256 << 10;
  /// An idle queue takes the first stamp at once, and then waits for the rest to be submitted. A
  /// time counts only if it is so many times that wait, or if submitting was as quick as it ever
  /// is.
  double min_time_per_wait = 4, undisturbed_submission_seconds = 10e-6;
  /// Mapping more than these takes an erratic share of a part's time, and perhaps all of it.
  double negligible_fresh_bytes_per_second = 20e6, dominant_fresh_bytes_per_second = 250e6;
  /// A launch may be quicker than its nominal time, so at least this share counts as its work.
  double min_working_share = 0.1;
  /// Shorter parts are too easily disturbed to tell devices of one kind apart.
  double min_seconds_to_compare = 500e-6;
  /// Closer paces count as equal. A striking difference is believed sooner, and in a long part at
  /// once.
  double distinct_ratio = 1.4, striking_ratio = 2, long_part_seconds = 50e-3;
  /// Cores that others share are often slower for a while, and no data should move for that.
  double lasting_lag_seconds = 0.5;
  /// Where parts follow the paces, a smaller change already leaves a device idle.
  double unbalancing_ratio = 1.04;
  /// So many of a kernel's first launches are awaited. Unequal parts take longer to settle.
  std::uint64_t awaited_launches = 3, awaited_unequal_launches = 12;
  /// With a model from earlier runs, that only serves to compare devices, in longer launches.
  double min_awaited_seconds = 2e-3;
  /// The second launch already waits for the first, if idling meanwhile is nothing beside that.
  double long_launch_seconds = 20e-3;
  /// Such a wait gives up, since the launch may be waiting for the program itself.
  double min_patience_seconds = 0.1, max_patience_seconds = 10, patience_factor = 8;
  /// After a shorter run, a better model would gain less than writing it costs.
  double min_seconds_to_store = 2e-3;
};

inline constexpr Tuning tuning;

} // namespace mekong
