#include "runtime/cluster/isolation.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>

namespace mekong::cluster {
namespace {

constexpr Offset window_bytes = Offset{8} << 40, probe_bytes = Offset{64} << 30;

Address window = 0;
struct sigaction previous_handler;

void* map_nothing(Address at, Offset bytes, int placement) {
  return mmap(reinterpret_cast<void*>(at), bytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | placement, -1, 0);
}

bool set_aside(Address at, Offset bytes) {
  return map_nothing(at, bytes, MAP_FIXED_NOREPLACE) == reinterpret_cast<void*>(at);
}

bool is_in_window(Address begin, Offset bytes) {
  return begin >= window && begin + bytes <= window + window_bytes;
}

void report_access(int signal, siginfo_t* info, void* context) {
  const bool was_sent = info->si_code <= 0;
  if (!was_sent && is_in_window(reinterpret_cast<Address>(info->si_addr), 1)) {
    char line[200];
    const int size = std::snprintf(line, sizeof line,
                                   "mekong: host code has touched device memory at %p (under "
                                   "MECLUSTER=isolate, __managed__ variables count as such)\n",
                                   info->si_addr);
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line, size);
  }
  if (previous_handler.sa_flags & SA_SIGINFO)
    return previous_handler.sa_sigaction(signal, info, context);
  // A real fault happens again when this returns.
  sigaction(signal, &previous_handler, nullptr);
  if (was_sent) std::raise(signal);
}

[[noreturn]] void throw_system_error(const char* action) {
  throw Error(cudaErrorMemoryAllocation,
              text("MECLUSTER=isolate cannot {}: {}", action, std::strerror(errno)));
}

struct File {
  explicit File(int opened) : number(opened) {}
  File(const File&) = delete;
  ~File() {
    if (number >= 0) close(number);
  }
  int number;
};

} // namespace

Isolation::Isolation(Hub& hub) : hub_(hub) {
  const Address top = std::min(enclosure::mapping_top(),
                               hub.ask(home, DeviceCommand::mapping_top, {}).read<Address>());
  const Address ceiling = round_down(top - probe_bytes, probe_bytes);
  window = ceiling - window_bytes;
  if (!set_aside(window, window_bytes)) throw_system_error("set addresses aside");
  hub.tell(home, DeviceCommand::enclose, encoded(ceiling));
  struct sigaction handler{};
  handler.sa_sigaction = report_access;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &previous_handler);
}

// A GPU's driver may pick addresses by itself.
void Isolation::exclude(Address begin, Offset bytes) {
  if (is_in_window(begin, bytes)) return;
  const Offset page = sysconf(_SC_PAGESIZE);
  const Address first = round_down(begin, page);
  const Offset size = round_up(begin + bytes, page) - first;
  const std::lock_guard lock(mutex_);
  const auto covers = [&](const auto& range) {
    return range.first <= first && first + size <= range.first + range.second;
  };
  if (std::ranges::any_of(excluded_, covers)) return;
  if (!set_aside(first, size)) throw_system_error("keep a device's addresses from the program");
  excluded_[first] = size;
}

void* Isolation::allocate_shared(Offset bytes) {
  const File file(memfd_create("mekong host memory", MFD_CLOEXEC));
  if (file.number < 0 || ftruncate(file.number, bytes) != 0) throw_system_error("share memory");
  const auto address =
      hub_.ask(home, DeviceCommand::map_shared, encoded(getpid(), file.number, bytes))
          .read<Address>();
  exclude(address, bytes);
  void* const memory = mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_FIXED, file.number, 0);
  if (memory == MAP_FAILED) throw_system_error("map shared memory");
  const std::lock_guard lock(mutex_);
  shared_[memory] = bytes;
  return memory;
}

void Isolation::free_shared(void* memory) {
  const std::lock_guard lock(mutex_);
  const Offset bytes = shared_.extract(memory).mapped();
  const auto address = reinterpret_cast<Address>(memory);
  map_nothing(address, bytes, MAP_FIXED);
  hub_.tell(home, DeviceCommand::unmap_shared, encoded(address, bytes));
}

namespace enclosure {

Address mapping_top() {
  void* const probe = map_nothing(0, probe_bytes, 0);
  if (probe == MAP_FAILED) throw_system_error("reserve addresses");
  munmap(probe, probe_bytes);
  return reinterpret_cast<Address>(probe) + probe_bytes;
}

void fill_above(Address ceiling) {
  std::vector<std::pair<Address, Address>> gaps;
  std::ifstream maps("/proc/self/maps");
  Address free_from = ceiling;
  // The gap below the stack is for it to grow into, and gets no mappings.
  for (std::string line; std::getline(maps, line) && !line.ends_with("[stack]");) {
    std::size_t dash = 0;
    const Address begin = std::stoull(line, &dash, 16);
    if (begin > free_from) gaps.emplace_back(free_from, begin);
    free_from = std::max<Address>(free_from, std::stoull(line.substr(dash + 1), nullptr, 16));
  }
  for (const auto& [begin, end] : gaps) set_aside(begin, end - begin);
}

void* map_shared(int process, int file, Offset bytes) {
  const File own(open(text("/proc/{}/fd/{}", process, file).c_str(), O_RDWR | O_CLOEXEC));
  if (own.number < 0) throw_system_error("open rank 0's memory");
  void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, own.number, 0);
  if (memory == MAP_FAILED) throw_system_error("map shared memory");
  return memory;
}

void unmap_shared(void* memory, Offset bytes) { munmap(memory, bytes); }

} // namespace enclosure

} // namespace mekong::cluster
