// Each argument is a copy of the plugin, which one thread loads, uses and unloads over and over.
#include "../programs/api/common.h"

#include <dlfcn.h>

#include <thread>

void use(const char* path) {
  constexpr int rounds = 8;
  int* const values = device_array();
  for (int round = 0; round < rounds; ++round) {
    void* const plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    if (round == 0) count_from<<<blocks, threads>>>(values, 0);
    const auto increment = reinterpret_cast<int (*)(int*)>(dlsym(plugin, "increment"));
    CHECK(increment(values) == 0);
    CHECK(increment(values) == 1);
    CHECK(dlclose(plugin) == 0);
  }
  CHECK(counts(values, 2 * rounds));
}

int main(int count, char** arguments) {
  std::vector<std::thread> users;
  for (int i = 1; i < count; ++i) users.emplace_back(use, arguments[i]);
  for (std::thread& user : users) user.join();
  puts("PASS");
}
