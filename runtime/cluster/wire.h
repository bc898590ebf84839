// Values as bytes. All ranks run one build, so plain data travels as it lies in memory.
#pragma once

#include <memory>
#include <ranges>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace mekong::cluster {

template <class Value>
void encode(std::string& bytes, const Value& value) {
  if constexpr (std::ranges::contiguous_range<Value> &&
                !requires { std::tuple_size<Value>::value; }) {
    static_assert(std::is_trivially_copyable_v<std::ranges::range_value_t<Value>>);
    encode(bytes, std::size_t{value.size()});
    if (!value.empty())
      bytes.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof value[0]);
  } else {
    static_assert(std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value>);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
}

/// Strings, vectors and spans are preceded by their length.
template <class... Values>
std::string encoded(const Values&... values) {
  std::string bytes;
  (encode(bytes, values), ...);
  return bytes;
}

/// A part of a received message, which is consumed from the front.
class Frame {
public:
  Frame(int source, std::shared_ptr<const std::string> message, std::string_view bytes)
      : source_(source), message_(std::move(message)), rest_(bytes) {}

  int source() const { return source_; }
  std::size_t size() const { return rest_.size(); }
  std::string_view rest() const { return rest_; }

  std::string_view take(std::size_t count) {
    if (count > rest_.size()) throw std::out_of_range("a message from another rank is too short");
    const std::string_view front = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return front;
  }

  template <class Value>
  Value read() {
    Value value;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string read_string() { return std::string(take(read<std::size_t>())); }

  template <class Value>
  std::vector<Value> read_vector() {
    std::vector<Value> values(read<std::size_t>());
    for (Value& value : values) value = read<Value>();
    return values;
  }

  bool is_copy = false; ///< Of a frame that has arrived for another parcel.

private:
  int source_;
  std::shared_ptr<const std::string> message_;
  std::string_view rest_;
};

} // namespace mekong::cluster
