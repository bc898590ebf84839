#include "runtime/cpu_image/device_printf.h"

#include <cstdio>
#include <cstring>
#include <string>
#include <string_view>

namespace mekong::cpu {
namespace {

class Formatter {
public:
  explicit Formatter(const std::byte* arguments) : arguments_(arguments) {}

  /// `conversion` runs from the percent sign to the conversion letter.
  void convert(std::string_view conversion) {
    const char letter = conversion.back();
    const auto is_one_of = [&](std::string_view letters) {
      return letters.find(letter) != std::string_view::npos;
    };
    if (letter == '%' || !arguments_ || !is_one_of("diouxXcfFeEgGaAsp")) {
      text += letter == '%' ? "%" : conversion;
      return;
    }
    std::string prefix;
    bool wide = false;
    for (const char character : conversion.substr(0, conversion.size() - 1)) {
      if (character == '*') {
        const int number = next<int>();
        if (number < 0 && prefix.back() == '.') {
          prefix.pop_back(); // A negative precision counts as none.
        } else {
          prefix += std::to_string(number);
        }
      } else if (std::strchr("lLjzt", character)) {
        wide = true;
      } else {
        prefix += character;
      }
    }
    if (is_one_of("fFeEgGaA")) {
      append(prefix + letter, next<double>());
    } else if (is_one_of("sp")) {
      append(prefix + letter, next<const void*>());
    } else if (wide && letter != 'c') {
      append(prefix + "ll" + letter, next<long long>());
    } else {
      append(prefix + letter, next<int>());
    }
  }

  std::string text;
  int arguments_used = 0;

private:
  template <class Value>
  Value next() {
    Value value;
    offset_ = (offset_ + sizeof value - 1) / sizeof value * sizeof value;
    std::memcpy(&value, arguments_ + offset_, sizeof value);
    offset_ += sizeof value;
    ++arguments_used;
    return value;
  }

  template <class Value>
  void append(const std::string& conversion, Value value) {
    const int length = std::snprintf(nullptr, 0, conversion.c_str(), value);
    if (length <= 0) return;
    const std::size_t start = text.size();
    text.resize(start + length);
    std::snprintf(&text[start], length + 1, conversion.c_str(), value);
  }

  const std::byte* arguments_;
  std::size_t offset_ = 0;
};

} // namespace

int device_printf(const char* format, const std::byte* arguments) {
  if (!format) return -1;
  Formatter formatter(arguments);
  std::string_view rest = format;
  while (true) {
    const std::size_t start = rest.find('%');
    const std::size_t letter = start == std::string_view::npos
                                   ? start
                                   : rest.find_first_not_of("#0123456789-+ .*hlLjzt", start + 1);
    if (letter == std::string_view::npos) break;
    formatter.text += rest.substr(0, start);
    formatter.convert(rest.substr(start, letter + 1 - start));
    rest.remove_prefix(letter + 1);
  }
  formatter.text += rest;
  std::fwrite(formatter.text.data(), 1, formatter.text.size(), stdout);
  return formatter.arguments_used;
}

} // namespace mekong::cpu
