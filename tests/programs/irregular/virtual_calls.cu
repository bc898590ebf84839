// Objects from device `new`, behind virtual calls that nest and that hand objects on to each other.
// expect: split
// traffic on 4 devices: uploaded=0 extra=90000
#include "../compatibility/check.h"

#include <new>

constexpr int blocks = 64, threads = 64, count = blocks * threads, layers = 12, frames = 8;

struct Coating {
  __device__ virtual ~Coating() {}
  __device__ virtual int reflect(int ray) const = 0;
};
struct Matt : Coating {
  int shade;
  __device__ explicit Matt(int shade) : shade(shade) {}
  __device__ int reflect(int ray) const override { return ray + shade; }
};
struct Striped : Coating {
  const Coating *even, *odd;
  __device__ Striped(const Coating* even, const Coating* odd) : even(even), odd(odd) {}
  __device__ int reflect(int ray) const override { return (ray % 2 ? odd : even)->reflect(ray); }
};

struct Hit {
  int depth;
  const Coating* coating;
};
struct Shape {
  __device__ virtual ~Shape() {}
  __device__ virtual bool meet(int ray, Hit& nearest) const = 0;
};
struct Layer : Shape {
  int period;
  const Coating* coating;
  __device__ Layer(int period, const Coating* coating) : period(period), coating(coating) {}
  __device__ bool meet(int ray, Hit& nearest) const override {
    if (ray % period != 0 || period <= nearest.depth) return false;
    nearest = {period, coating};
    return true;
  }
};
/// Where a layer has its period, this has a pointer.
struct Stack : Shape {
  Shape** members;
  int size;
  __device__ Stack(Shape** members, int size) : members(members), size(size) {}
  __device__ bool meet(int ray, Hit& nearest) const override {
    bool met = false;
    for (int k = 0; k < size; ++k) met |= members[k]->meet(ray, nearest);
    return met;
  }
};

__global__ void build(Shape** world) {
  auto** members = new Shape*[layers];
  for (int k = 0; k < layers; ++k) {
    const Coating* coating = new Matt(100 * k);
    if (k % 3 == 1) coating = new Striped(coating, new Matt(-k));
    members[k] = new Layer(k + 2, coating);
  }
  *world = new Stack(members, layers);
}

__global__ void trace(Shape* const* world, int* image) {
  const int ray = blockIdx.x * blockDim.x + threadIdx.x;
  Hit nearest{};
  image[ray] = (*world)->meet(ray, nearest) ? nearest.coating->reflect(ray) : -1;
}

__global__ void demolish(Shape** world) { delete *world; }

/// `this` moves on the way to a second base, and a large result is returned in memory.
struct Triple {
  long long values[3];
};
struct Source {
  __device__ virtual Triple emit(int at) const = 0;
};
struct Lamp : Matt, Source {
  __device__ explicit Lamp(int shade) : Matt(shade) {}
  __device__ Triple emit(int at) const override { return {{at, shade, at + shade}}; }
};

__global__ void place(Lamp* lamp, const Source** source) { *source = new (lamp) Lamp(7); }

__global__ void shine(const Source* const* source, int* image) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  image[at] += (*source)->emit(at).values[2];
}

/// Objects that change themselves keep their classes, and so need not be looked at again.
struct Sensor {
  int total = 0;
  __device__ virtual int add(int light) { return total += light; }
};
struct Amplified : Sensor {
  __device__ int add(int light) override { return total += 2 * light; }
};

__global__ void mount(Sensor** sensors) {
  for (int at = 0; at < count; ++at) sensors[at] = at % 3 ? new Sensor : new Amplified;
}

__global__ void expose(Sensor* const* sensors, int* image) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  image[at] = sensors[at]->add(image[at]);
}

int expected(int ray) {
  for (int k = layers - 1; k >= 0; --k)
    if (ray % (k + 2) == 0) return ray + (k % 3 == 1 && ray % 2 ? -k : 100 * k);
  return -1;
}

int main() {
  Results<int, count> image;
  Results<Shape*, 1> world;
  Results<const Source*, 1> source;
  Results<Sensor*, count> sensors;
  Lamp* lamp = nullptr;
  CHECK_CUDA(cudaMalloc(&lamp, sizeof *lamp));

  build<<<1, 1>>>(world.device);
  place<<<1, 1>>>(lamp, source.device);
  mount<<<1, 1>>>(sensors.device);
  for (int frame = 0; frame < frames; ++frame) {
    trace<<<blocks, threads>>>(world.device, image.device);
    shine<<<blocks, threads>>>(source.device, image.device);
    expose<<<blocks, threads>>>(sensors.device, image.device);
  }
  const int* found = image.fetch();
  for (int ray = 0; ray < count; ++ray)
    CHECK(found[ray] == frames * (ray % 3 ? 1 : 2) * (expected(ray) + ray + 7));
  demolish<<<1, 1>>>(world.device);
  CHECK_CUDA(cudaDeviceSynchronize());
  puts("PASS");
}
