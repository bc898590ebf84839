// The memory of a random program, and the steps that it is made of.
#pragma once

#include "device_side.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { device_buffers = 3, managed = device_buffers, mapped, first_pool, buffers = first_pool + 2 };
constexpr int entry_count = 2048;

/// The last one is no buffer, but an address some way before the first.
unsigned* data[buffers + 1];
unsigned *source, *rows[3];
int* entries;
float* where;
double* distances; ///< From each of `data` to each other, in elements.
Slots* slots;
Link* links;
unsigned* tickets;
cudaStream_t streams[3], stream;

void fill(unsigned* to, int count, unsigned seed, unsigned limit) {
  for (int i = 0; i < count; ++i) to[i] = ((seed = seed * 1664525U + 1013904223U) >> 8) % limit;
}

void send(void* to, const void* from, int bytes) {
  cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
  cudaStreamSynchronize(stream);
}

void upload(void* to, int bytes, unsigned seed, unsigned limit = ~0U) {
  static unsigned values[BUFFER_SIZE];
  fill(values, (bytes + 3) / 4, seed, limit);
  send(to, values, bytes);
}

void show(int line, const void* from, int bytes) {
  static unsigned long long values[BUFFER_SIZE / 2 + 1];
  values[bytes / 8] = 0;
  cudaMemcpyAsync(values, from, bytes, cudaMemcpyDefault, stream);
  const auto status = cudaStreamSynchronize(stream);
  unsigned long long digest = 0;
  for (int i = 0; i <= bytes / 8; ++i) digest = (digest ^ digest >> 29) * 1099511628211 + values[i];
  printf("line %d: %s %016llx\n", line, cudaGetErrorName(status), digest);
}

/// Addresses differ between runs, but not their distances from what they point into.
void show_slots(int line) {
  static Slots got;
  send(&got, slots, sizeof got);
  unsigned long long digest = 0;
  for (int i = 0; i < table_size; ++i)
    digest = digest * 31 + (got.pointer[i] - source) + (got.variable[i] - rows[1]) * 3 +
             (got.number[i] - (unsigned long long)source) * 5;
  printf("line %d: slots %016llx\n", line, digest);
}

/// The host uses managed or mapped memory in place.
void touch(int line, unsigned* values, int count) {
  cudaStreamSynchronize(stream);
  unsigned sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i]++;
  printf("line %d: %08x\n", line, sum);
}

template <class Variable>
void* address_of(Variable& variable) {
  void* address = nullptr;
  cudaGetSymbolAddress(&address, variable);
  return address;
}

void change_variables(unsigned seed) {
  upload(address_of(scale), sizeof scale, seed);
  upload(address_of(odd_0), sizeof odd_0, seed + 1);
  upload(address_of(odd_1), sizeof odd_1, seed + 2);
  upload(address_of(odd_2), sizeof odd_2, seed + 3);
  upload(address_of(weights<unsigned>), sizeof weights<unsigned>, seed + 4);
  upload(source, table_size * 4, seed + 5);
  for (unsigned* row : rows) upload(row, table_size * 4, seed += 9);
}

void continue_on(int index) {
  cudaEvent_t event;
  cudaEventCreate(&event);
  cudaEventRecord(event, stream);
  stream = streams[index];
  cudaStreamWaitEvent(stream, event, 0);
  cudaEventDestroy(event);
}

/// Holds a stream up until `release`, and then changes the mapped buffer, so that work which has
/// not waited goes wrong. The calls in between must all return without waiting for the stream.
struct Gate {
  unsigned seed;
  bool is_open;

  static void wait(void* self) {
    Gate& gate = *static_cast<Gate*>(self);
#ifdef __CUDACC__
    while (!__atomic_load_n(&gate.is_open, __ATOMIC_ACQUIRE)) usleep(100);
#endif
    fill(data[mapped], BUFFER_SIZE, gate.seed, ~0U);
  }
  void hold() { cudaLaunchHostFunc(stream, wait, this); }
  void release() { __atomic_store_n(&is_open, true, __ATOMIC_RELEASE); }
};

/// Where an argument points, and which other buffer its biased form points into.
struct Place {
  int buffer, offset, neighbour;

  unsigned* pointer() const { return data[buffer] + offset; }
  unsigned* biased() const { return data[neighbour] + offset; }
  const double* distance() const { return distances + neighbour * buffers + buffer; }
};

