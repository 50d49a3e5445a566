#include "readers/otf2/otf2_events.hpp"

#include <fmt/format.h>

#include <bit>
#include <filesystem>

#include "readers/otf2/otf2_reader.hpp"
#include "support/collector.hpp"
#include "support/text.hpp"
#include "trace/mpi_calls.hpp"

namespace rankfold::otf2 {
namespace {

struct Region {
  enum class Role : uint8_t { users, tracers, tracers_end, set_up, other_mpi, message, wait, probe };
  Symbol name = no_symbol;
  Role role = Role::users;
  MessageKind kind = MessageKind::other;
  MpiFunction function = 0;
};

Region region_named(std::string name, Symbols& symbols) {
  using enum Region::Role;
  if (name == "EZTrace finalize") return {no_symbol, tracers_end};
  if (name == "Working" || name.starts_with("EZTrace ")) return {no_symbol, tracers};
  if (!lower_case(name.substr(0, 4)).starts_with("mpi_") || name.size() < 5) return {symbols.intern(name)};
  // Fortran's are "mpi_waitall_".
  name = "MPI_" + lower_case(name.substr(4, name.find_last_not_of("_()") - 3));
  name[4] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[4])));
  // No hotspots of a step.
  if (name.starts_with("MPI_Init") || name.starts_with("MPI_Finalize")) return {symbols.intern(name), set_up};
  if (name.starts_with("MPI_File_")) return {symbols.intern(name), other_mpi};
  const MessageKind kind = vocabulary::message_kind(name);
  const bool moves_nothing = kind == MessageKind::other || name.ends_with("_init") ||
                             name.ends_with("_local") || name.ends_with("_cancelled");
  return {symbols.intern(name),
          name.ends_with("robe")      ? probe
          : moves_nothing             ? other_mpi
          : kind == MessageKind::wait ? wait
                                      : message,
          kind, mpi_function_named(name)};
}

/// PAPI's and perf's names for instructions and floating-point operations.
bool counts_work(std::string_view counter) {
  return counter == "PAPI_TOT_INS" || counter == "PAPI_FP_INS" || counter == "PAPI_FP_OPS" ||
         counter == "PAPI_DP_OPS" || counter == "PAPI_SP_OPS" || counter == "instructions";
}

/// Score-P counts an all-reduce once for each member, or with MPI_IN_PLACE for each of the others, and does
/// not say which. The second reading counts where the first gives no whole size, or only the second a power
/// of two.
double all_reduced_bytes(uint64_t sent_bytes, uint64_t member_count) {
  const bool is_in_place =
      member_count > 2 && sent_bytes % (member_count - 1) == 0 &&
      (sent_bytes % member_count != 0 || std::has_single_bit(sent_bytes / (member_count - 1)));
  return static_cast<double>(sent_bytes) / static_cast<double>(member_count - (is_in_place ? 1 : 0));
}

/// Records of messages lie between the entering and the leaving of their call's region.
class ThreadReader {
 public:
  ThreadReader(const Definitions& definitions, Rank rank, Track track, Symbols& symbols, EventLog& log)
      : definitions_(definitions),
        rank_(rank),
        track_(track),
        symbols_(symbols),
        log_(log),
        world_{symbols.intern(mpi_group_name(world_communicator)), rank} {}

  std::vector<Metric> read(const Reader& reader, uint64_t location) && {
    const Handle<OTF2_EvtReaderCallbacks, OTF2_EvtReaderCallbacks_Delete> callbacks(
        OTF2_EvtReaderCallbacks_New());
    OTF2_EvtReaderCallbacks_SetEnterCallback(callbacks.get(), call<&ThreadReader::enter>);
    OTF2_EvtReaderCallbacks_SetLeaveCallback(callbacks.get(), call<&ThreadReader::leave>);
    OTF2_EvtReaderCallbacks_SetMpiSendCallback(callbacks.get(), call<&ThreadReader::send>);
    OTF2_EvtReaderCallbacks_SetMpiIsendCallback(callbacks.get(), call<&ThreadReader::post_send>);
    OTF2_EvtReaderCallbacks_SetMpiIsendCompleteCallback(callbacks.get(), call<&ThreadReader::complete_send>);
    OTF2_EvtReaderCallbacks_SetMpiRecvCallback(callbacks.get(), call<&ThreadReader::receive>);
    OTF2_EvtReaderCallbacks_SetMpiIrecvRequestCallback(callbacks.get(), call<&ThreadReader::post_receive>);
    OTF2_EvtReaderCallbacks_SetMpiIrecvCallback(callbacks.get(), call<&ThreadReader::complete_receive>);
    OTF2_EvtReaderCallbacks_SetMpiCollectiveEndCallback(callbacks.get(), call<&ThreadReader::collective>);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveRequestCallback(callbacks.get(),
                                                                    call<&ThreadReader::post_collective>);
    OTF2_EvtReaderCallbacks_SetNonBlockingCollectiveCompleteCallback(
        callbacks.get(), call<&ThreadReader::complete_collective>);
    OTF2_EvtReaderCallbacks_SetMetricCallback(callbacks.get(), call<&ThreadReader::sample>);
    OTF2_EvtReader* events = OTF2_Reader_GetEvtReader(reader.handle(), location);
    if (events == nullptr) throw InputError("it cannot be opened");
    Reader::check(OTF2_Reader_RegisterEvtCallbacks(reader.handle(), events, callbacks.get(), this));
    uint64_t count = 0;
    Reader::check(OTF2_Reader_ReadAllLocalEvents(reader.handle(), events, &count));
    Reader::check(OTF2_Reader_CloseEvtReader(reader.handle(), events));
    while (!open_.empty()) leave(0);
    calls_.deliver(log_, symbols_);
    std::vector<Metric> metrics;
    for (auto& [id, counters] : metrics_) append(metrics, std::move(counters));
    return metrics;
  }

