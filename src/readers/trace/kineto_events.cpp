#include "readers/trace/kineto_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <memory_resource>

#include "model/limits.hpp"
#include "model/names.hpp"
#include "readers/trace/kineto_outline.hpp"
#include "support/text.hpp"

namespace rankfold::kineto {

namespace {

/// Nothing for a category that is passed over, such as the copies of ranges on a device's track.
std::optional<Category> category_named(std::string_view name) {
  using enum Category;
  static constexpr auto categories =
      std::to_array<std::pair<std::string_view, Category>>({{"cpu_op", operation},
                                                            {"cuda_runtime", launch},
                                                            {"kernel", kernel},
                                                            {"python_function", frame},
                                                            {"user_annotation", annotation},
                                                            {"cuda_driver", launch},
                                                            {"gpu_memcpy", copy},
                                                            {"gpu_memset", copy},
                                                            {"runtime", launch},
                                                            {"memcpy", copy},
                                                            {"memset", copy},
                                                            {"operator", operation},
                                                            {"collective_comm", annotation},
                                                            {"mtia_ccp_events", kernel}});
  if (name.size() < 6) return std::nullopt;  // Such as the arrows, which are a third of a trace.
  for (const auto& [known, category] : categories) {
    if (equal_ignoring_case(name, known)) return category;
  }
  // Those of xpu, mtia, privateuse1 and whatever comes next.
  return name.ends_with("_runtime") || name.ends_with("_driver") ? std::optional(launch) : std::nullopt;
}

/// Also "2.0", as a tool that rewrites the file may leave it. -1 for anything else.
int64_t whole_number_in(std::string_view text, int64_t most = INT64_MAX / 2) {
  if (text.empty()) return -1;
  if (const auto number = parse_integer(text)) return *number <= most ? std::max<int64_t>(*number, -1) : -1;
  const double real = parse_real(text).value_or(-1);
  return real >= 0 && real <= static_cast<double>(most) && real == std::floor(real)
             ? static_cast<int64_t>(real)
             : -1;
}
int32_t small_number_in(std::string_view text) {
  return static_cast<int32_t>(whole_number_in(text, INT32_MAX));
}

/// The items of a list without inner lists, less their quotes.
std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items = split(between(trimmed(list), "[", "]").value_or(""), ',');
  for (std::string_view& item : items) item = between(trimmed(item), "\"", "\"").value_or(trimmed(item));
  return items;
}

/// The product of the first list in "[[8, 1024], ...]". A single number has no dimensions.
double first_tensor_elements(std::string_view dimensions) {
  const size_t end = dimensions.find(']');
  if (end == std::string_view::npos) return unknown;
  double count = 1;
  const size_t start = dimensions.rfind('[', end) + 1;
  if (start > 1 && trimmed(dimensions.substr(start, end - start)).empty()) return count;
  for (size_t first = start, last = 0; first <= end; first = last + 1) {
    last = std::min(end, dimensions.find(',', first));
    const std::string_view size = trimmed(dimensions.substr(first, last - first));
    const auto whole = parse_integer(size);
    count *= whole ? static_cast<double>(*whole) : parse_real(size).value_or(unknown);
  }
  return count;
}

}  // namespace

/// The members of an event, and those of its `args`, as they are written.
struct Members {
  enum Key : uint8_t { phase, category, name, process, thread, start, duration, arguments, count };
  static constexpr auto entries = std::to_array<JsonKeys::Entry>({{"ph", phase},
                                                                  {"cat", category},
                                                                  {"name", name},
                                                                  {"pid", process},
                                                                  {"tid", thread},
                                                                  {"ts", start},
                                                                  {"dur", duration},
                                                                  {"args", arguments}});
  static constexpr JsonKeys keys{entries};
  std::array<std::string_view, count> texts;
};

