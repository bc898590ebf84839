// Pure and deleted virtual functions leave entries in a class's table that nothing calls.
#include "check.h"

struct Shape {
  __device__ __noinline__ Shape() {} // Keeps the abstract class's own table in the code.
  __device__ virtual ~Shape() {}
  __device__ virtual int area() const = 0;
  __device__ virtual void resize() = delete;
};

struct Square : Shape {
  int side;
  __device__ explicit Square(int side) : side(side) {}
  __device__ int area() const override { return side * side; }
};

__global__ void create(Shape** shapes) { shapes[threadIdx.x] = new Square(threadIdx.x); }

__global__ void measure(Shape** shapes, int* areas) {
  areas[threadIdx.x] = shapes[threadIdx.x]->area();
  delete shapes[threadIdx.x];
}

int main() {
  Results<Shape*, 32> shapes;
  Results<int, 32> areas;
  create<<<1, 32>>>(shapes.device);
  measure<<<1, 32>>>(shapes.device, areas.device);
  for (int i = 0; i < 32; ++i) CHECK(areas.fetch()[i] == i * i);
  puts("PASS");
}