 private:
  struct Place {
    Symbol group = no_symbol;
    int32_t position = -1;
    const Definitions::Communicator* communicator = nullptr;
    std::span<const int32_t> peers;
  };

  struct Recorded {
    Message message;
    std::optional<MpiCalls::Request> request;
    bool is_completion = false;
  };

  template <auto method, class... Arguments>
  static OTF2_CallbackCode call(uint64_t /*location*/, uint64_t tick, uint64_t /*position*/, void* state,
                                OTF2_AttributeList* /*attributes*/, Arguments... arguments) {
    constexpr double origin_ns = 1e9;  // Times must be positive, and a corrected clock may begin early.
    auto& self = *static_cast<ThreadReader*>(state);
    const double since_ns = static_cast<double>(static_cast<int64_t>(tick - self.definitions_.first_tick)) *
                            self.definitions_.ns_per_tick;
    self.now_ns_ = static_cast<int64_t>(std::clamp(origin_ns + since_ns, 0.0, 5e18));
    return Reader::guarded(state, method, arguments...);
  }

  void enter(uint32_t id) {
    const auto [region, is_new] = regions_.try_emplace(id);
    if (is_new) {
      const auto name = definitions_.regions.find(id);
      region->second =
          region_named(name == definitions_.regions.end() ? "undefined region" : name->second, symbols_);
    }
    if (first_ns_ == 0) first_ns_ = now_ns_;
    open_.emplace_back(&region->second, now_ns_);
  }

  void leave(uint32_t /*id*/) {
    if (open_.empty()) return;
    const auto [region, start_ns] = open_.back();
    open_.pop_back();
    const Span span{{no_symbol, start_ns, now_ns_},
                    track_.is_host() ? Category::annotation : Category::kernel,
                    region->name,
                    track_};
    if (region->role == Region::Role::users) return log_.add(span);
    if (region->role == Region::Role::tracers) return;
    if (region->role == Region::Role::tracers_end) {
      // EZTrace begins within MPI_Init and ends within MPI_Finalize, and records neither.
      log_.mpi.started_ns = log_.mpi.started_ns.value_or(first_ns_);
      log_.mpi.finished_ns = log_.mpi.finished_ns.value_or(start_ns);
      return;
    }
    log_.mpi.add(region->name, has_users_regions() ? open_.back().first->name : no_symbol, span,
                 std::exchange(sent_bytes_, unknown));
    if (has_users_regions() && is_sound_span(start_ns, now_ns_))
      log_.add_context(
          {span, span.category, region->role == Region::Role::set_up ? no_symbol : region->name, track_});
    add_call(*region, {.kind = region->kind,
                       .waited_in = region->function,
                       .call = region->name,
                       .start_ns = start_ns,
                       .end_ns = now_ns_});
    recorded_.clear();
  }

  /// Only then must MPI's time be taken off that of the region around it.
  [[nodiscard]] bool has_users_regions() const {
    return !open_.empty() && open_.back().first->role == Region::Role::users;
  }

