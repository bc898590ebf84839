// Clang's headers build intrinsics from these builtins and library functions, some of which do not
// mean what nvcc's do. This comes before those headers, and mekc/intrinsics.h comes after them.
#pragma once

// LLVM has only signed instructions for a scoped minimum or maximum.
#define __nvvm_atom_sys_min_gen_ui(...) __atomic_fetch_min(__VA_ARGS__, __ATOMIC_RELAXED)
#define __nvvm_atom_sys_max_gen_ui(...) __atomic_fetch_max(__VA_ARGS__, __ATOMIC_RELAXED)
#define __nvvm_atom_sys_min_gen_ull(...) __atomic_fetch_min(__VA_ARGS__, __ATOMIC_RELAXED)
#define __nvvm_atom_sys_max_gen_ull(...) __atomic_fetch_max(__VA_ARGS__, __ATOMIC_RELAXED)
#define __nvvm_atom_cta_min_gen_ui __nvvm_atom_min_gen_ui
#define __nvvm_atom_cta_max_gen_ui __nvvm_atom_max_gen_ui
#define __nvvm_atom_cta_min_gen_ull __nvvm_atom_min_gen_ull
#define __nvvm_atom_cta_max_gen_ull __nvvm_atom_max_gen_ull

// --use_fast_math replaces more functions than Clang knows of.
#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__
#define __nv_expf __nv_fast_expf
#define __nv_exp10f __nv_fast_exp10f
#define __nv_log10f __nv_fast_log10f
#define __nv_powf __nv_fast_powf
#define __nv_tanf __nv_fast_tanf
#endif
