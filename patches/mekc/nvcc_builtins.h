// Functions that nvcc's front end knows, or that lie in toolkit headers which Clang skips.
#pragma once

// Clang's lambdas are ordinary ones, wherever they run.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

// Clang only declares these. The tag, which would choose a payload, is ignored.
static __device__ inline double nan(const char*) { return __builtin_nan(""); }
static __device__ inline float nanf(const char*) { return __builtin_nanf(""); }

enum {
  __NV_ATOMIC_RELAXED = __ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME = __ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE = __ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE = __ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL = __ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST = __ATOMIC_SEQ_CST
};
enum {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};

namespace __mekc {
/// LLVM drops the order of a read-modify-write for PTX, so fences stand on both sides of one.
template <int _Order>
struct __fenced {
  __device__ __fenced() {
    if (_Order != __ATOMIC_RELAXED) __threadfence_system();
  }
  __device__ ~__fenced() {
    if (_Order != __ATOMIC_RELAXED) __threadfence_system();
  }
};
} // namespace __mekc

// The last, optional argument of each is a scope. The widest one serves for all.
#define __CUDACC_DEVICE_ATOMIC_BUILTINS__ 1
#define __MEKC_UPDATE(operation, order, ...)                                                       \
  (::__mekc::__fenced<order>(), __atomic_##operation(__VA_ARGS__, __ATOMIC_RELAXED))
#define __nv_atomic_fetch_add(at, value, order, ...) __MEKC_UPDATE(fetch_add, order, at, value)
#define __nv_atomic_fetch_sub(at, value, order, ...) __MEKC_UPDATE(fetch_sub, order, at, value)
#define __nv_atomic_fetch_and(at, value, order, ...) __MEKC_UPDATE(fetch_and, order, at, value)
#define __nv_atomic_fetch_or(at, value, order, ...) __MEKC_UPDATE(fetch_or, order, at, value)
#define __nv_atomic_fetch_xor(at, value, order, ...) __MEKC_UPDATE(fetch_xor, order, at, value)
#define __nv_atomic_fetch_min(at, value, order, ...) __MEKC_UPDATE(fetch_min, order, at, value)
#define __nv_atomic_fetch_max(at, value, order, ...) __MEKC_UPDATE(fetch_max, order, at, value)
#define __nv_atomic_add(...) ((void)__nv_atomic_fetch_add(__VA_ARGS__))
#define __nv_atomic_sub(...) ((void)__nv_atomic_fetch_sub(__VA_ARGS__))
#define __nv_atomic_and(...) ((void)__nv_atomic_fetch_and(__VA_ARGS__))
#define __nv_atomic_or(...) ((void)__nv_atomic_fetch_or(__VA_ARGS__))
#define __nv_atomic_xor(...) ((void)__nv_atomic_fetch_xor(__VA_ARGS__))
#define __nv_atomic_min(...) ((void)__nv_atomic_fetch_min(__VA_ARGS__))
#define __nv_atomic_max(...) ((void)__nv_atomic_fetch_max(__VA_ARGS__))
#define __nv_atomic_exchange_n(at, value, order, ...) __MEKC_UPDATE(exchange_n, order, at, value)
#define __nv_atomic_exchange(at, from, to, order, ...) __MEKC_UPDATE(exchange, order, at, from, to)
#define __nv_atomic_compare_exchange_n(at, expected, desired, weak, success, failure, ...)         \
  __atomic_compare_exchange_n(at, expected, desired, false, success, failure)
#define __nv_atomic_compare_exchange(at, expected, desired, weak, success, failure, ...)           \
  __atomic_compare_exchange(at, expected, desired, false, success, failure)
#define __nv_atomic_load_n(at, order, ...) __atomic_load_n(at, order)
#define __nv_atomic_load(at, to, order, ...) __atomic_load(at, to, order)
#define __nv_atomic_store_n(at, value, order, ...) __atomic_store_n(at, value, order)
#define __nv_atomic_store(at, from, order, ...) __atomic_store(at, from, order)
#define __nv_atomic_thread_fence(order, ...) __atomic_thread_fence(order)
