// The exported symbols, and what all calls share.
#include "tests/stand_in/memory.h"
#include "tests/stand_in/streams.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <sstream>
#include <thread>

namespace stand_in {
namespace {

constexpr int violation_status = 70;

struct EntryPoint {
  int version = 0;
  void* address = nullptr;
};

struct Process {
  std::mutex mutex;
  std::map<std::string, EntryPoint> entry_points;
  std::map<std::string, long, std::less<>> calls;
  /// The call, from which of its uses on it fails, and with what.
  std::vector<std::string> injection = split(text_setting("STAND_IN_FAIL"), ':');
  std::mt19937 random{static_cast<unsigned>(setting("STAND_IN_SEED", 0))};
  const char* present_call = "start";
  bool is_initialised = false, has_shut_down = false;
};

thread_local long calls_of_this_thread = 0;

Process& process() {
  static auto* const only = new Process;
  return *only;
}

void inject_fault(std::string_view name, long use) {
  const std::vector<std::string>& injection = process().injection;
  if (injection.size() == 3 && injection[0] == name && use >= std::stol(injection[1]))
    refuse(static_cast<CUresult>(std::stoi(injection[2])));
}

/// A real driver may be gone before the last exit handlers and destructors have run.
void shut_down() {
  const std::lock_guard lock(process().mutex);
  process().has_shut_down = true;
  process().present_call = "exit";
  check_no_memory_is_lost();
  std::ofstream counts(text_setting("STAND_IN_COUNTS"));
  for (const auto& [name, count] : process().calls) counts << name << ' ' << count << '\n';
}

CUresult describe(CUresult result, const char** words) {
  static const std::map<CUresult, const char*>& known = *new std::map<CUresult, const char*>{
      {CUDA_ERROR_INVALID_VALUE, "invalid argument"},
      {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
      {CUDA_ERROR_DEINITIALIZED, "driver shutting down"},
      {CUDA_ERROR_DEVICE_UNAVAILABLE, "CUDA-capable device(s) is/are busy or unavailable"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
      {CUDA_ERROR_ASSERT, "device-side assert triggered"},
      {CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"}};
  *words = known.contains(result) ? known.at(result) : nullptr;
  return *words ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

[[maybe_unused]] void* const provides_descriptions =
    add_entry_point("cuGetErrorString", 6000, reinterpret_cast<void*>(describe));

} // namespace

void violation(const std::string& what) {
  std::fflush(stdout);
  std::fprintf(stderr, "stand-in driver: violation in %s: %s\n", process().present_call,
               what.c_str());
  std::_Exit(violation_status);
}

void refuse(CUresult result) { throw CUresult{result}; }

std::string text_setting(const char* name, const char* otherwise) {
  const char* const value = std::getenv(name);
  return value ? value : otherwise;
}

long setting(const char* name, long otherwise) {
  const std::string value = text_setting(name);
  return value.empty() ? otherwise : std::stol(value);
}

std::vector<std::string> split(const std::string& list, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, separator);) items.push_back(item);
  return items;
}

unsigned random_below(unsigned bound) { return process().random() % bound; }

void* add_entry_point(const char* name, int version, void* address) {
  return process().entry_points.try_emplace(name, version, address).first->second.address;
}

void count(const char* name) { ++process().calls[name]; }

void let_others_in() {
  const char* const call = process().present_call;
  process().mutex.unlock();
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  process().mutex.lock();
  if (process().has_shut_down) refuse(CUDA_ERROR_DEINITIALIZED);
  process().present_call = call;
}

CUresult enter(const char* name, const std::function<void()>& body) try {
  const std::lock_guard lock(process().mutex);
  if (process().has_shut_down) return CUDA_ERROR_DEINITIALIZED;
  process().present_call = name;
  expect(process().is_initialised || name == std::string_view("cuInit"), "cuInit must come first");
  ++calls_of_this_thread;
  inject_fault(name, ++process().calls[name]);
  body();
  make_some_progress();
  return CUDA_SUCCESS;
} catch (const CUresult& result) {
  return result;
}

} // namespace stand_in

using namespace stand_in;

extern "C" {

CUresult cuInit(unsigned flags) {
  return enter("cuInit", [&] {
    expect(flags == 0, "the flags must be 0");
    if (process().is_initialised) return;
    start_gpus();
    process().is_initialised = true;
    std::atexit(shut_down);
  });
}

CUresult cuDriverGetVersion(int* version) {
  *version = setting("STAND_IN_VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char** words) { return describe(result, words); }

CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* status) {
  return enter("cuGetProcAddress", [&] {
    // libmekong pins every call, and asks for no status. Programs take what their toolkit has.
    const bool must_pin = !status;
    expect(!must_pin || flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM,
           "the kind of default stream must be pinned");
    *address = nullptr;
    if (status) *status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    const auto found = process().entry_points.find(name);
    if (found == process().entry_points.end() || text_setting("STAND_IN_MISSING") == name) return;
    if (must_pin ? version != found->second.version : version < found->second.version)
      violation(std::string(name) + " is not pinned to the version whose signature it has here");
    *address = found->second.address;
    if (status) *status = CU_GET_PROC_ADDRESS_SUCCESS;
  });
}

/// How often this thread has called the driver, for tests.
long stand_in_calls_of_this_thread() { return calls_of_this_thread; }

/// How often a call has been made, for tests.
long stand_in_calls(const char* name) {
  const std::lock_guard lock(process().mutex);
  return process().calls[name];
}
}
