#include "readers/trace/trace.hpp"

#include <fmt/core.h>

#include "readers/capture_parts.hpp"
#include "readers/trace/trace_rows.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr int64_t unnumbered_step = -1;

bool is_communication_kernel(std::string_view name) {
  const std::string_view start = between(name, "void ", "").value_or(name);
  return start.starts_with("nccl") || start.starts_with("rccl") || start.starts_with("msccl");
}

/// "SendRecv" for "ncclDevKernel_SendRecv(...)".
std::string_view kind_in_kernel_name(std::string_view name) {
  name.remove_prefix(name.find('_') + 1);
  return name.substr(0, name.find_first_of("_(<"));
}

}  // namespace

std::string message_kind(std::string_view library, std::string_view name) {
  std::string kind = lower_case(between(name, library, "").value_or(name));
  kind.resize(std::min(kind.size(), kind.find_first_of(" ,")));
  std::erase_if(kind, [](char letter) { return letter == '_' || letter == ':'; });
  return fmt::format("{}_{}", library, between(kind, "", "base").value_or(kind));
}

bool Trace::is_sound(int64_t start_ns, int64_t end_ns) {
  if (is_sound_span(start_ns, end_ns)) return true;
  bad.add("an event's span", fmt::format("{} to {} ns", start_ns, end_ns), "so it is left out");
  return false;
}

void Trace::add_kernel(TraceEvent event) {
  activities_.resize(request_.symbols.size());
  std::optional<Activity>& activity = activities_[event.name];
  if (!activity)
    activity = is_communication_kernel(request_.symbols[event.name].value_or("")) ? Activity::communication
                                                                                  : Activity::compute;
  if (event.activity == Activity::compute) event.activity = *activity;
  if (!is_sound(event.start_ns, event.end_ns)) return;
  if (!std::exchange(has_device_work_, true)) first_device_ = event.device;
  unjoined_.add(event);
}

void Trace::add_copy(TraceEvent event) {
  event.activity = Activity::memory;
  add_kernel(event);
}

void Trace::add_host_call(const HostCall& call) {
  if (!is_sound(call.start_ns, call.end_ns)) return;
  if (call.role == HostCall::Role::blocks) {
    return events_.add({.start_ns = call.start_ns,
                        .end_ns = call.end_ns,
                        .activity = Activity::communication,
                        .message = call.message});
  }
  Thread& thread = threads_[call.thread];
  (call.role == HostCall::Role::encloses_launch ? thread.annotations : thread.library_calls).push_back(call);
}

void Trace::add_nccl_call(std::string_view name, const HostCall& call) {
  for (const char* prefix : {"ncclComm", "ncclGroup", "ncclMem", "ncclGet", "ncclRedOp"}) {
    if (name.starts_with(prefix)) return;
  }
  add_host_call(call);
}

void Trace::add_step(std::string_view number, int64_t start_ns, int64_t end_ns) {
  if (is_sound(start_ns, end_ns))
    marked_steps_.push_back({start_ns, end_ns, parse_integer(number).value_or(unnumbered_step)});
}

void Trace::number_steps() {
  std::stable_sort(marked_steps_.begin(), marked_steps_.end(),
                   [](const auto& a, const auto& b) { return a.start_ns < b.start_ns; });
  int64_t count = 0;
  int64_t end_ns = 0;
  for (StepWindows::Window& window : marked_steps_) {
    if (window.start_ns < end_ns && window.end_ns <= end_ns)
      continue;  // Such as an optimiser's step within the job's.
    if (window.step == unnumbered_step) window.step = count++;
    end_ns = window.end_ns;
    windows_.add(window);
  }
}

