// Kernels that can also be run on the host, thread by thread, with their accesses recorded.
#pragma once

#include <array>
#include <set>
#include <vector>

namespace mekc::tests {

struct Triple {
  unsigned x = 0, y = 0, z = 0;
};

struct Thread {
  Triple block_index, thread_index, block_size, grid_size;
};

/// What the host's run finds in `in`, whatever the index.
constexpr int input_at(long long index) { return static_cast<int>((index * 37 % 23 + 23) % 23); }

/// The elements that one thread has stored to, and those that it has loaded before that.
struct History {
  std::set<long long> stored, found;
};

/// Stands in for a pointer to `int`, and notes which elements are used, or how often.
struct Recorder {
  std::set<long long>* elements = nullptr;
  long long* uses = nullptr;
  long long offset = 0;
  int scratch = 0;
  History* history = nullptr; ///< Only `load` and `store` keep it.

  template <class Index>
  int& operator[](Index index) {
    const long long element = offset + static_cast<long long>(index);
    if (elements) elements->insert(element);
    if (uses) ++*uses;
    return scratch = input_at(element);
  }
  template <class Index>
  Recorder operator+(Index index) const {
    return {elements, uses, offset + static_cast<long long>(index)};
  }
};

enum class Precision {
  exact,    ///< The footprints are just what is touched, and the writes are certain.
  tight,    ///< The same, but no write need be certain.
  bounded,  ///< No access falls back to its whole allocation.
  superset, ///< Anything that is safe.
};

struct IndexCase {
  const char* name;
  const void* kernel;
  unsigned grid_rank;
  Precision precision;
  void (*run_thread)(const Thread&, Recorder in, Recorder out, int n, int m, int k);
};

inline std::vector<IndexCase>& index_cases() {
  static std::vector<IndexCase> all;
  return all;
}

inline std::vector<IndexCase>& work_cases() {
  static std::vector<IndexCase> all;
  return all;
}

inline std::vector<IndexCase>& block_cases() {
  static std::vector<IndexCase> all;
  return all;
}

inline std::vector<IndexCase>& scratch_cases() {
  static std::vector<IndexCase> all;
  return all;
}

/// Its last block to finish goes through the results of all.
const void* last_block_kernel();
/// Sums 256 numbers in eight steps, each under its own guard.
const void* unrolled_tree_kernel();
/// Each thread loops as often as an `unsigned short` in memory says, and then up to a sentinel.
const void* short_lengths_kernel();

/// A kernel of matrix_cases.cu, which loads or stores so many lines of so many elements.
struct MatrixCase {
  const void* kernel;
  bool stores;
  int lines, length, element_bytes;
};
std::vector<MatrixCase> matrix_cases();

} // namespace mekc::tests
