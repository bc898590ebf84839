#include "runtime/prediction/described_queue.h"

#include "runtime/prediction/described_routine.h"

#include <algorithm>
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
  if (from.device && to.device && !recorder.job().runs_kernels) return;
  const auto stays = [](const BoxCopy& box) { return box.from == box.to; };
  if (from.base == to.base && std::ranges::all_of(boxes, stays)) return;
  recorder.perform(copying(from, to, boxes));
  if (from.device && !to.device && recorder.fills_download())
    recorder.perform([to, kept = std::vector(boxes.begin(), boxes.end())](Queue& real) {
      real.call([to, kept] { replace_zeros(to.base, kept); });
    });
}

} // namespace

void DescribedQueue::record(Operation operation) {
  operation.queue = number_;
  ++submitted_;
  recorder_.record(operation);
  if (recorder_.routine) recorder_.routine->add(*this, operation);
}

void DescribedQueue::launch(const GridLaunch& launch) {
  record(recorder_.describe(launch));
  if (recorder_.routine) recorder_.routine->add_launch(*this, launch);
  perform(launch);
}

void DescribedQueue::perform(const GridLaunch& launch) {
  if (!recorder_.job().runs_kernels) return;
  recorder_.perform([kept = KeptLaunch(launch)](Queue& real) {
    kept.lend(std::bind_front(&Queue::launch, &real));
  });
}

void DescribedQueue::copy(Endpoint from, Endpoint to, std::span<const BoxCopy> boxes) {
  const auto is_pageable = [&](Endpoint end, Layout BoxCopy::* layout) {
    return !end.device && !boxes.empty() &&
           !recorder_.pinned.contains(end.base + (boxes.front().*layout).offset);
  };
  record({.kind = Kind::copy,
          .is_pageable = is_pageable(from, &BoxCopy::from) || is_pageable(to, &BoxCopy::to),
          .from = place_of(from.device),
          .to = place_of(to.device),
          .bytes = bytes_in(boxes)});
  perform_copy(recorder_, from, to, boxes);
}

void DescribedQueue::fill(Endpoint target, std::uint8_t value, std::span<const Box> boxes) {
  record({.kind = Kind::pass, .bytes = bytes_in(boxes)});
  if (target.device && !recorder_.job().runs_kernels) return;
  recorder_.perform([=, kept = std::vector(boxes.begin(), boxes.end())](Queue& real) {
    real.fill({nullptr, target.base}, value, kept);
  });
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
}

Fence DescribedQueue::mark() {
  if (marked_ != submitted_) record({Kind::mark});
  return {this, marked_ = submitted_};
}

bool DescribedQueue::reached(std::uint64_t ticket) {
  recorder_.wait(number_, ticket, true);
  return true;
}

void DescribedQueue::wait(std::uint64_t ticket) { recorder_.wait(number_, ticket, false); }

void DescribedQueue::await_foreign(Fence fence) {
  if (recorder_.routine) recorder_.routine->note_await(*this, described(*fence.queue));
  record({.kind = Kind::await, .from = described(*fence.queue).number_, .number = fence.ticket});
}

Parcel DescribedCourier::new_parcel(Sent sent) {
  sent_.push_back(sent);
  return Parcel{first_parcel_ + sent_.size() - 1};
}

void DescribedCourier::record_send(Queue& queue, double bytes, int rank, Parcel parcel) {
  DescribedQueue& sender = described(queue);
  sender.record({.kind = Kind::send,
                 .from = sender.place(),
                 .to = rank,
                 .number = static_cast<std::uint64_t>(parcel),
                 .bytes = bytes});
}

DescribedCourier::Sent DescribedCourier::record_receive(Queue& queue, double bytes, Parcel parcel) {
  const auto number = static_cast<std::uint64_t>(parcel);
  const Sent sent = sent_.at(number - first_parcel_);
  DescribedQueue& receiver = described(queue);
  receiver.record({.kind = Kind::receive,
                   .from = place_of(sent.from.device),
                   .to = receiver.place(),
                   .number = number,
                   .bytes = bytes});
  if (++received_ == first_parcel_ + sent_.size()) {
    first_parcel_ = received_;
    sent_.clear();
  }
  return sent;
}

Parcel DescribedCourier::send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes,
                              int rank) {
  const Parcel parcel = new_parcel({from, from.device ? nullptr : recorder_.keep_place()});
  const double bytes = bytes_in(boxes);
  std::string data;
  const auto append = [&](const auto& value) {
    data.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  append(from);
  for (const BoxCopy& box : boxes) append(Box{box.shape, box.from});
  const int source = recorder_.job().node_of(place_of(from.device));
  const auto stop = trees_.add(data, static_cast<Offset>(bytes), source, rank, parcel);
  if (!stop) {
    record_send(queue, bytes, rank, parcel);
    return parcel;
  }
  const Operation relay{.kind = Kind::relay,
                        .from = stop->rank,
                        .to = rank,
                        .number = static_cast<std::uint64_t>(parcel),
                        .source = static_cast<std::uint64_t>(stop->parcel),
                        .bytes = bytes};
  recorder_.record(relay);
  if (recorder_.routine) recorder_.routine->add_relay(relay);
  return parcel;
}

void DescribedCourier::receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes,
                               Parcel parcel) {
  const Sent sent = record_receive(queue, bytes_in(boxes), parcel);
  if (sent.upload)
    recorder_.fill_place(sent.upload, copying(sent.from, to, boxes));
  else
    perform_copy(recorder_, sent.from, to, boxes);
}

Parcel DescribedCourier::send_changes(Queue& queue, const Changes& changes, int rank) {
  const Parcel parcel = new_parcel({{changes.sender}});
  record_send(queue, patch_bytes(changes), rank, parcel);
  return parcel;
}

void DescribedCourier::receive_changes(Queue& queue, const Changes& changes, Parcel parcel,
                                       std::atomic<Offset>& arrived) {
  record_receive(queue, patch_bytes(changes), parcel);
  described(queue).record({.kind = Kind::pass, .bytes = 2 * patch_bytes(changes)});
  arrived += static_cast<Offset>(patch_bytes(changes));
}

void DescribedCourier::end_plan() { recorder_.record({Kind::end_plan}); }

std::unique_ptr<Routine> DescribedCourier::record() {
  return std::make_unique<DescribedRoutine>(recorder_, *this);
}

std::uint64_t DescribedCourier::take_parcels(std::uint64_t count) {
  received_ += count;
  return std::exchange(first_parcel_, received_);
}

} // namespace mekong::prediction
