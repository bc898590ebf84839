// A vector whose first few elements need no allocation. Most regions have one or two spans, and
// planning makes many of them.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace mekong {

template <class Element, unsigned InlineCount>
class SmallVector {
public:
  SmallVector() noexcept {} // NOLINT(modernize-use-equals-default): that would zero the storage.
  SmallVector(const SmallVector& other) {
    if (other.size_ > 0) *this = other;
  }
  SmallVector(SmallVector&& other) noexcept {
    if (other.size_ > 0) take(other);
  }
  ~SmallVector() {
    if (size_ > 0 || capacity_ != InlineCount) release();
  }

  SmallVector& operator=(const SmallVector& other) {
    if (this == &other) return *this;
    clear();
    // What is copied is often about to grow.
    if (other.size_ > capacity_) reserve(other.size_ + InlineCount);
    for (const Element& element : other) new (data_ + size_++) Element(element);
    return *this;
  }

  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    if (size_ > 0 || capacity_ != InlineCount) release();
    if (other.size_ > 0) take(other);
    return *this;
  }

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  const Element* begin() const { return data_; }
  const Element* end() const { return data_ + size_; }
  const Element& front() const { return data_[0]; }
  const Element& back() const { return data_[size_ - 1]; }
  Element& back() { return data_[size_ - 1]; }

  void push_back(Element&& element) {
    if (size_ == capacity_) reserve(4 * capacity_);
    new (data_ + size_++) Element(std::move(element));
  }
  void pop_back() { std::destroy_at(data_ + --size_); }
  void clear() { std::destroy_n(data_, std::exchange(size_, 0)); }

private:
  Element* inline_data() { return reinterpret_cast<Element*>(storage_); }

  void reserve(unsigned capacity) {
    Element* const data = std::allocator<Element>().allocate(capacity);
    const unsigned size = size_;
    std::uninitialized_move_n(data_, size, data);
    release();
    data_ = data;
    size_ = size;
    capacity_ = capacity;
  }

  void release() {
    clear();
    if (capacity_ == InlineCount) return;
    std::allocator<Element>().deallocate(std::exchange(data_, inline_data()),
                                         std::exchange(capacity_, InlineCount));
  }

  /// Needs this one to be released.
  void take(SmallVector& other) {
    size_ = other.size_;
    if (other.capacity_ == InlineCount) {
      std::uninitialized_move_n(other.data_, size_, data_);
      return other.clear();
    }
    data_ = std::exchange(other.data_, other.inline_data());
    capacity_ = std::exchange(other.capacity_, InlineCount);
    other.size_ = 0;
  }

  alignas(Element) std::byte storage_[InlineCount * sizeof(Element)];
  Element* data_ = inline_data();
  unsigned size_ = 0, capacity_ = InlineCount;
};

} // namespace mekong