struct Arguments {
  enum Key : uint8_t {
    correlation,
    device,
    grid,
    collective,
    in_elements,
    out_elements,
    in_splits,
    out_splits,
    type,
    group,
    group_ranks,
    sequence,
    source,
    destination,
    dimensions,
    input_types,
    inputs,
    autograd_number,
    allocated,
    reserved,
    memory_device,
    memory_kind,
    source_stream,
    event_record,
    rank,
    count
  };
  static constexpr auto entries =
      std::to_array<JsonKeys::Entry>({{"correlation", correlation},
                                      {"device", device},
                                      {"grid", grid},
                                      {"Collective name", collective},
                                      {"In msg nelems", in_elements},
                                      {"Out msg nelems", out_elements},
                                      {"In split size", in_splits},
                                      {"Out split size", out_splits},
                                      {"dtype", type},
                                      {"Process Group Name", group},
                                      {"Process Group Ranks", group_ranks},
                                      {"Seq", sequence},
                                      {"Src Rank", source},
                                      {"Dst Rank", destination},
                                      {"Input Dims", dimensions},
                                      {"Input type", input_types},
                                      {"Concrete Inputs", inputs},
                                      {"Sequence number", autograd_number},
                                      {"Total Allocated", allocated},
                                      {"Total Reserved", reserved},
                                      {"Device Id", memory_device},
                                      {"Device Type", memory_kind},
                                      {"wait_on_stream", source_stream},
                                      {"wait_on_cuda_event_record_corr_id", event_record},
                                      {"rank", rank, /*keeps_case=*/true}});
  static constexpr JsonKeys keys{entries};
  std::array<std::string_view, count> texts;
};

constexpr Arguments no_arguments{};

int64_t nanoseconds_in(std::string_view microseconds) {
  constexpr ptrdiff_t most_digits = 16;
  constexpr uint64_t latest_us = 4'000'000'000'000'000;
  const auto* next = microseconds.begin();
  const auto is_digit = [&] { return next != microseconds.end() && *next >= '0' && *next <= '9'; };
  uint64_t value = 0;
  while (is_digit()) value = 10 * value + (*next++ - '0');
  const bool is_plain =
      next != microseconds.begin() && next - microseconds.begin() <= most_digits && value < latest_us;
  if (next != microseconds.end() && *next == '.') ++next;
  for (int place = 0; place < 3; ++place) value = 10 * value + (is_digit() ? *next++ - '0' : 0);
  if (is_digit() && *next >= '5') ++value;
  while (is_digit()) ++next;
  if (is_plain && next == microseconds.end()) return static_cast<int64_t>(value);
  const double real = parse_real(microseconds).value_or(-1);
  return real >= 0 && real < latest_us ? std::llround(real * 1e3) : -1;
}

std::string group_name_for(std::string_view name, Rank first_member) {
  return group_name_of(fmt::format("{} {}", name, first_member));
}

RankOrder members_in_text(std::string_view text, int64_t size) {
  std::vector<Rank> ranks;
  std::optional<size_t> gap;
  for (const std::string_view item : items_of(text)) {
    if (item == "...") {
      gap = ranks.size();
    } else if (const Rank rank = small_number_in(item); rank >= 0 && rank < limits::world_size) {
      ranks.push_back(rank);
    } else {
      return {};
    }
  }
  if (!gap) return RankOrder(std::move(ranks));
  if (*gap < 2 || ranks[1] <= ranks[0]) return {};
  const int32_t stride = ranks[1] - ranks[0];
  const int64_t count = *gap == ranks.size() ? size : (ranks.back() - ranks[0]) / stride + 1;
  if (count < 2 || count > limits::world_size || ranks[0] + (count - 1) * stride >= limits::world_size ||
      (size != 0 && size != count))
    return {};
  RankSet whole = RankSet::progression(ranks[0], stride, static_cast<int32_t>(count));
  for (size_t index = 0; index < ranks.size(); ++index) {
    const int64_t position = index < *gap ? static_cast<int64_t>(index)
                                          : whole.size() - static_cast<int64_t>(ranks.size() - index);
    if (whole.position_of(ranks[index]) != position) return {};
  }
  return RankOrder(std::move(whole));
}

