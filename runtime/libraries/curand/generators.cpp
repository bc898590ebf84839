// cuRAND's generators. A part of a call draws from a generator of its own, which starts at that
// part's offset in the sequence. CPU devices use the real library's host generators, which give the
// same sequences.
#include "runtime/libraries/descriptor.h"
#include "runtime/libraries/handle_table.h"

#include <curand.h>

#include <cstdio>
#include <memory>
#include <utility>

using namespace mekong;
using namespace mekong::libraries;

#define MEKONG_REAL_CURAND(function, reach, ...)                                                   \
  call_real<function>(#function, "libcurand.so", reach, CURAND_STATUS_INITIALIZATION_FAILED,       \
                      __VA_ARGS__)

namespace {

/// A generator deals its numbers out to thousands of lanes. After a multiple of this many, each
/// lane has drawn as often as the others, and an offset alone describes the state.
constexpr Index period = 1 << 18;

enum class Kind : Index {
  bits,
  uniform,
  normal,
  log_normal,
  uniform_double,
  normal_double,
  log_normal_double
};

/// Also how many steps of the sequence one number takes.
constexpr Index words_of(Kind kind) { return kind >= Kind::uniform_double ? 2 : 1; }
/// These may start anywhere in the sequence.
constexpr bool is_plain(Kind kind) { return kind <= Kind::uniform; }

struct Draw {
  Kind kind = Kind::bits;
  Index count = 0;
  double mean = 0, deviation = 1;

  /// Only inside the library.
  curandStatus_t run(curandGenerator_t generator, void* output) const {
    auto* const singles = static_cast<float*>(output);
    auto* const doubles = static_cast<double*>(output);
    switch (kind) {
    case Kind::bits:
      return curandGenerate(generator, static_cast<unsigned*>(output), count);
    case Kind::uniform:
      return curandGenerateUniform(generator, singles, count);
    case Kind::normal:
      return curandGenerateNormal(generator, singles, count, mean, deviation);
    case Kind::log_normal:
      return curandGenerateLogNormal(generator, singles, count, mean, deviation);
    case Kind::uniform_double:
      return curandGenerateUniformDouble(generator, doubles, count);
    case Kind::normal_double:
      return curandGenerateNormalDouble(generator, doubles, count, mean, deviation);
    default:
      return curandGenerateLogNormalDouble(generator, doubles, count, mean, deviation);
    }
  }
};

struct RandomNumbers {
  static constexpr const char* names[] = {"output"};
  static constexpr unsigned element_bytes = 4;
  /// Starting a generator takes as long as drawing a million numbers.
  static constexpr unsigned serial_axes = 0b1;

  void* arrays[1];
  Tiling numbers;
  Kind kind;
  Index type;
  struct {
    unsigned long long seed, offset;
    double mean, deviation;
  } scalars;

  Grid grid() const { return {numbers.tiles(), 1, 1}; }
  double work(const Partition& blocks) const {
    return (is_plain(kind) ? 10.0 : 40.0) * numbers.of(blocks, 0).count;
  }
  void touch(const Partition& blocks, Touches& touches) const {
    const auto [first, count] = numbers.of(blocks, 0);
    touches.overwrites(0, {first * words_of(kind), {{count * words_of(kind), 1}}});
  }

  curandStatus_t run_with(curandGenerator_t generator, const Partition& blocks) const {
    const auto [first, count] = numbers.of(blocks, 0);
    const Index skipped = first * words_of(kind);
    if (const curandStatus_t status = curandSetPseudoRandomGeneratorSeed(generator, scalars.seed))
      return status;
    if (const curandStatus_t status = curandSetGeneratorOffset(generator, scalars.offset + skipped))
      return status;
    return Draw{kind, count, scalars.mean, scalars.deviation}.run(
        generator, static_cast<unsigned*>(arrays[0]) + skipped);
  }

  static const char* obstacle_on_cpus() { return nullptr; }
  void run_on_cpu(const Partition& blocks) const {
    const InsideLibrary inside;
    curandGenerator_t generator = nullptr;
    if (curandCreateGeneratorHost(&generator, static_cast<curandRngType_t>(type)) ||
        run_with(generator, blocks))
      give_up({"curandGenerate"});
    curandDestroyGenerator(generator);
  }

