#include "synth/recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "model/link_digest.hpp"
#include "model/names.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"
#include "trace/vocabulary.hpp"

namespace rankfold::synth {
namespace {

using Kind = Instruction::Kind;

constexpr int64_t job_start_us = 1'766'000'000'000'000;
constexpr int64_t launch_length_ns = 1000;
constexpr double local_copy_gb_per_s = 650;

enum GroupIndex : size_t { world_group, tensor_group, data_group, pipeline_group, expert_group };

StepTimes measure(std::span<const Recording::Span> spans) {
  StepMeter meter;
  for (const Recording::Span& span : spans) meter.add(span.activity, span.start_ns, span.end_ns);
  return meter.times();
}

class LinkList final : public TypedSink<LinkList> {
 public:
  void add(std::span<const Link> batch) { links.insert(links.end(), batch.begin(), batch.end()); }
  void discard(Stream /*stream*/) override { links.clear(); }
  std::vector<Link> links;
};

class Recorder {
 public:
  Recorder(const Simulation& simulation, Recording& recording) : simulation_(simulation), out_(recording) {
    for (const Group& group : out_.groups) group_names_.push_back(group_name_of(group.id));
  }

  void record_step(int32_t step) {
    const bool marks_steps = out_.spec.profiler == Profiler::pytorch;
    step_ = out_.symbols.intern(
        fmt::format("{}{}", unmarked_step_name, marks_steps ? std::to_string(step + 1) : ""));
    const Program& program = simulation_.program_of(out_.rank);
    const Event* event = &simulation_.events[out_.rank][static_cast<size_t>(step) * program.size()];
    const size_t first_span = out_.timeline.size();
    for (const Instruction& instruction : program) record(instruction, *event++);

    const auto spans = std::span(out_.timeline).subspan(first_span);
    sort_by(spans, [](const auto& own) { return own.start_ns; });
    const int64_t start_ns = step == 0 ? clock_ns(0) : out_.step_windows_ns.back().second;
    launch(spans, start_ns);
    out_.step_windows_ns.emplace_back(start_ns, out_.spec.host_lead_ms > 0
                                                    ? spans.back().launch_ns + launch_length_ns
                                                    : spans.back().end_ns);
    out_.steps.push_back({out_.symbols.intern(std::to_string(step + 1)), out_.device, measure(spans)});
    out_.steps.back().times.preparing_us = static_cast<double>(spans.front().start_ns - start_ns) / 1e3;
  }

  void record_host() {
    const auto own = simulation_.host_pauses.find(out_.rank);
    if (own == simulation_.host_pauses.end()) return;
    for (const HostPause& pause : own->second)
      out_.host_pauses.push_back(
          {clock_ns(pause.start_us), clock_ns(pause.start_us + pause.length_us), pause.cause});
  }

 private:
  [[nodiscard]] int64_t clock_ns(double true_us) const {
    return job_start_us * 1000 + std::llround(simulation_.clock_us(out_.rank, true_us) * 1e3);
  }

  /// A device that stood idle shows that its host was late, so no lead reaches back over such a gap.
  void launch(std::span<Recording::Span> spans, int64_t step_start_ns) {
    constexpr int64_t latency_ns = 3000;
    constexpr int64_t starved_ns = 50'000;
    int64_t earliest_ns = step_start_ns + launch_length_ns;
    for (Recording::Span& span : spans) {
      const bool is_starved = span.start_ns - busy_until_ns_ > starved_ns;
      const int64_t lead_ns = is_starved ? 0 : std::llround(out_.spec.host_lead_ms * 1e6);
      span.launch_ns = std::max(earliest_ns, span.start_ns - latency_ns - lead_ns);
      earliest_ns = span.launch_ns + launch_length_ns;
      busy_until_ns_ = std::max(busy_until_ns_, span.end_ns);
    }
  }

