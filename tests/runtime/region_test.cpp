// Regions, lattices and the tracker, against plain arrays of bytes.
#include "runtime/coherence/tracker.h"
#include "runtime/regions/lattice.h"
#include "tests/runtime/random.h"

#include <catch2/catch.hpp>

#include <bitset>

using namespace mekong;
using test::Random;

namespace {

/// The window reaches below zero, as footprints do.
constexpr ByteRange window{-200, 1848};
using Bytes = std::bitset<window.end - window.begin>;

void mark(Bytes& bytes, Offset offset, Offset width, std::span<const Repeat> repeats) {
  if (repeats.empty()) {
    for (Offset at = std::max(offset, window.begin); at < std::min(offset + width, window.end);
         ++at)
      bytes.set(at - window.begin);
    return;
  }
  for (Offset i = 0; i < repeats[0].count; ++i)
    mark(bytes, offset + i * repeats[0].stride, width, repeats.subspan(1));
}

Bytes bytes_of(const Region& region) {
  Bytes bytes;
  region.for_each_run([&](ByteRange run) { mark(bytes, run.begin, run.size(), {}); });
  return bytes;
}

struct Sample {
  Region region;
  Bytes bytes;
};

Sample random_sample(Random& random) {
  // Some strides recur, so that equal and dividing periods meet as well as unrelated ones.
  constexpr Offset common_strides[] = {4, 8, 12, 24, 48, 240};
  std::vector<Repeat> repeats(random.between(0, 3));
  for (Repeat& repeat : repeats) {
    repeat.stride =
        random.one_in(3) ? random.between(0, 150) : common_strides[random.between(0, 5)];
    repeat.count = random.between(1, repeats.size() == 1 ? 120 : 7);
    if (random.one_in(4)) repeat.stride = -repeat.stride;
  }
  const Offset width = random.between(1, repeats.empty() ? 600 : 9);
  const Offset start = random.between(-300, 1200), step = random.between(-90, 90);

  Sample sample;
  LatticeUnion lattices(window);
  for (Offset call = random.between(0, 4); call >= 0; --call) {
    const Offset offset = start + call * step + (random.one_in(6) ? 5 : 0);
    lattices.add({offset, width, repeats});
    mark(sample.bytes, offset, width, repeats);
  }
  sample.region = lattices.finish().region;
  return sample;
}

/// Many short runs, in bundles.
Sample scattered_sample(Random& random) {
  Sample sample;
  for (Offset at = random.between(0, 600), left = random.between(13, 150); left > 0; --left) {
    const Offset width = random.between(1, 5);
    (sample.region |= Region(at, at + width) & window).bundle();
    mark(sample.bytes, at, width, {});
    at += width + random.between(0, 9);
  }
  return sample;
}

void check_forms(const Region& region, const Bytes& expected) {
  INFO(region.to_string());
  REQUIRE((bytes_of(region) == expected));
  REQUIRE(region.size() == static_cast<Offset>(expected.count()));

  Bytes covered;
  Offset total = 0;
  std::vector<Region> rebuilt;
  for (const Box& box : region.boxes()) {
    const Repeat repeats[] = {{box.shape.rows, box.layout.row_pitch},
                              {box.shape.slices, box.layout.slice_pitch}};
    mark(covered, box.layout.offset, box.shape.width, repeats);
    total += box.shape.bytes();
    rebuilt.emplace_back(box);
  }
  REQUIRE((covered == expected));
  REQUIRE(total == region.size());
  REQUIRE((Region::union_of(rebuilt) == region));
}

Region region_of(const Lattice& lattice) { return lattice.region().value(); }

} // namespace

TEST_CASE("set operations agree with a byte array") {
  Random random(GENERATE(range(0U, 150U)));
  Sample current = random_sample(random);
  for (int step = 0; step < 8; ++step) {
    Sample other = random_sample(random);
    if (random.one_in(3)) other = scattered_sample(random);
    if (random.one_in(2)) current.region.bundle();
    const Sample results[] = {{current.region | other.region, current.bytes | other.bytes},
                              {current.region - other.region, current.bytes & ~other.bytes},
                              {current.region & other.region, current.bytes & other.bytes}};
    for (const Sample& result : results) check_forms(result.region, result.bytes);
    REQUIRE((current.region == other.region) == (current.bytes == other.bytes));

    const Offset distance = random.between(0, 300);
    check_forms(current.region.shifted(distance) & window, current.bytes << distance);
    check_forms(current.region.shifted(-distance) & window, current.bytes >> distance);
    std::vector<ByteRange> pages;
    current.region.for_each_run([&](ByteRange run) {
      pages.push_back({round_down(run.begin, 16), round_up(run.end, 16)});
    });
    REQUIRE((current.region.rounded_to(16) == Region::union_of(pages)));
    current = results[random.between(0, 1)];
  }
}

