#!/usr/bin/env bash
# Each error and warning appears once, at the user's line, whichever passes see it.
# shellcheck source=tests/driver/common.sh
source "$(dirname "$0")/common.sh"

cat >both.cu <<'END'
__global__ void kernel(int* data) {
  data[blockIdx.x] = undeclared;
}
END
refuses '^both.cu:2:22: error: use of undeclared identifier' mekc both.cu -o app
[[ $(grep -c 'error:' "$work/said") == 1 ]]

mkdir sources
echo 'int on_host = undeclared;' >sources/host.h
cat >sources/host_only.cu <<'END'
__global__ void kernel(int* data) { data[blockIdx.x] = 1; }
#ifndef __CUDA_ARCH__
#include "host.h"
#endif
END
refuses '^sources/host.h:1:15: error: use of undeclared identifier' mekc -c sources/host_only.cu

cat >warnings.cu <<'END'
__global__ void kernel(int* data) {
  int in_kernel;
  data[blockIdx.x] = 1;
}
int main() {
  int in_main;
#ifdef __CUDA_ARCH__
  int device_side;
#else
  int host_side;
#endif
}
END
mekc -c -Wall -Wextra warnings.cu 2>messages
grep 'warning:' messages | cut -d: -f1,2 | sort -t: -k2n | diff - <(printf 'warnings.cu:%s\n' 2 6 8 10)
quietly mekc -c -Wall -w warnings.cu
refuses 'warnings.cu:2:7: error: unused variable' mekc -c -Wall -Werror all-warnings warnings.cu -o strict.o

# Generated code draws none.
write_program clean.cu
quietly mekc -c -Wall -Wextra -Wshadow -pedantic -Werror -Xcompiler -Wconversion,-Wno-sign-conversion clean.cu

cat >managed.cu <<'END'
__managed__ int counter;
int* pointer = &counter;
END
refuses "__managed__ variable 'counter' is not a constant" mekc -c -Werror=nvcc-fallback managed.cu
