// An isl context with a budget of work, which keeps compile time bounded and repeatable.
#pragma once

#include <isl/cpp.h>
#include <isl/options.h>

namespace mekc {

/// Must outlive every isl object made in it. Past the budget, isl calls throw `isl::exception`.
class IslContext {
public:
  explicit IslContext(unsigned long budget) : context_(isl_ctx_alloc()) {
    isl_options_set_on_error(context_, ISL_ON_ERROR_CONTINUE);
    isl_ctx_set_max_operations(context_, budget);
  }
  IslContext(const IslContext&) = delete;
  IslContext& operator=(const IslContext&) = delete;
  ~IslContext() { isl_ctx_free(context_); }

  isl::ctx get() const { return context_; }

private:
  isl_ctx* context_;
};

} // namespace mekc
