#include "runtime/insight/documents.h"

#include "runtime/support/log.h"

#include <nlohmann/json.hpp>

#include <ostream>
#include <set>

namespace mekong::insight {
namespace {

constexpr int trace_version = 1;
/// Every slice repeats its names.
constexpr std::size_t max_name_bytes = 160;
constexpr std::size_t max_counted_devices = 64;

std::string head_of(const std::string& name) {
  return name.size() <= max_name_bytes ? name : name.substr(0, max_name_bytes) + "...";
}

std::string tail_of(const std::string& path) {
  return path.size() <= max_name_bytes ? path : "..." + path.substr(path.size() - max_name_bytes);
}

std::string microseconds(std::int64_t nanoseconds) {
  return text("{}.{:03}", nanoseconds / 1000, nanoseconds % 1000);
}

std::string name_of(const Operand& operand) {
  if (!operand.name.empty()) return head_of(operand.name);
  const ArrayRecord& array = *operand.array;
  return array.names.empty() ? text("array {}", array.index) : head_of(array.names.front());
}

/// A slice's category, and what its name starts with.
std::pair<const char*, const char*> words_for(const Work& work) {
  switch (work.step) {
  case Step::plan:
    return {"plan", "plan "};
  case Step::kernel:
    return {"kernel", ""};
  case Step::copy:
    return work.from == work.to ? std::pair("copy", "copy ") : std::pair("transfer", "");
  case Step::fill:
    return {"fill", "fill "};
  case Step::merge:
    return {"merge", "merge "};
  case Step::prepare_merge:
    return {"merge", "prepare to merge "};
  }
  return {};
}

/// What a track shows: a place, the link between two, or the program's own thread.
struct Subject {
  Place from, to;
  bool is_program = false;
  auto operator<=>(const Subject&) const = default;
};

Subject subject_of(const Work& work) {
  // Merges run among their owner's kernels, and may overlap with the transfers of their link.
  return {work.step == Step::copy ? work.from : work.to, work.to, work.step == Step::plan};
}

class TraceWriter {
public:
  TraceWriter(std::ostream& out, const Devices& devices) : out_(out), devices_(devices) {
    out_ << "{\"traceEvents\":[\n";
    for (std::size_t i = 0; i < devices.size(); ++i) track({device_place(i), device_place(i)}, 0);
  }

  void add_counters(const Observer::Times& times) {
    for (std::size_t i = 0; i < std::min(devices_.size(), max_counted_devices); ++i) {
      const Activity& activity = times.devices[i];
      for (std::int64_t at = 0; at * activity.period < times.end; ++at) {
        const std::int64_t busy = activity.kernels[at] + activity.copies[at];
        const std::int64_t length = std::min(activity.period, times.end - at * activity.period);
        emit(text(R"({{"ph":"C","pid":{},"name":"device {} busy","ts":{},"args":{{"%":{}}}}})",
                  process_of(device_place(i)), i, microseconds(at * activity.period),
                  std::min<std::int64_t>(100 * busy / length, 100)));
      }
    }
  }

  /// They come in the order of their beginnings.
  void add(const Slice& slice) {
    // Slices of one thread must not overlap, but a device's queues run side by side.
    std::vector<std::int64_t>& ends = row_ends_[subject_of(*slice.work)];
    const std::size_t row =
        std::ranges::find_if(ends, [&](std::int64_t end) { return end <= slice.begin; }) -
        ends.begin();
    ends.resize(std::max(ends.size(), row + 1));
    ends[row] = slice.end;
    auto [opening, is_new] = openings_.try_emplace({slice.work, row});
    if (is_new) opening->second = opening_of(*slice.work, row);
    emit(text(R"({}{}}},"ts":{},"dur":{}}})", opening->second, slice.amount,
              microseconds(slice.begin), microseconds(slice.end - slice.begin)));
  }

