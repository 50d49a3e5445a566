#include <fmt/core.h>

#include "input/json_stream.hpp"
#include "model/names.hpp"
#include "readers/capture_parts.hpp"
#include "readers/formats.hpp"
#include "readers/trace/kineto_events.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr CaptureHints kineto_hints{
    .steps = "one window covers the capture; call the profiler's step() after each step",
    .sizes = "profile with record_shapes=True, or with PyTorch 2.2 or later",
    .peers = "only sends name their peer, in recent versions of PyTorch; a collective has none",
    .device_work = "the trace has no kernels; add ProfilerActivity.CUDA to the profiler's activities"};

bool recognises_kineto(std::string_view name, std::string_view head) {
  const auto has = [&](std::string_view key) { return head.find(key) != std::string_view::npos; };
  return name.find(".pt.trace.json") != std::string_view::npos ||
         (trimmed(head).starts_with('{') &&
          (has("\"traceevents\"") || has("\"distributedinfo\"") || has("\"deviceproperties\"")));
}

/// TensorBoard's handler puts milliseconds or nanoseconds since 1970 into the name.
int64_t written_at_ms(const File& file) {
  constexpr size_t millisecond_digits = 13;
  for (const std::string_view word : split(base_name(file.path), '.')) {
    if (word.size() >= millisecond_digits && all_digits(word))
      return parse_integer(word.substr(0, millisecond_digits)).value_or(0);
  }
  return file.modified_ns / 1'000'000;
}

/// jq rewrites it as 1.7e+18.
int64_t base_time_ns(std::string_view written) {
  constexpr int64_t latest_ns = INT64_MAX / 2;
  const double rounded_ns =
      std::clamp<double>(parse_real(written).value_or(0), 0, static_cast<double>(latest_ns));
  return std::clamp<int64_t>(parse_integer(written).value_or(std::llround(rounded_ns)), 0, latest_ns);
}

class KinetoCapture final : public TraceCapture {
 public:
  KinetoCapture(const File& file, const ReadOptions& options)
      : file_(file), step_pattern_(options.step_pattern) {
    profile = {.path = file.path, .profiler = "Kineto", .richness = 2, .captured_at_ms = written_at_ms(file)};
    weight_bytes = file.size_bytes;
  }

  void identify() {
    JsonStream stream(file_, "traceEvents");
    const auto read = [&](Json& header) { read_header(header); };
    stream.read_head(read);
    if (!profile.rank) stream.read_rest([](Json& event) { event.skip(); }, read);
  }

  void prefetch() const override { start_reading(file_); }

 private:
  void read_trace(Trace& trace, Symbols& symbols, Issues& issues) override {
    kineto::EventReader events(trace, symbols, step_pattern_, groups_, profile.rank);
    JsonStream(file_, "traceEvents")
        .read_rest([&](Json& event) { events.read(event); }, [&](Json& header) { read_header(header); });
    trace.deliver(file_.path, kineto_hints, base_ns_);
    if (profile.host) return;
    issues.push_back(not_recorded(
        "host", file_.path, "use a recent PyTorch, or call the profiler's add_metadata('host_name', ...)"));
  }

  void read_header(Json& header) {
    header.for_each_field([&](std::string_view key, Json& value) {
      if (equal_ignoring_case(key, "host_name")) profile.host = host_named(value.text());
      if (equal_ignoring_case(key, "baseTimeNanoseconds")) base_ns_ = base_time_ns(value.text());
      if (equal_ignoring_case(key, "distributedInfo") && value.is_object() && !profile.rank) read_job(value);
    });
  }

  void read_job(Json& info) {
    std::vector<Group> groups;
    info.for_each_field([&](std::string_view key, Json& value) {
      if (equal_ignoring_case(key, "rank")) profile.rank = parse_rank(value.text());
      if (equal_ignoring_case(key, "world_size"))
        profile.world_size = as_world_size(parse_integer(value.text()).value_or(0));
      if (!equal_ignoring_case(key, "pg_config") || !value.is_array()) return;
      value.for_each_element([&](Json& entry) {
        Group& group = groups.emplace_back();
        entry.for_each_field([&](std::string_view field, Json& detail) {
          if (equal_ignoring_case(field, "pg_name")) group.id = checked_name(detail.text());
          if (equal_ignoring_case(field, "pg_desc")) group.role = checked_name(detail.text());
          if (equal_ignoring_case(field, "ranks") && detail.is_array()) group.members = read_members(detail);
        });
      });
    });
    for (Group& group : groups) {
      if (group.members.empty()) group.members = RankSet::first(profile.world_size.value_or(0));
      if (group.members.empty()) continue;
      // Groups that were split from one parent can share PyTorch's name.
      const std::string name = group_name_of(fmt::format("{} {}", group.id, group.members.at(0)));
      groups_[group.id] = {name, group.members};
      profile.groups[name] = std::move(group);
    }
  }

  File file_;
  NumberPattern step_pattern_;
  kineto::ProcessGroups groups_;
  int64_t base_ns_ = 0;
};

Captures open_kineto(const Source& source, const ReadOptions& options) {
  auto capture = std::make_shared<KinetoCapture>(file_of(source), options);
  capture->identify();
  if (!capture->profile.rank) capture->profile.rank = rank_called_so(source.path);
  return {capture};
}

}  // namespace

const Format kineto_format{.name = "kineto",
                           .looks_like = "PyTorch Kineto: JSON with traceEvents, plain or gzipped",
                           .open = open_kineto,
                           .recognises = recognises_kineto};

}  // namespace rankfold
