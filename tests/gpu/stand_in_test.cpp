// The stand-in notices each mistake that it promises to notice. Each one is made in a child
// process.
#include "runtime/devices/gpu/handles.h"
#include "runtime/devices/gpu/memory.h"

#include <catch2/catch.hpp>
#include <sys/wait.h>
#include <unistd.h>

namespace mekong::gpu {
namespace {

struct TwoGpus {
  static constexpr Offset page = 64 << 10;
  Gpu first{0}, second{1};
  Memory near{first, page, true}, far{second, page, true};
  Address here = near.reserve(4 * page), there = far.reserve(4 * page);
  Stream one{first}, other{first};
  Current current{first};

  TwoGpus() {
    near.back({0, page});
    far.back({0, page});
  }
  void finish(const Stream& stream) const {
    const Event event(first);
    driver().cuEventRecord(event, stream);
    driver().cuEventSynchronize(event);
  }
};

std::string verdict_on(const std::function<void(TwoGpus&)>& mistake) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDERR_FILENO);
    {
      TwoGpus gpus;
      mistake(gpus);
    }
    _exit(0);
  }
  close(ends[1]);
  waitpid(child, nullptr, 0);
  std::string said(1024, '\0');
  said.resize(read(ends[0], said.data(), said.size()));
  close(ends[0]);
  return said;
}

TEST_CASE("the stand-in driver is strict") {
  const auto fill_twice = [](TwoGpus& on, bool ordered) {
    driver().cuMemsetD8Async(on.here, 1, 8, on.one);
    const Event event(on.first);
    driver().cuEventRecord(event, on.one);
    if (ordered) driver().cuStreamWaitEvent(on.other, event, 0);
    driver().cuMemsetD8Async(on.here + 7, 2, 8, on.other);
    on.finish(on.one);
    on.finish(on.other);
  };
  CHECK(verdict_on([&](TwoGpus& on) { fill_twice(on, true); }).empty());

  const std::pair<const char*, std::function<void(TwoGpus&)>> mistakes[] = {
      {"unordered accesses", [&](TwoGpus& on) { fill_twice(on, false); }},
      {"wrong context", [](TwoGpus& on) { driver().cuEventRecord(Event(on.second), on.one); }},
      {"unmapped address",
       [](TwoGpus& on) { driver().cuMemsetD8Async(on.here + 1, 0, on.page, on.one); }},
      {"foreign address",
       [](TwoGpus& on) { driver().cuMemcpyDtoDAsync(on.here, on.there, 1, on.one); }},
      {"bad granularity", [](TwoGpus& on) { on.near.back({on.page, on.page + 4096}); }},
      {"missing grant",
       [](TwoGpus& on) {
         driver().cuMemcpyPeerAsync(on.here, on.first.context(), on.there, on.second.context(), 1,
                                    on.one);
       }},
      {"a texture's memory must be there",
       [](TwoGpus& on) {
         CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_LINEAR};
         resource.res.linear = {on.here, CU_AD_FORMAT_FLOAT, 1, TwoGpus::page + 4};
         const CUDA_TEXTURE_DESC sampling{};
         CUtexObject texture = 0;
         driver().cuTexObjectCreate(&texture, &resource, &sampling, nullptr);
       }},
      {"leak", [](TwoGpus&) {
         CUevent event = nullptr;
         driver().cuEventCreate(&event, 0);
       }}};
  for (const auto& [verdict, mistake] : mistakes)
    CHECK_THAT(verdict_on(mistake), Catch::Contains(verdict));
}

// Under other seeds the work may have run by then, and the mistake does no harm.
TEST_CASE("the stand-in notices memory that is freed under queued work", "[.lazy-seed]") {
  const auto mistake = [](TwoGpus& on) {
    driver().cuMemsetD8Async(on.here, 0, 1, on.one);
    on.near.release({0, on.page});
    on.finish(on.one);
  };
  CHECK_THAT(verdict_on(mistake), Catch::Contains("freed while work was queued"));
}

} // namespace
} // namespace mekong::gpu