  int run_on_gpu(const Partition& blocks, cudaStream_t stream) const {
    curandGenerator_t& generator = own_of<std::map<Index, curandGenerator_t>>(stream)[type];
    if (!generator)
      if (const curandStatus_t status =
              curandCreateGenerator(&generator, static_cast<curandRngType_t>(type)))
        return status;
    const curandStatus_t status = curandSetStream(generator, stream);
    return status ? status : run_with(generator, blocks);
  }
};

} // namespace

MEKONG_DESCRIPTOR(curandGenerate, RandomNumbers);

namespace {

/// One of the program's generators for device memory. Without a GPU, the real one behind it is a
/// host generator.
struct Generator {
  curandRngType_t type;
  unsigned long long seed = 0, offset = 0;
  bool has_default_order = true;
  cudaStream_t stream = nullptr;

  /// How far it has come since its offset was set.
  struct Progress {
    Index steps = 0; ///< In whole periods.
    Draw rest{};
    bool is_known = true;
    /// What parts have drawn in the place of the real generator, and whether a new seed followed.
    std::vector<Draw> missed{};
    bool is_reseeded = false;

    bool has_begun() const { return steps > 0 || rest.count > 0; }
  } progress{};

  bool can_follow(const Draw& draw) const {
    const bool is_offered = type == CURAND_RNG_PSEUDO_DEFAULT || type == CURAND_RNG_PSEUDO_XORWOW ||
                            type == CURAND_RNG_PSEUDO_PHILOX4_32_10;
    // Normal numbers come in pairs, and the library refuses an odd count.
    const bool is_legal =
        draw.count % 2 == 0 || is_plain(draw.kind) || draw.kind == Kind::uniform_double;
    return is_offered && is_legal && has_default_order && progress.is_known &&
           (progress.rest.count == 0 || (is_plain(draw.kind) && is_plain(progress.rest.kind)));
  }