/// The kernel's own arguments go first, then the annotation around its launch, then the calls before that.
void Trace::describe(TraceEvent& kernel, const Launch* launch) {
  Message& message = kernel.message;
  const auto fill_in = [&](const Message& other) {
    if (message.kind == no_symbol) message.kind = other.kind;
    if (message.group == no_symbol) message.group = other.group;
    message.size_bytes = known_or(message.size_bytes, other.size_bytes);
  };
  if (launch != nullptr) {
    Thread& thread = threads_[launch->thread];
    const auto after =
        std::partition_point(thread.annotations.begin(), thread.annotations.end(),
                             [&](const HostCall& call) { return call.start_ns <= launch->time_ns; });
    if (after != thread.annotations.begin() && std::prev(after)->end_ns >= launch->time_ns)
      fill_in(std::prev(after)->message);
    Message batch;
    size_t& next = thread.launched_calls;
    for (; next < thread.library_calls.size() && thread.library_calls[next].start_ns <= launch->time_ns;
         ++next) {
      const Message& call = thread.library_calls[next].message;
      batch.kind = batch.kind == no_symbol || batch.kind == call.kind
                       ? call.kind
                       : request_.symbols.intern("nccl_coalesced");
      batch.group = call.group;
      accumulate(batch.size_bytes, call.size_bytes);
    }
    fill_in(batch);
  }
  if (request_.symbols[message.kind].value_or("nccl_coalesced") == "nccl_coalesced") {
    message.kind = request_.symbols.intern(
        message_kind("nccl", kind_in_kernel_name(request_.symbols[kernel.name].value_or(""))));
  }
}

void Trace::join_launches() {
  const bool has_launches = !launches_.empty();
  const Launch* launch = launches_.next();
  while (const TraceEvent* unjoined = unjoined_.next()) {
    TraceEvent event = *unjoined;
    while (launch != nullptr && launch->correlation < event.correlation) launch = launches_.next();
    const Launch* own = launch != nullptr && launch->correlation == event.correlation ? launch : nullptr;
    event.window = own != nullptr ? windows_.containing(own->time_ns)
                   : has_launches ? nullptr
                                  : windows_.last_started_by(event.start_ns);
    if (event.activity == Activity::communication) describe(event, own);
    events_.add(event);
  }
}

void Trace::deliver(const std::string& path, const CaptureHints& hints, int64_t origin_ns) {
  number_steps();
  TraceRows rows(request_, windows_, origin_ns);
  for (auto& [id, thread] : threads_) {
    for (auto* calls : {&thread.annotations, &thread.library_calls}) {
      std::stable_sort(calls->begin(), calls->end(),
                       [](const HostCall& a, const HostCall& b) { return a.start_ns < b.start_ns; });
    }
    for (HostCall call : thread.library_calls) {
      call.role = HostCall::Role::blocks;
      // Without its kernel, the call is all that shows of an operation.
      has_device_work_ ? rows.add_link(call.message, windows_.containing(call.start_ns))
                       : add_host_call(call);
    }
  }
  join_launches();
  while (const TraceEvent* next = events_.next()) {
    TraceEvent event = *next;
    if (event.activity == Activity::communication && event.name == no_symbol) {
      event.window = windows_.containing(event.start_ns);
      event.device = first_device_;
    }
    rows.add(event);
  }
  rows.finish(has_device_work_);

  bad.report("trace events", path, request_.issues);
  const auto note = [&](bool is_lacking, const char* what, std::string_view hint) {
    if (is_lacking) request_.issues.push_back(not_recorded(what, path, std::string(hint)));
  };
  note(windows_.empty(), "step markers", hints.steps);
  note(rows.lacks_sizes, "message sizes", hints.sizes);
  note(rows.operation_count > 0 && rows.link_count == 0, "peers", hints.peers);
  if (!has_device_work_ && rows.operation_count == 0) {
    request_.issues.push_back(
        {IssueCode::missing_table, "device or communication", path, std::string(hints.device_work)});
  }
}

void TraceCapture::read(const ReadRequest& request) {
  try {
    Trace trace(request);
    read_trace(trace, request.symbols, request.issues);
  } catch (const InputError& error) {
    for (const Stream stream : request.streams.members()) request.sink.discard(stream);
    request.issues.push_back(error.as_issue(profile.profiler + " trace", profile.path));
  }
}

}  // namespace rankfold
