#include "readers/trace/kineto_events.hpp"

#include <algorithm>
#include <array>

#include "model/names.hpp"
#include "support/text.hpp"

namespace rankfold::kineto {

enum class Category : uint8_t { unseen, other, kernel, copy, launch, annotation, old_operator };

namespace {

Category category_named(std::string_view name) {
  using enum Category;
  constexpr std::array<std::pair<std::string_view, Category>, 13> categories{{{"cpu_op", other},
                                                                              {"cuda_runtime", launch},
                                                                              {"kernel", kernel},
                                                                              {"cuda_driver", launch},
                                                                              {"runtime", launch},
                                                                              {"gpu_memcpy", copy},
                                                                              {"gpu_memset", copy},
                                                                              {"memcpy", copy},
                                                                              {"memset", copy},
                                                                              {"user_annotation", annotation},
                                                                              {"operator", old_operator},
                                                                              {"mtia_ccp_events", kernel},
                                                                              {"mtia_runtime", launch}}};
  for (const auto& [known, category] : categories) {
    if (equal_ignoring_case(name, known)) return category;
  }
  return other;
}

/// Of PyTorch's names for types, and of C's.
double element_bytes(std::string_view type) {
  constexpr std::array<std::pair<std::string_view, double>, 14> sizes{{{"complexdouble", 16},
                                                                       {"complex<double", 16},
                                                                       {"complex", 8},
                                                                       {"float8", 1},
                                                                       {"bfloat16", 2},
                                                                       {"half", 2},
                                                                       {"short", 2},
                                                                       {"float", 4},
                                                                       {"double", 8},
                                                                       {"long", 8},
                                                                       {"char", 1},
                                                                       {"byte", 1},
                                                                       {"bool", 1},
                                                                       {"int", 4}}};
  const std::string name = lower_case(type);
  for (const auto& [word, size] : sizes) {
    if (name.find(word) != std::string::npos) return size;
  }
  return unknown;
}

/// The product of the first list in "[[8, 1024], ...]".
double first_tensor_elements(std::string_view dimensions) {
  const size_t end = dimensions.find(']');
  if (end == std::string_view::npos) return unknown;
  double count = 1;
  const size_t start = dimensions.rfind('[', end) + 1;
  for (const std::string_view size : split(dimensions.substr(start, end - start), ','))
    count *= parse_real(size).value_or(unknown);
  return count;
}

/// Exactly, since a double holds microseconds since 1970 only to a quarter. Negative if it is no time.
int64_t nanoseconds_in(std::string_view microseconds) {
  constexpr size_t most_digits = 16;
  constexpr int64_t latest_us = 4'000'000'000'000'000;
  const size_t point = std::min(microseconds.find('.'), microseconds.size());
  const std::string_view fraction = microseconds.substr(std::min(point + 1, microseconds.size()));
  if (point > most_digits || !all_digits(microseconds.substr(0, point)) ||
      (!fraction.empty() && !all_digits(fraction))) {
    const double value = parse_real(microseconds).value_or(-1);
    return value >= 0 && value < latest_us ? std::llround(value * 1e3) : -1;
  }
  int64_t value = 0;
  for (const char digit : microseconds.substr(0, point)) value = value * 10 + (digit - '0');
  if (value >= latest_us) return -1;
  for (size_t place = 0; place < 3; ++place)
    value = value * 10 + (place < fraction.size() ? fraction[place] - '0' : 0);
  return value + (fraction.size() > 3 && fraction[3] >= '5' ? 1 : 0);
}

}  // namespace

/// Its members as they are written, and in whatever order.
struct EventReader::Event {
  Category category = Category::unseen;
  std::string_view phase, name, process, thread, start, duration;
  std::string_view correlation, device, collective, in_elements, out_elements, type, group, destination,
      dimensions;

  void read_member(std::string_view key, Json& value) {
    if (category == Category::other) return value.skip();
    constexpr std::array<std::pair<std::string_view, std::string_view Event::*>, 6> members{
        {{"ph", &Event::phase},
         {"name", &Event::name},
         {"pid", &Event::process},
         {"tid", &Event::thread},
         {"ts", &Event::start},
         {"dur", &Event::duration}}};
    for (const auto& [known, member] : members) {
      if (equal_ignoring_case(key, known)) return void(this->*member = value.text());
    }
    if (equal_ignoring_case(key, "cat")) category = category_named(value.text());
    if (equal_ignoring_case(key, "args") && value.is_object()) {
      value.for_each_field([&](std::string_view inner_key, Json& inner) { read_argument(inner_key, inner); });
    }
  }