  void advance(Draw draw) {
    draw.count += progress.rest.count;
    progress.steps += draw.count / period * period * words_of(draw.kind);
    draw.count %= period;
    progress.rest = draw;
  }
};

using Generators = HandleTable<curandGenerator_t, std::shared_ptr<Generator>>;

Generators& generators() {
  static auto* const all = new Generators;
  return *all;
}

/// Null for a host generator.
std::shared_ptr<Generator> find(curandGenerator_t handle) {
  return generators().find(handle).value_or(nullptr);
}

/// A host generator needs no GPU, and one for a GPU needs its context.
Reach reach_of_setting(curandGenerator_t handle) {
  return find(handle) && has_real_library() ? Reach::no_memory : Reach::no_device;
}

/// Lets the real generator write `bytes` to device memory. `real` takes a reach and a target.
template <class Real>
curandStatus_t fill(const char* name, const Generator& generator, void* output, std::size_t bytes,
                    Real real) {
  if (has_real_library()) return real(Reach::arguments, output);
  if (is_captured(generator.stream)) {
    std::fprintf(stderr, "mekong: %s is not supported during a stream capture\n", name);
    return CURAND_STATUS_LAUNCH_FAILURE;
  }
  const std::unique_ptr<std::byte[]> numbers(new (std::nothrow) std::byte[bytes]);
  if (!numbers) return CURAND_STATUS_ALLOCATION_FAILED;
  if (const curandStatus_t status = real(Reach::no_device, numbers.get())) return status;
  // A copy from pageable memory has read it when it returns.
  return cudaMemcpyAsync(output, numbers.get(), bytes, cudaMemcpyDefault, generator.stream)
             ? CURAND_STATUS_LAUNCH_FAILURE
             : CURAND_STATUS_SUCCESS;
}

/// Lets the real generator draw what it has missed. An offset would not do, since how cuRAND counts
/// it for a later seed depends on the distributions. From then on it draws everything itself.
curandStatus_t catch_up(curandGenerator_t handle, Generator& generator) {
  constexpr Index piece = 8 * period;
  Generator::Progress& progress = generator.progress;
  if (progress.missed.empty()) return CURAND_STATUS_SUCCESS;
  progress.is_known = false;
  std::vector<double> on_host(has_real_library() ? 0 : piece);
  void* discarded = on_host.data();
  if (on_host.empty() && cudaMallocAsync(&discarded, piece * sizeof(double), generator.stream))
    return CURAND_STATUS_ALLOCATION_FAILED;
  curandStatus_t status = CURAND_STATUS_LAUNCH_FAILURE;
  static Entry entry{"curandGenerate", "libcurand.so"};
  call(entry, on_host.empty() ? Reach::arguments : Reach::no_device, {handle, discarded}, [&] {
    status = CURAND_STATUS_SUCCESS;
    for (const Draw& draw : std::exchange(progress.missed, {}))
      for (Index left = draw.count; left > 0 && !status; left -= piece)
        status = Draw{draw.kind, std::min(left, piece)}.run(handle, discarded);
    if (std::exchange(progress.is_reseeded, false) && !status)
      status = curandSetPseudoRandomGeneratorSeed(handle, generator.seed);
  });
  if (on_host.empty()) cudaFreeAsync(discarded, generator.stream);
  return status;
}

/// Each part starts a generator, which pays only for many numbers, or if the array is spread
/// anyway.
bool is_worth_spreading(const Draw& draw, const void* output, cudaStream_t stream) {
  constexpr Index many = 1 << 24;
  if (draw.count < 4 * period || setting() == Setting::one_gpu || is_captured(stream)) return false;
  return is_spread(output) || draw.count >= many;
}

/// `draw` is nothing for a distribution that takes an unknown number of steps.
template <class Real>
curandStatus_t generate(const char* name, curandGenerator_t handle, void* output, std::size_t bytes,
                        const std::optional<Draw>& draw, Real real) {
  const std::shared_ptr<Generator> generator = find(handle);
  if (!generator) return real(Reach::no_device, output);
  Generator::Progress& progress = generator->progress;
  const bool follows = draw && generator->can_follow(*draw);
  if (follows && is_worth_spreading(*draw, output, generator->stream)) {
    const RandomNumbers call{{output},
                             {draw->count, period},
                             draw->kind,
                             generator->type,
                             {generator->seed,
                              generator->offset + progress.steps + progress.rest.count, draw->mean,
                              draw->deviation}};
    if (launch(call, generator->stream)) return CURAND_STATUS_LAUNCH_FAILURE;
    if (progress.missed.empty() || progress.missed.back().kind != draw->kind)
      progress.missed.push_back({draw->kind});
    progress.missed.back().count += draw->count;
  } else {
    if (const curandStatus_t status = catch_up(handle, *generator)) return status;
    if (const curandStatus_t status = fill(name, *generator, output, bytes, real)) return status;
  }
  if (follows) generator->advance(*draw);
  progress.is_known &= follows;
  return CURAND_STATUS_SUCCESS;
}

/// For a call whose effect on a sequence that has begun only the real generator knows.
template <class Real>
curandStatus_t set_up(curandGenerator_t handle, Real real) {
  if (const std::shared_ptr<Generator> generator = find(handle)) {
    if (const curandStatus_t status = catch_up(handle, *generator)) return status;
    generator->progress.is_known &= !generator->progress.has_begun();
  }
  return real(reach_of_setting(handle));
}

} // namespace

curandStatus_t curandCreateGeneratorHost(curandGenerator_t* handle, curandRngType_t type) {
  return MEKONG_REAL_CURAND(curandCreateGeneratorHost, Reach::no_device, handle, type);
}

curandStatus_t curandCreateGenerator(curandGenerator_t* handle, curandRngType_t type) {
  const curandStatus_t status =
      has_real_library() ? MEKONG_REAL_CURAND(curandCreateGenerator, Reach::no_memory, handle, type)
                         : curandCreateGeneratorHost(handle, type);
  if (status == CURAND_STATUS_SUCCESS)
    generators().set(*handle, std::make_shared<Generator>(Generator{type}));
  return status;
}

curandStatus_t curandDestroyGenerator(curandGenerator_t handle) {
  const Reach reach = reach_of_setting(handle);
  // Queued work may still need its state.
  if (generators().erase(handle)) cudaDeviceSynchronize();
  forget(handle);
  return MEKONG_REAL_CURAND(curandDestroyGenerator, reach, handle);
}

/// The real generator stays with the legacy stream, in which calls without a descriptor run.
curandStatus_t curandSetStream(curandGenerator_t handle, cudaStream_t stream) {
  if (!generators().with(handle, [&](const auto& generator) { generator->stream = stream; }))
    return MEKONG_REAL_CURAND(curandSetStream, Reach::no_device, handle, stream);
  remember_stream(handle, stream);
  return CURAND_STATUS_SUCCESS;
}

