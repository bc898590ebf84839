#include "runtime/support/settings.h"

#include <catch2/catch.hpp>

#include <random>

using namespace mekong;

namespace {

Settings with(std::string_view name, const char* value) {
  return read_settings([&](const char* asked) { return asked == name ? value : nullptr; });
}

} // namespace

TEST_CASE("good values are understood") {
  CHECK(with("MEDEVICES", "gpu, cpu:7").devices ==
        std::vector<DeviceRequest>{{DeviceKind::gpu, {}}, {DeviceKind::cpu, 7}});
  CHECK(with("MESPLIT", "never").split == SplitMode::never);
  CHECK(with("MESPLIT", "").split == SplitMode::by_cost);
  CHECK(with("MELOGLEVEL", "4").log_level == Topic::transfers);
  const Settings debug = with("MEDEBUG", "NoTransfers,NOPATTERNS,nopeers");
  CHECK((debug.no_transfers && debug.no_patterns && debug.no_peers));
}

TEST_CASE("a bad value is refused by name") {
  const auto [name, value] = GENERATE(table<const char*, const char*>({
      {"MEDEVICES", "tpu"},
      {"MEDEVICES", "cpu:0"},
      {"MEDEVICES", "cpu:-1"},
      {"MEDEVICES", "cpu:2x"},
      {"MEDEVICES", "cpu,"},
      {"MEDEVICES", "cpu:99999999999"},
      {"MESPLIT", "sometimes"},
      {"MELOGLEVEL", "9"},
      {"MEDEBUG", "notransfers,fast"},
  }));
  CHECK_THROWS_WITH(with(name, value), Catch::StartsWith(name) && Catch::Contains("must be"));
}

TEST_CASE("CUDA_VISIBLE_DEVICES is counted as CUDA does") {
  const auto [list, count] = GENERATE(table<const char*, unsigned>({{"", 0},
                                                                    {"0,1,2", 3},
                                                                    {"0,2,-1,1", 2},
                                                                    {" 1gpu, 0", 2},
                                                                    {"1,01", 0},
                                                                    {"GPU-ab,GPU-cd", 2}}));
  CHECK(with("CUDA_VISIBLE_DEVICES", list).visible_devices == count);
}

TEST_CASE("any value is either understood or refused by name") {
  const std::string name = GENERATE("MEDEVICES", "MESPLIT", "MELOGLEVEL", "MEDEBUG");
  const std::vector<std::string> parts{"cpu", "gpu",   ":",     ",", " ",  "0",    "7",
                                       "-",   "check", "never", "+", "{}", "\xff", "4294967297"};
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): failures must repeat.
  int understood = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string value;
    for (auto count = 1 + random() % 5; count > 0; --count) value += parts[random() % parts.size()];
    CAPTURE(name, value);
    try {
      const Settings settings = with(name, value.c_str());
      for (const DeviceRequest& request : settings.devices) REQUIRE(request.count.value_or(1) > 0);
      ++understood;
    } catch (const std::invalid_argument& complaint) {
      REQUIRE_THAT(complaint.what(), Catch::StartsWith(name));
    }
  }
  CHECK(understood > 0);
  CHECK(understood < 2500);
}
