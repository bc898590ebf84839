// Launch brackets with spaces in them, beside C++ that only looks like them.
// expect: split
#include "check.h"

#include <vector>

template <class T> struct Box;
template <class T> int operator<<(Box<T>, int);
template <class T> struct Box { friend int operator<< <T>(Box<T>, int); };
template <class T> int operator<<(Box<T>, int shift) { return 1 << shift; }

template <int step> __global__ void add(int* data) { data[blockIdx.x] += step; }
#define ADD_FOUR(data) add<4> << <64, 1 >> > \
  (data)

int main() {
  Results<int, 64> results;
  add<1> << <128 >> 1, 1 >> > (results.device);
  add<2> < < < (Box<int>() << 6), 1 > > >(results.device);
  ADD_FOUR(results.device);
  add<8><<<std::vector<std::vector<int> >(64).size(), 1>> >(results.device);
  for (int i = 0; i < 64; ++i) CHECK(results.fetch()[i] == 15);
  CHECK(std::vector<std::vector<Box<int>> >(3).size() == 3);
  CHECK("k << <1, 1>> >()"[4] == ' ');
  puts("PASS");
}
