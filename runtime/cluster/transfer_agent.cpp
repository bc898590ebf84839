#include "runtime/cluster/transfer_agent.h"

#include "runtime/cluster/chunks.h"
#include "runtime/devices/cpu/cpu_changes.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace mekong::cluster {
namespace {

/// One chunk is on the network while the next is packed, or leaves its GPU.
constexpr Offset chunk_bytes = 1 << 20;
/// Of a patch's mask, for one frame.
constexpr Offset chunk_words = 2048;
/// Larger chunks of a broadcast wait for their turn before they are copied.
constexpr std::size_t max_early_bytes = 64 << 10;

bool is_in_host_memory(Endpoint end) {
  return !end.device || end.device->traits().memory_is_host_memory;
}

Endpoint on_host(char* memory) { return {nullptr, reinterpret_cast<Address>(memory)}; }

/// Calls `visit` with the address and the size of each row, in packed order.
template <class Visit>
void for_each_row(const Chunk& chunk, Address base, const Visit& visit) {
  // The processor does not foresee the jump from one short row to the next.
  constexpr Offset line_bytes = 64, bytes_ahead = 4096;
  for (const auto& [shape, layout, packed] : chunk.pieces) {
    const Offset rows_ahead = bytes_ahead / shape.width;
    for (Offset slice = 0; slice < shape.slices; ++slice)
      for (Offset row = 0; row < shape.rows; ++row) {
        char* const start = reinterpret_cast<char*>(base + layout.row_start(row, slice));
        if (rows_ahead > 0 && row + rows_ahead < shape.rows)
          for (Offset at = 0; at < shape.width; at += line_bytes)
            __builtin_prefetch(start + rows_ahead * layout.row_pitch + at);
        visit(start, shape.width);
      }
  }
}

/// Likewise for each run of the elements that these words of a patch's mask select.
template <class Visit>
void for_each_changed(char* patch, const PatchLayout& layout, Offset first_word, Offset words,
                      const Visit& visit) {
  for (Offset word = first_word; word < first_word + words; ++word) {
    std::uint32_t mask = 0;
    std::memcpy(&mask, patch + sizeof mask * word, sizeof mask);
    // After a fault, a patch may not have been packed, and then has any mask.
    if (const Offset left = layout.elements - 32 * word; left < 32) mask &= (1U << left) - 1;
    while (mask != 0) {
      const int first = std::countr_zero(mask), run = std::countr_one(mask >> first);
      visit(patch + layout.values_offset() + (32 * word + first) * layout.width,
            run * layout.width);
      mask = first + run == 32 ? 0 : mask >> (first + run) << (first + run);
    }
  }
}

void combine_operands(const void* earlier, void* later) {
  PatchShape shape;
  std::memcpy(&shape, earlier, sizeof shape);
  cpu::combine_patches(shape.rule, shape.layout, reinterpret_cast<Address>(earlier) + sizeof shape,
                       reinterpret_cast<Address>(later) + sizeof shape);
}

} // namespace

char* TransferAgent::staging(Queue& queue, Offset bytes) {
  std::span<char>& memory = staging_[&queue];
  // Queued work may still use the old memory. It is kept, and all of it is smaller than the new.
  if (std::ssize(memory) < bytes) {
    const std::size_t size = std::bit_ceil<std::size_t>(bytes);
    memory = {static_cast<char*>(provider_->allocate_host(size)), size};
  }
  return memory.data();
}

void TransferAgent::post(Destination to, Parcel parcel, std::string_view bytes) {
  link_.await_room();
  link_.post(to.rank, parcel, bytes, to.copies);
  payload_.sent += std::ssize(bytes);
}

std::optional<Frame> TransferAgent::take(Parcel parcel, unsigned hops) {
  std::optional<Frame> frame = link_.take_data(parcel, hops);
  if (frame) payload_.received += frame->size();
  return frame;
}

void TransferAgent::post_chunk(Destination to, Parcel parcel, std::string_view bytes) {
  std::string room;
  const std::string_view shortest = compressor_.compress(to.rank, bytes, room);
  post(to, parcel, shortest);
  const Offset saved = bytes.size() - shortest.size();
  payload_.sent += saved;
  payload_.saved += saved;
}

std::optional<Frame> TransferAgent::take_chunk(Parcel parcel, std::size_t size) {
  std::optional<Frame> frame = link_.take_data(parcel);
  if (frame && !frame->is_copy) payload_.received += size;
  if (!frame || frame->size() == size) return frame;
  const auto chunk = std::make_shared<const std::string>(Compressor::expand(frame->rest(), size));
  return Frame(frame->source(), chunk, *chunk);
}

