#include "tests/stand_in/hazards.h"

#include "tests/stand_in/memory.h"

#include <algorithm>
#include <map>

namespace stand_in {
namespace {

struct Record {
  const std::string* name;
  std::size_t stream, position;
  bool writes;
  const Gpu* atomic_on; ///< Null for plain accesses.
  bool allows_peers;
  Accesses::Bytes bytes;
};

auto& history = *new std::map<Address, std::vector<Record>>; ///< By page.
auto& names = *new std::set<std::string>;

bool overlap(const Accesses::Bytes& one, const Accesses::Bytes& other) {
  for (std::size_t i = 0; i < one.size(); ++i)
    if (one[i] & other[i]) return true;
  return false;
}

std::string describe(const Record& record) {
  return *record.name + (record.writes ? " writes" : " reads") + " in stream " +
         std::to_string(record.stream);
}

void add_record(std::vector<Record>& records, const Record& now, const Clock& clock) {
  for (Record& earlier : records) {
    const bool are_atomic = now.atomic_on && now.atomic_on == earlier.atomic_on;
    const bool are_peers = now.allows_peers && now.name == earlier.name;
    if (earlier.position > clock[earlier.stream]) {
      if ((now.writes || earlier.writes) && !are_atomic && !are_peers &&
          overlap(now.bytes, earlier.bytes))
        violation("unordered accesses: " + describe(earlier) + ", and " + describe(now));
    } else if ((now.writes || !earlier.writes) && (!now.atomic_on || are_atomic)) {
      // Whatever conflicts with the earlier access conflicts with this one too.
      for (std::size_t i = 0; i < now.bytes.size(); ++i) earlier.bytes[i] &= ~now.bytes[i];
    }
  }
  std::erase_if(records, [](const Record& record) { return record.bytes == Accesses::Bytes{}; });
  records.push_back(now);
}

} // namespace

void Clock::advance(std::size_t stream) {
  counts_.resize(std::max(counts_.size(), stream + 1));
  ++counts_[stream];
}

void Clock::join(const Clock& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] = std::max(counts_[i], other[i]);
}

bool Clock::covers(const Clock& other) const {
  for (std::size_t i = 0; i < other.counts_.size(); ++i)
    if (other.counts_[i] > (*this)[i]) return false;
  return true;
}

void Accesses::add(Address begin, std::size_t size, bool writes, bool is_atomic) {
  for (const Address end = begin + size; begin < end;) {
    const Address key = begin / page_bytes * 4 + (is_atomic ? 2 : 0) + writes;
    auto& [recent_key, bytes] = recent_[key % recent_.size()];
    if (recent_key != key || !bytes) {
      recent_key = key;
      bytes = &pages_[key];
    }
    const Address count = std::min(64 - begin % 64, end - begin);
    (*bytes)[begin % page_bytes / 64] |= ~std::uint64_t{0} >> (64 - count) << begin % 64;
    begin += count;
  }
}

void Accesses::commit(const std::string& name, const Gpu& gpu, std::size_t stream,
                      const Clock& clock) const {
  const std::string* const kept_name = &*names.insert(name).first;
  for (const auto& [key, bytes] : pages_) resolve_page_fault(key / 4 * page_bytes, gpu, key & 1);
  for (const auto& [key, bytes] : pages_)
    add_record(history[key / 4],
               {kept_name, stream, clock[stream], (key & 1) != 0, key & 2 ? &gpu : nullptr,
                allows_peers_, bytes},
               clock);
}

void forget_accesses(Address begin, Address end) {
  history.erase(history.lower_bound(begin / Accesses::page_bytes),
                history.upper_bound((end - 1) / Accesses::page_bytes));
}

} // namespace stand_in