  void add_call(const Region& region, Message call) {
    if (region.role == Region::Role::probe) return calls_.add_probe(call);
    if (region.role == Region::Role::wait) {
      call.group = world_.group;
      calls_.add_wait(call);
    }
    // EZTrace records nothing but the region of MPI_Sendrecv, or of a collective that does not block.
    if (region.role == Region::Role::message && recorded_.empty() &&
        (call.kind == MessageKind::send_receive || !is_point_to_point(call.kind))) {
      if (is_point_to_point(call.kind)) {
        call.group = world_.group;
      } else {
        call.is_bare_kernel = true;
      }
      calls_.add(call,
                 symbols_[call.call].value_or("").starts_with("MPI_I") ? std::optional(0) : std::nullopt);
    }
    for (auto& [stated, request, is_completion] : recorded_) {
      Message posted = call;
      Message* message = is_completion ? calls_.complete(request.value_or(0)) : &posted;
      if (message != nullptr && (!is_completion || stated.group != no_symbol)) describe(*message, stated);
      if (is_completion) continue;
      if (call.kind == MessageKind::send_receive && posted.kind == MessageKind::send)
        posted.end_ns = posted.start_ns;
      calls_.add(posted, request);
    }
  }

  static void describe(Message& message, const Message& stated) {
    if (is_point_to_point(stated.kind)) message.kind = stated.kind;
    std::tie(message.group, message.position, message.peer_position, message.tag) =
        std::tie(stated.group, stated.position, stated.peer_position, stated.tag);
    // A collective's sizes are sums over its members, each in its own way.
    if (is_point_to_point(stated.kind) || message.kind == MessageKind::all_reduce ||
        message.kind == MessageKind::broadcast || message.kind == MessageKind::all_to_all)
      message.size_bytes = stated.size_bytes;
  }

  const Place& place_in(uint32_t id) {
    const auto [place, is_new] = places_.try_emplace(id);
    if (!is_new) return place->second;
    const auto index = definitions_.communicator_indexes.find(id);
    if (index == definitions_.communicator_indexes.end())
      return place->second = {symbols_.intern(mpi_group_name(fmt::format("{} of {}", id, rank_)))};
    const Definitions::Communicator& communicator = definitions_.communicators[index->second];
    const int32_t position = communicator.group.members.position_of(rank_).value_or(-1);
    return place->second = {symbols_.intern(communicator.name), position, &communicator,
                            communicator.peers_of(position)};
  }

  Message transfer(MessageKind kind, uint32_t peer, uint32_t communicator, uint32_t tag,
                   uint64_t size_bytes) {
    const Place& place = place_in(communicator);
    Message message{.kind = kind,
                    .position = place.position,
                    .peer_position = peer < place.peers.size() ? place.peers[peer] : -1,
                    .tag = static_cast<int32_t>(tag),
                    .size_bytes = static_cast<double>(size_bytes)};
    message.group = place.group;
    return message;
  }

  void send(uint32_t receiver, uint32_t communicator, uint32_t tag, uint64_t size_bytes) {
    accumulate(sent_bytes_, static_cast<double>(size_bytes));
    recorded_.push_back({transfer(MessageKind::send, receiver, communicator, tag, size_bytes)});
  }

  void post_send(uint32_t receiver, uint32_t communicator, uint32_t tag, uint64_t size_bytes,
                 uint64_t request) {
    send(receiver, communicator, tag, size_bytes);
    recorded_.back().request = request;
  }

  void receive(uint32_t sender, uint32_t communicator, uint32_t tag, uint64_t size_bytes) {
    recorded_.push_back({transfer(MessageKind::receive, sender, communicator, tag, size_bytes)});
  }

  /// Its communicator is stated only at its completion, which EZTrace does not record.
  void post_receive(uint64_t request) { recorded_.push_back({{.kind = MessageKind::receive}, request}); }

  void complete_send(uint64_t request) { recorded_.push_back({{}, request, true}); }

  void complete_receive(uint32_t sender, uint32_t communicator, uint32_t tag, uint64_t size_bytes,
                        uint64_t request) {
    recorded_.push_back(
        {transfer(MessageKind::receive, sender, communicator, tag, size_bytes), request, true});
  }

  void collective(uint8_t operation, uint32_t communicator, uint32_t /*root*/, uint64_t sent_bytes,
                  uint64_t received_bytes) {
    if (operation >= OTF2_COLLECTIVE_OP_CREATE_HANDLE) return;
    const Place& place = place_in(communicator);
    Message message{.position = place.position, .size_bytes = static_cast<double>(received_bytes)};
    message.group = place.group;
    if (operation == OTF2_COLLECTIVE_OP_ALLREDUCE && definitions_.counts_each_member &&
        place.communicator != nullptr)
      message.size_bytes = all_reduced_bytes(sent_bytes, place.communicator->group.members.size());
    // EZTrace states what goes to one member.
    if (operation == OTF2_COLLECTIVE_OP_ALLTOALL && !definitions_.counts_each_member)
      message.size_bytes *=
          place.communicator != nullptr ? place.communicator->group.members.size() : unknown;
    accumulate(sent_bytes_,
               operation == OTF2_COLLECTIVE_OP_ALLREDUCE || operation == OTF2_COLLECTIVE_OP_ALLTOALL
                   ? message.size_bytes
                   : static_cast<double>(sent_bytes));
    recorded_.push_back({message});
  }