TEST_CASE("closing gaps only adds bytes within the hull") {
  Random random(GENERATE(range(0U, 150U)));
  Sample current = random_sample(random);
  for (int step = 0; step < 8; ++step) {
    for (const double share : {0.0, 1.0 / 16, 1.0, 8.0}) {
      INFO(current.region.to_string() << " with a share of " << share);
      const Region closed = current.region.without_gaps(share);
      const Bytes bytes = bytes_of(closed);
      check_forms(closed, bytes);
      REQUIRE((current.bytes & ~bytes).none());
      REQUIRE(closed.hull() == current.region.hull());
      if (share == 0) REQUIRE((bytes == current.bytes));
    }
    const Sample other = random.one_in(4) ? scattered_sample(random) : random_sample(random);
    current = random.one_in(2)
                  ? Sample{current.region | other.region, current.bytes | other.bytes}
                  : Sample{current.region - other.region, current.bytes & ~other.bytes};
  }
}

TEST_CASE("only gaps that are small beside their neighbours are closed") {
  constexpr double share = 1.0 / 16;
  const Offset start = GENERATE(-250, 0, 1, 57, 99);
  const Region rows(Box{{98, 50}, {start, 100}}), half_rows(Box{{50, 50}, {start, 100}});
  CHECK((rows.without_gaps(share) == rows.hull()));
  CHECK((half_rows.without_gaps(share) == half_rows));
  CHECK((half_rows.without_gaps(1) == half_rows.hull()));

  const Region half_planes(Box{{98, 50, 7}, {start, 100, 10000}});
  CHECK((half_planes.without_gaps(share) == Region(Box{{4998, 7}, {start, 10000}})));
  const Region planes(Box{{98, 98, 7}, {start, 100, 10000}});
  CHECK((planes.without_gaps(share) == planes.hull()));

  const Region outlier = Region(0, 1000) | Region(1010, 1020);
  CHECK((outlier.without_gaps(share) == outlier));
}

TEST_CASE("a stack of planes is one box again once its pieces have been joined") {
  const Repeat repeats[] = {{10, 1000}, {5, 100}};
  const Region stack = region_of({220, 50, repeats});
  const Region top = stack & Region(0, 1000), bottom = stack & Region(9000, 10000);
  const Region joined = top | (stack - top - bottom) | bottom;
  CHECK(joined == stack);
  CHECK(joined.complexity() == stack.complexity());
  CHECK(joined.boxes().size() == 1);
}

TEST_CASE("a column halo is one box, however large the array") {
  const Offset n = GENERATE(100, 1000000), pitch = 4 * n;
  const auto columns = [&](Offset first, Offset count) {
    const Repeat repeats[] = {{n, pitch}, {count, 4}};
    return region_of({4 * first, 4, repeats});
  };
  const Region halo = columns(0, n / 2 + 1) - columns(0, n / 2);
  CHECK(halo.boxes() == std::vector<Box>{{{4, n}, {2 * n, pitch}}});
  CHECK((columns(0, n / 2) | columns(n / 2, n / 2)).complexity() == 1);
}

TEST_CASE("a triangle that grows by a row at a time stays cheap to copy and to change") {
  constexpr Offset n = 4000;
  Tracker tracker;
  for (Offset row = 0; row < n; ++row)
    tracker.record_write(Place::home, Region(row * (n + 1), (row + 1) * n));
  CHECK(tracker.held_by(Place::home).size() == n * (n + 1) / 2);
  CHECK(tracker.complexity() < 40);
  tracker.invalidate(Region(1000 * n, 1001 * n));
  CHECK(tracker.held_by(Place::home).size() == n * (n + 1) / 2 - (n - 1000));
  CHECK(tracker.complexity() < 60);
}

