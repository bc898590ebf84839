#include "runtime/cluster/chunks.h"
#include "runtime/cluster/command_tree.h"
#include "runtime/cluster/placement.h"
#include "runtime/cluster/roll_call.h"

#include <catch2/catch.hpp>

using namespace mekong;

namespace {

void append_offsets(std::vector<Offset>& offsets, const Shape& shape, const Layout& layout) {
  for (Offset slice = 0; slice < shape.slices; ++slice)
    for (Offset row = 0; row < shape.rows; ++row)
      for (Offset column = 0; column < shape.width; ++column)
        offsets.push_back(layout.row_start(row, slice) + column);
}

} // namespace

TEST_CASE("chunks of any size hold every byte once, in order") {
  const BoxCopy boxes[] = {{{5, 3, 4}, {7, 9, 40}}, {{1}, {300}}, {{23, 2}, {400, 30}}};
  std::vector<Offset> expected;
  for (const BoxCopy& box : boxes) append_offsets(expected, box.shape, box.from);
  for (Offset limit = 1; limit < 120; ++limit) {
    std::vector<Offset> found;
    for (const cluster::Chunk& chunk : cluster::chunks_of(boxes, &BoxCopy::from, limit)) {
      std::vector<Offset> packed;
      for (const BoxCopy& piece : chunk.pieces) {
        append_offsets(found, piece.shape, piece.from);
        append_offsets(packed, piece.shape, piece.to);
      }
      std::vector<Offset> dense;
      append_offsets(dense, {chunk.bytes}, {});
      REQUIRE(packed == dense);
      REQUIRE(chunk.bytes <= limit);
    }
    REQUIRE(found == expected);
  }
}

TEST_CASE("a run beyond what MPI can count is cut") {
  const BoxCopy huge[] = {{{Offset{5} << 30}}};
  const auto chunks = cluster::chunks_of(huge, &BoxCopy::to, 1 << 30);
  REQUIRE(chunks.size() == 5);
  CHECK(chunks.back().pieces.at(0).from.offset == Offset{4} << 30);
}

TEST_CASE("commands reach every rank from its parent") {
  using namespace cluster::command_tree;
  for (int rank = 1; rank < 700; ++rank) {
    int at = 0, hops = 0;
    for (; at != rank && hops < 5; ++hops) {
      const int next = next_hop(at, rank);
      REQUIRE((next >= first_child(at) && next < first_child(at) + fan_out));
      at = next;
    }
    REQUIRE(at == rank);
  }
}

TEST_CASE("a message from a GPU lies within one page at both ends") {
  const BoxCopy row[] = {{{250}, {10}, {40}}};
  CHECK(cluster::cut_at_pages(row, {1000, 100}, {2000, 200}) ==
        std::vector<BoxCopy>{
            {{90}, {10}, {40}}, {{70}, {100}, {130}}, {{30}, {170}, {200}}, {{60}, {200}, {230}}});
}

TEST_CASE("a roll call names each rank's own fences, and equal ones only once") {
  std::vector<cluster::RemoteFence> fences;
  for (int rank = 1; rank < 1000; ++rank) {
    if (rank == 500) continue;
    fences.push_back({rank, 0, rank == 999 ? 6U : 7U});
    fences.push_back({rank, 1, 3});
  }
  const std::string bytes = cluster::encode_fences(fences);
  CHECK(bytes.size() < 200);
  const auto tickets_of = [&](int rank) {
    cluster::Frame frame(0, nullptr, bytes);
    std::vector<int> tickets;
    for (const auto& fence : cluster::read_fences(frame, rank)) tickets.push_back(fence.ticket);
    return tickets;
  };
  for (const int rank : {1, 499, 501, 998}) CHECK(tickets_of(rank) == std::vector{7, 3});
  CHECK(tickets_of(999) == std::vector{6, 3});
  CHECK(tickets_of(500).empty());
}

TEST_CASE("a limit on memory is divided only among the ranks that are under it") {
  const GroupLimit job{1, 90};
  const cluster::Resources ranks[] = {{"a", "left", 400, {{2, 20}, job}},
                                      {"a", "right", 400, {{3, 80}, job}},
                                      {"b", "left", 400, {job}},
                                      {"a", "right", 400, {job}},
                                      {"a", "all", 400, {}}};
  const std::vector<Tenancy> shares = cluster::divide_machines(ranks);
  std::vector<Offset> bytes;
  std::ranges::transform(shares, std::back_inserter(bytes),
                         [](const Tenancy& share) { return *share.memory_bytes; });
  CHECK(bytes == std::vector<Offset>{20, 30, 90, 30, 100});
  CHECK(shares[2].cores.count == 1);
  CHECK((shares[3].cores.index == 1 && shares[3].cores.count == 2));
}

TEST_CASE("ranks whose GPUs overlap share one only if they have no other") {
  constexpr GpuId a{1}, b{2}, c{3};
  using Claims = std::vector<std::vector<GpuClaim>>;
  using Seen = std::vector<std::vector<GpuId>>;
  CHECK(cluster::deal_gpus(Seen{{a, b}, {b, c}, {}}) == Claims{{{a}}, {{b}, {c}}, {}});
  CHECK(cluster::deal_gpus(Seen{{a, b}, {a}}) == Claims{{{b}}, {{a}}});
  CHECK(cluster::deal_gpus(Seen(3, {a, b})) == Claims{{{a, 2}}, {{a, 2}}, {{b}}});
}
