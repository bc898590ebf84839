// plugins.cpp cannot see a library that is loaded through an old pointer to `dlopen`, nor foresee
// what Python's ctypes will call. But such code must get at least one function from the driver's
// table of symbols, if only cuGetProcAddress, so that table leads here. The driver's code stays as
// it is, and libmekong's own calls, which come from cuGetProcAddress, pass no stub.
#include "runtime/api/driver_guard.h"

#include "runtime/api/api.h"
#include "runtime/devices/gpu/driver.h"
#include "runtime/devices/gpu/loaded_objects.h"
#include "runtime/devices/gpu/outsiders.h"
#include "runtime/devices/interop.h"

#include <array>

namespace {

/// As in the assembly below. The driver of CUDA 13 exports some 640 functions.
constexpr std::size_t stub_count = 2048, stub_bytes = 16;

struct DriverCall {
  const char* name;
  const void* function;
};
std::array<DriverCall, stub_count> calls;

std::atomic<bool> are_all_guarded = false, is_memory_home = false;

CUresult refuse() { return CUDA_ERROR_NOT_SUPPORTED; }

/// Only for when there is an outsider, since memory then stays at home.
bool bring_memory_home(mekong::Engine& engine) {
  if (!is_memory_home && engine.expect_plugin()) is_memory_home = true;
  return is_memory_home;
}

} // namespace

extern "C" {

/// Returns the function that the stub is to jump to.
[[gnu::used, gnu::visibility("hidden")]] const void*
choose_driver_call(unsigned stub, const void* caller) noexcept {
  const auto [name, function] = calls[stub];
  mekong::Engine* const engine = is_memory_home ? nullptr : mekong::api::running_engine();
  if (!engine || !mekong::gpu::is_outsiders_call(name, caller) || bring_memory_home(*engine))
    return function;
  if (static std::atomic_flag has_told; !has_told.test_and_set())
    mekong::log(mekong::Topic::always,
                "{} fails: {}, but the program's memory cannot be brought to one GPU", name,
                mekong::gpu::find_outsider().value_or("other code uses the driver"));
  return reinterpret_cast<const void*>(&refuse);
}

[[gnu::visibility("hidden")]] extern const char driver_stubs[];

} // extern "C"

// A stub knows no signature, so it keeps the stack and every register that can hold an argument.
asm(R"(
  .pushsection .text
  .balign 16
  .globl driver_stubs
  .hidden driver_stubs
driver_stubs:
  .set .Lstub, 0
  .rept 2048
  endbr64
  mov $.Lstub, %r11d
  jmp .Lforward
  .balign 16
  .set .Lstub, .Lstub + 1
  .endr
.Lforward:
  .cfi_startproc
  .irp name, rdi, rsi, rdx, rcx, r8, r9
  push %\name
  .cfi_adjust_cfa_offset 8
  .endr
  sub $72, %rsp
  .cfi_adjust_cfa_offset 72
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  movq %xmm\index, 8*\index(%rsp)
  .endr
  mov %r11d, %edi
  mov 120(%rsp), %rsi
  call choose_driver_call
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  movq 8*\index(%rsp), %xmm\index
  .endr
  add $72, %rsp
  .cfi_adjust_cfa_offset -72
  .irp name, r9, r8, rcx, rdx, rsi, rdi
  pop %\name
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%rax
  .cfi_endproc
  .popsection
)");

void mekong::api::guard_driver() {
  std::size_t wanted = 0;
  const auto stub_for = [&](const char* name, const void* function) -> const void* {
    if (!gpu::may_reach_memory(name)) return function;
    const std::size_t stub = wanted++;
    if (stub >= stub_count) return function;
    calls[stub] = {name, function};
    return driver_stubs + stub * stub_bytes;
  };
  are_all_guarded = gpu::replace_exports(gpu::driver().library, stub_for) && wanted <= stub_count;
  if (!are_all_guarded) log(Topic::reasons, "not all calls of the driver can be watched");
}

bool mekong::api::enter_guarded(Engine& engine, Interop& interop) try {
  return interop.enter();
} catch (const Error& error) {
  if (error.code() != cudaErrorNotSupported || !are_all_guarded || !engine.expect_plugin()) throw;
  return interop.enter();
}