std::vector<Offset> TransferAgent::frames_of(std::span<const BoxCopy> boxes) {
  std::vector<Offset> frames;
  for (const Chunk& chunk : chunks_of(boxes, &BoxCopy::from, chunk_bytes))
    frames.push_back(chunk.bytes);
  return frames;
}

void TransferAgent::pack(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes,
                         std::function<void(std::size_t, std::string_view)> use) {
  std::vector<Chunk> chunks = chunks_of(boxes, &BoxCopy::from, chunk_bytes);
  if (is_in_host_memory(from))
    return queue.call([from, use = std::move(use), chunks = std::move(chunks)] {
      std::string packed;
      for (std::size_t number = 0; const Chunk& chunk : chunks) {
        if (const BoxCopy& first = chunk.pieces.front(); first.shape.width == chunk.bytes) {
          const auto* const row = reinterpret_cast<const char*>(from.base + first.from.offset);
          use(number++, std::string_view(row, chunk.bytes));
          continue;
        }
        packed.clear();
        packed.reserve(chunk.bytes);
        for_each_row(chunk, from.base, [&](char* row, Offset size) { packed.append(row, size); });
        use(number++, packed);
      }
    });
  char* const stage = staging(queue, chunk_bytes);
  for (std::size_t number = 0; const Chunk& chunk : chunks) {
    queue.copy(from, on_host(stage), chunk.pieces);
    queue.call(std::bind_front(use, number++, std::string_view(stage, chunk.bytes)));
  }
}

void TransferAgent::send(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes,
                         std::vector<Destination> destinations, Parcel parcel) {
  const Destination first = destinations.front();
  Offset bytes = 0;
  for (const BoxCopy& box : boxes) bytes += box.shape.bytes();
  if (bytes >= chunk_bytes && is_in_host_memory(from) && destinations.size() == 1 &&
      !compressor_.may_compress_for(first.rank))
    return queue.call([=, this, chunks = chunks_of(boxes, &BoxCopy::from, chunk_bytes)] {
      for (const Chunk& chunk : chunks) {
        link_.await_room();
        link_.post_written(first.rank, parcel, chunk.bytes, first.copies, [&](char* packed) {
          for_each_row(chunk, from.base,
                       [&](char* row, Offset size) { packed = std::copy_n(row, size, packed); });
        });
        payload_.sent += chunk.bytes;
      }
    });
  pack(queue, from, boxes,
       [this, parcel, destinations = std::move(destinations)](std::size_t, std::string_view bytes) {
         for (const Destination to : destinations) post_chunk(to, parcel, bytes);
       });
}

void TransferAgent::receive(Queue& queue, Endpoint to, std::span<const BoxCopy> boxes,
                            Parcel parcel) {
  std::vector<Chunk> chunks = chunks_of(boxes, &BoxCopy::to, chunk_bytes);
  if (is_in_host_memory(to))
    return queue.call([=, this, chunks = std::move(chunks)] {
      for (const Chunk& chunk : chunks) {
        std::optional<Frame> frame = take_chunk(parcel, chunk.bytes);
        if (!frame) continue;
        for_each_row(chunk, to.base,
                     [&](char* row, Offset size) { frame->take(size).copy(row, size); });
      }
      link_.linger();
    });
  char* const stage = staging(queue, chunk_bytes);
  for (Chunk& chunk : chunks) {
    queue.call([=, this, size = chunk.bytes] {
      if (const auto frame = take_chunk(parcel, size)) frame->rest().copy(stage, size);
    });
    for (BoxCopy& piece : chunk.pieces) std::swap(piece.from, piece.to);
    queue.copy(on_host(stage), to, chunk.pieces);
  }
}

void TransferAgent::send_changes(Queue& queue, const Changes& changes, int rank, Parcel parcel) {
  queue.call([=, this, patch = reinterpret_cast<char*>(changes.patch), layout = changes.layout()] {
    std::string packed;
    for (Offset word = 0; word < layout.mask_words(); word += chunk_words) {
      const Offset words = std::min(chunk_words, layout.mask_words() - word);
      packed.assign(patch + 4 * word, 4 * words);
      for_each_changed(patch, layout, word, words,
                       [&](char* elements, Offset size) { packed.append(elements, size); });
      post({rank, 1}, parcel, packed);
    }
  });
}

void TransferAgent::receive_changes(Queue& queue, Changes changes, Parcel parcel,
                                    std::atomic<Offset>& arrived) {
  const PatchLayout layout = changes.layout();
  char* const patch = staging(queue, layout.bytes());
  queue.call([=, this] {
    for (Offset word = 0; word < layout.mask_words(); word += chunk_words) {
      const Offset words = std::min(chunk_words, layout.mask_words() - word);
      std::optional<Frame> frame = take(parcel);
      if (!frame) continue;
      frame->take(4 * words).copy(patch + 4 * word, 4 * words);
      for_each_changed(patch, layout, word, words, [&](char* elements, Offset size) {
        frame->take(size).copy(elements, size);
      });
    }
  });
  changes.sender = provider_;
  changes.patch = reinterpret_cast<Address>(patch);
  queue.apply_changes(changes, arrived);
}

