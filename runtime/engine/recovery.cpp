#include "runtime/engine/recovery.h"

#include <boost/container_hash/hash.hpp>

namespace mekong {
namespace {

/// The program runs so many times as long as a checkpoint takes, before the next one.
constexpr int work_for_a_checkpoint = 20;
/// No checkpoint is expected to be faster.
constexpr std::chrono::duration<double> min_saving_time{0.05};
constexpr double max_saved_bytes_per_second = 2e9;
/// These bound what the journal takes of the host's memory, of the disk and of the devices.
constexpr std::size_t max_entries = 1 << 20;
constexpr Offset free_upload_bytes = 256 << 20, freed_share = 16;

std::vector<std::string_view> rows_of(const Located& host, const Shape& shape) {
  std::vector<std::string_view> rows;
  for (Offset slice = 0; slice < shape.slices; ++slice)
    for (Offset row = 0; row < shape.rows; ++row)
      rows.emplace_back(
          reinterpret_cast<const char*>(host.allocation->base + host.layout.row_start(row, slice)),
          shape.width);
  return rows;
}

std::size_t digest_of(const Located& host, const Shape& shape) {
  std::size_t digest = 0;
  for (const std::string_view row : rows_of(host, shape))
    boost::hash_combine(digest, std::hash<std::string_view>()(row));
  return digest;
}

Located packed(const Copier& copier, const std::string& bytes, const Shape& shape) {
  return copier.locate({bytes.data(), {0, shape.width, shape.width * shape.rows}}, shape);
}

bool rounds_by_its_cut(const LoadedKernel& kernel) {
  return kernel.traits.is_library_call ||
         std::ranges::any_of(std::span(kernel.model->accesses, kernel.model->access_count),
                             [](const Access& access) {
                               return access.kind == AccessKind::atomic_add &&
                                      access.number == NumberKind::floating;
                             });
}

} // namespace

std::unique_ptr<Recovery> Recovery::open(const Settings& settings, const Parts& parts) {
  Communicator* const communicator = parts.devices.back()->communicator();
  if (!communicator || !communicator->survival()) return nullptr;
  return std::make_unique<Recovery>(settings.checkpoint_folder, *communicator->survival(), parts);
}

Recovery::Recovery(std::string folder, Survival& survival, const Parts& parts)
    : folder_(std::move(folder)), survival_(survival), parts_(parts) {
  try {
    checkpoint_.emplace(folder_, parts_.copier);
  } catch (const std::system_error& failure) {
    survival_.give_up(text("{} (MECHECKPOINTS)", failure.what()));
  }
  survival_.cover();
}

void Recovery::submit_whole(const Submit& submit) {
  do {
    recover();
    try {
      submit();
    } catch (const Error&) {
      // It may have been planned from values that never arrived.
      if (!survival_.is_interrupted()) throw;
    }
  } while (survival_.is_interrupted());
}

void Recovery::launch(LaunchRequest request,
                      const std::function<void(const LaunchRequest&)>& submit) {
  const LoadedKernel& kernel = parts_.program.kernel(request.kernel);
  // Kernels at home may use the driver's heap, of which there is no copy.
  if (!kernel.model || kernel.model->placement == Placement::home || kernel.prints ||
      kernel.may_wait || kernel.uses_surfaces) {
    uncover();
    return submit(request);
  }
  const auto call = std::make_shared<const KernelCall>(request, kernel.traits.parameter_sizes);
  const bool rounds = rounds_by_its_cut(kernel);
  const bool races =
      kernel.model->placement != Placement::split && request.grid != Dimensions{1, 1, 1};
  prepare();
  try {
    request.must_be_contained = checkpoint_.has_value();
    submit_whole([&] { submit(request); });
  } catch (const Uncontained&) {
    uncover();
    submit(call->request);
  }
  if (!checkpoint_) return;
  may_round_otherwise_ |= rounds;
  may_race_ |= races;
  journal_.emplace_back(
      [this, call](Frontier& stream) { parts_.launcher.launch(call->request, stream); });
}

/// Uploads are journalled when they are called, so no queued work may write the host's memory.
void Recovery::submit_on_host(const Frontier& stream, const Submit& submit) const {
  submit();
  if (checkpoint_) stream.wait();
}

void Recovery::fill(const Located& target, std::uint8_t value, const Shape& shape,
                    const Frontier& stream, const Submit& submit) {
  if (!target.allocation->tracker) return submit_on_host(stream, submit);
  prepare();
  submit_whole(submit);
  if (checkpoint_)
    journal_.emplace_back(
        [=, this](Frontier& in) { parts_.copier.fill(target, value, shape, in); });
}

void Recovery::copy(const Located& target, const Located& source, const Shape& shape,
                    const Frontier& stream, const Submit& submit) {
  const bool from_device = source.allocation->tracker != nullptr;
  if (!from_device && !target.allocation->tracker) return submit_on_host(stream, submit);
  prepare();
  if (!checkpoint_) return submit();
  if (!from_device) {
    std::optional<Entry> entry = upload_entry(target, source, shape);
    submit_whole(submit);
    if (entry) journal_.push_back(std::move(*entry));
  } else if (target.allocation->tracker) {
    submit_whole(submit);
    journal_.emplace_back(
        [=, this](Frontier& in) { parts_.copier.copy(target, source, shape, in); });
  } else {
    submit_whole([&] { submit_on_host(stream, submit); });
    note_download(target, source, shape);
  }
}

std::optional<Recovery::Entry> Recovery::upload_entry(const Located& device, const Located& host,
                                                      const Shape& shape) try {
  return [=, this, start = checkpoint_.value().append(rows_of(host, shape))](Frontier& stream) {
    const std::string bytes = checkpoint_.value().read({start, start + shape.bytes()});
    parts_.copier.copy(device, packed(parts_.copier, bytes, shape), shape, stream);
    stream.wait();
  };
} catch (const std::system_error& failure) {
  note_disk_failure(failure);
  return std::nullopt;
}

/// The program has acted on these bytes, so the work that led to them must give them again. Where
/// only their rounding can differ, they are set to what it has seen.
void Recovery::note_download(const Located& host, const Located& device, const Shape& shape) {
  if (may_round_otherwise_ && !may_race_) {
    if (std::optional<Entry> entry = upload_entry(device, host, shape))
      journal_.push_back(std::move(*entry));
    return;
  }
  journal_.emplace_back([=, this, digest = digest_of(host, shape)](Frontier& stream) {
    std::string bytes(shape.bytes(), '\0');
    const Located again = packed(parts_.copier, bytes, shape);
    parts_.copier.copy(again, device, shape, stream);
    stream.wait();
    if (digest_of(again, shape) != digest)
      throw Error(cudaErrorUnknown, "work that is done again gives another result than the one "
                                    "that the program has seen, as the order of atomics may");
  });
}

void Recovery::uncover() {
  if (!checkpoint_) return;
  while (!survival_.uncover()) recover();
  log(Topic::reasons, "some work cannot be done twice, so a lost rank ends the job until the next "
                      "checkpoint");
  checkpoint_.reset();
  forget_journal();
}

bool Recovery::keeps(const SharedAllocation& allocation) {
  if (!checkpoint_ || allocation->kind != MemoryKind::device) return false;
  require(freed_.insert(allocation).second);
  freed_bytes_ += allocation->bounds.payload.size();
  return true;
}

void Recovery::make_room(std::size_t bytes) {
  const AddressSpace& memory = parts_.memory;
  if (!freed_.empty() &&
      std::cmp_greater(bytes, memory.arena().capacity() - memory.device_bytes_in_use()))
    prepare(true);
}

void Recovery::forget_journal() {
  journal_.clear();
  may_round_otherwise_ = may_race_ = false;
  for (const SharedAllocation& allocation : std::exchange(freed_, {}))
    parts_.memory.free(*allocation);
  freed_bytes_ = 0;
}

void Recovery::clear() {
  forget_journal();
  if (checkpoint_) checkpoint_->clear();
  saved_bytes_ = 0;
}

bool Recovery::is_due() const {
  // Work on the direct path may be waiting for the program.
  if (parts_.direct.is_on()) return false;
  const Offset live = parts_.memory.device_bytes_in_use() - freed_bytes_;
  const auto expected = std::max<std::chrono::duration<double>>(
      {saving_time_, min_saving_time,
       std::chrono::duration<double>(static_cast<double>(live) / max_saved_bytes_per_second)});
  return Clock::now() - saved_at_ > work_for_a_checkpoint * expected ||
         journal_.size() > max_entries ||
         freed_bytes_ > parts_.memory.arena().capacity() / freed_share ||
         (checkpoint_ && checkpoint_->size() - saved_bytes_ > live + free_upload_bytes);
}

void Recovery::prepare(bool must_save) {
  try {
    if (must_save || is_due()) save();
    if (checkpoint_ && known_variables_ != parts_.memory.variables_added()) save_new_variables();
  } catch (const std::system_error& failure) {
    note_disk_failure(failure);
  }
}

void Recovery::note_disk_failure(const std::system_error& failure) {
  log(std::exchange(has_told_of_disk_, true) ? Topic::reasons : Topic::always,
      "{}. Until it can, a lost rank ends the job", failure.what());
  uncover();
  saved_at_ = Clock::now();
}

void Recovery::save() {
  std::optional<Checkpoint> next;
  Clock::time_point start;
  submit_whole([&] {
    drain();
    start = Clock::now();
    next.emplace(folder_, parts_.copier);
    for (const auto& [base, allocation] : parts_.memory.all())
      if (allocation->tracker && !allocation->is_retired && !freed_.contains(allocation))
        next->add(allocation);
  });
  checkpoint_.emplace(std::move(next.value()));
  forget_journal();
  survival_.cover();
  known_variables_ = parts_.memory.variables_added();
  saved_bytes_ = checkpoint_->size();
  saved_at_ = Clock::now();
  saving_time_ = saved_at_ - start;
  log(Topic::devices, "a checkpoint of {} bytes is saved", saved_bytes_);
}

/// No work has touched them yet, so they were the same at the checkpoint.
void Recovery::save_new_variables() {
  Checkpoint& checkpoint = checkpoint_.value();
  for (const auto& [base, allocation] : parts_.memory.all())
    if (allocation->kind == MemoryKind::symbol && !checkpoint.has(allocation))
      submit_whole([&] {
        checkpoint.add(allocation);
        if (survival_.is_interrupted()) checkpoint.forget(allocation);
      });
  known_variables_ = parts_.memory.variables_added();
}

void Recovery::drain() const {
  Frontier everything;
  everything.add(parts_.host_queue.mark());
  for (const auto& device : parts_.devices)
    for (const LaneKind kind : lane_kinds) everything.add(device->queue(kind).mark());
  everything.wait();
}

void Recovery::replay() {
  std::vector<Place> remaining;
  for (std::size_t device = 0; device < parts_.devices.size(); ++device)
    if (!parts_.devices[device]->is_lost()) remaining.push_back(device_place(device));
  parts_.program.forget_kernels();
  Checkpoint& checkpoint = checkpoint_.value();
  for (const auto& [base, allocation] : parts_.memory.all())
    if (checkpoint.has(allocation) ||
        (allocation->kind == MemoryKind::device && !allocation->is_retired))
      parts_.memory.erase_contents(allocation);
  checkpoint.restore(remaining);
  Frontier stream;
  for (const Entry& entry : journal_)
    if (!survival_.is_interrupted()) entry(stream);
}

void Recovery::recover() {
  while (survival_.is_interrupted()) {
    // A fault from before the loss stays, and nothing after it counts.
    const cudaError_t fault = parts_.faults.code_for_program();
    require(fault == cudaSuccess, fault);
    const unsigned losses = survival_.losses();
    drain();
    for (const auto& device : parts_.devices) device->forget_fault();
    parts_.faults.clear();
    if (!survival_.resume(losses)) continue;
    try {
      replay();
    } catch (const std::exception& failure) {
      if (!survival_.is_interrupted()) survival_.give_up(failure.what());
    }
  }
}

} // namespace mekong
