#include "runtime/cluster/link.h"

#include "runtime/cluster/command_tree.h"
#include "runtime/cluster/spare_buffers.h"
#include "runtime/support/log.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>

namespace mekong::cluster {
namespace {

using namespace std::chrono_literals;

constexpr auto eager_time = 200us, owner_eager_time = 2000us, linger_time = 50us;
constexpr auto crowded_time = 50ms;
constexpr int sleep_share = 8;
constexpr std::chrono::nanoseconds shortest_sleep = 20us, busy_sleep = 100us, idle_sleep = 1ms,
                                   dozing_sleep = 5ms, standby_sleep = 20ms;

constexpr auto pulse_period = 500ms;
/// Pulses are counted instead of time, so that a pause of the whole job is no fault.
constexpr unsigned max_silent_pulses = 14;
constexpr auto closing_time = 2s;

/// A batch of this size leaves at once.
constexpr std::size_t batch_bytes = 64 << 10;
/// With this much under way, polling sets the pace of the transfer.
constexpr std::size_t streaming_bytes = 256 << 10;
constexpr std::size_t max_bytes_under_way = 16 << 20;

} // namespace

void end_job(const std::string& message, int status) {
  log_line(message);
  std::_Exit(status);
}

Link::Link(std::unique_ptr<Transport> transport)
    : transport_(std::move(transport)), silent_pulses_(size()),
      roster_(
          rank(), size(),
          [this](int rank, std::string_view frame) { append(rank, channel::losses, frame); },
          [this] {
            // A rank that was only stopped for a while must not take the job with it.
            if (expects_losses_) rank() == 0 ? transport_->abort() : void(raise(SIGKILL));
          }) {}

void Link::expect_losses() {
  const std::lock_guard lock(transport_mutex_);
  expects_losses_ = true;
  transport_->tolerate_failures({[this](int rank) { return roster_.is_lost(rank); },
                                 [this](int rank) { roster_.miss(rank); }});
}

bool Link::append(int rank, Parcel parcel, std::string_view frame, unsigned copies) {
  const std::lock_guard lock(outbox_mutex_);
  std::vector<std::string>& batches = outbox_[rank];
  if (batches.empty() || batches.back().size() >= batch_bytes) batches.emplace_back();
  encode(batches.back(), parcel);
  encode(batches.back(), copies);
  encode(batches.back(), frame);
  return batches.back().size() >= batch_bytes;
}

void Link::post(int rank, Parcel parcel, std::string_view frame, unsigned copies) {
  if (append(rank, parcel, frame, copies)) flush();
}

void Link::post_written(int rank, Parcel parcel, std::size_t size, unsigned copies,
                        const std::function<void(char*)>& write) {
  const std::string header = encoded(parcel, copies, size);
  std::string batch = SpareBuffers::of_process().take(header.size() + size);
  write(std::ranges::copy(header, batch.data()).out);
  {
    const std::lock_guard lock(outbox_mutex_);
    outbox_[rank].push_back(std::move(batch));
  }
  flush();
}

void Link::pass_down(int addressee, std::string_view addressed_frame) {
  using namespace command_tree;
  const int first = addressee == everyone ? first_child(rank()) : next_hop(rank(), addressee);
  const int end = first + (addressee == everyone ? children(rank(), size()) : 1);
  for (int child = first; child < end; ++child) {
    append(child, channel::commands, addressed_frame);
    command_bytes_ += addressed_frame.size();
  }
}

void Link::post_command(int rank, std::string_view frame) {
  if (!expects_losses_) return pass_down(rank, encoded(rank).append(frame));
  const bool is_for_all = rank == command_tree::everyone;
  for (int to = is_for_all ? 1 : rank; to < (is_for_all ? size() : rank + 1); ++to) {
    append(to, channel::commands, encoded(to).append(frame));
    command_bytes_ += sizeof to + frame.size();
  }
}

void Link::start_direct(const DirectTransfer& transfer, std::atomic<unsigned>& unfinished) {
  ++unfinished;
  const std::lock_guard lock(transport_mutex_);
  if (closer_ == std::thread::id()) transport_->start(transfer, [&unfinished] { --unfinished; });
  bytes_under_way_ = transport_->bytes_under_way();
}

void Link::send_posted() {
  std::map<int, std::vector<std::string>> posted;
  {
    const std::lock_guard lock(outbox_mutex_);
    posted.swap(outbox_);
  }
  for (auto& [rank, batches] : posted)
    for (std::string& batch : batches) transport_->send(rank, std::move(batch));
  bytes_under_way_ = transport_->bytes_under_way();
}

void Link::flush() {
  {
    const std::lock_guard lock(outbox_mutex_);
    if (outbox_.empty()) return;
  }
  const std::lock_guard lock(transport_mutex_);
  if (closer_ == std::thread::id()) send_posted();
}

void Link::await_room() {
  wait_until([&] { return bytes_under_way_ < max_bytes_under_way; });
}

void Link::accept(Parcel parcel, Frame frame, unsigned copies) {
  for (unsigned copy = 0; copy < copies; ++copy) {
    frame.is_copy = copy > 0;
    inbox_[advanced(parcel, copy)].push_back(frame);
  }
}

void Link::deliver(int source, std::string message) {
  silent_pulses_[source] = 0;
  struct Message {
    std::string bytes;
    ~Message() { SpareBuffers::of_process().give_back(std::move(bytes)); }
  };
  const auto owner = std::make_shared<Message>();
  owner->bytes = std::move(message);
  const std::shared_ptr<const std::string> kept(owner, &owner->bytes);
  const std::lock_guard lock(inbox_mutex_);
  bool wakes = false;
  for (Frame rest(source, kept, *kept); rest.size() > 0;) {
    const auto parcel = rest.read<Parcel>();
    const auto copies = rest.read<unsigned>();
    const std::string_view bytes = rest.take(rest.read<std::size_t>());
    Frame frame(source, kept, bytes);
    const int addressee = parcel == channel::commands ? frame.read<int>() : rank();
    if (addressee != rank()) pass_down(addressee, bytes);
    // This must take effect before any thread can see the commands that follow it.
    if (parcel == channel::losses)
      roster_.hear(frame);
    else if (parcel != channel::pulse &&
             (addressee == rank() || addressee == command_tree::everyone))
      accept(parcel, frame, copies);
    wakes |= parcel == channel::commands || parcel == channel::notices;
  }
  // Those who wait for these may be dozing.
  if (wakes && idle_devices_ == 0) rouse();
}

void Link::progress() {
  send_posted();
  transport_->progress(
      [this](int source, std::string bytes) { deliver(source, std::move(bytes)); });
  collectives_.progress(*transport_, [this](const Collective& collective, std::string bytes) {
    const auto result = std::make_shared<const std::string>(std::move(bytes));
    const std::lock_guard lock(inbox_mutex_);
    accept(collective.parcel, {collective.root, result, *result}, collective.copies);
  });
  // What has arrived may have to be passed on.
  send_posted();
}

void Link::poll() {
  const std::unique_lock lock(transport_mutex_, std::try_to_lock);
  if (lock && closer_ == std::thread::id()) progress();
}

std::optional<Frame> Link::try_take(Parcel parcel) {
  const std::lock_guard lock(inbox_mutex_);
  const auto found = inbox_.find(parcel);
  if (found == inbox_.end()) return std::nullopt;
  Frame frame = std::move(found->second.front());
  found->second.pop_front();
  if (found->second.empty()) inbox_.erase(found);
  return frame;
}

Frame Link::take(Parcel parcel) {
  std::optional<Frame> frame;
  wait_until([&] { return (frame = try_take(parcel)).has_value(); });
  return std::move(*frame);
}

std::optional<Frame> Link::take_data(Parcel parcel, unsigned hops) {
  std::optional<Frame> frame;
  wait_until([&] { return (frame = try_take(parcel)) || roster_.is_interrupted(); }, false, hops);
  return roster_.is_interrupted() ? std::nullopt : frame;
}

/// On a core that has other work, a yield costs a time slice, whereas a sleeper wakes on time.
bool Link::yield_if_cheap(Clock::time_point now) {
  if (now < crowded_until_.load()) return false;
  std::this_thread::yield();
  if (Clock::now() - now > idle_sleep) crowded_until_ = now + crowded_time;
  return true;
}

Link::Clock::duration Link::longest_sleep(bool dozes) const {
  if (bytes_under_way_ + collectives_.bytes_under_way() >= streaming_bytes) return busy_sleep;
  return dozes ? dozing_sleep
               : std::clamp(idle_sleep * crowding_ / sleep_share, idle_sleep, dozing_sleep);
}

void Link::wait_until(const std::function<bool()>& condition, bool may_doze, unsigned hops) {
  if (condition()) return;
  if (closer_ == std::this_thread::get_id())
    end_job("CUDA was called at exit, after the other ranks had left");
  ++waiters_;
  // Where ranks take turns on a core, an answer takes as many times longer, and each poll delays
  // it.
  const auto eager = crowding_ == 1 && !may_doze ? owner_eager_time : eager_time / crowding_;
  const auto hop = shortest_sleep * crowding_;
  const auto earliest = Clock::now() + std::min(hop * (crowding_ == 1 ? 0 : hops), dozing_sleep);
  for (auto start = Clock::now();;) {
    const std::uint64_t rousings = rousings_;
    poll();
    if (condition()) break;
    const auto now = Clock::now();
    const bool dozes = may_doze && idle_devices_ == 0;
    if (!dozes && now - start < eager && yield_if_cheap(now)) continue;
    const auto shortest = std::min(std::max(hop, earliest - now), dozing_sleep);
    const auto longest = std::max(longest_sleep(dozes), shortest);
    const auto sleep = dozes ? longest : std::clamp((now - start) / sleep_share, shortest, longest);
    std::unique_lock lock(sleep_mutex_);
    if (roused_.wait_for(lock, sleep, [&] { return rousings_ != rousings; })) start = Clock::now();
  }
  --waiters_;
}

void Link::count_idle_devices(int change) {
  if (idle_devices_.fetch_add(change) == 0) rouse();
}

void Link::linger() {
  const auto deadline = Clock::now() + linger_time / crowding_;
  while (bytes_under_way_ > 0 && Clock::now() < deadline) poll();
  // Busy devices poll again at their next transfer, which is soon enough for a small message.
  if (bytes_under_way_ < (idle_devices_ == 0 ? streaming_bytes : 1)) return;
  if (waiters_)
    rouse();
  else
    background_roused_.notify_one();
}

void Link::rouse() {
  {
    const std::lock_guard lock(sleep_mutex_);
    ++rousings_;
  }
  roused_.notify_all();
}

void Link::check_pulses(bool watches) {
  const std::lock_guard lock(transport_mutex_);
  if (closer_ != std::thread::id()) return;
  for (int peer = 0; peer < size(); ++peer) {
    if ((peer == 0) == (rank() == 0)) continue;
    append(peer, channel::pulse, {});
    // Rank 0 speaks first, since it can tell which rank is missing.
    if (++silent_pulses_[peer] > max_silent_pulses + (peer == 0) && watches) roster_.miss(peer);
  }
  progress();
}

void Link::start_background(bool watches, unsigned crowding, std::function<void()> chores) {
  crowding_ = crowding;
  // Signals are for the program's own threads.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread([this, watches, chores = std::move(chores)] {
    try {
      for (auto pulse = Clock::now(); closer_ == std::thread::id();) {
        {
          std::unique_lock lock(sleep_mutex_);
          const bool dozes = idle_devices_ == 0 || bytes_under_way_ == 0;
          background_roused_.wait_for(lock, waiters_ ? standby_sleep : longest_sleep(dozes));
        }
        if (!waiters_) poll();
        if (chores) chores();
        if (Clock::now() - pulse < pulse_period) continue;
        pulse = Clock::now();
        check_pulses(watches);
      }
    } catch (const std::bad_alloc&) {
      end_job(text("rank {} has run out of memory", rank()));
    }
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void Link::close() {
  const std::lock_guard lock(transport_mutex_);
  closer_ = std::this_thread::get_id();
  // Some MPIs complain of messages that were never received, such as a last pulse.
  int awaited = rank() == 0 ? size() - 1 - int(roster_.losses()) : 1;
  for (int peer = 0; peer < size(); ++peer)
    if ((peer == 0) != (rank() == 0)) append(peer, channel::farewells, {});
  // After an early exit, some data may be on its way to a rank that no longer listens.
  const auto deadline = Clock::now() + closing_time;
  for (;; std::this_thread::sleep_for(busy_sleep)) {
    progress();
    while (try_take(channel::farewells)) --awaited;
    if ((awaited == 0 && bytes_under_way_ + collectives_.bytes_under_way() == 0) ||
        Clock::now() > deadline)
      break;
  }
  // That would wait for the lost ranks too.
  if (roster_.losses() == 0) transport_->close();
}

} // namespace mekong::cluster
