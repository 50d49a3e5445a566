#include "readers/trace/kineto_fields.hpp"

#include <algorithm>
#include <deque>
#include <memory_resource>

#include "model/limits.hpp"
#include "readers/trace/operator_flops.hpp"
#include "support/text.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold::kineto {
namespace {

/// The members of an event, as they are written.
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

void make_span(Event& event, Category written, const Members& members) {
  event.is_span = true;
  Span& span = event.span;
  std::string_view& name = event.name;
  span.category = written;
  const int64_t duration_ns = nanoseconds_in(members.texts[Members::duration]);
  span.end_ns = duration_ns < 0 ? -1 : span.start_ns + duration_ns;
  if (written == Category::kernel || written == Category::copy) {
    span.track.device =
        small_number_in(event[Arguments::device].empty() ? event.process : event[Arguments::device]);
    span.correlation = whole_number_in(event[Arguments::correlation]);
    event.block_count = first_tensor_elements(event[Arguments::grid]);
    return;
  }
  // An object's address would make each call a name of its own.
  if (written == Category::frame) name = name.substr(0, name.find(" at 0x"));
  // A host's name can hold any text of the user's, which is no reason to refuse the trace.
  name = name.substr(0, limits::name_bytes / 4);
  if (written == Category::operation && (vocabulary::is_range_among_operators(name) ||
                                         (equal_ignoring_case(members.texts[Members::category], "operator") &&
                                          !vocabulary::is_operator_name(name))))
    span.category = Category::annotation;
  if (span.category == Category::launch) span.correlation = whole_number_in(event[Arguments::correlation]);
  if (span.category == Category::operation)
    span.correlation = whole_number_in(event[Arguments::autograd_number]);
}

class EventBatch final : public ElementBatch {
 public:
  EventBatch(const WantedEvents& wanted, std::function<void(std::span<const Event>)> pass_on)
      : wanted_(wanted), pass_on_(std::move(pass_on)) {}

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
    if (!wanted_.only_label.empty() &&
        rank_label(process, arguments->texts[Arguments::rank]) != wanted_.only_label)
      return;
    Event& event = events_.emplace_back();
    event.name = members.texts[Members::name];
    event.process = process;
    event.arguments = arguments;
    event.span.start_ns = nanoseconds_in(members.texts[Members::start]);
    event.span.track = {Track::host, thread_of(members)};
    if (category && members.texts[Members::phase] == "X") make_span(event, *category, members);
  }
  void pass_on() override { pass_on_(events_); }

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
                                   !wanted_.wants_sequences && name != FlopCounter::embedding &&
                                   !(wanted_.wants_shapes && FlopCounter::can_count(name));
    return !wanted_.only_label.empty() || !(category == Category::frame || is_plain_operator);
  }

  WantedEvents wanted_;
  std::function<void(std::span<const Event>)> pass_on_;
  std::vector<Event> events_;
  std::pmr::monotonic_buffer_resource memory_{size_t{64} << 10};
  std::pmr::deque<Arguments> arguments_{&memory_};
  std::pair<std::string_view, std::optional<Category>> last_category_;
  std::pair<std::string_view, uint32_t> last_thread_{"", short_text::hash("")};
};

}  // namespace

std::unique_ptr<ElementBatch> make_event_batch(const WantedEvents& wanted,
                                               std::function<void(std::span<const Event>)> pass_on) {
  return std::make_unique<EventBatch>(wanted, std::move(pass_on));
}

std::string_view rank_label(std::string_view process, std::string_view rank_argument) {
  if (process.starts_with("[TP")) return process.substr(0, process.find(']'));
  return all_digits(rank_argument) ? rank_argument : "";
}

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

int64_t whole_number_in(std::string_view text, int64_t most) {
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

}  // namespace rankfold::kineto
