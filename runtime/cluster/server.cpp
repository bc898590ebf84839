#include "runtime/cluster/server.h"

#include "runtime/cluster/isolation.h"
#include "runtime/cluster/reporter.h"
#include "runtime/cluster/workload.h"
#include "runtime/devices/discovery.h"

#include <mekong/image_bundle.h>

namespace mekong::cluster {
namespace {

/// A queue, with its own ticket for each of rank 0's.
class ServedQueue {
public:
  explicit ServedQueue(Queue& queue) : queue_(&queue) {}

  Queue& queue() const { return *queue_; }
  std::uint64_t latest() const { return forgotten_ + tickets_.size(); }
  std::uint64_t next_stamp() { return stamps_++; }

  void note_work() { has_unmarked_work_ = true; }
  bool ends_at(std::uint64_t ticket) const { return ticket == latest() && !has_unmarked_work_; }

  void mark() {
    has_unmarked_work_ = false;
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
  std::uint64_t stamps_ = 0;
  bool has_unmarked_work_ = false;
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

class Server {
public:
  Server(Link& link, Payload& payload, Settings settings, Tenancy tenancy)
      : link_(link), payload_(payload), settings_(std::move(settings)),
        tenancy_(std::move(tenancy)), reporter_(link, faults_) {
    link.roster().report_to(faults_);
  }

  void run();

private:
  struct Watch {
    Frontier fence;
    std::function<void()> then;
  };

  void obey(const CommandHeader& header, Frame& frame);
  std::string open(Frame& frame);
  std::string command(DeviceCommand command, std::uint64_t device, Frame& frame);
  std::string command(DeviceCommand command, Device& device, Frame& frame);
  void command(QueueCommand command, std::uint64_t number, Parcel parcel, Frame& frame);
  void transfer_step(QueueCommand command, Queue& queue, Parcel parcel, Frame& frame);
  void merge_step(QueueCommand command, Queue& queue, Parcel parcel, Frame& frame);
  Address map_shared(Device& device, Frame& frame);
  Endpoint read_endpoint(Frame& frame);
  /// Calls `then` on some thread, once the ticket is reached.
  void watch(std::uint64_t queue, std::uint64_t ticket, std::function<void()> then);
  void check_watches();
  void attend_roll_call(Frame& frame);
  void join_collective(QueueCommand command, Parcel parcel, Frame& frame);

  Link& link_;
  Payload& payload_;
  Settings settings_;
  Tenancy tenancy_;
  FaultLatch faults_;
  Reporter reporter_;
  Devices devices_;
  std::vector<ServedQueue> queues_;
  std::optional<TransferAgent> transfer_agent_;
  std::optional<Workload> workload_;
  std::map<Address, std::unique_ptr<ServedModule>> modules_;
  std::vector<Watch> watches_; ///< Of tickets that already had work behind them.
  std::map<cudaTextureObject_t, std::unique_ptr<Texture>> textures_;
  Address ceiling_ = 0; ///< Of mappings, on the rank that isolates.
  bool has_left_ = false;
};

std::string Server::open(Frame& frame) {
  tenancy_.gpus = frame.read_vector<GpuClaim>();
  devices_ = open_devices(settings_, faults_, tenancy_);
  transfer_agent_.emplace(link_, devices_.front().get(), payload_, frame.read_vector<double>());
  workload_.emplace(link_, devices_);
  std::string descriptions;
  for (const auto& device : devices_) {
    queues_.emplace_back(device->compute_queue());
    queues_.emplace_back(device->copy_queue());
    descriptions += encode_description(*device);
  }
  return descriptions;
}

std::string Server::command(DeviceCommand command, std::uint64_t device, Frame& frame) {
  switch (command) {
  case DeviceCommand::answer_probes:
    answer_probes(link_, frame.read<Parcel>());
    return {};
  case DeviceCommand::mapping_top:
    return encoded(enclosure::mapping_top());
  case DeviceCommand::enclose:
    enclosure::fill_above(ceiling_ = frame.read<Address>());
    return {};
  case DeviceCommand::list_gpus:
    return encoded(wanted_gpus(settings_, false));
  case DeviceCommand::open:
    return open(frame);
  case DeviceCommand::roll_call:
    attend_roll_call(frame);
    return {};
  case DeviceCommand::leave:
    has_left_ = true;
    return {};
  case DeviceCommand::reserve:
  case DeviceCommand::load:
  case DeviceCommand::map_shared:
    // The program will hold addresses that these make, and gaps may have opened meanwhile.
    if (ceiling_) enclosure::fill_above(ceiling_);
    [[fallthrough]];
  default:
    return this->command(command, *devices_.at(device), frame);
  }
}

Address Server::map_shared(Device& device, Frame& frame) {
  const auto process = frame.read<int>(), file = frame.read<int>();
  const auto bytes = frame.read<Offset>();
  void* const memory = enclosure::map_shared(process, file, bytes);
  try {
    device.register_host(memory, bytes);
  } catch (const Error&) {
    enclosure::unmap_shared(memory, bytes);
    throw;
  }
  return reinterpret_cast<Address>(memory);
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
  case DeviceCommand::map_shared:
    return encoded(map_shared(device, frame));
  case DeviceCommand::unmap_shared: {
    void* const memory = reinterpret_cast<void*>(frame.read<Address>());
    device.unregister_host(memory);
    enclosure::unmap_shared(memory, frame.read<Offset>());
    return {};
  }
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
  case DeviceCommand::create_texture: {
    std::unique_ptr<Texture> texture = device.create_texture(frame.read<TextureDescription>());
    const cudaTextureObject_t handle = texture->handle();
    textures_[handle] = std::move(texture);
    return encoded(handle);
  }
  case DeviceCommand::refresh_texture:
    textures_.at(frame.read<cudaTextureObject_t>())->refresh();
    return {};
  case DeviceCommand::destroy_texture:
    textures_.erase(frame.read<cudaTextureObject_t>());
    return {};
  default:
    throw std::logic_error("rank 0 sent an unknown command");
  }
}

Endpoint Server::read_endpoint(Frame& frame) {
  return {devices_.at(frame.read<unsigned>()).get(), frame.read<Address>()};
}

void Server::merge_step(QueueCommand command, Queue& queue, Parcel parcel, Frame& frame) {
  const ReceivedChanges received(frame);
  const Changes& changes = received.changes;
  if (command == QueueCommand::fill_identity) return queue.fill_identity(changes);
  if (command == QueueCommand::pack_changes) return queue.pack_changes(changes);
  if (command == QueueCommand::apply_changes)
    return queue.apply_changes(changes, reporter_.merged());
  if (command == QueueCommand::send_changes)
    return transfer_agent_->send_changes(queue, changes, frame.read<int>(), parcel);
  if (command == QueueCommand::contribute)
    return transfer_agent_->contribute(queue, changes, parcel, reporter_.merged());
  if (command == QueueCommand::end_reduction)
    return transfer_agent_->end_reduction(queue, changes, parcel);
  transfer_agent_->receive_changes(queue, changes, parcel, reporter_.merged());
}

void Server::transfer_step(QueueCommand command, Queue& queue, Parcel parcel, Frame& frame) {
  switch (command) {
  case QueueCommand::send:
  case QueueCommand::broadcast:
  case QueueCommand::receive: {
    const Endpoint end = read_endpoint(frame);
    const auto boxes = frame.read_vector<BoxCopy>();
    if (command == QueueCommand::receive)
      return transfer_agent_->receive(queue, end, boxes, parcel);
    if (command == QueueCommand::broadcast) return transfer_agent_->broadcast(queue, end, boxes);
    return transfer_agent_->send(queue, end, boxes, frame.read_vector<Destination>(), parcel);
  }
  case QueueCommand::start_direct: {
    const auto sends = frame.read<bool>();
    const auto base = frame.read<Address>();
    const auto boxes = frame.read_vector<BoxCopy>();
    return transfer_agent_->start_direct(queue, sends, base, boxes, frame.read<int>(), parcel);
  }
  case QueueCommand::finish_direct:
    return transfer_agent_->finish_direct(queue);
  case QueueCommand::end_sends:
    return transfer_agent_->end_sends(queue);
  default:
    return merge_step(command, queue, parcel, frame);
  }
}

void Server::join_collective(QueueCommand command, Parcel parcel, Frame& frame) {
  const auto root = frame.read<int>();
  if (command == QueueCommand::join_reduction) {
    const PatchShape shape{frame.read<MergeRule>(), frame.read<PatchLayout>()};
    return transfer_agent_->join_reduction(root, shape, parcel, frame.read<unsigned>());
  }
  const auto frames = frame.read_vector<Offset>();
  transfer_agent_->join_broadcast(root, frames, parcel, frame.read<unsigned>());
}

void Server::command(QueueCommand command, std::uint64_t number, Parcel parcel, Frame& frame) {
  if (command >= QueueCommand::join_broadcast) return join_collective(command, parcel, frame);
  ServedQueue& served = queues_.at(number);
  Queue& queue = served.queue();
  if (command != QueueCommand::watch) served.note_work();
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
  case QueueCommand::stamp:
    return queue.stamp([this, queue = std::uint32_t(number), stamp = served.next_stamp()](
                           Instant time) { reporter_.add({queue, stamp, time}); });
  case QueueCommand::mark:
    return served.mark();
  case QueueCommand::await_fence: {
    const ServedQueue& other = queues_.at(frame.read<unsigned>());
    return queue.await(other.at(other.latest() - frame.read<std::uint64_t>()));
  }
  case QueueCommand::await_signal:
    return queue.call([this, parcel] { link_.take(parcel); });
  case QueueCommand::watch: {
    const auto ticket = frame.read<std::uint64_t>();
    return watch(number, ticket, [=, this] { reporter_.notify(number, ticket); });
  }
  default:
    return transfer_step(command, queue, parcel, frame);
  }
}

void Server::watch(std::uint64_t queue, std::uint64_t ticket, std::function<void()> then) {
  const ServedQueue& served = queues_.at(queue);
  if (served.ends_at(ticket)) return served.queue().call(std::move(then));
  watches_.push_back({served.at(ticket), std::move(then)});
}

void Server::check_watches() {
  std::erase_if(watches_, [](const Watch& watch) {
    if (!watch.fence.reached()) return false;
    // Only a wait ensures that earlier stamps have come.
    watch.fence.wait();
    watch.then();
    return true;
  });
}

void Server::attend_roll_call(Frame& frame) {
  const auto number = frame.read<std::uint64_t>(), finished = frame.read<std::uint64_t>();
  const std::vector<RemoteFence> fences = read_fences(frame, link_.rank());
  if (fences.empty()) return reporter_.answer(number, finished);
  const auto unreached = std::make_shared<std::atomic<std::size_t>>(fences.size());
  for (const RemoteFence& fence : fences)
    watch(fence.queue, fence.ticket, [=, this] {
      if (--*unreached == 0) reporter_.answer(number, finished);
    });
}

void Server::obey(const CommandHeader& header, Frame& frame) {
  if (header.is_for_queue)
    return command(QueueCommand{header.command}, header.target, header.parcel, frame);
  const DeviceCommand asked{header.command};
  const bool replies = header.parcel != Parcel{};
  std::string reply = encoded(cudaSuccess);
  try {
    reply += command(asked, header.target, frame);
  } catch (const Error& error) {
    if (!replies || asked == DeviceCommand::open) throw;
    reply = encoded(error.code(), std::string_view(error.what()));
  }
  if (!replies) return;
  link_.post(0, header.parcel, reply);
  link_.flush();
}

void Server::run() {
  CommandReader commands;
  while (!has_left_) {
    std::optional<Frame> frame;
    link_.wait_until(
        [&] {
          check_watches();
          reporter_.read_answers();
          reporter_.post_old_stamps();
          return (frame = link_.try_take(channel::commands)).has_value();
        },
        watches_.empty());
    commands.read(*frame, [&](const CommandHeader& header, Frame& rest) { obey(header, rest); });
    if (workload_ && !has_left_) workload_->end_batch();
  }
}

} // namespace

void serve(Link& link, Payload& payload, const Settings& settings, const Tenancy& tenancy) {
  static auto* const server = new Server(link, payload, settings, tenancy);
  server->run();
}

} // namespace mekong::cluster
