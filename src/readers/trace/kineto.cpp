
#include "input/json_stream.hpp"
#include "readers/capture_parts.hpp"
#include "readers/trace/kineto_events.hpp"
#include "readers/trace/trace_capture.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

constexpr CaptureHints kineto_hints{
    .steps = "one window covers the capture; call the profiler's step() after each step",
    .sizes = "profile with record_shapes=True, or with PyTorch 2.2 or later",
    .peers =
        "the matrix of links is empty, as it is for any job that only uses collectives; sends name their "
        "peer in recent versions of PyTorch",
    .device_work = "the trace has no kernels; add ProfilerActivity.CUDA to the profiler's activities"};

bool recognises_kineto(std::string_view name, std::string_view head) {
  const auto has = [&](std::string_view key) { return head.find(key) != std::string_view::npos; };
  // A bzip2 block says nothing until it is whole, and only its start is at hand inside an archive.
  if (name.find(".pt.trace.json") != std::string_view::npos || (head.empty() && name.ends_with(".json.bz2")))
    return true;
  if (trimmed(head).starts_with('[')) {
    return has("\"ph\"") &&
           (has("\"cpu_op\"") || has("\"kernel\"") || has("_runtime\"") || has("\"user_annotation\"") ||
            has("\"python_function\"") || has("\"profilerstep#"));
  }
  return trimmed(head).starts_with('{') &&
         (has("\"traceevents\"") || has("\"distributedinfo\"") || has("\"deviceproperties\""));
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
      : TraceCapture(options, kineto_hints), file_(file) {
    profile = {.path = file.path,
               .profiler = "Kineto",
               .richness = 2,
               .may_be_cycle = true,
               .captured_at_ms = written_at_ms(file)};
    weight_bytes = file.size_bytes;
  }

  void identify() {
    JsonStream stream(file_, "traceEvents");
    const auto read = [&](Json& header) { read_header(header); };
    stream.read_head(read);
    BadValues counted_when_read;
    if (!profile.rank) stream.read_rest([](Json& event) { event.skip(); }, read, counted_when_read);
  }

  void prefetch() const override { start_reading(file_); }

 private:
  struct Device {
    std::string name;
    int64_t capacity_bytes = 0;
  };

  Origin read_events(EventLog& log, Symbols& symbols, Issues& issues) override {
    kineto::EventReader events(log, symbols, groups_, profile.rank);
    JsonStream(file_, "traceEvents")
        .read_rest([&](Json& event) { events.read(event); }, [&](Json& header) { read_header(header); },
                   log.bad);
    for (const auto& [id, device] : devices_) {
      log.flops.device_names[id] = device.name;
      log.memory.capacities_bytes[id] = device.capacity_bytes;
    }
    if (!profile.host) {
      issues.push_back(not_recorded(
          "host", file_.path, "use a recent PyTorch, or call the profiler's add_metadata('host_name', ...)"));
    }
    return {base_ns_, events.process};
  }

  void read_header(Json& header) {
    header.for_each_field([&](std::string_view key, Json& value) {
      if (equal_ignoring_case(key, "host_name")) profile.host = host_named(value.text());
      if (equal_ignoring_case(key, "baseTimeNanoseconds")) base_ns_ = base_time_ns(value.text());
      if (equal_ignoring_case(key, "distributedInfo") && value.is_object() && !profile.rank) read_job(value);
      if (equal_ignoring_case(key, "deviceProperties") && value.is_array())
        value.for_each_element([&](Json& entry) { read_device(entry); });
    });
  }

  void read_device(Json& entry) {
    int64_t id = -1;
    Device device;
    if (!entry.is_object()) return;
    entry.for_each_field([&](std::string_view key, Json& value) {
      if (equal_ignoring_case(key, "id")) id = value.integer().value_or(-1);
      if (equal_ignoring_case(key, "name")) device.name = value.text();
      if (equal_ignoring_case(key, "totalGlobalMem"))
        device.capacity_bytes = std::max<int64_t>(0, value.integer().value_or(0));
    });
    if (id >= 0 && id <= INT32_MAX) devices_[static_cast<int32_t>(id)] = std::move(device);
  }

  void read_job(Json& info) {
    std::vector<std::pair<Group, bool>> groups;  // With whether its ranks were cut short past telling.
    info.for_each_field([&](std::string_view key, Json& value) {
      if (equal_ignoring_case(key, "rank")) profile.rank = parse_rank(value.text());
      if (equal_ignoring_case(key, "world_size"))
        profile.world_size = as_world_size(parse_integer(value.text()).value_or(0));
      if (equal_ignoring_case(key, "backend") && value.text().find("xccl") != std::string_view::npos)
        groups_.library = "xccl";
      if (equal_ignoring_case(key, "pg_config") && value.is_array())
        value.for_each_element([&](Json& entry) { groups.push_back(read_group(entry)); });
    });
    for (auto& [group, is_cut_short] : groups) {
      // PyTorch leaves the ranks of the whole job out.
      if (group.members.empty() && !is_cut_short)
        group.members = RankSet::first(profile.world_size.value_or(0));
      if (group.members.empty()) continue;
      const std::string name = kineto::group_name_for(group.id, group.members.at(0));
      if (is_pipeline_role(group.role)) groups_.pipeline = group.id;
      groups_.by_name[group.id] = {name, group.members};
      profile.groups[name] = std::move(group);
    }
  }

  static std::pair<Group, bool> read_group(Json& entry) {
    Group group;
    std::string written_ranks;
    int64_t size = 0;
    entry.for_each_field([&](std::string_view field, Json& value) {
      if (equal_ignoring_case(field, "pg_name")) group.id = checked_name(value.text());
      if (equal_ignoring_case(field, "pg_desc")) group.role = checked_name(value.text());
      if (equal_ignoring_case(field, "pg_size")) size = parse_integer(value.text()).value_or(0);
      if (!equal_ignoring_case(field, "ranks")) return;
      if (value.is_array()) {
        group.members = read_members(value);
      } else {
        written_ranks = value.text();
      }
    });
    if (group.members.empty()) group.members = kineto::members_in_text(written_ranks, size);
    return {std::move(group), written_ranks.find("...") != std::string::npos};
  }

  File file_;

  kineto::ProcessGroups groups_;
  int64_t base_ns_ = 0;
  std::map<int32_t, Device> devices_;
};

Captures open_kineto(const Source& source, const ReadOptions& options) {
  auto capture = std::make_shared<KinetoCapture>(file_of(source), options);
  capture->identify();
  if (!capture->profile.rank) capture->profile.rank = rank_called_so(source.path);
  return {capture};
}

}  // namespace

extern const Format kineto_format{.name = "kineto",
                                  .looks_like = "PyTorch Kineto: JSON with traceEvents, plain or compressed",
                                  .open = open_kineto,
                                  .recognises = recognises_kineto};

}  // namespace rankfold
