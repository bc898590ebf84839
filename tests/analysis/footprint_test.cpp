// Compares generated footprint functions with what enumerated threads really touch.
#include "runtime/models/outlining_sink.h"
#include "runtime/models/run_sink.h"
#include "tests/analysis/index_cases.h"

#include <mekong/kernel_model.h>

#include <catch2/catch.hpp>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <optional>
#include <random>

using namespace mekc::tests;

namespace {

using Elements = std::set<long long>;

std::map<const void*, const mekong::KernelModel*>& models() {
  static std::map<const void*, const mekong::KernelModel*> all;
  return all;
}

/// Lists every element of every access.
class ListingSink final : public mekong::OutliningSink, public mekong::RunSink {
public:
  explicit ListingSink(const mekong::KernelModel& model, bool takes_outlines = false)
      : model_(model), takes_outlines_(takes_outlines) {}

  bool takes_box(unsigned) override { return takes_boxes; }
  bool takes_outline(unsigned) override {
    outlines += takes_outlines_;
    return takes_outlines_;
  }

  bool touch(unsigned access, bool is_certain, long long offset, const mekong::Repeat* repeats,
             unsigned rank) override {
    ++calls;
    double size = 1;
    for (unsigned d = 0; d < rank; ++d) size *= static_cast<double>(repeats[d].count);
    if (size > 1e6) return false;
    list(access, is_certain, offset, repeats, rank);
    return true;
  }

  void touch_anywhere(unsigned access) override { anywhere_.insert(access); }

  bool value_range(unsigned access, long long& lowest, long long& highest) override {
    if (anywhere_.contains(access) || possible_[access].empty()) return false;
    Elements& values = values_[access];
    for (const long long element : possible_[access]) values.insert(input_at(element));
    lowest = *values.begin();
    highest = *values.rbegin();
    return true;
  }

  /// Each value is a run of its own.
  bool value_run(unsigned access, unsigned run, long long& first, long long& last) override {
    if (run >= values_[access].size()) return false;
    first = last = *std::next(values_[access].begin(), run);
    return true;
  }

  /// Nothing if the parameter may be touched anywhere.
  std::optional<Elements> possible(unsigned parameter, bool only_reads = false) {
    Elements all;
    for (unsigned access = 0; access < model_.access_count; ++access) {
      if (model_.buffers[model_.accesses[access].buffer].parameter != parameter) continue;
      if (only_reads && model_.accesses[access].kind != mekong::AccessKind::read) continue;
      if (anywhere_.contains(access)) return std::nullopt;
      all.insert(possible_[access].begin(), possible_[access].end());
    }
    return all;
  }

  Elements certain;
  unsigned outlines = 0, calls = 0;
  bool takes_boxes = false;

private:
  void list(unsigned access, bool is_certain, long long offset, const mekong::Repeat* repeats,
            unsigned rank) {
    for (unsigned byte = 0; rank == 0 && byte < model_.accesses[access].width; byte += 4) {
      possible_[access].insert((offset + byte) / 4);
      if (is_certain) certain.insert((offset + byte) / 4);
    }
    for (long long i = 0; rank > 0 && i < repeats[0].count; ++i)
      list(access, is_certain, offset + i * repeats[0].stride, repeats + 1, rank - 1);
  }

