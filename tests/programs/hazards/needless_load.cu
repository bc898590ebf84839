// A load whose value cannot matter may still be made, so it must be in the footprint.
#include "../compatibility/check.h"

constexpr int blocks = 32, threads = 32, count = blocks * threads;

// In this shape, only some orders of optimisation see that `key` is tested twice.
__global__ void number(const int* table, unsigned* out, int n, unsigned limit, unsigned key) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  {
    [[maybe_unused]] const int share = ceil(n / (double)gridDim.x);
    {
      unsigned turn = 0;
      do {
        if (turn >= limit && blockIdx.x == 3) return;
      } while (++turn < 20);
    }
    if (key % 5 == 0) return;
  }
  {
    const int entry = table[x];
    if ((unsigned)x + entry < limit) {
      if (key % 5 == 0) return;
    }
  }
  {
    const unsigned at = (unsigned)x + gridDim.x - (unsigned)((x - 7) / 2);
    out[at] = at;
  }
}

// Only some optimisers see that `y` is never -4.
__global__ void never_returns(const int* table, unsigned* out) {
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  {
    const int first = table[(threadIdx.y - gridDim.z / 2) & 1023];
    {
      [[maybe_unused]] const int second = table[(6 - y) & 1023];
      if (y == -4 && first != 16) return;
    }
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = 0;
}

int main() {
  Results<int, count> table;
  Results<unsigned, count> results;
  never_returns<<<blocks, threads>>>(table.device, results.device);
  number<<<blocks, threads>>>(table.device, results.device, 17, 100, 4);
  const unsigned* out = results.fetch();
  for (int x = 0; x < count; ++x) {
    const unsigned at = x + blocks - (x - 7) / 2;
    CHECK(out[at] == at);
  }
  puts("PASS");
}
