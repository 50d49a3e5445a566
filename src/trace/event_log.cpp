#include "trace/event_log.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace rankfold {
namespace {

Message with_times_of(const Span& span, const Message* stated) {
  Message message = stated != nullptr ? *stated : Message();
  message.start_ns = span.start_ns;
  message.end_ns = span.end_ns;
  return message;
}

}  // namespace

const EventLog::KernelName& EventLog::kernel_name(Symbol name) {
  return remembered(kernel_names_, name, [&] {
    const std::string_view text = request_.symbols[name].value_or("");
    auto kernel = vocabulary::communication_kernel(text);
    const bool is_named = patterns_.communication &&
                          patterns_.communication->find_in(text.substr(0, NumberPattern::most_bytes));
    has_pattern_kernels_ = has_pattern_kernels_ || is_named;
    const auto meeting = patterns_.meetings.find(text);
    if (meeting != patterns_.meetings.end() && meeting->second == MeetingForm::of_neighbours)
      kernel = {"custom", "sendrecv", true};
    if (!kernel && (is_named || meeting != patterns_.meetings.end())) {
      const std::string_view type = vocabulary::kernel_type(text);
      kernel = {"custom", type.substr(type.rfind(':') + 1), false};
    }
    if (!kernel) return KernelName{vocabulary::is_copy_kernel(text) ? Activity::memory : Activity::compute};
    return KernelName{Activity::communication,
                      request_.symbols.intern(vocabulary::call_name(kernel->library, kernel->call)),
                      kernel->has_host_records};
  });
}

const EventLog::RangeName& EventLog::range_name(Symbol name) {
  static const NumberPattern usual_steps(
      R"(^(?:profiler|train(?:ing)?|global)?[ _]?(?:step|iteration|iter)[ _#:=-]*(\d*)$)");
  return remembered(range_names_, name, [&] {
    const std::string_view text = request_.symbols[name].value_or("");
    if (const auto range = vocabulary::communication_range(text))
      return RangeName{std::nullopt, range->role,
                       request_.symbols.intern(vocabulary::call_name(range->library, text))};
    const auto number = patterns_.steps.value_or(usual_steps).find_in(text);
    return number ? RangeName{parse_integer(*number).value_or(StepRange::unnumbered)} : RangeName();
  });
}

const EventLog::HostName& EventLog::host_name(Symbol name) {
  return remembered(host_names_, name, [&] {
    const std::string_view text = request_.symbols[name].value_or("");
    return HostName{vocabulary::runtime_call_category(text), vocabulary::launches_kernel(text),
                    text.find("GraphLaunch") != std::string_view::npos,
                    vocabulary::is_communication_operator(text), vocabulary::event_call(text)};
  });
}

bool EventLog::is_sound(int64_t start_ns, int64_t end_ns) {
  if (is_sound_span(start_ns, end_ns)) return true;
  bad.add("an event's span", fmt::format("{} to {} ns", start_ns, end_ns), "so it is left out");
  return false;
}

void EventLog::add_step(const StepRange& range) {
  if (patterns_.step_choice.declares() || !is_sound(range.start_ns, range.end_ns)) return;
  marked_steps_.push_back(range);
  unmarked_.give_up();
}

void EventLog::add(const Span& span, const Message* stated, double block_count) {
  // Profilers leave frames and operators open when they stop, which costs no row of any table.
  const bool is_context =
      span.category == Category::frame || span.category == Category::operation ||
      (span.category == Category::annotation && !range_name(span.name).step && !range_name(span.name).role);
  if (is_context ? !is_sound_span(span.start_ns, span.end_ns) : !is_sound(span.start_ns, span.end_ns)) return;
  if (span.category != Category::frame)
    recorded_ = {no_symbol, std::min(recorded_.start_ns, span.start_ns),
                 std::max(recorded_.end_ns, span.end_ns)};
  unmarked_.note(span);
  evaluations_.add(span);
  if (!span.track.is_host()) return add_device_work(span, stated, block_count);
  const bool may_be_engines = span.category == Category::annotation || span.category == Category::frame;
  if (may_be_engines && !patterns_.steps && !patterns_.step_choice.declares() && served.add(span))
    return unmarked_.give_up();
  HostSpan host{span.start_ns, span.end_ns, span.name, span.track.id, span.category};
  switch (span.category) {
    case Category::communication:
      return add_host_message(with_times_of(span, stated), span.track.id);
    case Category::annotation:
      if (!is_context) return add_range(span, stated);
      if (has_operators_) unmarked_.add_operator(span);
      break;
    case Category::launch:
      host.category = host_name(span.name).runtime_category;
      host_end_ns_ = std::max(host_end_ns_, span.end_ns);
      if (order_) add_ordering_call(span, host_name(span.name));
      if (span.correlation >= 0) {
        const HostName& name = host_name(span.name);
        const Launch launch{span.correlation, span.start_ns,        span.end_ns,
                            span.track.id,    name.launches_kernel, name.launches_graph};
        share_ ? share_->add_launch(launch) : launches_.add(launch);
      }
      break;
    case Category::operation:
      host.is_communication_operator = host_name(span.name).is_communication_operator;
      has_operators_ = has_operators_ || !host.is_communication_operator;
      unmarked_.add_operator(span);
      if (stated != nullptr)
        requests_.add(MessageRequests::Source::framework_record, span.track.id, with_times_of(span, stated));
      break;
    default:
      break;
  }
  host_spans_.add(host);
  if (operator_rows_) operator_rows_->add_host(span);
}

