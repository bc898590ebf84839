// Seeded sequences for the tests of Thrust and CUB, which the standard algorithms judge.
#pragma once

#include "../compatibility/check.h"

#include <thrust/device_vector.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

using Numbers = std::vector<int>;
using DeviceNumbers = thrust::device_vector<int>;

inline Numbers random_numbers(int count, int below) {
  static std::mt19937 random(1);
  Numbers numbers(count);
  for (int& number : numbers) number = random() % below;
  return numbers;
}

inline Numbers counting(int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// Ascending keys. Most runs are short, and one spans over a third of them.
inline Numbers runs_of_keys(int count) {
  Numbers keys = random_numbers(count, 5);
  for (int at = 0, key = 0; at < count; ++at)
    keys[at] = key += keys[at] == 0 && (at < count / 5 || at > count / 5 * 3);
  return keys;
}

/// The indices in the order that a stable sort gives them.
template <class Less>
Numbers stable_order(int count, Less less) {
  Numbers order = counting(count);
  std::stable_sort(order.begin(), order.end(), less);
  return order;
}

template <class Item>
std::vector<Item> picked(const std::vector<Item>& items, const Numbers& indices) {
  std::vector<Item> result;
  for (const int at : indices) result.push_back(items[at]);
  return result;
}

template <class Item>
Item* raw(thrust::device_vector<Item>& items) {
  return items.data().get();
}

template <class Item>
bool begins_with(const Item* device, const std::vector<Item>& wanted) {
  std::vector<Item> got(wanted.size());
  CHECK_CUDA(cudaMemcpy(got.data(), device, got.size() * sizeof(Item), cudaMemcpyDefault));
  return got == wanted;
}
