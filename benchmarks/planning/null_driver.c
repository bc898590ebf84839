// A libcuda.so.1 whose launches do nothing and whose contexts cost nothing, so that the time of a
// launch is all libmekong's. Every other call goes to the stand-in driver at STAND_IN.
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

static void* stand_in(const char* name) { return dlsym(dlopen(STAND_IN, RTLD_NOW), name); }

static int succeed(void) { return 0; }

static int (*set_real_context)(void*);
static _Thread_local void *context, *real_context;

static int get_context(void** current) {
  *current = context;
  return 0;
}

static int set_context(void* current) {
  context = current;
  if (!current || current == real_context) return 0;
  return set_real_context(real_context = current);
}

int cuInit(unsigned flags) { return ((int (*)(unsigned))stand_in("cuInit"))(flags); }

int cuDriverGetVersion(int* version) {
  return ((int (*)(int*))stand_in("cuDriverGetVersion"))(version);
}

int cuGetProcAddress_v2(const char* name, void** call, int version, uint64_t flags, void* status) {
  typedef int LookUp(const char*, void**, int, uint64_t, void*);
  const int result = ((LookUp*)stand_in("cuGetProcAddress_v2"))(name, call, version, flags, status);
  if (strcmp(name, "cuLaunchKernel") == 0) *call = (void*)succeed;
  if (strcmp(name, "cuCtxGetCurrent") == 0) *call = (void*)get_context;
  if (strcmp(name, "cuCtxSetCurrent") == 0) {
    set_real_context = (int (*)(void*))*call;
    *call = (void*)set_context;
  }
  return result;
}