void TransferAgent::end_sends(Queue& queue) {
  queue.call([this] {
    link_.flush();
    link_.linger();
  });
}

void TransferAgent::supply(std::uint64_t place, std::size_t input, std::string bytes) {
  payload_.sent += std::ssize(bytes);
  link_.collectives().supply(place, input, std::move(bytes));
  link_.poll();
  // Other ranks' parts may pass through this one.
  link_.rouse();
}

void TransferAgent::broadcast(Queue& queue, Endpoint from, std::span<const BoxCopy> boxes) {
  std::optional<std::uint64_t> first;
  for (const Offset bytes : frames_of(boxes)) {
    const std::uint64_t place = link_.collectives().add(
        {.root = link_.rank(), .bytes = std::size_t(bytes), .inputs = std::vector<std::string>(1)});
    first = first.value_or(place);
  }
  pack(queue, from, boxes, [this, first](std::size_t number, std::string_view bytes) {
    const std::uint64_t place = *first + number;
    if (bytes.size() > max_early_bytes)
      link_.wait_until([&] { return link_.collectives().is_due(place); });
    supply(place, 0, std::string(bytes));
  });
}

void TransferAgent::join_broadcast(int root, std::span<const Offset> frames, Parcel parcel,
                                   unsigned copies) {
  for (const Offset bytes : frames)
    link_.collectives().add(
        {.root = root, .bytes = std::size_t(bytes), .parcel = parcel, .copies = copies});
}

void TransferAgent::join_reduction(int root, PatchShape shape, Parcel parcel,
                                   unsigned contributions) {
  const std::size_t bytes = sizeof shape + shape.layout.bytes();
  std::vector<std::string> inputs(contributions);
  // A patch without any element changes nothing.
  if (contributions == 0) inputs.emplace_back(encoded(shape)).resize(bytes);
  const std::uint64_t place = link_.collectives().add(
      {root, bytes, combine_operands, std::move(inputs), parcel, root == link_.rank()});
  if (contributions > 0) reductions_[parcel] = {place, contributions};
}

void TransferAgent::contribute(Queue& queue, const Changes& changes, Parcel parcel,
                               std::atomic<Offset>& sent) {
  Reduction& reduction = reductions_.at(parcel);
  queue.call([this, &sent, place = reduction.place, input = reduction.submitted++,
              patch = changes.patch, shape = PatchShape{changes.rule, changes.layout()}] {
    sent += cpu::changed_bytes(shape.layout, patch);
    supply(place, input,
           encoded(shape).append(reinterpret_cast<const char*>(patch), shape.layout.bytes()));
  });
  if (reduction.submitted == reduction.contributions) reductions_.erase(parcel);
}

void TransferAgent::end_reduction(Queue& queue, Changes changes, Parcel parcel) {
  const Offset bytes = changes.layout().bytes();
  char* const patch = staging(queue, bytes);
  queue.call([=, this] {
    if (const auto frame = take(parcel, std::bit_width(unsigned(link_.size()))))
      frame->rest().copy(patch, bytes, sizeof(PatchShape));
  });
  changes.sender = provider_;
  changes.patch = reinterpret_cast<Address>(patch);
  queue.apply_changes(changes, reduced_);
}

void TransferAgent::start_direct(Queue& queue, bool sends, Address base,
                                 std::span<const BoxCopy> boxes, int peer, Parcel parcel) {
  const int tag = int(std::uint64_t(parcel) % link_.direct_tags());
  std::vector<DirectTransfer> transfers;
  for (const auto& [shape, from, to] : boxes) {
    transfers.push_back({sends, peer, tag,
                         reinterpret_cast<void*>(base + (sends ? from : to).offset),
                         std::size_t(shape.width)});
    (sends ? payload_.sent : payload_.received) += shape.width;
  }
  // MPI may have few tags. Parcels that get the same one must start in the same order at both ends.
  const Turns::Line line{sends, peer, tag};
  turns_.join(line, parcel);
  queue.call([=, this, transfers = std::move(transfers), &unfinished = unfinished_[&queue]] {
    link_.wait_until([&] { return turns_.is_first(line, parcel); });
    for (const DirectTransfer& transfer : transfers) link_.start_direct(transfer, unfinished);
    turns_.leave(line, parcel);
    link_.linger();
  });
}

void TransferAgent::finish_direct(Queue& queue) {
  queue.call([this, &unfinished = unfinished_[&queue]] {
    link_.wait_until([&] { return unfinished == 0; });
  });
}

} // namespace mekong::cluster
