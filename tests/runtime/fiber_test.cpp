// Work that runs in slices.
#include "runtime/support/fiber.h"

#include <catch2/catch.hpp>

#include <memory>
#include <stdexcept>
#include <thread>

using namespace mekong;

namespace {

bool always() { return true; }
bool never() { return false; }

} // namespace

TEST_CASE("a fiber stops at a checkpoint once its time is up, and goes on from there") {
  int steps = 0;
  Fiber fiber([&] {
    for (; steps < 10; ++steps) Fiber::checkpoint();
  });
  CHECK_FALSE(fiber.resume([&] { return steps == 3; }));
  CHECK(steps == 3);
  Fiber::checkpoint();
  std::thread([&] { fiber.resume([&] { return steps == 7; }); }).join();
  CHECK(steps == 7);
  CHECK(fiber.resume(never));
  CHECK(steps == 10);
}

TEST_CASE("a fiber that is dropped frees what its body holds") {
  const auto held = std::make_shared<int>();
  bool has_gone_on = false;
  {
    Fiber fiber([&] {
      const std::vector copies(2, held);
      Fiber::checkpoint();
      has_gone_on = true;
    });
    fiber.resume(always);
    CHECK(held.use_count() == 3);
  }
  CHECK(held.use_count() == 1);
  CHECK_FALSE(has_gone_on);
}

TEST_CASE("what the body of a fiber throws reaches its caller") {
  Fiber fiber([] {
    Fiber::checkpoint();
    throw std::range_error("of the body");
  });
  CHECK_FALSE(fiber.resume(always));
  CHECK_THROWS_AS(fiber.resume(always), std::range_error);
}
