// An isl context with a budget of work, which keeps compile time bounded and repeatable.
#pragma once

#include <isl/cpp.h>
#include <isl/options.h>

namespace mekc {

/// Must outlive every isl object made in it.
///
/// isl's own limit makes a call fail at any allocation, and its C interface then answers with an
/// error that is easy to take for a truth value. So the budget is checked between calls, and that
/// limit only ends a single call that runs away.
class IslContext {
public:
  explicit IslContext(unsigned long budget) : context_(isl_ctx_alloc()) {
    isl_options_set_on_error(context_, ISL_ON_ERROR_CONTINUE);
    renew(budget);
  }
  IslContext(const IslContext&) = delete;
  IslContext& operator=(const IslContext&) = delete;
  ~IslContext() { isl_ctx_free(context_); }

  isl::ctx get() const { return context_; }

  /// Replaces what is left of the budget.
  void renew(unsigned long budget) {
    isl_ctx_reset_operations(context_);
    allow(budget);
  }
  /// Changes the budget, and keeps what has been spent.
  void allow(unsigned long budget) { isl_ctx_set_max_operations(context_, budget * overdraft); }

  /// Throws `isl::exception` if the budget is spent.
  static void check_budget(isl::ctx context) {
    // isl does not tell its count, but any allocation fails once that is over the limit.
    const unsigned long limit = isl_ctx_get_max_operations(context.get());
    isl_ctx_set_max_operations(context.get(), limit / overdraft);
    isl_val* probe = isl_val_zero(context.get());
    isl_ctx_set_max_operations(context.get(), limit);
    if (!probe) isl::exception::throw_last_error(context);
    isl_val_free(probe);
  }

private:
  static constexpr unsigned long overdraft = 3;

  isl_ctx* context_;
};

} // namespace mekc
