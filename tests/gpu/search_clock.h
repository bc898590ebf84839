// For programs that replace `clock_gettime`, so that a search for a cycle takes the same time on
// any host. A search reads the clock at each checkpoint, and has a stack of its own.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

inline int read_real_clock(clockid_t clock, timespec* time) {
  return int(syscall(SYS_clock_gettime, clock, time));
}

inline bool is_in_a_search() {
  thread_local void* stack = nullptr;
  thread_local size_t size = 0;
  if (!stack) {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &stack, &size);
    pthread_attr_destroy(&attributes);
  }
  return size_t(__builtin_frame_address(0)) - size_t(stack) > size;
}