struct EventReader::Event {
  Span span;  // Without its name, which takes the capture's symbols.
  bool is_span = false;
  double block_count = unknown;
  std::string_view name;
  std::string_view process;
  std::string_view malformed;  // All of it, if it is no object.
  const Arguments* arguments = &no_arguments;

  std::string_view operator[](Arguments::Key key) const { return arguments->texts[key]; }

  void make_span(Category written, const Members& members) {
    is_span = true;
    span.category = written;
    const int64_t duration_ns = nanoseconds_in(members.texts[Members::duration]);
    span.end_ns = duration_ns < 0 ? -1 : span.start_ns + duration_ns;
    const Event& event = *this;
    if (written == Category::kernel || written == Category::copy) {
      span.track.device =
          small_number_in(event[Arguments::device].empty() ? process : event[Arguments::device]);
      span.correlation = whole_number_in(event[Arguments::correlation]);
      block_count = first_tensor_elements(event[Arguments::grid]);
      return;
    }
    // An object's address would make each call a name of its own.
    if (written == Category::frame) name = name.substr(0, name.find(" at 0x"));
    // A host's name can hold any text of the user's, which is no reason to refuse the trace.
    name = name.substr(0, limits::name_bytes / 4);
    if (written == Category::operation &&
        (vocabulary::is_range_among_operators(name) ||
         (equal_ignoring_case(members.texts[Members::category], "operator") &&
          !vocabulary::is_operator_name(name))))
      span.category = Category::annotation;
    if (span.category == Category::launch) span.correlation = whole_number_in(event[Arguments::correlation]);
    if (span.category == Category::operation)
      span.correlation = whole_number_in(event[Arguments::autograd_number]);
  }
};

class EventReader::Batch final : public ElementBatch {
 public:
  explicit Batch(EventReader& reader)
      : reader_(reader),
        wants_sequences_(reader.log_.wants(Stream::autograd_links)),
        wants_shapes_(reader.log_.wants(Stream::counted_calls)) {}

  void read(Json& element) override {
    constexpr size_t usual_count = 512;
    if (events_.size() == 1) events_.reserve(usual_count);
    if (!element.is_object()) return events_.push_back({.malformed = element.source()});
    Members members;
    const Arguments* arguments = &no_arguments;
    element.pick_fields(Members::keys, members.texts.data(), [&](uint8_t key, Json& object) {
      if (key != Members::arguments || !wants_arguments(members)) return;
      arguments = &arguments_.emplace_back();
      object.pick_fields(Arguments::keys, arguments_.back().texts.data(), [](uint8_t, Json&) {});
    });
    const std::optional<Category> category = category_of(members);
    if (!category && is_ignored(members.texts[Members::category])) return;
    const std::string_view process = members.texts[Members::process];
    if (!reader_.only_label.empty() &&
        rank_label(process, arguments->texts[Arguments::rank]) != reader_.only_label)
      return;
    Event& event = events_.emplace_back();
    event.name = members.texts[Members::name];
    event.process = process;
    event.arguments = arguments;
    event.span.start_ns = nanoseconds_in(members.texts[Members::start]);
    event.span.track = {Track::host, thread_of(members)};
    if (category && members.texts[Members::phase] == "X") event.make_span(*category, members);
  }
  void pass_on() override {
    for (const Event& event : events_) reader_.add(event);
  }

 private:
  // Both mostly repeat those of the event before.
  std::optional<Category> category_of(const Members& members) {
    const std::string_view text = members.texts[Members::category];
    if (!short_text::equal(text, last_category_.first)) last_category_ = {text, category_named(text)};
    return last_category_.second;
  }
  uint32_t thread_of(const Members& members) {
    const std::string_view text = members.texts[Members::thread];
    if (!short_text::equal(text, last_thread_.first)) last_thread_ = {text, short_text::hash(text)};
    return last_thread_.second;
  }

  /// Of a category that makes no span.
  static bool is_ignored(std::string_view category) {
    return !category.empty() && !equal_ignoring_case(category, "cpu_instant_event") &&
           !equal_ignoring_case(category, "cuda_sync");
  }

