#include "runtime/prediction/described_queue.h"

#include "runtime/devices/gpu/collect_step.h"
#include "runtime/lower/plan.h"
#include "runtime/prediction/described_routine.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace mekong::prediction {
namespace {

using Kind = Operation::Kind;

template <class Boxes>
double bytes_in(const Boxes& boxes) {
  Offset bytes = 0;
  for (const auto& box : boxes) bytes += box.shape.bytes();
  return static_cast<double>(bytes);
}

/// Which elements change is not known, so all count.
double patch_bytes(const Changes& changes) { return bytes_in(changes.boxes); }

DescribedQueue& described(Queue& queue) { return static_cast<DescribedQueue&>(queue); }

Recorder::Work copying(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  return [from, to, kept = std::vector(boxes.begin(), boxes.end())](Queue& real) {
    real.copy({nullptr, from.base}, {nullptr, to.base}, kept);
  };
}

/// Skipped kernels leave zeros, at which a solver's test for convergence ends it. These bytes are
/// 0.75 as a float and 0.0005 as a double.
void replace_zeros(Address base, std::span<const BoxCopy> boxes) {
  constexpr char filler = 0x3f;
  for (const auto& [shape, from, to] : boxes)
    for (Offset slice = 0; slice < shape.slices; ++slice)
      for (Offset row = 0; row < shape.rows; ++row) {
        const std::span bytes(reinterpret_cast<char*>(base) + to.row_start(row, slice),
                              shape.width);
        if (std::ranges::count(bytes, 0) == shape.width) std::ranges::fill(bytes, filler);
      }
}

/// Without kernels, only what the host gives and takes is moved: indices may be among it.
void perform_copy(Recorder& recorder, Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  if (from.device && to.device && !recorder.runs_kernels()) return;
  const auto stays = [](const BoxCopy& box) { return box.from == box.to; };
  if (from.base == to.base && std::ranges::all_of(boxes, stays)) return;
  recorder.perform(copying(from, to, boxes));
  if (from.device && !to.device && recorder.fills_download())
    recorder.perform([to, kept = std::vector(boxes.begin(), boxes.end())](Queue& real) {
      real.call([to, kept] { replace_zeros(to.base, kept); });
    });
}

template <class Integer>
std::vector<ValueScan::Bucket> buckets_of(const ValueScan& scan) {
  using Key = ValueScan::Key;
  const auto for_each_key = [&](auto visit) {
    for (const auto& [shape, layout] : scan.boxes)
      for (Offset row = 0; row < shape.rows * shape.slices; ++row) {
        const Address start = scan.base + layout.row_start(row % shape.rows, row / shape.rows);
        for (const Integer value :
             std::span(reinterpret_cast<const Integer*>(start), shape.width / scan.width))
          visit(std::is_signed_v<Integer>
                    ? static_cast<Key>(std::int64_t{0} + value) ^ ValueScan::sign
                    : static_cast<Key>(value));
      }
  };
  constexpr ValueScan::Bucket empty{~Key{0}, 0};
  const auto widen = [](ValueScan::Bucket& bucket, Key key) {
    bucket = {std::min(bucket.first, key), std::max(bucket.last, key)};
  };
  ValueScan::Bucket range = empty;
  for_each_key([&](Key key) { widen(range, key); });
  const int shift = std::bit_width((range.last - range.first) / ValueScan::max_buckets);
  std::vector buckets(ValueScan::max_buckets, empty);
  for_each_key([&](Key key) { widen(buckets[(key - range.first) >> shift], key); });
  std::erase_if(buckets,
                [](const ValueScan::Bucket& bucket) { return bucket.first > bucket.last; });
  return buckets;
}

} // namespace

Recorder::Work launching(const GridLaunch& launch) {
  return [kept = KeptLaunch(launch)](Queue& real) {
    kept.lend(std::bind_front(&Queue::launch, &real));
  };
}

void DescribedQueue::record(Operation operation) {
  operation.queue = number_;
  ++submitted_;
  if (const Job& job = recorder_.job(); operation.kind == Kind::launch)
    busy_seconds_ += job.speed.launch_seconds + job.work_seconds(operation);
  if (const Job& job = recorder_.job(); operation.kind == Kind::pass)
    stall_seconds_ += job.speed.launch_seconds + operation.bytes / job.speed.bytes_per_second;
  else if (operation.kind == Kind::copy && operation.to == host_place)
    stall_seconds_ += job.submit_seconds + job.speed.to_host.time_for(operation.bytes);
  recorder_.record(operation);
  if (recorder_.routine) recorder_.routine->add(*this, operation);
}