  void finish(const Observer& observer) {
    out_ << "\n],\n\"displayTimeUnit\":\"ns\",\n\"otherData\":"
         << to_text({{"version", trace_version},
                     {"calls", observer.calls()},
                     {"calls_shown", observer.traced_calls()},
                     {"is_cut_short", is_full_}})
         << "}\n";
  }

private:
  /// Process 0 is the kernel's to Perfetto, so ranks count from 1.
  int process_of(Place place) const {
    return 1 + (place == Place::host ? 0 : devices_[device_index(place)]->traits().rank);
  }

  void emit(const std::string& event) {
    constexpr std::size_t frame_bytes = 1024;
    is_full_ |= written_ + event.size() + frame_bytes > max_trace_bytes;
    if (is_full_) return;
    out_ << (written_ > 0 ? ",\n" : "") << event;
    written_ += event.size() + 2;
  }

  void describe(const char* what, int process, std::size_t thread, const Json& arguments) {
    emit(to_text(
        {{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", thread}, {"args", arguments}}));
  }

  /// The thread that stands for one row of a subject. It belongs to the rank of `to`.
  std::size_t track(Subject subject, std::size_t row) {
    const auto [from, to, is_program] = subject;
    // Thread numbers are global, and one that equals its process's is shown as the main thread.
    const std::size_t next = process_of(device_place(devices_.size() - 1)) + 1 + tracks_.size();
    const auto [entry, is_new] = tracks_.try_emplace({subject, row}, next);
    if (!is_new) return entry->second;

    // Perfetto puts a number after each name, so none ends with one.
    std::string name = is_program ? "program" : to_string(to);
    if (row > 0) name += text(", row {} of it", row + 1);
    if (from != to)
      name = text("{} → {} (link)", to_string(from), name);
    else if (to != Place::host)
      name += text(" ({})", devices_[device_index(to)]->traits().label());
    const int process = process_of(to);
    if (processes_.insert(process).second)
      describe("process_name", process, 0, {{"name", text("rank {} (mekc)", process - 1)}});
    describe("thread_name", process, next, {{"name", name}});
    return next;
  }

  /// The text of a slice of this work, up to its amount.
  std::string opening_of(const Work& work, std::size_t row) {
    const auto [category, verb] = words_for(work);
    const std::string cause = head_of(work.cause->name);
    const bool counts_blocks = work.step == Step::plan || work.step == Step::kernel;
    Json arguments = Json::object();
    const bool is_named = work.operand && !work.operand->name.empty();
    if (const SourceLine& where = is_named ? work.operand->pattern.where : work.cause->where;
        !where.file.empty())
      arguments["source"] = text("{}:{}", tail_of(where.file), where.line);
    if (!counts_blocks) arguments["for"] = cause;
    if (work.step == Step::merge) arguments["from"] = to_string(work.from);
    arguments[counts_blocks ? "blocks" : "bytes"] = 0;

    const std::string event =
        to_text({{"ph", "X"},
                 {"pid", process_of(work.to)},
                 {"tid", track(subject_of(work), row)},
                 {"cat", category},
                 {"name", verb + (work.operand ? name_of(*work.operand) : cause)},
                 {"args", arguments}});
    return event.substr(0, event.size() - std::string_view("0}}").size());
  }

  std::ostream& out_;
  const Devices& devices_;
  std::size_t written_ = 0;
  bool is_full_ = false;
  std::set<int> processes_;
  std::map<Subject, std::vector<std::int64_t>> row_ends_;
  std::map<std::pair<Subject, std::size_t>, std::size_t> tracks_;
  std::map<std::pair<const Work*, std::size_t>, std::string> openings_;
};

} // namespace

void write_trace(std::ostream& out, const Observer& observer, const Devices& devices) {
  const Observer::Times times = observer.times();
  TraceWriter writer(out, devices);
  writer.add_counters(times);
  for (const Slice& slice : times.slices) writer.add(slice);
  writer.finish(observer);
}

} // namespace mekong::insight
