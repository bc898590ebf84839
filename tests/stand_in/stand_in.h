// A strict stand-in for libcuda.so.1, for tests only; docs/gpus.md lists its variables. It runs
// kernels from their CPU images, as late and in as odd an order as CUDA allows, and ends the
// process at anything that a real driver would only sometimes punish. One lock guards all of it.
#pragma once

#include <cudaTypedefs.h>

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace stand_in {

using Address = std::uintptr_t;

/// Reports a breach of the driver's contract, and ends the process.
[[noreturn]] void violation(const std::string& what);
inline void expect(bool condition, const char* otherwise) {
  if (!condition) violation(otherwise);
}
/// Makes the present call return an error that a correct client must expect.
[[noreturn]] void refuse(CUresult result);

long setting(const char* name, long otherwise);
std::string text_setting(const char* name, const char* otherwise = "");
std::vector<std::string> split(const std::string& list, char separator);
/// Below `bound`, and the same sequence for the same seed.
unsigned random_below(unsigned bound);

struct Gpu {
  int ordinal = 0;
  int index = 0; ///< Among all GPUs, visible or not.
  int architecture = 0;
  std::size_t total_bytes = 0, used_bytes = 0;
  bool is_taken = false; ///< By another process, in exclusive mode.
  int retains = 0;
  std::set<const Gpu*> enabled_peers;
  std::multiset<std::string> resources; ///< What lives in its context, by kind.
  CUresult error = CUDA_SUCCESS;        ///< Sticky.
  std::string printed, fault_message;   ///< Not yet flushed.

  unsigned multiprocessors() const { return architecture >= 90 ? 12 : 8; }
  std::size_t max_shared_bytes() const { return (architecture >= 90 ? 227 : 64) << 10; }
  void acquire(const std::string& kind) { resources.insert(kind); }
  void release(const std::string& kind) { resources.erase(resources.find(kind)); }
  void check_health() const {
    if (error != CUDA_SUCCESS) refuse(error);
  }
  void flush_output();
};

Gpu& gpu_at(int ordinal);
Gpu& gpu_of(CUcontext context);
/// The GPU of this thread's context. Refuses the call if that has failed.
Gpu& current_gpu();
bool can_be_peers(const Gpu& one, const Gpu& other);
void start_gpus();

/// What every call goes through: the lock, injected faults, and some progress of queued work.
CUresult enter(const char* name, const std::function<void()>& body);
/// Counts an event as if it were a call, for tests.
void count(const char* name);
/// Gives up the lock for a moment, for a call that blocks.
void let_others_in();
/// Returns the address.
void* add_entry_point(const char* name, int version, void* address);

template <class Pointer>
struct Provider;

template <class... Parameters>
struct Provider<CUresult (*)(Parameters...)> {
  const char* name;
  int version;

  template <class Body>
  void* operator<<(Body) const {
    static const char* const own_name = name;
    return add_entry_point(name, version, reinterpret_cast<void*>(+[](Parameters... arguments) {
                             return enter(own_name, [&] { Body{}(arguments...); });
                           }));
  }
};

#define SPELLING_OF(name) #name

/// PROVIDE(cuName, version) << [](parameters) { ... }; defines one version of one call. It is also
/// exported, under the name that cuda.h's macros give it, as a jump to that definition.
#define PROVIDE(name, version)                                                                     \
  asm(".pushsection .text; .globl " SPELLING_OF(name) "; .type " SPELLING_OF(                      \
      name) ", @function; " SPELLING_OF(name) ": jmp *address_of_" #name "(%rip); .popsection");   \
  [[gnu::used]] void* provides_##name asm("address_of_" #name) =                                   \
      ::stand_in::Provider<PFN_##name##_v##version> {                                              \
    #name, version                                                                                 \
  }

/// The objects behind one kind of handle.
template <class Handle, class Object>
class Handles {
public:
  explicit Handles(const char* kind) : kind_(kind) {}

  Handle add(Object* object) {
    object->gpu->acquire(kind_);
    live_.insert(object);
    return reinterpret_cast<Handle>(object);
  }
  Object& operator[](Handle handle) const {
    auto* const object = reinterpret_cast<Object*>(handle);
    if (!live_.contains(object)) violation(std::string("this is not a live ") + kind_);
    return *object;
  }
  /// The object itself stays, so that no handle is ever valid twice.
  Object& remove(Handle handle) {
    Object& object = (*this)[handle];
    object.gpu->release(kind_);
    live_.erase(&object);
    removed_.push_back(&object);
    return object;
  }

private:
  const char* kind_;
  std::set<Object*> live_;
  std::vector<Object*> removed_;
};

} // namespace stand_in