void DescribedQueue::launch(const GridLaunch& launch) {
  record(recorder_.describe(launch));
  if (recorder_.routine) recorder_.routine->add_launch(*this, launch);
  if (recorder_.runs_kernels()) recorder_.perform(launching(launch));
}

void DescribedQueue::copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  const auto is_pageable = [&](Endpoint end, Layout BoxCopy::* layout) {
    return !end.device && !boxes.empty() &&
           !recorder_.pinned.contains(end.base + (boxes.front().*layout).offset);
  };
  record({.kind = Kind::copy,
          .is_pageable = is_pageable(from, &BoxCopy::from) || is_pageable(to, &BoxCopy::to),
          .calls = static_cast<std::uint32_t>(boxes.size()),
          .from = place_of(from.device),
          .to = place_of(to.device),
          .bytes = bytes_in(boxes)});
  perform_copy(recorder_, from, to, boxes);
}

void DescribedQueue::collect(std::span<const PeerCopy> copies) {
  std::uint32_t all_boxes = 0;
  for (const PeerCopy& copy : copies) all_boxes += copy.boxes.size();
  std::uint32_t calls = 1 + (all_boxes - 1) / gpu::CollectStep::max_boxes;
  for (const auto& [from, to, boxes] : copies) {
    record({.kind = Kind::copy,
            .is_collected = true,
            .calls = std::exchange(calls, 0),
            .from = place_of(from.device),
            .to = place_of(to.device),
            .bytes = bytes_in(boxes)});
    perform_copy(recorder_, from, to, boxes);
  }
}

void DescribedQueue::fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) {
  record({.kind = Kind::pass, .bytes = bytes_in(boxes)});
  if (target.device && !recorder_.runs_kernels()) return;
  const Recorder::Work work = [=, &recorder = recorder_,
                               kept = std::vector(boxes.begin(), boxes.end())](Queue& real) {
    if (value != 0 || recorder.job().runs_kernels)
      return real.fill({nullptr, target.base}, value, kept);
    // Only the first launches run, and the arrays of the later ones may not fit into this machine.
    real.call([&recorder, bytes = region_of(kept).shifted(static_cast<Offset>(target.base))] {
      bytes.for_each_run([&](ByteRange run) { recorder.clear(run); });
    });
  };
  if (recorder_.routine) recorder_.routine->add_fill(*this, work);
  recorder_.perform(work);
}

void DescribedQueue::call(std::function<void()> function) {
  recorder_.perform(
      [function = std::move(function)](Queue& real) mutable { real.call(std::move(function)); });
}

void DescribedQueue::fill_identity(const Changes& changes) {
  record({.kind = Kind::pass, .bytes = bytes_in(changes.boxes)});
}

void DescribedQueue::pack_changes(const Changes& changes) {
  record({.kind = Kind::pass, .bytes = 2 * bytes_in(changes.boxes)});
}

void DescribedQueue::apply_changes(const Changes& changes, std::atomic<Offset>& arrived) {
  const double bytes = patch_bytes(changes) * double(1 + changes.later_patches.size());
  // Patches on peers are read by a kernel, all at once.
  record({.kind = changes.patch_is_on_sender ? Kind::copy : Kind::merge,
          .from = place_of(changes.sender),
          .to = place_,
          .bytes = bytes});
  if (changes.patch_is_on_sender) record({.kind = Kind::pass, .bytes = 2 * patch_bytes(changes)});
  arrived += static_cast<Offset>(bytes);
  if (recorder_.routine && recorder_.job().node_of(place_) != 0)
    recorder_.routine->add_merged(arrived, static_cast<Offset>(bytes));
}

