#include "readers/trace/trace_rows.hpp"

#include <fmt/core.h>

#include "model/names.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

std::optional<int64_t> number_of(const StepWindows::Window* window) {
  return window != nullptr ? std::optional(window->step) : std::nullopt;
}

/// Its name without template arguments and parameters.
std::string_view kernel_type_of(std::string_view name) {
  name = between(name, "void ", "").value_or(name);
  size_t end = name.find_first_of("<(");
  while (end != std::string_view::npos && name.substr(end).starts_with("(anonymous"))
    end = name.find_first_of("<(", end + 1);
  return name.substr(0, end);
}

/// "NCCL" for "nccl_allreduce".
std::string library_of(std::string_view kind) {
  std::string library(kind.substr(0, kind.find('_')));
  for (char& letter : library) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return library;
}

}  // namespace

TraceRows::TraceRows(const ReadRequest& request, const StepWindows& windows, int64_t origin_ns)
    : symbols_(request.symbols),
      sink_(request.sink),
      windows_(windows),
      origin_ns_(origin_ns),
      operations_(sink_),
      transfers_(sink_),
      kernels_(sink_),
      collectives_(sink_),
      work_(sink_),
      streams_(request.streams),
      links_(symbols_, sink_, [](std::string_view name) { return std::string(name); }) {}

Symbol TraceRows::step_name(const StepWindows::Window* window) {
  Symbol& name = step_names_[number_of(window)];
  if (name == no_symbol) name = symbols_.intern(windows_.name_of(window));
  return name;
}

void TraceRows::add(const TraceEvent& event) {
  const bool is_operation = event.activity == Activity::communication;
  const Direction direction =
      is_operation ? direction_of(symbols_[event.message.kind].value_or("")) : Direction();
  meters_[{number_of(event.window), event.device}].add(
      direction.receives && !direction.sends ? Activity::receive : event.activity, event.start_ns,
      event.end_ns);
  is_operation ? add_operation(event) : add_work(event);
}

void TraceRows::add_work(const TraceEvent& event) {
  if (streams_.has(Stream::launched_work)) work_.add({span_of(event), event.activity});
  if (event.activity != Activity::compute || !streams_.has(Stream::kernels)) return;
  kernels_.add({span_of(event), event.name,
                symbols_.intern(kernel_type_of(symbols_[event.name].value_or(""))), symbols_.intern("GPU")});
}

void TraceRows::add_operation(const TraceEvent& event) {
  const Message& message = event.message;
  const std::string_view kind = symbols_[message.kind].value_or("");
  const std::string_view group = symbols_[message.group].value_or("0");
  const Symbol step = step_name(event.window);
  // The same on every member, as HCCL's names are.
  const Symbol name = symbols_.intern(fmt::format("{}__{}_{}_{}", kind, group_tag_of(group),
                                                  ordinals_[{step, message.group, message.kind}]++,
                                                  number_of(event.window).value_or(-1)));
  operations_.add({step, name, message.group, microseconds_of(origin_ns_ + event.start_ns),
                   static_cast<double>(event.end_ns - event.start_ns) / 1e6});
  if (streams_.has(Stream::collectives))
    collectives_.add({span_of(event), name, message.kind, message.group, no_symbol, message.size_bytes});
  if (streams_.has(Stream::launched_work))
    work_.add({span_of(event), Activity::communication, name, message.group});
  ++operation_count;
  add_link(message, event.window);
  if (!is_known(message.size_bytes)) {
    const bool moves_data = !direction_of(kind).receives && kind.find("arrier") == std::string_view::npos;
    lacks_sizes = lacks_sizes || moves_data;
    return;
  }
  // Its time includes waiting for the others, so the transfer's own time and bandwidth stay unknown.
  const double size_mb = message.size_bytes / 1e6;
  transfers_.add({.step = step,
                  .name = name,
                  .group = message.group,
                  .transport = symbols_.intern(library_of(kind)),
                  .size_mb = size_mb,
                  .package_mb = size_mb,
                  .package_count = 1});
}

void TraceRows::add_link(const Message& message, const StepWindows::Window* window) {
  if (message.position < 0) return;
  const Symbol step = step_name(window);
  positions_[{step, message.group}] = message.position;
  if (message.destination < 0) return;
  ++link_count;
  links_.add(
      {step, message.kind, message.group, symbols_.intern(library_of(symbols_[message.kind].value_or(""))),
       no_symbol, message.position, message.destination, message.size_bytes / 1e6},
      unknown);
}

void TraceRows::finish(bool has_device_work) {
  operations_.flush();
  transfers_.flush();
  kernels_.flush();
  collectives_.flush();
  work_.flush();
  links_.finish();
  Batcher<Link> positions(sink_);
  for (const auto& [key, position] : positions_) {
    positions.add({.step = key.first, .group = key.second, .source = position, .destination = Link::nowhere});
  }
  positions.flush();

  std::map<StepNumber, std::pair<int64_t, int64_t>> marks;  // The first start and the summed length.
  for (const auto& [start_ns, window] : windows_.by_start_ns()) {
    marks.try_emplace(window.step, start_ns, 0).first->second.second += window.end_ns - start_ns;
    const HostStep marked{{step_name(&window), origin_ns_ + start_ns, origin_ns_ + window.end_ns}};
    sink_.consume(std::span(&marked, 1));
    if (!has_device_work) meters_.try_emplace({window.step, -1});
  }
  Batcher<Step> steps(sink_);
  for (const auto& [key, meter] : meters_) {
    const auto& [number, device] = key;
    const auto [start_ns, length_ns] = number ? marks[number] : std::pair(meter.start_ns(), meter.span_ns());
    StepTimes times = has_device_work       ? meter.times()
                      : operation_count > 0 ? meter.host_times(length_ns)
                                            : StepTimes();
    if (has_device_work) times.memory_only_us = meter.memory_only_us();
    if (has_device_work) times.preparing_us = static_cast<double>(meter.start_ns() - start_ns) / 1e3;
    if (number) times.host_step_us = static_cast<double>(length_ns) / 1e3;
    steps.add({number ? symbols_.intern(std::to_string(*number)) : no_symbol,
               device < 0 ? std::nullopt : std::optional(device), times, !number && !windows_.empty()});
  }
  steps.flush();
}

}  // namespace rankfold