  const mekong::KernelModel& model_;
  bool takes_outlines_;
  std::map<unsigned, Elements> possible_, values_;
  std::set<unsigned> anywhere_;
};

struct Launch {
  mekong::Partition part{};
  std::array<unsigned, 3> block{};
  int n = 0, m = 0, k = 0;
};

Launch random_launch(unsigned rank, std::mt19937& random) {
  const auto between = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  Launch launch{.n = between(1, 40), .m = between(1, 20), .k = between(-4, 9)};
  for (unsigned axis = 0; axis < 3; ++axis) {
    const int most = axis < rank ? std::array{12, 6, 3}[rank - 1] : 1;
    launch.block[axis] = between(1, most);
    launch.part.grid[axis] = between(1, most);
    launch.part.first[axis] = between(0, static_cast<int>(launch.part.grid[axis]) - 1);
    launch.part.end[axis] = between(static_cast<int>(launch.part.first[axis]) + 1,
                                    static_cast<int>(launch.part.grid[axis]));
  }
  return launch;
}

template <class Visit>
void for_each_in(const unsigned* first, const unsigned* end, Visit visit) {
  for (unsigned z = first[2]; z < end[2]; ++z)
    for (unsigned y = first[1]; y < end[1]; ++y)
      for (unsigned x = first[0]; x < end[0]; ++x) visit(Triple{x, y, z});
}

void run_threads(const IndexCase& subject, const Launch& launch, Recorder in, Recorder out) {
  const std::array<unsigned, 3> zero{};
  const auto triple = [](const unsigned* v) { return Triple{v[0], v[1], v[2]}; };
  for_each_in(launch.part.first, launch.part.end, [&](Triple block) {
    for_each_in(zero.data(), launch.block.data(), [&](Triple thread) {
      if (out.history) out.history->stored.clear();
      subject.run_thread({block, thread, triple(launch.block.data()), triple(launch.part.grid)}, in,
                         out, launch.n, launch.m, launch.k);
    });
  });
}

/// The elements of `in` and of `out` that the partition touches.
std::array<Elements, 2> enumerate(const IndexCase& subject, const Launch& launch) {
  std::array<Elements, 2> touched;
  run_threads(subject, launch, {&touched.front()}, {&touched.back()});
  return touched;
}

template <class Ask>
auto with_query(const Launch& launch, Ask ask) {
  const void* const pointer = &launch;
  const std::array<const void*, 5> arguments{&pointer, &pointer, &launch.n, &launch.m, &launch.k};
  return ask(mekong::FootprintQuery{
      launch.part, {launch.block[0], launch.block[1], launch.block[2]}, arguments.data()});
}

void require_subset(const Elements& part, const Elements& whole) {
  std::vector<long long> outside;
  std::ranges::set_difference(part, whole, std::back_inserter(outside));
  CAPTURE(outside);
  REQUIRE(outside.empty());
}

void check_launch(const IndexCase& subject, const mekong::KernelModel& model,
                  const Launch& launch) {
  const mekong::Partition& part = launch.part;
  CAPTURE(launch.n, launch.m, launch.k, launch.block, part.grid, part.first, part.end);
  ListingSink sink(model);
  with_query(launch, [&](const auto& query) { model.footprint(query, sink); });

  const std::array<Elements, 2> touched = enumerate(subject, launch);
  for (const unsigned parameter : {0, 1}) {
    CAPTURE(parameter);
    const std::optional<Elements> possible = sink.possible(parameter);
    if (subject.precision != Precision::superset) REQUIRE(possible);
    if (!possible) continue;
    require_subset(touched[parameter], *possible);
    if (subject.precision <= Precision::tight) require_subset(*possible, touched[parameter]);
  }
  require_subset(sink.certain, touched[1]);
  if (subject.precision == Precision::exact) require_subset(touched[1], sink.certain);
}

} // namespace

// Takes the place of the runtime's own, to see the models.
extern "C" void mekongRegisterModels(const mekong::KernelModel* added, unsigned count) {
  for (unsigned index = 0; index < count; ++index) models()[added[index].kernel] = added + index;
}

TEST_CASE("footprints match enumerated threads") {
  REQUIRE(models().size() == index_cases().size() + scratch_cases().size() + work_cases().size() +
                                 block_cases().size() + matrix_cases().size() + 3);
  for (const IndexCase& subject : index_cases()) {
    DYNAMIC_SECTION(subject.name) {
      const mekong::KernelModel& model = *models().at(subject.kernel);
      REQUIRE(model.placement == mekong::Placement::split);
      std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): failures must repeat.
      for (int round = 0; round < 150; ++round)
        check_launch(subject, model, random_launch(subject.grid_rank, random));
    }
  }
}

TEST_CASE("a stack of triangles takes no more steps than one of them") {
  struct CountingSink final : mekong::FootprintSink {
    bool touch(unsigned, bool, long long, const mekong::Repeat*, unsigned) override {
      ++calls;
      return true;
    }
    void touch_anywhere(unsigned) override { FAIL("the footprint has been given up"); }
    bool value_range(unsigned, long long&, long long&) override { return false; }
    int calls = 0;
  } sink;
  const auto subject =
      std::ranges::find(index_cases(), std::string("stack_of_triangles"), &IndexCase::name);
  const Launch launch{{{}, {100'000, 1, 1}, {100'000, 1, 1}}, {32, 1, 1}, 50, 50};
  with_query(launch,
             [&](const auto& query) { models().at(subject->kernel)->footprint(query, sink); });
  CHECK(sink.calls == launch.m);
}