std::optional<std::vector<ValueScan::Bucket>> DescribedQueue::scan_values(const ValueScan& scan) {
  // As on a GPU: the table is cleared, each box is read twice, and the table comes to the host.
  constexpr double table_bytes = sizeof(ValueScan::Bucket) * ValueScan::max_buckets;
  record({.kind = Kind::pass, .bytes = table_bytes});
  for (std::size_t pass = 0; pass < 2 * scan.boxes.size(); ++pass)
    record({.kind = Kind::pass, .bytes = static_cast<double>(scan.boxes[pass / 2].shape.bytes())});
  record({.kind = Kind::copy, .from = place_, .to = host_place, .bytes = table_bytes});
  wait(mark().ticket);

  const Pause pause;
  const auto as = [&]<class Signed>(Signed) {
    return scan.is_signed ? buckets_of<Signed>(scan)
                          : buckets_of<std::make_unsigned_t<Signed>>(scan);
  };
  if (scan.width == 1) return as(std::int8_t{});
  if (scan.width == 2) return as(std::int16_t{});
  return scan.width == 4 ? as(std::int32_t{}) : as(std::int64_t{});
}

Fence DescribedQueue::mark() {
  if (marked_ != submitted_) record({Kind::mark});
  return {this, marked_ = submitted_};
}

bool DescribedQueue::reached(std::uint64_t ticket) {
  recorder_.wait(number_, ticket, true);
  return true;
}

void DescribedQueue::wait(std::uint64_t ticket) {
  Recorder::note_stall(stall_seconds_.exchange(0));
  recorder_.wait(number_, ticket, false);
}

void DescribedQueue::await_foreign(Fence fence) {
  if (recorder_.routine) recorder_.routine->note_await(*this, described(*fence.queue));
  record({.kind = Kind::await, .from = described(*fence.queue).number_, .number = fence.ticket});
}

Parcel DescribedCommunicator::new_parcel(Endpoint from) {
  sent_.push_back(from);
  return Parcel{first_parcel_ + sent_.size() - 1};
}

void DescribedCommunicator::record_half(DescribedQueue& queue, const Operation& operation) {
  queue.record(operation);
  if (recorder_.routine) recorder_.routine->add_half(queue, operation);
}

void DescribedCommunicator::record_send(Queue& queue, double bytes, int rank, Parcel parcel) {
  DescribedQueue& sender = described(queue);
  record_half(sender, {.kind = Kind::send,
                       .from = sender.place(),
                       .to = rank,
                       .number = static_cast<std::uint64_t>(parcel),
                       .bytes = bytes});
}

Endpoint DescribedCommunicator::record_receive(Queue& queue, double bytes, Parcel parcel) {
  const auto number = static_cast<std::uint64_t>(parcel);
  const Endpoint from = sent_.at(number - first_parcel_);
  DescribedQueue& receiver = described(queue);
  record_half(receiver, {.kind = Kind::receive,
                         .from = place_of(from.device),
                         .to = receiver.place(),
                         .number = number,
                         .bytes = bytes});
  if (++received_ == first_parcel_ + sent_.size()) {
    first_parcel_ = received_;
    sent_.clear();
  }
  return from;
}

void DescribedCommunicator::record_relay(int from, Parcel source, int to, Parcel parcel,
                                         double bytes) {
  const Operation relay{.kind = Kind::relay,
                        .from = from,
                        .to = to,
                        .number = static_cast<std::uint64_t>(parcel),
                        .source = static_cast<std::uint64_t>(source),
                        .bytes = bytes};
  recorder_.record(relay);
  if (recorder_.routine) recorder_.routine->add_relay(relay);
}

void DescribedCommunicator::count_merged(std::atomic<Offset>& total, double bytes) {
  total += static_cast<Offset>(bytes);
  if (recorder_.routine) recorder_.routine->add_merged(total, static_cast<Offset>(bytes));
}

/// MPI's broadcast is taken to be a binomial tree over the nodes that receive.
void DescribedCommunicator::send(Queue& queue, Endpoint from, std::span<Recipient> recipients,
                                 bool broadcasts) {
  const double bytes = bytes_in(recipients.front().boxes);
  std::vector<std::pair<int, Parcel>> nodes(1); // The sender comes first.
  std::map<int, Parcel> first_parcels;
  for (Recipient& to : recipients) {
    to.parcel = new_parcel(from);
    const int node = recorder_.job().node_of(place_of(to.end.device));
    if (const auto [first, is_new] = first_parcels.try_emplace(node, to.parcel); is_new)
      nodes.emplace_back(node, to.parcel);
    else
      record_relay(node, first->second, node, to.parcel, bytes);
    if (from.device) continue;
    // An upload really happens, and must do so before kernels that are submitted after its send.
    const auto upload = [this, end = to.end, boxes = to.boxes](Endpoint source) {
      perform_copy(recorder_, source, end, boxes);
    };
    upload(from);
    if (recorder_.routine) recorder_.routine->add_action(upload);
  }
  for (std::size_t i = 1; i < nodes.size(); ++i) {
    const auto [node, parcel] = nodes[i];
    if (const std::size_t parent = broadcasts ? i - std::bit_floor(i) : 0; parent == 0)
      record_send(queue, bytes, node, parcel);
    else
      record_relay(nodes[parent].first, nodes[parent].second, node, parcel, bytes);
  }
}

