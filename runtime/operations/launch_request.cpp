#include "runtime/operations/launch_request.h"

#include "runtime/support/error.h"

#include <cstring>

namespace mekong {

std::uintptr_t LaunchRequest::pointer(const Buffer& buffer) const {
  std::uintptr_t value = 0;
  std::memcpy(&value, static_cast<const char*>(arguments[buffer.parameter]) + buffer.offset,
              sizeof value);
  return value;
}

KernelCall::KernelCall(const LaunchRequest& original, std::span<const unsigned> parameter_sizes)
    : request(original) {
  require(request.arguments || parameter_sizes.empty());
  for (std::size_t i = 0; i < parameter_sizes.size(); ++i) {
    auto& value = values.emplace_back(parameter_sizes[i] / sizeof(std::max_align_t) + 1);
    arguments.push_back(std::memcpy(value.data(), request.arguments[i], parameter_sizes[i]));
  }
  request.arguments = arguments.data();
  request.may_retry = false;
}

} // namespace mekong