struct Launch {
  unsigned grid[3], block[3];
  Place in, own, out, total;
  int table, n, m, k, repeats;
  bool passes_starts; ///< Of allocations, which the runtime trusts more than other pointers.
};

void launch(Kernel kernel, const Launch& l) {
  Extras e{l.in.biased(),
           l.out.biased(),
           l.in.distance(),
           l.out.distance(),
           l.in.pointer() - l.in.biased(),
           rows[l.table % 3] + table_size,
           where,
           source,
           slots,
           {source},
           {},
           {},
           links + l.in.buffer,
           links + l.out.buffer,
           l.in.offset,
           l.out.offset,
           tickets};
  memcpy(e.view_words, &e.view, sizeof e.view);
  const int offsets[] = {l.in.offset, l.table, l.own.offset, l.out.offset, l.total.offset};
  if (l.passes_starts) memcpy(e.offsets, offsets, sizeof offsets);
  const dim3 grid(l.grid[0], l.grid[1], l.grid[2]), block(l.block[0], l.block[1], l.block[2]);
  for (int repeat = 0; repeat < l.repeats; ++repeat)
    LAUNCH(kernel, grid, block, l.in.pointer() - e.offsets[0], entries + l.table - e.offsets[1],
           l.own.pointer() - e.offsets[2], l.out.pointer() - e.offsets[3],
           l.total.pointer() - e.offsets[4], l.n, l.m, l.k, e);
}

__global__ void refill(int* table, int seed) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  table[i] = (i / 16 + seed) % (MOST_ENTRY + 1);
}

__global__ void fill_slots(Slots* to, const unsigned* values) {
  const int i = threadIdx.x;
  to->pointer[i] = values + i;
  to->variable[i] = row_1 + i;
  to->number[i] = (unsigned long long)(values + i);
  to->text[i] = word(i);
  to->function[i] = functions[i % 2];
  (new (to->object[i]) Shape)->side = i;
}

void set_up() {
  cudaStreamCreate(&streams[1]);
  cudaStreamCreateWithFlags(&streams[2], cudaStreamNonBlocking);
  for (int b = 0; b < device_buffers; ++b) cudaMalloc(&data[b], BUFFER_SIZE * 4);
  cudaMallocManaged(&data[managed], BUFFER_SIZE * 4);
  cudaHostAlloc(&data[mapped], BUFFER_SIZE * 4, cudaHostAllocMapped);
  void* const pools[] = {address_of(pool_0), address_of(pool_1)};
  for (int p = 0; p < 2; ++p)
    data[first_pool + p] = (unsigned*)(((unsigned long long)pools[p] + 3) & ~3ULL);
  data[buffers] = data[0] - 5 * BUFFER_SIZE;
  for (int b = 0; b < buffers; ++b) upload(data[b], BUFFER_SIZE * 4, b);

  double apart[(buffers + 1) * buffers];
  for (int i = 0; i < (buffers + 1) * buffers; ++i)
    apart[i] = data[i % buffers] - data[i / buffers];
  cudaMalloc(&distances, sizeof apart);
  send(distances, apart, sizeof apart);
  float shuffled[table_size];
  for (int i = 0; i < table_size; ++i) shuffled[i] = i * 389 % table_size;
  cudaMalloc(&where, sizeof shuffled);
  send(where, shuffled, sizeof shuffled);
  cudaMalloc(&entries, entry_count * 4);
  upload(entries, entry_count * 4, 1, MOST_ENTRY + 1);

  rows[0] = (unsigned*)address_of(row_0);
  rows[1] = (unsigned*)address_of(row_1);
  rows[2] = (unsigned*)address_of(row_2);
  cudaMalloc(&source, table_size * 4);
  change_variables(1);
  Link list[buffers];
  cudaMalloc(&links, sizeof list);
  for (int b = 0; b < buffers; ++b)
    list[b] = {data[b],
               {source, source + 7 * b, source + 300, source + table_size / 2},
               b + 1 < buffers ? links + b + 1 : nullptr};
  send(links, list, sizeof list);
  cudaMalloc(&tickets, (1 + table_size) * 4);
  upload(tickets, (1 + table_size) * 4, 2, 100);
  cudaMalloc(&slots, sizeof *slots);
  LAUNCH(fill_slots, 1, table_size, slots, source);
}

int wind_up() {
  for (int b = 0; b < buffers; ++b) show(-b, data[b], BUFFER_SIZE * 4);
  show_slots(0);
  show(0, tickets, (1 + table_size) * 4);
  return cudaGetLastError() != cudaSuccess;
}