void DescribedCommunicator::receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes,
                                    Parcel parcel) {
  const Endpoint from = record_receive(queue, bytes_in(boxes), parcel);
  if (from.device) perform_copy(recorder_, from, to, boxes);
}

Parcel DescribedCommunicator::send_changes(Queue& queue, const Changes& changes, int rank) {
  const Parcel parcel = new_parcel({changes.sender});
  record_send(queue, patch_bytes(changes), rank, parcel);
  return parcel;
}

void DescribedCommunicator::receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                                            std::atomic<Offset>& arrived) {
  record_receive(queue, patch_bytes(changes), parcel);
  record_half(described(queue), {.kind = Kind::pass, .bytes = 2 * patch_bytes(changes)});
  count_merged(arrived, patch_bytes(changes));
}

Parcel DescribedCommunicator::begin_reduction(const Changes& changes, std::span<const int>,
                                              int owner) {
  reductions_.push_back({owner, patch_bytes(changes), {changes.sender}});
  return Parcel{reductions_.size() - 1};
}

void DescribedCommunicator::contribute(Queue& queue, const Changes& changes, Parcel reduction,
                                       std::atomic<Offset>& sent) {
  reductions_.at(std::size_t(reduction)).contributors.push_back(&described(queue));
  count_merged(sent, patch_bytes(changes));
}

/// MPI's reduction is taken to be a binomial tree too. Each hop passes through a device's queue,
/// which is slower than between real ranks.
void DescribedCommunicator::send_up_tree(Reduction& reduction) {
  const auto node_of = [&](const DescribedQueue* queue) {
    return recorder_.job().node_of(queue->place());
  };
  const auto send = [&](DescribedQueue& queue, int node) {
    const Parcel parcel = new_parcel(reduction.origin);
    record_send(queue, reduction.bytes, node, parcel);
    return parcel;
  };
  // One queue speaks for each node. A routine keeps no awaits of the first, so there each does.
  std::vector<DescribedQueue*> tree(1); // The owner comes first.
  for (DescribedQueue* const queue : reduction.contributors)
    if (node_of(queue) == 0)
      reduction.for_owner.push_back(send(*queue, reduction.owner));
    else if (tree.back() && node_of(tree.back()) == node_of(queue))
      tree.back()->await(queue->mark());
    else
      tree.push_back(queue);
  for (std::size_t i = tree.size() - 1; i > 0; --i)
    if (DescribedQueue* const parent = tree[i - std::bit_floor(i)])
      record_receive(*parent, reduction.bytes, send(*tree[i], node_of(parent)));
    else
      reduction.for_owner.push_back(send(*tree[i], reduction.owner));
}

void DescribedCommunicator::end_sends() {
  for (Reduction& reduction : reductions_) send_up_tree(reduction);
}

void DescribedCommunicator::end_reduction(Queue& queue, const Changes& changes, Parcel reduction) {
  for (const Parcel parcel : reductions_.at(std::size_t(reduction)).for_owner)
    record_receive(queue, patch_bytes(changes), parcel);
  record_half(described(queue), {.kind = Kind::pass, .bytes = 2 * patch_bytes(changes)});
}

void DescribedCommunicator::end_plan() {
  recorder_.record({Kind::end_plan});
  reductions_.clear();
  for (Recorder::Work& work : std::exchange(last_work_, {})) recorder_.perform(std::move(work));
}

std::unique_ptr<Routine> DescribedCommunicator::record() {
  return std::make_unique<DescribedRoutine>(recorder_, *this);
}

std::uint64_t DescribedCommunicator::take_parcels(std::uint64_t count) {
  received_ += count;
  return std::exchange(first_parcel_, received_);
}

} // namespace mekong::prediction
