// The benchmark in OpenCL: the same kernels and the same launches, on PoCL.
#include "measure.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

namespace {

constexpr const char* source = R"(
  #define __global__ __kernel
  #define __device__ static inline
  #define __shared__ __local
  #define GLOBAL __global
  #define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
  #define AXES(of) ((uint3)((uint)of(0), (uint)of(1), (uint)of(2)))
  #define threadIdx AXES(get_local_id)
  #define blockIdx AXES(get_group_id)
  #define blockDim AXES(get_local_size)
  #define gridDim AXES(get_num_groups)
  #define atomicAdd atomic_add
  #define sqrtf sqrt
  #define fabsf fabs
  #define expf exp
  #define logf log
  #define sinf sin
  #define cosf cos
  #define tanhf tanh
  #define powf pow
  #include "kernels.cuh"
)";

cl_context context;
cl_command_queue queue;
cl_program program;

void check(cl_int status, const char* action) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL error %d while %s\n", status, action);
  std::exit(1);
}

cl_device_id find_pocl() {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  check(clGetPlatformIDs(16, platforms, &count), "listing platforms");
  for (cl_uint i = 0; i < std::min(count, 16u); i++) {
    char name[256] = "";
    clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, nullptr);
    cl_device_id device = nullptr;
    if (std::strstr(name, "Portable Computing Language") &&
        clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, nullptr) == CL_SUCCESS)
      return device;
  }
  check(CL_DEVICE_NOT_FOUND, "looking for PoCL");
  return nullptr;
}

void start() {
  cl_device_id device = find_pocl();
  cl_int status = CL_SUCCESS;
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "creating a context");
  queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "creating a queue");
  const char* text = source;
  program = clCreateProgramWithSource(context, 1, &text, nullptr, &status);
  check(status, "reading the kernels");
  check(clBuildProgram(program, 1, &device, "-I. -cl-mad-enable", nullptr, nullptr),
        "building kernels.cuh from the current folder");
}

template <class T>
struct Buffer {
  cl_mem memory;
};

template <class T>
Buffer<T> upload(const Array<T>& host) {
  cl_int status = CL_SUCCESS;
  Array<T>& kept = *new Array<T>(host); // In huge pages, like the others.
  cl_mem memory =
      clCreateBuffer(context, CL_MEM_USE_HOST_PTR, kept.size() * sizeof(T), kept.data(), &status);
  check(status, "allocating");
  return {memory};
}

template <class T>
Array<T> download(Buffer<T> buffer, size_t count) {
  Array<T> host(count);
  check(clEnqueueReadBuffer(queue, buffer.memory, CL_TRUE, 0, count * sizeof(T), host.data(), 0,
                            nullptr, nullptr),
        "downloading");
  return host;
}

void finish() { check(clFinish(queue), "waiting"); }

struct dim3 {
  dim3(size_t x, size_t y = 1) : x(x), y(y) {}
  size_t x, y;
};

template <class... Arguments>
void launch(cl_kernel kernel, dim3 grid, dim3 block, const Arguments&... arguments) {
  cl_uint position = 0;
  (check(clSetKernelArg(kernel, position++, sizeof arguments, &arguments), "passing an argument"),
   ...);
  const size_t global[] = {grid.x * block.x, grid.y * block.y}, local[] = {block.x, block.y};
  check(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, global, local, 0, nullptr, nullptr),
        "launching");
}

} // namespace

#define LAUNCH(name, ...)                                                                          \
  static const cl_kernel kernel = clCreateKernel(program, #name, nullptr);                         \
  launch(kernel, __VA_ARGS__)
#define AS_FLOAT4(buffer) buffer
#include "launches.h"

int main(int count, char** words) {
  start();
  launches::run_all(count, words);
}