  /// By the members that stand before them.
  [[nodiscard]] bool wants_arguments(const Members& members) {
    const std::optional<Category> category = category_of(members);
    if (!category) return !is_ignored(members.texts[Members::category]);
    const std::string_view name = members.texts[Members::name];
    const bool is_plain_operator = category == Category::operation && name.starts_with("aten::") &&
                                   !wants_sequences_ && name != FlopCounter::embedding &&
                                   !(wants_shapes_ && FlopCounter::can_count(name));
    return !reader_.only_label.empty() || !(category == Category::frame || is_plain_operator);
  }

  EventReader& reader_;
  bool wants_sequences_;
  bool wants_shapes_;
  std::vector<Event> events_;
  std::pmr::monotonic_buffer_resource memory_{size_t{64} << 10};
  std::pmr::deque<Arguments> arguments_{&memory_};
  std::pair<std::string_view, std::optional<Category>> last_category_;
  std::pair<std::string_view, uint32_t> last_thread_{"", short_text::hash("")};
};

std::unique_ptr<ElementBatch> EventReader::make_batch() { return std::make_unique<Batch>(*this); }

void EventReader::add(const Event& event) {
  if (!event.malformed.empty()) return log_.bad.add("an event", event.malformed, "so it is left out");
  if (!sole_label.empty() && !event[Arguments::rank].empty() && event[Arguments::rank] != sole_label &&
      event.is_span && event.span.category == Category::kernel)
    throw InputError(
        "its name and its header give one rank, but its kernels name several; give a merged trace a name "
        "without a rank");
  if (event.name == "[memory]") return add_memory(event);
  if (event.name == "Stream Wait Event" && whole_number_in(event[Arguments::source_stream]) >= 0)
    return log_.add_stream_wait(whole_number_in(event[Arguments::correlation]), event.span.track.id,
                                short_text::hash(event[Arguments::source_stream]),
                                whole_number_in(event[Arguments::event_record]));
  if (!event.is_span) return;
  Span span = event.span;
  span.name = last_name_ = symbols_.intern_after(last_name_, event.name);
  if (!span.track.is_host())
    return event[Arguments::collective].empty() ? log_.add_kernel(span, event.block_count)
                                                : log_.add(span, message_of(event));
  if (span.category == Category::annotation) return add_annotation(span, event);
  span.category == Category::operation ? add_operator(span, event) : log_.add(span);
}

void EventReader::add_memory(const Event& event) {
  const AllocatorState state{event.span.start_ns, whole_number_in(event[Arguments::allocated]),
                             std::max<int64_t>(0, whole_number_in(event[Arguments::reserved])),
                             small_number_in(event[Arguments::memory_kind]) == 0
                                 ? Track::host
                                 : small_number_in(event[Arguments::memory_device]),
                             event.span.track.id};
  if (state.time_ns > 0 && state.allocated_bytes >= 0 && log_.wants(Stream::memory_peaks))
    log_.memory.add(state);
}

void EventReader::add_operator(const Span& span, const Event& event) {
  flops_.add(span, {event[Arguments::dimensions], event[Arguments::input_types], event[Arguments::inputs]},
             symbols_, log_);
  if (!event[Arguments::collective].empty()) {
    // A record of waiting leads to no message, and one of a whole batch names none of its parts.
    const bool is_request = event[Arguments::collective] != "wait" &&
                            event[Arguments::collective] != "init" &&
                            event[Arguments::collective] != "coalesced";
    return is_request ? log_.add(span, message_of(event)) : log_.add(span);
  }
  const bool is_send = event.name == "c10d::send";
  if (!is_send && event.name != "c10d::recv_") return log_.add(span);
  // Its inputs are the tensors, the group, the peer's number in that, and the tag. The group has no name.
  const std::vector<std::string_view> inputs = items_of(event[Arguments::inputs]);
  const ProcessGroup* group = group_of(event);
  const int32_t position = inputs.size() < 4 ? -1 : small_number_in(inputs[2]);
  if (position < 0 || (group == nullptr && !groups_.by_name.empty())) return log_.add(span);
  Message request{.kind = is_send ? MessageKind::send : MessageKind::receive,
                  .tag = small_number_in(inputs[3])};
  request.call = symbols_.intern(vocabulary::call_name(groups_.library, is_send ? "send" : "recv"));
  if (group == nullptr) {
    request.peer = position;
  } else if (position < group->members.size()) {
    request.group = symbols_.intern(group->name);
    set_peer(request, group, group->members.at(position));
  }
  log_.add_posting(span, request);
}