void EventLog::add_posting(const Span& span, const Message& stated) {
  add(span);
  if (is_sound_span(span.start_ns, span.end_ns))
    requests_.add(MessageRequests::Source::posting, span.track.id, with_times_of(span, &stated));
}

void EventLog::add_device_work(const Span& span, const Message* stated, double block_count) {
  if (share_ && !share_->add_work(span)) return;
  Work work{span.start_ns, span.end_ns, span.correlation, 0, span.name, span.track.device};
  work.activity = span.category == Category::copy ? Activity::memory
                  : stated != nullptr             ? Activity::communication
                                                  : kernel_name(span.name).activity;
  if (work.activity == Activity::communication) {
    work.first_message = static_cast<uint32_t>(messages_.size());
    work.message_count = 1;
    messages_.push_back(with_times_of(span, stated));
  }
  work.stream = stream_number(span.track.id);
  work.set_block_count(block_count);
  if (work.activity == Activity::compute) unmarked_.add_kernel(span);
  if (!first_device_) first_device_ = work.device;
  compute_ns_[work.device] +=
      work.activity == Activity::compute ? static_cast<double>(span.duration_ns()) : 0;
  device_work_.add(work);
}

uint8_t EventLog::stream_number(uint32_t id) {
  return std::min(Work::stream_count - 1, streams_.try_emplace(id, streams_.size()).first->second);
}

void EventLog::add_ordering_call(const Span& span, const HostName& name) {
  using enum OrderingCall::Kind;
  const auto add_at = [&](int64_t time_ns, OrderingCall::Kind kind) {
    order_->calls.add({time_ns, span.correlation, span.track.id, kind});
  };
  if (name.runtime_category == Category::synchronisation) {
    add_at(span.start_ns, block);
    add_at(span.end_ns, resume);
  } else if (name.event_call != vocabulary::EventCall::none) {
    const bool waits = name.event_call == vocabulary::EventCall::wait;
    order_->has_event_calls = order_->has_event_calls || waits;
    add_at(span.start_ns, waits ? wait_for_event : record_event);
  }
}

void EventLog::add_stream_wait(int64_t correlation, uint32_t stream, uint32_t source_stream,
                               int64_t record_correlation) {
  if (order_ && record_correlation >= 0)
    order_->stated_waits[correlation] = {stream_number(stream), stream_number(source_stream),
                                         record_correlation};
}

void EventLog::add_range(const Span& span, const Message* stated) {
  using Role = vocabulary::CommunicationRange::Role;
  const RangeName& name = range_name(span.name);
  if (name.step && share_)
    return shared_steps_.push_back({span.track.id, {span.start_ns, span.end_ns, name.step.value_or(0)}});
  if (name.step && !main_thread) main_thread = span.track.id;
  if (name.step) return add_step({span.start_ns, span.end_ns, name.step.value_or(0)});
  Message message = with_times_of(span, stated);
  message.call = name.call;
  message.kind = vocabulary::message_kind(request_.symbols[name.call].value_or(""));
  if (name.role == Role::communicates) return add_host_message(message, span.track.id);
  requests_.add(name.role == Role::encloses_launch ? MessageRequests::Source::annotation
                                                   : MessageRequests::Source::library_call,
                span.track.id, message);
}

void EventLog::add_host_message(const Message& message, uint32_t thread) {
  host_communication_.push_back({.start_ns = message.start_ns,
                                 .end_ns = message.end_ns,
                                 .first_message = static_cast<uint32_t>(messages_.size()),
                                 .message_count = 1,
                                 .activity = Activity::communication,
                                 .thread = thread,
                                 .is_on_host = true});
  messages_.push_back(message);
}

}  // namespace rankfold
