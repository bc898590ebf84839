// Addresses differ from device to device. A kernel that turns that of a variable or a function into
// data must not be split, and one that does so with allocated memory must keep home addresses.
// The line that the model must blame ends in the reason. Other kernels must be splittable.
#include <cstdio>
#include <cstring>
#include <new>

#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

// Functions, literals, constant tables and vtables.

__device__ int twice(int x) { return 2 * x; }
using Function = int (*)(int);
__device__ const int primes[] = {2, 3, 5, 7};
__device__ int counters[4];

__global__ void stores_function(Function* out) {
  out[INDEX] = twice; // pointer-escapes
}
__global__ void stores_literal(const char** out) {
  out[INDEX] = INDEX % 2 ? "odd" : "even"; // pointer-escapes
}
__global__ void stores_table(const int** out) {
  out[INDEX] = primes + INDEX % 4; // pointer-escapes
}
__global__ void numbers_function(size_t* out) {
  out[INDEX] = reinterpret_cast<size_t>(twice); // pointer-escapes
}
__global__ void names_variable_in_ptx(size_t* out) {
  size_t address = 0;
  asm("mov.u64 %0, counters;" : "=l"(address)); // pointer-escapes
  out[INDEX] = address;
}
struct Shape { // pointer-escapes
  int sides[8];
  __device__ virtual int area() const { return 1; }
};
__global__ void constructs(Shape* out) { new (out + INDEX) Shape; }
struct Histogram {
  __device__ virtual void clear() {}
  int bins[40];
};
__global__ void keeps_object(int* out) {
  Histogram own;
  own.bins[out[INDEX]] = 1;
  out[INDEX] = own.bins[threadIdx.x];
}

// Comparisons.

__global__ void compares_function(int* out, const Function* in) {
  out[INDEX] = in[INDEX] == twice; // pointer-escapes
}
__global__ void compares_number(int* out, size_t address) {
  out[INDEX] = address == reinterpret_cast<size_t>(counters); // pointer-escapes
}
__global__ void orders_variables(int* out) {
  out[INDEX] = out < counters; // pointer-escapes
}
__global__ void aligns_variable(int* out) {
  out[INDEX] = reinterpret_cast<size_t>(counters + INDEX) % 64; // pointer-escapes
}
__global__ void walks_table(int* out, int count) {
  for (const int* prime = primes; prime < primes + count; ++prime) out[INDEX] += prime - primes;
}

// Initialisers.

__device__ int* first_counter = counters;
struct Entry {
  int size;
  const char* name;
};
__device__ Entry entries[2] = {{1, "one"}, {2, "two"}};
__device__ const char* name_of(unsigned digit) {
  const char* const names[] = {"zero", "one", "two"};
  return names[digit % 3];
}

__global__ void copies_initialiser(int** out) {
  out[INDEX] = first_counter; // pointer-escapes
}
__global__ void copies_entry(Entry* out) {
  out[INDEX] = entries[INDEX % 2]; // pointer-escapes
}
__global__ void reads_beside_address(int* out) { out[INDEX] = entries[INDEX % 2].size; }
__global__ void copies_from_table(const char** out) {
  out[INDEX] = name_of(INDEX); // pointer-escapes
}
__global__ void reads_through_table(char* out) { out[INDEX] = *name_of(INDEX); }

// What printf follows.

__global__ void prints_literals() { printf("%s %s\n", "digit", name_of(INDEX)); }
__global__ void prints_loaded(const char** names) {
  printf("%s\n", names[INDEX]); // pointer-from-memory
}

// The bytes of a pointer in an argument.

union Words {
  int* pointer;
  unsigned words[2];
  float reals[2];
};
struct Tagged {
  int tags[2];
  int* data;
  float weights[6];
  int* more;
};
__device__ float pick(const float* weights, int index) { return weights[index]; }

__global__ void reads_word(Words in) {
  in.pointer[INDEX] = in.words[INDEX % 2]; // keeps home addresses
}
__global__ void reads_real(Words in, int which) {
  in.pointer[INDEX] = in.reals[which]; // keeps home addresses
}
__global__ void reads_half(Words in) {
  in.pointer[INDEX] = in.words[1]; // keeps home addresses
}
__global__ void reads_all_words(Tagged in, int which) {
  in.data[INDEX] = reinterpret_cast<const int*>(&in)[which]; // keeps home addresses
}
__global__ void copies_bytes(Tagged in, int count) {
  memcpy(in.more + INDEX * 16, &in, count); // keeps home addresses
}
__global__ void reads_beside_pointers(Tagged in, int which) {
  in.data[INDEX] = in.more[INDEX] + in.tags[which] + in.weights[which] + pick(in.weights, which);
}