  void post_collective(uint64_t request) { recorded_.push_back({{}, request}); }

  void complete_collective(uint8_t operation, uint32_t communicator, uint32_t root, uint64_t sent_bytes,
                           uint64_t received_bytes, uint64_t request) {
    const size_t count = recorded_.size();
    collective(operation, communicator, root, sent_bytes, received_bytes);
    if (recorded_.size() > count) recorded_.back() = {recorded_.back().message, request, true};
  }

  void sample(uint32_t id, uint8_t count, const OTF2_Type* types, const OTF2_MetricValue* values) {
    const auto [metric, is_new] = metrics_.try_emplace(id);
    if (const auto defined = definitions_.metrics.find(id); is_new && defined != definitions_.metrics.end()) {
      for (const auto& [name, unit] : defined->second) {
        if (!work_counter_ && counts_work(name)) work_counter_ = {id, metric->second.size()};
        metric->second.push_back({symbols_.intern(name), symbols_.intern(unit)});
      }
    }
    for (size_t index = 0; index < count && index < metric->second.size(); ++index) {
      Metric& counter = metric->second[index];
      const double before = counter.last;
      counter.last = types[index] == OTF2_TYPE_DOUBLE  ? values[index].floating_point
                     : types[index] == OTF2_TYPE_INT64 ? static_cast<double>(values[index].signed_int)
                                                       : static_cast<double>(values[index].unsigned_int);
      // A sample comes just before the entering or leaving that it belongs to. Waiting in MPI spins.
      if (work_counter_ == std::pair(id, index) &&
          (open_.empty() || open_.back().first->role <= Region::Role::tracers))
        accumulate(log_.mpi.counted_work, counter.last - before);
      counter.least = std::fmin(counter.least, counter.last);
      counter.most = std::fmax(counter.most, counter.last);
      ++counter.sample_count;
    }
  }

  const Definitions& definitions_;
  Rank rank_;
  Track track_;
  Symbols& symbols_;
  EventLog& log_;
  Place world_;
  int64_t first_ns_ = 0;
  int64_t now_ns_ = 0;
  double sent_bytes_ = unknown;  // In the open call.
  std::optional<std::pair<uint32_t, size_t>> work_counter_;
  std::unordered_map<uint32_t, Region> regions_;
  std::unordered_map<uint32_t, Place> places_;
  std::vector<std::pair<const Region*, int64_t>> open_;
  std::vector<Recorded> recorded_;  // Within the open call.
  MpiCalls calls_;
  std::map<uint32_t, std::vector<Metric>> metrics_;
};

/// They map a thread's own ids to the global ones and correct its clock, which the library then applies.
void read_local_definitions(const Reader& reader, uint64_t location) {
  OTF2_DefReader* definitions = OTF2_Reader_GetDefReader(reader.handle(), location);
  if (definitions == nullptr) throw InputError("it cannot be opened");
  uint64_t count = 0;
  Reader::check(OTF2_Reader_ReadAllLocalDefinitions(reader.handle(), definitions, &count));
  Reader::check(OTF2_Reader_CloseDefReader(reader.handle(), definitions));
}

}  // namespace

std::vector<Metric> read_events(const std::string& anchor_path, const Definitions& definitions, Rank rank,
                                Symbols& symbols, EventLog& log) {
  const Reader reader(anchor_path);
  const std::string_view folder = between(anchor_path, "", ".otf2").value_or("");
  const auto& locations = definitions.ranks[rank].locations;
  if (locations.empty()) throw InputError("the definitions give it no thread");
  for (const auto& location : locations)
    Reader::check(OTF2_Reader_SelectLocation(reader.handle(), location.id));
  Reader::check(OTF2_Reader_OpenDefFiles(reader.handle()));
  Reader::check(OTF2_Reader_OpenEvtFiles(reader.handle()));
  std::vector<Metric> metrics;
  uint32_t thread = 0;
  for (const auto& location : locations) {
    const Track track{location.is_device ? Track::unknown_device : Track::host, thread++};
    if (const std::string path = fmt::format("{}/{}.def", folder, location.id); std::filesystem::exists(path))
      Reader::read_whole(path, [&] { read_local_definitions(reader, location.id); });
    Reader::read_whole(fmt::format("{}/{}.evt", folder, location.id), [&] {
      append(metrics, ThreadReader(definitions, rank, track, symbols, log).read(reader, location.id));
    });
  }
  return metrics;
}

}  // namespace rankfold::otf2