TEST_CASE("a box stands for nested loops that run long, and covers them") {
  const IndexCase& subject =
      *std::ranges::find(index_cases(), std::string("mirrored_apron"), &IndexCase::name);
  const mekong::KernelModel& model = *models().at(subject.kernel);
  for (const unsigned first : {0, 100}) {
    CAPTURE(first);
    const Launch launch{{{0, first, 0}, {4, first + 64, 1}, {4, 200, 1}}, {8, 2, 1}, 32};
    ListingSink exact(model), boxed(model);
    boxed.takes_boxes = true;
    with_query(launch, [&](const auto& query) { model.footprint(query, exact); });
    with_query(launch, [&](const auto& query) { model.footprint(query, boxed); });
    CHECK(boxed.calls < exact.calls);
    const Elements touched = enumerate(subject, launch)[0], box = boxed.possible(0).value();
    require_subset(touched, box);
    CHECK(box.size() < 2 * touched.size());
  }
}

TEST_CASE("tensor cores touch the lines of their matrix") {
  for (const auto& [kernel, stores, lines, length, element_bytes] : matrix_cases()) {
    const mekong::KernelModel& model = *models().at(kernel);
    CAPTURE(model.name);
    REQUIRE(model.placement == mekong::Placement::split);
    const Launch launch{{{2, 0, 0}, {4, 1, 1}, {9, 1, 1}}, {32, 1, 1}, 100};
    Elements wanted;
    for (const int block : {2, 3})
      for (int line = 0; line < lines; ++line)
        for (int element = 0; element < length; ++element)
          wanted.insert(64 * block + (16 * launch.n * line + element) * element_bytes / 4);
    ListingSink sink(model);
    with_query(launch, [&](const auto& query) { model.footprint(query, sink); });
    CHECK(sink.possible(stores ? 1 : 0) == wanted);
    require_subset(sink.certain, wanted);
  }
}

TEST_CASE("a read needs nothing only if its own thread has always written there before") {
  for (const IndexCase& subject : scratch_cases()) {
    DYNAMIC_SECTION(subject.name) {
      const mekong::KernelModel& model = *models().at(subject.kernel);
      std::mt19937 random(3); // NOLINT(bugprone-random-generator-seed): failures must repeat.
      bool finds_any = false;
      for (int round = 0; round < 100; ++round) {
        const Launch launch = random_launch(subject.grid_rank, random);
        CAPTURE(round, launch.n, launch.m, launch.k);
        ListingSink sink(model);
        with_query(launch, [&](const auto& query) { model.footprint(query, sink); });
        History history;
        run_threads(subject, launch, {}, {.history = &history});
        finds_any |= !history.found.empty();
        const std::optional<Elements> needed = sink.possible(1, true);
        REQUIRE(needed);
        require_subset(history.found, *needed);
        if (subject.precision == Precision::exact) REQUIRE(needed->empty());
      }
      CHECK(finds_any == (subject.precision != Precision::exact));
    }
  }
}

TEST_CASE("outlines cover the triangles that they stand for, and at most as much again") {
  std::set<std::string> outlined;
  for (const IndexCase& subject : index_cases()) {
    const mekong::KernelModel& model = *models().at(subject.kernel);
    std::mt19937 random(2); // NOLINT(bugprone-random-generator-seed): failures must repeat.
    for (int round = 0; round < 150 && subject.grid_rank > 1; ++round) {
      const Launch launch = random_launch(subject.grid_rank, random);
      ListingSink exact(model), coarse(model, true);
      with_query(launch, [&](const auto& query) { model.footprint(query, coarse); });
      if (coarse.outlines == 0) continue;
      CAPTURE(subject.name, round);
      outlined.insert(subject.name);
      with_query(launch, [&](const auto& query) { model.footprint(query, exact); });
      require_subset(coarse.certain, exact.certain);
      for (const unsigned parameter : {0, 1}) {
        const auto rows = exact.possible(parameter), outline = coarse.possible(parameter);
        REQUIRE(rows.has_value() == outline.has_value());
        if (!rows) continue;
        require_subset(*rows, *outline);
        CHECK(outline->size() <= 2 * rows->size());
      }
    }
  }
  CHECK(outlined.contains("triangle"));
  CHECK(outlined.contains("wedge"));
}

