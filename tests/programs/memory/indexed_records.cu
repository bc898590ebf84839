// Each record holds an index beside the data that the kernel writes. The table fits a small device
// only in waves, so the indices must stay trusted although they lie in small gaps between writes.
#include "../compatibility/check.h"

#include <vector>

constexpr int records = 512, width = 31, stride = 2048;

struct Record {
  int index;
  float data[width];
};

__global__ void gather(Record* all, const float* table) {
  Record& own = all[blockIdx.x];
  own.data[threadIdx.x] = table[own.index + threadIdx.x];
}

int main() {
  std::vector<Record> all(records);
  std::vector<float> table(records * stride);
  for (int i = 0; i < records; ++i) all[i].index = i * stride;
  for (int i = 0; i < records * stride; ++i) table[i] = i % 1000;
  const size_t record_bytes = records * sizeof(Record), table_bytes = table.size() * sizeof(float);
  Record* device_records = nullptr;
  float* device_table = nullptr;
  CHECK_CUDA(cudaMalloc(&device_records, record_bytes));
  CHECK_CUDA(cudaMalloc(&device_table, table_bytes));
  CHECK_CUDA(cudaMemcpy(device_records, all.data(), record_bytes, cudaMemcpyHostToDevice));
  CHECK_CUDA(cudaMemcpy(device_table, table.data(), table_bytes, cudaMemcpyHostToDevice));
  for (int step = 0; step < 3; ++step) gather<<<records, width>>>(device_records, device_table);
  CHECK_CUDA(cudaGetLastError());
  CHECK_CUDA(cudaMemcpy(all.data(), device_records, record_bytes, cudaMemcpyDeviceToHost));
  for (int i = 0; i < records; ++i)
    for (int j = 0; j < width; ++j) CHECK(all[i].data[j] == table[i * stride + j]);
  puts("PASS");
}
