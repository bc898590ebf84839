// The file that keeps the scheduler's measurements.
#include "runtime/policy/model_file.h"

#include <catch2/catch.hpp>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

using namespace mekong;

namespace {

namespace fs = std::filesystem;

struct StoredModel {
  fs::path folder = fs::temp_directory_path() / ("mekc-model-" + std::to_string(getpid()));
  fs::path path = folder / "in a folder" / "app.json";
  ~StoredModel() { fs::remove_all(folder); }

  void write(const std::string& contents) const {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << contents;
  }
  std::string contents() const {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
  }
  /// As a run does. Returns what it found.
  PerformanceModel measure(double pace) const {
    ModelFile file(path);
    PerformanceModel found = file.load(), now = found;
    for (int i = 0; i < 3; ++i) now.kernels["k<\"\xff\">"].paces[5]["cpu"].add(pace);
    file.save(now);
    return found;
  }
};

const std::string version_1 = R"({"format": "mekc performance model", "version": 1,
  "kernels": {"step in a.cu": {"launches": 20, "hidden": true, "planning_seconds": [4e-6], "sizes": [
    {"operations": 1024.0, "seconds_per_operation": {"cpu": [1e-9, 9e-9, 2e-9]}}]}},
  "seconds_per_byte": {"host to cpu": [1e-10]}, "arrays": [{"bytes": 4194304, "devices": 3}]})";

} // namespace

TEST_CASE_METHOD(StoredModel, "a model of version 1 opens whole, and survives a run") {
  write(version_1);
  measure(1e-9);
  PerformanceModel model = measure(1e-9);
  CHECK(model.kernels.size() == 2);
  CHECK(model.kernels["step in a.cu"].launches == 20);
  CHECK(model.kernels["step in a.cu"].is_hidden);
  CHECK(model.kernels["step in a.cu"].planning.median() == 4e-6);
  CHECK(model.kernels["step in a.cu"].paces[5]["cpu"].median() == 2e-9);
  CHECK(model.links["host to cpu"].median() == 1e-10);
}

TEST_CASE_METHOD(StoredModel, "a damaged model is ignored, and replaced") {
  std::string damaged = version_1;
  const auto [good, bad] = GENERATE(table<std::string, std::string>({{"]}}]}},", "]}"},
                                                                     {"9e-9", "-1"},
                                                                     {"20", "\"many\""},
                                                                     {"[1e-10]", "7"},

                                                                     {version_1, ""}}));
  write(damaged.replace(damaged.find(good), good.size(), bad));
  CHECK(measure(1e-9).kernels.empty());
  CHECK(measure(1e-9).kernels.size() == 1);
}

TEST_CASE_METHOD(StoredModel, "a foreign, newer or read-only model is ignored, and left alone") {
  std::string before = version_1;
  SECTION("foreign") { write(before = "{\"notes\": 1}"); }
  SECTION("newer") { write(before.replace(before.find("1,"), 1, "2")); }
  SECTION("read-only") {
    write(before);
    fs::permissions(path, fs::perms::owner_read);
  }
  CHECK(measure(1e-9).kernels.empty());
  CHECK(contents() == before);
}

TEST_CASE_METHOD(StoredModel, "runs at the same time each find a whole model") {
  measure(1e-9);
  std::atomic<int> without = 0;
  {
    std::vector<std::jthread> runs;
    for (const double pace : {1e-9, 1e-7, 1e-5})
      runs.emplace_back([&, pace] {
        for (int i = 1; i <= 100; ++i) without += measure(pace * (1 + i % 2)).kernels.empty();
      });
  }
  CHECK(without == 0);
  CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 1);
}
