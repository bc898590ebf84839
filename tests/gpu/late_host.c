// Loads libmekong with a library, as Python would, after it has looked up the C library's `dlopen`.
// Usage: late_host LIBRARY NAME [ARGUMENT...]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void* early_dlopen;

int main(int argc, char** argv) {
  early_dlopen = dlsym(RTLD_NEXT, "dlopen");
  void* const library = dlopen(argv[1], RTLD_NOW);
  if (!library) return puts(dlerror());
  return ((int (*)(int, char**))dlsym(library, "run_scenario"))(argc - 1, argv + 1);
}