TEST_CASE("among many holders, bytes come from the nearest, however far that is") {
  Tracker tracker;
  for (Offset device = 0; device < 100; ++device)
    tracker.record_write(device_place(device), Region(10 * device, 10 * device + 10));
  tracker.record_copy(Place::host, Region(0, 1010));
  const auto sources = [&](Region bytes) {
    return tracker.sources(std::move(bytes), device_place(50)).copies;
  };
  CHECK(sources(Region(5, 15) | Region(995, 1005)) ==
        Tracker::Holdings{{Place::host, {1000, 1005}},
                          {device_place(0), {5, 10}},
                          {device_place(1), {10, 15}},
                          {device_place(99), {995, 1000}}});
  CHECK(tracker.bytes_to_fetch(Region(0, 2000), device_place(50)) == 1000);
  tracker.invalidate(Region(100, 125));
  CHECK(tracker.bytes_to_fetch(Region(0, 2000), device_place(50)) == 975);
  tracker.record_copy(device_place(70), Region(0, 10));
  CHECK(sources(Region(0, 10)) == Tracker::Holdings{{device_place(70), {0, 10}}});
}

TEST_CASE("a face of a 3-D tile is one box") {
  const Offset pitch = 8000, slice = 1000 * pitch;
  const Region tile(Box{{800, 100, 500}, {slice + pitch + 8, pitch, slice}});
  CHECK((tile.shifted(8) - tile).boxes() ==
        std::vector<Box>{{{8, 100, 500}, {slice + pitch + 808, pitch, slice}}});
}

TEST_CASE("the calls of a grid-stride loop join into one comb") {
  LatticeUnion lattices({0, Offset{1} << 40});
  const Repeat threads[] = {{256, 4}};
  for (Offset turn = 0; turn < 10000; ++turn) lattices.add({turn * 4096, 4, threads});
  CHECK(lattices.pieces() == 0);
  CHECK(lattices.finish().region.boxes() == std::vector<Box>{{{1024, 10000}, {0, 4096}}});
}

TEST_CASE("a lattice too irregular to describe becomes an inexact superset") {
  LatticeUnion lattices({0, Offset{1} << 50});
  const Repeat repeats[] = {{100000, 1000003}, {100000, 1414213}};
  lattices.add({0, 1, repeats});
  const auto [region, exact] = lattices.finish();
  CHECK_FALSE(exact);
  CHECK(region.size() == Offset{99999} * (1000003 + 1414213) + 1);
}

TEST_CASE("the tracker agrees with a byte array for each place") {
  Random random(GENERATE(range(0U, 40U)));
  Tracker tracker;
  std::map<Place, Bytes> held;
  std::map<std::uint8_t, Bytes> filled;
  // More than a machine word of devices.
  const auto random_place = [&] {
    return random.one_in(5) ? Place::host : device_place(random.between(0, 3) * 40);
  };

  for (int step = 0; step < 25; ++step) {
    const Sample sample = random_sample(random);
    const Place place = random_place();
    const Offset action = random.between(0, 3);
    if (action != 0) {
      for (auto& [key, bytes] : held) bytes &= ~sample.bytes;
      for (auto& [key, bytes] : filled) bytes &= ~sample.bytes;
    }
    if (action == 1) {
      tracker.record_fill(step % 3, sample.region);
      filled[step % 3] |= sample.bytes;
    } else {
      (tracker.*(action == 0 ? &Tracker::record_copy : &Tracker::record_write))(place,
                                                                                sample.region);
      held[place] |= sample.bytes;
    }

    Bytes defined, supplied;
    for (const auto& [key, bytes] : held) {
      REQUIRE((bytes_of(tracker.held_by(key)) == bytes));
      defined |= bytes;
    }
    for (const auto& [key, bytes] : filled) defined |= bytes;

    const Sample wanted = random_sample(random);
    const Tracker::Sources sources = tracker.sources(wanted.region, random_place());
    const auto supply = [&](const Region& region, const Bytes& available) {
      const Bytes part = bytes_of(region);
      REQUIRE((part & (supplied | ~available)).none());
      supplied |= part;
    };
    for (const auto& [key, region] : sources.copies) supply(region, held[key]);
    for (const auto& [key, region] : sources.fills)
      supply(region, key == 0 ? filled[0] | ~defined : filled[key]);
    REQUIRE((supplied == wanted.bytes));
  }
}