  void record(const Instruction& instruction, const Event& event) {
    const Kind kind = instruction.kind;
    if (kind == Kind::await_background) return;
    if (kind == Kind::compute) {
      record_kernels(clock_ns(event.start_us), clock_ns(event.end_us()), instruction.is_optimiser);
    } else if (kind == Kind::collective || kind == Kind::background_collective) {
      record_operation(instruction.collective, instruction, event);
    } else if (out_.spec.batches_transfers) {
      record_operation("batchSendRecv", instruction, event);
    } else {
      if (kind != Kind::receive) record_operation("send", instruction, event);
      if (kind != Kind::send) record_operation("receive", instruction, event);
    }
  }

  void record_kernels(int64_t start_ns, int64_t end_ns, bool is_optimiser) {
    static constexpr std::array types{
        "MatMul", "FlashAttentionScore", "GroupedMatmul", "RmsNorm", "Add", "Cast", "SwiGlu"};
    const int64_t count = out_.spec.kernels_per_block;
    // Each is longer than the one before.
    const auto boundary_ns = [&](int64_t index) {
      return start_ns + std::llround(static_cast<double>(end_ns - start_ns) *
                                     std::pow(static_cast<double>(index) / static_cast<double>(count), 1.5));
    };
    for (int64_t index = 0; index < count; ++index) {
      out_.timeline.push_back({.activity = Activity::compute,
                               .start_ns = boundary_ns(index),
                               .end_ns = boundary_ns(index + 1),
                               .kernel_type = is_optimiser ? "ApplyAdamW" : types.at(index % types.size())});
    }
  }

  void record_operation(std::string_view kind, const Instruction& instruction, const Event& event) {
    const Channel channel = instruction.channel;
    const GroupIndex index = channel == Channel::world    ? world_group
                             : channel == Channel::tensor ? tensor_group
                             : channel == Channel::data   ? data_group
                             : channel == Channel::expert ? expert_group
                                                          : pipeline_group;
    const std::string_view group_name = group_names_[index];
    Symbols& symbols = out_.symbols;
    const Symbol name = symbols.intern(
        fmt::format("hcom_{}__{}_{}_1", kind, group_tag_of(group_name), sequences_.at(index)++));
    const Symbol group = symbols.intern(group_name);
    const int64_t start_ns = clock_ns(event.start_us);
    const int64_t end_ns = clock_ns(event.end_us());
    out_.timeline.push_back({kind == "receive" ? Activity::receive : Activity::communication, start_ns,
                             end_ns, name, &out_.groups[index]});

    const double elapsed_ms = static_cast<double>(end_ns - start_ns) / 1e6;
    const double transit_ms = std::min(elapsed_ms, event.transfer_us / 1e3);
    const double wait_ms = out_.spec.zeroes_waits ? 0 : 0.98 * (elapsed_ms - transit_ms);
    out_.operations.push_back(
        {step_, name, group,
         static_cast<double>(job_start_us) + simulation_.clock_us(out_.rank, event.start_us), elapsed_ms,
         transit_ms, wait_ms, 0.97 * wait_ms, elapsed_ms - transit_ms - wait_ms});

    const RankSet met = members_of(out_.spec, out_.rank, channel);
    const Symbol transport = symbols.intern(simulation_.stays_on_host(met) ? "HCCS" : "RDMA");
    const double size_mb = instruction.size_mb;
    const double packages = size_mb < 1 ? 1 : 4;
    Transfer transfer{step_,
                      name,
                      group,
                      transport,
                      size_mb,
                      transit_ms,
                      round_to_4_decimals(size_mb / transit_ms),
                      size_mb < 1 ? 0.0 : 1.0,
                      size_mb / packages,
                      packages,
                      transit_ms};
    out_.transfers.push_back(transfer);
    transfer.transport = symbols.intern("SDMA");
    out_.transfers.push_back(transfer);

    // A ring: each member sends to the next.
    const RankSet& members = out_.groups[index].members;
    const int32_t own = members.position_of(out_.rank).value_or(0);
    const int32_t peer =
        members.position_of(met.at((met.position_of(out_.rank).value_or(0) + 1) % met.size())).value_or(0);
    out_.links.push_back({step_, name, group, symbols.intern("LOCAL"), no_symbol, own, own, size_mb,
                          transit_ms * 19 / local_copy_gb_per_s});
    out_.timeline.back().size_mb = size_mb;
    out_.timeline.back().call = kind;
    out_.timeline.back().is_batched_send = kind == "batchSendRecv" && instruction.kind != Kind::receive;
    out_.timeline.back().is_batched_receive = kind == "batchSendRecv" && instruction.kind != Kind::send;
    out_.timeline.back().peer = members.at(peer);
    if (kind != "receive" && instruction.kind != Kind::receive) {
      const double outgoing = simulation_.link_factor(met, out_.rank, 1);
      out_.links.push_back(
          {step_, name, group, transport, no_symbol, own, peer, size_mb,
           transit_ms * outgoing / std::max(outgoing, simulation_.link_factor(met, out_.rank, -1))});
    }
  }