/// The sequence starts again there.
curandStatus_t curandSetGeneratorOffset(curandGenerator_t handle, unsigned long long offset) {
  const Reach reach = reach_of_setting(handle);
  const std::shared_ptr<Generator> generator = find(handle);
  if (generator && generator->progress.is_reseeded)
    if (const curandStatus_t status =
            MEKONG_REAL_CURAND(curandSetPseudoRandomGeneratorSeed, reach, handle, generator->seed))
      return status;
  const curandStatus_t status = MEKONG_REAL_CURAND(curandSetGeneratorOffset, reach, handle, offset);
  if (generator && !status) {
    generator->offset = offset;
    generator->progress = {};
  }
  return status;
}

curandStatus_t curandSetPseudoRandomGeneratorSeed(curandGenerator_t handle,
                                                  unsigned long long seed) {
  const std::shared_ptr<Generator> generator = find(handle);
  // The real one would have to catch up first, which is wasted if a new offset follows.
  if (generator && !generator->progress.missed.empty() && !generator->progress.is_reseeded) {
    generator->seed = seed;
    generator->progress.is_reseeded = true;
    generator->progress.is_known = false;
    return CURAND_STATUS_SUCCESS;
  }
  const curandStatus_t status = set_up(handle, [&](Reach reach) {
    return MEKONG_REAL_CURAND(curandSetPseudoRandomGeneratorSeed, reach, handle, seed);
  });
  if (generator && !status) generator->seed = seed;
  return status;
}

curandStatus_t curandSetGeneratorOrdering(curandGenerator_t handle, curandOrdering_t order) {
  const curandStatus_t status = set_up(handle, [&](Reach reach) {
    return MEKONG_REAL_CURAND(curandSetGeneratorOrdering, reach, handle, order);
  });
  if (const std::shared_ptr<Generator> generator = find(handle); generator && !status)
    generator->has_default_order = order == CURAND_ORDERING_PSEUDO_DEFAULT;
  return status;
}

curandStatus_t curandSetQuasiRandomGeneratorDimensions(curandGenerator_t handle, unsigned count) {
  return MEKONG_REAL_CURAND(curandSetQuasiRandomGeneratorDimensions, reach_of_setting(handle),
                            handle, count);
}

curandStatus_t curandGenerateSeeds(curandGenerator_t handle) {
  return set_up(
      handle, [&](Reach reach) { return MEKONG_REAL_CURAND(curandGenerateSeeds, reach, handle); });
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type, and the parameters bring their own.
#define MEKONG_GENERATE(function, parameters, draw, ...)                                           \
  curandStatus_t function parameters {                                                             \
    return generate(                                                                               \
        #function, handle, output, n * sizeof *output, draw, [&](Reach reach, void* target) {      \
          return MEKONG_REAL_CURAND(function, reach, handle,                                       \
                                    static_cast<decltype(output)>(target), __VA_ARGS__);           \
        });                                                                                        \
  }
#define MEKONG_UNIFORM(function, T, kind)                                                          \
  MEKONG_GENERATE(function, (curandGenerator_t handle, T * output, std::size_t n),                 \
                  (Draw{Kind::kind, static_cast<Index>(n)}), n)
#define MEKONG_NORMAL(function, T, kind)                                                           \
  MEKONG_GENERATE(function,                                                                        \
                  (curandGenerator_t handle, T * output, std::size_t n, T mean, T deviation),      \
                  (Draw{Kind::kind, static_cast<Index>(n), mean, deviation}), n, mean, deviation)
// NOLINTEND(bugprone-macro-parentheses)

MEKONG_UNIFORM(curandGenerate, unsigned, bits)
MEKONG_UNIFORM(curandGenerateUniform, float, uniform)
MEKONG_UNIFORM(curandGenerateUniformDouble, double, uniform_double)
MEKONG_NORMAL(curandGenerateNormal, float, normal)
MEKONG_NORMAL(curandGenerateNormalDouble, double, normal_double)
MEKONG_NORMAL(curandGenerateLogNormal, float, log_normal)
MEKONG_NORMAL(curandGenerateLogNormalDouble, double, log_normal_double)
MEKONG_GENERATE(curandGenerateLongLong,
                (curandGenerator_t handle, unsigned long long* output, std::size_t n), std::nullopt,
                n)
MEKONG_GENERATE(curandGeneratePoisson,
                (curandGenerator_t handle, unsigned* output, std::size_t n, double lambda),
                std::nullopt, n, lambda)