TEST_CASE("work counts share a grid out as enumerated threads do") {
  for (const IndexCase& subject : work_cases()) {
    DYNAMIC_SECTION(subject.name) {
      const mekong::KernelModel& model = *models().at(subject.kernel);
      const Launch whole = subject.grid_rank == 1
                               ? Launch{{{}, {50, 1, 1}, {50, 1, 1}}, {4, 1, 1}, 197, 7, 5}
                               : Launch{{{}, {25, 25, 1}, {25, 25, 1}}, {4, 4, 1}, 97, 7, 5};
      const auto executed = [&](const Launch& launch) {
        long long uses = 0;
        run_threads(subject, launch, {}, {.uses = &uses});
        return static_cast<double>(uses);
      };
      const double all_executed = executed(whole), all_counted = with_query(whole, model.work);
      // The heavy part has four accesses and two divisions.
      CHECK(all_counted / all_executed == Approx(62).margin(14));
      for (unsigned axis = 0; axis < subject.grid_rank; ++axis) {
        const unsigned blocks = whole.part.grid[axis];
        for (unsigned fifth = 0; fifth < 5; ++fifth) {
          Launch launch = whole;
          launch.part.first[axis] = blocks / 5 * fifth;
          launch.part.end[axis] = blocks / 5 * (fifth + 1);
          CAPTURE(axis, fifth);
          CHECK(with_query(launch, model.work) / all_counted ==
                Approx(executed(launch) / all_executed).margin(0.015));
        }
      }
    }
  }
}

TEST_CASE("the steps of reductions, scans and searches are counted as often as they run") {
  const auto added_work = [](const IndexCase& subject, Launch launch) {
    const double before = with_query(launch, models().at(subject.kernel)->work);
    ++launch.m;
    return with_query(launch, models().at(subject.kernel)->work) - before;
  };
  for (const IndexCase& subject : block_cases()) {
    DYNAMIC_SECTION(subject.name) {
      for (const auto [x, y] : {std::array{256U, 1U}, {1024, 1}, {96, 1}, {1, 256}, {16, 16}})
        for (const int n : {1, 37, 1024}) {
          const Launch launch{{{1, 0, 0}, {4, 1, 1}, {5, 1, 1}}, {x, y, 1}, n, 1, 5};
          long long steps = 0;
          run_threads(subject, launch, {}, {.uses = &steps});
          const double step_cost = added_work(block_cases().front(), launch) / (3 * x * y);
          CAPTURE(x, y, n);
          CHECK(added_work(subject, launch) / step_cost == Approx(steps).epsilon(0.03));
        }
    }
  }
}

TEST_CASE("the light steps of an unrolled tree count only for the threads that take them") {
  const Launch launch{{{}, {1, 1, 1}, {1, 1, 1}}, {256, 1, 1}};
  // All threads load a number, and make eight tests and nine barriers. The 255 steps cost 5 each.
  CHECK(with_query(launch, models().at(unrolled_tree_kernel())->work) / 256 ==
        Approx(33).margin(2));
}

TEST_CASE("a loop is not taken to be as long as the type of its limit allows") {
  const Launch launch{{{}, {1, 1, 1}, {1, 1, 1}}, {1, 1, 1}};
  CHECK(with_query(launch, models().at(short_lengths_kernel())->work) < 2 * 16 * 20);
}

TEST_CASE("what only the last block does is counted once") {
  const auto work = [](unsigned blocks) {
    const Launch launch{{{}, {blocks, 1, 1}, {blocks, 1, 1}}, {32, 1, 1}};
    return with_query(launch, models().at(last_block_kernel())->work);
  };
  CHECK(work(200'000) / work(100'000) == Approx(2).margin(0.01));
}

TEST_CASE("work counts are finite for any launch") {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): failures must repeat.
  const auto argument = [&] { return std::array{INT_MIN, -1, 0, 1, 77, INT_MAX}[random() % 6]; };
  for (const auto& [kernel, model] : models())
    for (int round = 0; round < 100; ++round) {
      const unsigned blocks = random() % 2 == 0 ? INT_MAX : 3;
      const Launch launch{{{blocks / 2, 0, 0}, {blocks, 65535, 2}, {blocks, 65535, 2}},
                          {round % 2 == 0 ? 1U : 512U, 2, 1},
                          argument(),
                          argument(),
                          argument()};
      CAPTURE(model->name, launch.n, launch.m, launch.k, blocks);
      const double work = with_query(launch, model->work);
      REQUIRE((std::isfinite(work) && work > 0));
    }
}
