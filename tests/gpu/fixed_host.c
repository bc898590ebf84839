// A program at a fixed address that takes the address of `dlopen` and of `dlmopen`, and of which
// only a library links libmekong.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int run_scenario(int argc, char** argv);

int main(int argc, char** argv) {
  void* (*volatile open)(const char*, int) = dlopen;
  void* (*volatile open_in)(Lmid_t, const char*, int) = dlmopen;
  const int status = run_scenario(argc, argv);
  puts(open("libm.so.6", RTLD_NOW) ? "loaded" : "refused");
  puts(open_in(LM_ID_BASE, "libm.so.6", RTLD_NOW) ? "loaded" : "refused");
  return status;
}
