#include "runtime/cluster/server.h"

#include "runtime/cluster/protocol.h"

#include <mekong/image_bundle.h>

#include <cstdio>

namespace mekong::cluster {
namespace {

/// A queue, with its own ticket for each of rank 0's.
class ServedQueue {
public:
  explicit ServedQueue(Queue& queue) : queue_(&queue) {}

  Queue& queue() const { return *queue_; }
  std::uint64_t latest() const { return forgotten_ + tickets_.size(); }

  void mark() {
    tickets_.push_back(queue_->mark().ticket);
    if (latest() % batch != 0) return;
    while (tickets_.size() > batch && queue_->reached(tickets_[batch])) {
      tickets_.erase(tickets_.begin(), tickets_.begin() + batch);
      forgotten_ += batch;
    }
  }

  Frontier at(std::uint64_t ticket) const {
    Frontier frontier;
    if (ticket > forgotten_) frontier.add({queue_, tickets_.at(ticket - forgotten_ - 1)});
    return frontier;
  }

private:
  static constexpr std::size_t batch = 256;

  Queue* queue_;
  std::deque<std::uint64_t> tickets_;
  std::uint64_t forgotten_ = 0; ///< These were reached.
};

/// Its code lies as it does in the program, as one bundle.
struct ServedModule {
  ServedModule(Device& device, Frame& frame) {
    const std::string_view fatbin = frame.take(frame.read<std::size_t>());
    const std::string_view cpu_image = frame.take(frame.read<std::size_t>());
    const std::size_t offset = round_up(sizeof(ImageBundle) + fatbin.size(), sizeof(ImageBundle));
    bundle = encoded(ImageBundle{ImageBundle::expected_magic, ImageBundle::current_version,
                                 fatbin.size(), offset, cpu_image.size()});
    bundle.append(fatbin).resize(offset);
    bundle.append(cpu_image);
    const auto bytes = std::as_bytes(std::span(bundle));
    module =
        device.load({bytes.subspan(sizeof(ImageBundle), fatbin.size()), bytes.subspan(offset)});
  }

  std::string bundle;
  std::unique_ptr<Module> module;
};

/// Kernels print to `stdout`, on CPU devices and through the driver alike.
void forward_output(Link& link) {
  const auto write = [](void* cookie, const char* bytes, std::size_t size) -> ssize_t {
    static_cast<Link*>(cookie)->post(0, channel::notices,
                                     encoded(Notice::output, std::string_view(bytes, size)));
    return size;
  };
  FILE* const stream = fopencookie(&link, "w", {.write = write});
  if (!stream) throw std::bad_alloc();
  std::setvbuf(stream, nullptr, _IONBF, 0);
  stdout = stream;
}

class Server {
public:
  Server(Link& link, Payload& payload, OpenDevices open)
      : link_(link), payload_(payload), open_(std::move(open)) {}

  void run();

private:
  struct Watch {
    std::uint64_t queue, ticket;
  };

  void obey(const CommandHeader& header, Frame& frame);
  std::string open();
  std::string command(DeviceCommand command, Device& device, Frame& frame);
  void command(QueueCommand command, std::uint64_t number, Frame& frame);
  void merge_step(QueueCommand command, Queue& queue, Frame& frame);
  Endpoint read_endpoint(Frame& frame);
  void notify(Watch watch);
  void check_watches();