void EventReader::add_annotation(const Span& span, const Event& event) {
  if (process == 0) process = short_text::hash(event.process);
  const auto range = vocabulary::communication_range(event.name);
  if (!range) return log_.add(span);
  Message stated;
  stated.size_bytes = first_tensor_elements(event[Arguments::dimensions]) *
                      vocabulary::element_bytes(
                          event[Arguments::input_types].substr(0, event[Arguments::input_types].find(',')));
  if (const ProcessGroup* group = groups_.by_name.size() == 1 ? group_of(event) : nullptr)
    stated.group = symbols_.intern(group->name);
  log_.add(span, stated);
}

/// An event that names no group can only be in the rank's one group; a send, in its one pipeline.
const ProcessGroup* EventReader::group_of(const Event& event) {
  const auto& declared = groups_.by_name;
  if (event[Arguments::group].empty()) {
    const auto only = declared.size() == 1 ? declared.begin() : declared.find(groups_.pipeline);
    return only != declared.end() && (declared.size() == 1 || event.name.starts_with("c10d::"))
               ? &only->second
               : nullptr;
  }
  if (const auto found = declared.find(event[Arguments::group]); found != declared.end())
    return &found->second;
  const auto [entry, is_new] = undeclared_groups_.try_emplace(std::string(event[Arguments::group]));
  if (is_new) {
    RankOrder members = members_in_text(event[Arguments::group_ranks]);
    entry->second = {members.empty() ? group_name_of(event[Arguments::group])
                                     : group_name_for(event[Arguments::group], members.sorted().at(0)),
                     std::move(members)};
  }
  return &entry->second;
}

void EventReader::set_peer(Message& message, const ProcessGroup* group, std::optional<Rank> peer) const {
  message.peer = peer.value_or(-1);
  if (group == nullptr || !rank_ || !peer) return;
  message.position = group->members.sorted().position_of(*rank_).value_or(-1);
  message.peer_position = group->members.sorted().position_of(*peer).value_or(-1);
}

Message EventReader::message_of(const Event& event) {
  const double in_elements = parse_real(event[Arguments::in_elements]).value_or(unknown);
  const double elements =
      in_elements > 0 ? in_elements : parse_real(event[Arguments::out_elements]).value_or(in_elements);
  const std::string call = vocabulary::call_name(groups_.library, event[Arguments::collective]);
  Message message{.kind = vocabulary::message_kind(call),
                  .call = symbols_.intern(call),
                  .sequence = whole_number_in(event[Arguments::sequence]),
                  .size_bytes = elements * vocabulary::element_bytes(event[Arguments::type])};
  // PyTorch has one name for both, and states no splits where they are equal.
  if (message.kind == MessageKind::uneven_all_to_all && event[Arguments::in_splits] == "[]" &&
      event[Arguments::out_splits] == "[]")
    message.kind = MessageKind::all_to_all;
  const ProcessGroup* group = group_of(event);
  if (group != nullptr) message.group = symbols_.intern(group->name);
  // PyTorch gives the peer's global rank.
  const Rank peer = small_number_in(message.kind == MessageKind::send ? event[Arguments::destination]
                                                                      : event[Arguments::source]);
  if (peer >= 0 && is_point_to_point(message.kind)) set_peer(message, group, peer);
  return message;
}

}  // namespace rankfold::kineto
