// Finds code in this process that can reach device memory without libmekong. Such code needs every
// byte to be current at the address that the program knows, which only a single GPU can offer.
#pragma once

#include <optional>
#include <string>

namespace mekong::gpu {

/// Says who that is and why, as in "libnccl.so.2 has no wrappers". Once there is an answer, it
/// stays. Only new libraries are examined, so it is cheap enough for every call. Needs the driver.
std::optional<std::string> find_outsider();

/// Whether this names a call of the driver that may touch memory, start work, or wait for it.
bool may_reach_memory(const std::string& call);

/// Whether the code at `caller` makes such a call for an outsider, and not for libmekong. If that
/// code had not shown itself before, `find_outsider` names it from now on.
bool is_outsiders_call(const char* call, const void* caller);

/// Whether this lies in neither libmekong, the driver, nor one of CUDA's libraries.
bool is_programs_code(const void* address);

/// Excuses MPI, and whatever has been loaded since the process started. For when libmekong has
/// opened MPI for itself, and so knows all that it does.
void excuse_new_libraries();

/// Excuses the executable and its libraries. For a tool that only asks which devices a program
/// would get.
void excuse_program();

} // namespace mekong::gpu