  Link& link_;
  Payload& payload_;
  OpenDevices open_;
  FaultLatch faults_;
  Devices devices_;
  std::vector<ServedQueue> queues_;
  std::optional<Porter> porter_;
  std::map<Address, std::unique_ptr<ServedModule>> modules_;
  std::vector<Watch> watches_; ///< Of tickets that already had work behind them.
  std::mutex notice_mutex_;
  std::atomic<Offset> merged_ = 0;
};

std::string Server::open() {
  devices_ = open_(faults_);
  porter_.emplace(link_, *devices_.front(), payload_);
  std::string descriptions;
  for (const auto& device : devices_) {
    queues_.emplace_back(device->compute_queue());
    queues_.emplace_back(device->copy_queue());
    descriptions += encode_description(*device);
  }
  return descriptions;
}

std::string Server::command(DeviceCommand command, Device& device, Frame& frame) {
  const auto module = [&]() -> Module& { return *modules_.at(frame.read<Address>())->module; };
  const auto function = [&] { return reinterpret_cast<const Function*>(frame.read<Address>()); };
  switch (command) {
  case DeviceCommand::reserve:
    return encoded(device.reserve(frame.read<Offset>()));
  case DeviceCommand::back:
    device.back(frame.read<ByteRange>());
    return {};
  case DeviceCommand::releasable:
    return encoded(device.releasable(frame.read<ByteRange>()));
  case DeviceCommand::release:
    device.release(frame.read<ByteRange>());
    return {};
  case DeviceCommand::allocate_host:
    return encoded(reinterpret_cast<Address>(device.allocate_host(frame.read<Offset>())));
  case DeviceCommand::free_host:
    device.free_host(reinterpret_cast<void*>(frame.read<Address>()));
    return {};
  case DeviceCommand::load: {
    auto served = std::make_unique<ServedModule>(device, frame);
    const auto handle = reinterpret_cast<Address>(served.get());
    modules_[handle] = std::move(served);
    return encoded(handle);
  }
  case DeviceCommand::unload:
    modules_.erase(frame.read<Address>());
    return {};
  case DeviceCommand::function: {
    const Function& found = module().function(frame.read_string());
    return encoded(reinterpret_cast<Address>(&found)) + encode_traits(found.traits());
  }
  case DeviceCommand::variable:
    return encoded(module().variable(frame.read_string()));
  case DeviceCommand::set_attribute: {
    const auto attribute = frame.read<cudaFuncAttribute>();
    function()->set_attribute(attribute, frame.read<int>());
    return {};
  }
  case DeviceCommand::resident_blocks: {
    const auto threads = frame.read<unsigned>();
    return encoded(function()->resident_blocks(threads, frame.read<std::size_t>()));
  }
  case DeviceCommand::set_limit: {
    const auto limit = frame.read<cudaLimit>();
    device.set_limit(limit, frame.read<std::size_t>());
    return {};
  }
  case DeviceCommand::forget_fault:
    faults_.clear();
    return {};
  default:
    throw std::logic_error("rank 0 sent an unknown command");
  }
}

Endpoint Server::read_endpoint(Frame& frame) {
  return {devices_.at(frame.read<unsigned>()).get(), frame.read<Address>()};
}

void Server::merge_step(QueueCommand command, Queue& queue, Frame& frame) {
  const ReceivedChanges received(frame);
  const Changes& changes = received.changes;
  if (command == QueueCommand::fill_identity) return queue.fill_identity(changes);
  if (command == QueueCommand::pack_changes) return queue.pack_changes(changes);
  if (command == QueueCommand::apply_changes) return queue.apply_changes(changes, merged_);
  const auto parcel = frame.read<Parcel>();
  if (command == QueueCommand::send_changes)
    return porter_->send_changes(queue, changes, frame.read<int>(), parcel);
  porter_->receive_changes(queue, changes, parcel, merged_);
}

void Server::command(QueueCommand command, std::uint64_t number, Frame& frame) {
  ServedQueue& served = queues_.at(number);
  Queue& queue = served.queue();
  switch (command) {
  case QueueCommand::launch:
    try {
      queue.launch(ReceivedLaunch(frame).launch);
    } catch (const Error& refusal) {
      faults_.raise(refusal.code(), refusal.what());
    }
    return;
  case QueueCommand::copy: {
    const Endpoint from = read_endpoint(frame), to = read_endpoint(frame);
    return queue.copy(from, to, frame.read_vector<BoxCopy>());
  }
  case QueueCommand::fill: {
    const Endpoint target = read_endpoint(frame);
    const auto value = frame.read<std::uint8_t>();
    return queue.fill(target, value, frame.read_vector<Box>());
  }
  case QueueCommand::send:
  case QueueCommand::receive: {
    const Endpoint end = read_endpoint(frame);
    const auto boxes = frame.read_vector<BoxCopy>();
    const auto parcel = frame.read<Parcel>();
    if (command == QueueCommand::receive) return porter_->receive(queue, end, boxes, parcel);
    return porter_->send(queue, end, boxes, frame.read<int>(), parcel);
  }
  case QueueCommand::end_sends:
    return porter_->end_sends(queue);
  case QueueCommand::mark:
    return served.mark();
  case QueueCommand::await_fence: {
    const ServedQueue& other = queues_.at(frame.read<unsigned>());
    return queue.await(other.at(frame.read<std::uint64_t>()));
  }
  case QueueCommand::await_signal:
    return queue.call([this, signal = frame.read<Parcel>()] { link_.take(signal); });
  case QueueCommand::watch: {
    const Watch watch{number, frame.read<std::uint64_t>()};
    const bool is_last_work = frame.read<bool>();
    if (is_last_work) return queue.call([this, watch] { notify(watch); });
    return watches_.push_back(watch);
  }
  default:
    return merge_step(command, queue, frame);
  }
}

void Server::notify(Watch watch) {
  {
    // A notice must not overtake one that has taken the count of its merges.
    const std::lock_guard lock(notice_mutex_);
    const Reached reached{watch.queue, watch.ticket, merged_.exchange(0), faults_.code()};
    link_.post(0, channel::notices, encoded(Notice::reached, reached));
  }
  link_.flush();
  link_.rouse();
}

void Server::check_watches() {
  std::erase_if(watches_, [&](Watch watch) {
    const bool reached = queues_[watch.queue].at(watch.ticket).reached();
    if (reached) notify(watch);
    return reached;
  });
}

void Server::obey(const CommandHeader& header, Frame& frame) {
  if (header.is_for_queue) return command(QueueCommand{header.command}, header.target, frame);
  const DeviceCommand asked{header.command};
  const bool replies = header.reply != Parcel{};
  std::string reply = encoded(cudaSuccess);
  try {
    reply +=
        asked == DeviceCommand::open ? open() : command(asked, *devices_.at(header.target), frame);
  } catch (const Error& error) {
    if (!replies || asked == DeviceCommand::open) throw;
    reply = encoded(error.code(), std::string_view(error.what()));
  }
  if (!replies) return;
  link_.post(0, header.reply, reply);
  link_.flush();
}

void Server::run() {
  for (;;) {
    std::optional<Frame> frame;
    link_.wait_until([&] {
      check_watches();
      return (frame = link_.try_take(channel::commands)).has_value();
    });
    const auto header = frame->read<CommandHeader>();
    if (!header.is_for_queue && DeviceCommand{header.command} == DeviceCommand::leave) return;
    obey(header, *frame);
  }
}

} // namespace

void serve(Link& link, Payload& payload, const OpenDevices& open) {
  forward_output(link);
  static auto* const server = new Server(link, payload, open);
  server->run();
}

} // namespace mekong::cluster
