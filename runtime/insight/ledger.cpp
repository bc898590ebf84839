#include "runtime/insight/ledger.h"

#include <algorithm>

namespace mekong::insight {
namespace {

/// Further allocations share a record for each size, and after as many sizes, the last record.
constexpr std::size_t max_single_arrays = 256, max_sizes = 256;
constexpr std::size_t max_operands = 4096;
/// Beyond it, work is still told apart by cause and places, but no longer by array.
constexpr std::size_t max_works = 16384;

} // namespace

Cause& Ledger::add_kernel(const std::string& name, const KernelModel* model) {
  Cause& cause = causes_.emplace_back(name, true);
  if (model && model->file) cause.where = {model->file, model->line};
  return cause;
}

Cause& Ledger::cause(std::string_view name) {
  if (const auto found = causes_by_name_.find(name); found != causes_by_name_.end())
    return *found->second;
  Cause& cause = causes_.emplace_back(std::string(name));
  causes_by_name_.emplace(name, &cause);
  return cause;
}

ArrayRecord& Ledger::add_array(Offset bytes) {
  ArrayRecord* array = nullptr;
  if (const auto found = arrays_by_size_.find(bytes); found != arrays_by_size_.end()) {
    array = found->second;
  } else if (arrays_.size() > max_single_arrays + max_sizes) {
    array = &arrays_.back();
  } else {
    array = &arrays_.emplace_back(ArrayRecord{arrays_.size()});
    if (array->index >= max_single_arrays) arrays_by_size_.emplace(bytes, array);
  }
  array->bytes = std::max(array->bytes, bytes);
  ++array->allocations;
  return *array;
}

Operand* Ledger::operand(const Cause& cause, const ArrayRecord& array, unsigned buffer) {
  const std::tuple key(&cause, &array, buffer);
  if (const auto found = operand_index_.find(key); found != operand_index_.end())
    return found->second;
  if (operands_.size() == max_operands) return nullptr;
  return operand_index_[key] = &operands_.emplace_back(Operand{&cause, &array});
}

Work& Ledger::work(Step step, Cause& cause, const Operand* operand, Place from, Place to) {
  const std::tuple key(operand, &cause, step, from, to);
  if (const auto found = work_index_.find(key); found != work_index_.end()) return *found->second;
  if (operand && works_.size() >= max_works) return work(step, cause, nullptr, from, to);
  return *(work_index_[key] = &works_.emplace_back(step, &cause, operand, from, to));
}

} // namespace mekong::insight