  const Simulation& simulation_;
  Recording& out_;
  std::vector<std::string> group_names_;
  std::array<int64_t, 5> sequences_{};
  Symbol step_ = no_symbol;
  int64_t busy_until_ns_ = 0;
};

}  // namespace

std::string_view call_in(std::string_view operation_name) {
  const std::string_view call = operation_name.substr(0, operation_name.find("__"));
  return between(call, "hcom_", "").value_or(call);
}

bool is_point_to_point(Text operation_name) {
  return rankfold::is_point_to_point(vocabulary::message_kind(call_in(operation_name.value_or(""))));
}

Recording::Recording(const Simulation& simulation, Rank own_rank)
    : spec(simulation.spec),
      rank(own_rank),
      device(rank % spec.devices_per_host),
      host{std::to_string(3'500'000'000'000'000'000 + spec.host_of(rank)),
           fmt::format("node{:04}", spec.host_of(rank))} {
  const auto declare = [&](const char* role, RankSet members) {
    // The stride keeps the polynomial hashes of neighbouring ids apart.
    const int64_t stamp = job_start_us +
                          (int64_t{members.at(0)} * 4 + static_cast<int64_t>(groups.size())) * 7919 +
                          (groups.size() == expert_group ? 1009 : 0);
    groups.push_back({fmt::format("10.0.0.2%eth0_60000_0_{}", stamp), role, std::move(members)});
  };
  declare("default_group", members_of(spec, rank, Channel::world));
  declare("tp", members_of(spec, rank, Channel::tensor));
  declare("dp", members_of(spec, rank, Channel::data));
  declare("pp", pipeline_of(spec.layout, rank));
  if (spec.expert_size > 1) declare("ep", members_of(spec, rank, Channel::expert));
  if (spec.has_timeline)
    groups.push_back({groups[data_group].id + "_exp", "exp", groups[data_group].members});

  Recorder recorder(simulation, *this);
  for (int32_t step = 0; step < spec.steps; ++step) recorder.record_step(step);
  recorder.record_host();
  if (spec.profiler != Profiler::pytorch) return;
  LinkList reduced;
  LinkDigest digest(symbols, reduced, [](std::string_view name) { return lower_case(call_in(name)); });
  for (const Link& link : links) digest.add(link, unknown);
  digest.finish();
  links = std::move(reduced.links);
}

std::string Recording::distributed_args_json() const {
  return fmt::format(
      R"({{"tensor_model_parallel_size": {}, "pipeline_model_parallel_size": {}, )"
      R"("data_parallel_size": {}, "context_parallel_size": 1, "expert_model_parallel_size": {}, )"
      R"("sequence_parallel": true, "rank": {}, "world_size": {}}})",
      spec.layout.tensor, spec.layout.pipeline, spec.layout.data, spec.expert_size, rank,
      spec.layout.world_size());
}

std::string Recording::parallel_group_info_json() const {
  std::vector<std::string> entries;
  for (const Group& group : std::span(groups).subspan(spec.lists_world ? 0 : 1)) {
    const std::string tuple = group.members.tuple(", ");
    entries.push_back(fmt::format(R"("{}": {{"group_name": "{}", "group_rank": {}, "global_ranks": [{}]}})",
                                  group.id, group.role, group.members.position_of(rank).value_or(0),
                                  tuple.substr(1, tuple.size() - 2)));
  }
  return "{" + join(entries, ", ") + "}";
}

StepTimes Recording::whole_capture() const { return measure(timeline); }

}  // namespace rankfold::synth