  void read_argument(std::string_view key, Json& value) {
    constexpr std::array<std::pair<std::string_view, std::string_view Event::*>, 10> arguments{
        {{"correlation", &Event::correlation},
         {"device", &Event::device},
         {"Collective name", &Event::collective},
         {"In msg nelems", &Event::in_elements},
         {"Out msg nelems", &Event::out_elements},
         {"dtype", &Event::type},
         {"Process Group Name", &Event::group},
         {"Dst Rank", &Event::destination},
         {"Input Dims", &Event::dimensions},
         {"Input type", &Event::type}}};
    for (const auto& [known, member] : arguments) {
      if (equal_ignoring_case(key, known)) return void(this->*member = value.text());
    }
    value.skip();
  }
};

void EventReader::read(Json& element) {
  if (!element.is_object()) return trace_.bad.add("an event", element.source(), "so it is left out");
  Event event;
  element.for_each_field([&](std::string_view key, Json& value) { event.read_member(key, value); });
  if (event.category <= Category::other || event.phase != "X") return;
  const int64_t start_ns = nanoseconds_in(event.start);
  const int64_t duration_ns = nanoseconds_in(event.duration);
  const int64_t end_ns = duration_ns < 0 ? -1 : start_ns + duration_ns;
  if (event.category == Category::launch) {
    if (const auto id = parse_integer(event.correlation))
      trace_.add_launch(*id, short_text::hash(event.thread), start_ns);
  } else if (event.category == Category::kernel || event.category == Category::copy) {
    add_device_work(event, start_ns, end_ns);
  } else if (event.category == Category::annotation || !event.name.starts_with("aten::")) {
    add_annotation(event, start_ns, end_ns);
  }
}

void EventReader::add_device_work(const Event& event, int64_t start_ns, int64_t end_ns) {
  const int64_t device = parse_integer(event.device.empty() ? event.process : event.device).value_or(-1);
  TraceEvent work{start_ns, end_ns, parse_integer(event.correlation).value_or(-1),
                  symbols_.intern(event.name),
                  device >= 0 && device <= INT32_MAX ? static_cast<int32_t>(device) : -1};
  if (event.category == Category::copy) return trace_.add_copy(work);
  if (!event.collective.empty()) {
    work.message = message_of(event);
    work.activity = Activity::communication;
  }
  trace_.add_kernel(work);
}

Message EventReader::message_of(const Event& event) {
  const double in_elements = parse_real(event.in_elements).value_or(unknown);
  const double elements =
      in_elements > 0 ? in_elements : parse_real(event.out_elements).value_or(in_elements);
  Message message{.kind = symbols_.intern(message_kind("nccl", event.collective)),
                  .size_bytes = elements * element_bytes(event.type)};
  const auto group = groups_.find(event.group);
  if (group == groups_.end()) {
    if (!event.group.empty()) message.group = symbols_.intern(group_name_of(event.group));
    return message;
  }
  message.group = symbols_.intern(group->second.name);
  // PyTorch gives the receiver's global rank.
  const int64_t destination =
      std::clamp<int64_t>(parse_integer(event.destination).value_or(-1), -1, INT32_MAX);
  if (destination < 0 || !rank_) return message;
  message.position = group->second.members.position_of(*rank_).value_or(-1);
  message.destination = group->second.members.position_of(static_cast<Rank>(destination)).value_or(-1);
  return message;
}

void EventReader::add_annotation(const Event& event, int64_t start_ns, int64_t end_ns) {
  const bool is_gloo = event.name.starts_with("gloo:");
  if (is_gloo || event.name.starts_with("nccl:")) {
    const double size_bytes =
        first_tensor_elements(event.dimensions) * element_bytes(event.type.substr(0, event.type.find(',')));
    trace_.add_host_call({is_gloo ? HostCall::Role::blocks : HostCall::Role::encloses_launch,
                          short_text::hash(event.thread),
                          start_ns,
                          end_ns,
                          {.kind = symbols_.intern(message_kind(event.name.substr(0, 4), event.name)),
                           .size_bytes = size_bytes}});
  } else if (const auto number = step_pattern_.find_in(event.name)) {
    trace_.add_step(*number, start_ns, end_ns);
  }
}

}  // namespace rankfold::kineto
