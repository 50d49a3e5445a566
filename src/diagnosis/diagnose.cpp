#include <fmt/format.h>

#include <algorithm>

#include "analysis/analysis.hpp"
#include "diagnosis/bottlenecks.hpp"
#include "diagnosis/budget_tables.hpp"
#include "diagnosis/call_scan.hpp"
#include "diagnosis/explanation.hpp"
#include "diagnosis/habit_faults.hpp"
#include "diagnosis/mpi_call_table.hpp"
#include "diagnosis/phase_efficiency.hpp"
#include "diagnosis/pricing.hpp"
#include "diagnosis/transfer_faults.hpp"
#include "graph/job_graph.hpp"
#include "model/schema.hpp"
#include "support/memory.hpp"

namespace rankfold {
namespace diagnosis {
namespace {

constexpr size_t calls_memory_bytes = size_t{64} << 20;

class Diagnose final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    auto scans = std::make_unique<ScanSet>();
    scans->add(call_streams, scan_calls(rank, run_, by_group_, traffic_));
    scans->add(TransferFaults::streams, faults_.scan(rank, run_.job));
    scans->add(RankDetail::streams, details_.scan(rank));
    scans->add(graph::GraphBuilder::streams, builder_.scan(rank));
    scans->add(MpiCallTable::streams, mpi_calls_.scan(rank));
    scans->add(CountedWork::streams, count_work(rank, counted_work_));
    scans->add(NamedWork::streams, named_work_.scan(rank));
    scans->add({Stream::habits},
               std::make_unique<KeepingScan<Habits>>([this, own = rank.rank](auto& captures) {
                 for (const Habits& habits : captures) habits_.add({own, habits});
               }));
    return scans;
  }

  void combine() override {
    Communicator& processes = run_.processes;
    const auto& steps = need<JobSteps>();
    details_.load(steps, wants_every_budget(run_.options) ? run_.job.found : sample_of(run_.job.found));
    build_graph(steps);
    const Workload& workload =
        workload_.emplace(need<Stages>(), steps, graph_, details_, counted_work_.take(), run_);
    count_calls(workload);
    mpi_calls_.combine(processes, diagnosis_.wait_states);
    std::erase_if(diagnosis_.wait_states, [](const graph::WaitState& state) { return state.waited_us == 0; });
    diagnosis_.is_mpi_program = !workload.sliced_ranks.empty() || !diagnosis_.wait_states.empty();

    traffic_.combine(processes);
    SiftedTraffic traffic = sift_traffic(traffic_.traffic.take(), run_);
    diagnosis_.has_traffic = !traffic.is_empty;
    find_suspects(diagnosis_, workload, std::move(traffic), graph_, run_);
    for (const auto& [rank, habits] :
         gather_sorted(run_, habits_, [](auto&a, auto&b) { return a.first < b.first; }))
      diagnosis_.habits.add(habits);
    std::vector<Bottleneck> parts = faults_.find_parts(workload, traffic_, processes);
    append(parts, find_spared_calls(diagnosis_.habits, workload, traffic_));
    price_and_explain(workload, steps, std::move(parts));
    take_overhead_off(diagnosis_.bottlenecks, steps.overhead_us, workload);
    locate_bottlenecks(diagnosis_, workload, details_);
    for (Bottleneck& bottleneck : diagnosis_.bottlenecks) {
      if (bottleneck.kind == Bottleneck::Kind::exposed_communication)
        bottleneck.location = workload.sliced_ranks.empty() ? traffic_.longest_transfers(run_.job)
                                                            : mpi_calls_.longest_transfers();
    }
    diagnosis_.phases = measure_phases(diagnosis_, workload, steps, graph_, run_);
    path_locations_ = locate_critical_path(diagnosis_, workload, details_);
    diagnosis_.accounts = gather_rows(
        graph::trace_waits_back(graph_, broadcast(processes, diagnosis_.hidden_waits), run_), processes);
    give(diagnosed_.emplace(Diagnosed{diagnosis_, workload, details_, graph_, named_work_}));
  }

  void finish(TableStore& tables) override {
    graph_ = {};
    if (!run_.processes.is_root() || !workload_) return;
    write_diagnosis(diagnosis_, *workload_, run_, tables);
    write_phase_budget(write_step_budget(diagnosis_, *workload_, need<JobSteps>(), details_, run_, tables),
                       write_critical_path(diagnosis_, need<JobSteps>(), details_, path_locations_, tables),
                       need<JobSteps>(), tables);
    write_phase_efficiencies(diagnosis_.phases, need<JobSteps>(), tables);
    mpi_calls_.write(tables);
    write_hotspots(hotspots_, tables);
    write_rows(tables, schema::work_gain, 0, [&](RowSink& rows) {
      for (const WorkGain& gain : work_gains_)
        rows.add({name_of(gain.work.kind), gain.work.name, gain.time_us, gain.gain_us});
    });
    traffic_.write_bandwidths(tables);
  }

 private:
  void build_graph(const JobSteps& steps) {
    Communicator& processes = run_.processes;
    std::vector<Shuffle::Bucket> groups = by_group_.shuffle_by_key(processes);
    const RankClocks job_clocks = broadcast(processes, steps.clocks);
    Collector<ClockEdge> edges;
    run_.workers.for_each(groups.size(), [&](size_t index) {
      const std::string name(group_in_key(groups[index].key));
      MatchedGroup matched = match_group(std::exchange(groups[index], {}), run_, job_clocks);
      edges.add_all(std::move(matched.clock_edges));
      for (const ChannelTransfers& transfers : matched.transfers) {
        traffic_.add(name, transfers);
        faults_.add(name, transfers);
      }
      builder_.add_calls(std::move(matched.calls));
    });
    if (broadcast(processes, details_.covers_all_steps()))
      details_.for_each_own([&](Rank rank, const RankDetail& detail) {
        builder_.add_idle_runs(rank, [&] { return detail.idle_runs(); });
      });
    graph_ = builder_.build(steps);
    release_freed_memory();
    const std::map<Rank, double> first_calls_us = graph::first_call_times(graph_, processes);
    diagnosis_.clocks = align_clocks(concatenate(processes, edges.take()), first_calls_us);
    diagnosis_.measured = graph::start_together(graph_, diagnosis_.clocks, processes);
    graph::put_in_sequence(diagnosis_.measured, run_.job.replicas);
  }

  /// Explaining the findings opens their ranks' timelines, from which the other prices learn. If all are open
  /// already, one replay serves both.
  void price_and_explain(const Workload& workload, const JobSteps& steps, std::vector<Bottleneck> parts) {
    const auto with_findings = [&](std::vector<graph::Edit> edits) {
      return price_findings(diagnosis_, workload, graph_, std::move(edits), run_);
    };
    if (broadcast(run_.processes, details_.covers_all_steps())) {
      price_bottlenecks_and_work(workload, std::move(parts), with_findings);
      return explain_findings(diagnosis_, workload, steps, details_);
    }
    with_findings({});
    explain_findings(diagnosis_, workload, steps, details_);
    price_bottlenecks_and_work(workload, std::move(parts), [&](const std::vector<graph::Edit>& edits) {
      return graph::replay(graph_, edits, run_);
    });
  }

  void price_bottlenecks_and_work(const Workload& workload, std::vector<Bottleneck> parts,
                                  graph::Replayer replay) {
    hotspots_ = details_.hotspots(need<JobSteps>(),
                                  [&](Rank rank, const NamedTimes& times) { named_work_.add(rank, times); });
    std::vector<Rank> opened;
    opened.reserve(details_.causes.size());
    for (const auto& [rank, causes] : details_.causes) opened.push_back(rank);
    if (!hotspots_.empty() && std::ssize(opened) < run_.job.found.size())
      run_.run_info.add({"hotspot_rank_set", RankSet(std::move(opened)).ranges()});
    named_work_.combine(graph_, workload);
    WorkTrials work(named_work_, workload, run_.job.found);
    diagnosis_.bottlenecks = find_bottlenecks(
        diagnosis_, workload, details_, std::move(parts), [&](std::vector<graph::Edit> edits) {
          const size_t own_count = edits.size();
          append(edits, std::move(work.edits));
          std::vector<graph::StepEnds> ends = replay(std::move(edits));
          work_gains_ =
              std::move(work).priced(diagnosis_.replayed_as_priced, std::span(ends).subspan(own_count));
          return ends;
        });
  }

  void count_calls(const Workload& workload) {
    Collector<graph::WaitState> wait_states;
    for (const graph::RankGraph& own : graph_.own) wait_states.add_all(own.wait_states);
    diagnosis_.wait_states = gather_sorted(run_, wait_states, [](const auto& a, const auto& b) {
      return std::tie(a.rank, a.kind, a.function) < std::tie(b.rank, b.kind, b.function);
    });
    for (const StepCalls& step : workload.calls) {
      diagnosis_.call_count += step.call_count;
      diagnosis_.unmatched_count += step.unmatched_count;
    }
    const Job& job = run_.job;
    std::set<Rank> references;
    for (const auto& [rank, clock] : diagnosis_.clocks) references.insert(clock.reference);
    diagnosis_.has_blind_spots = job.found.size() < job.world_size || diagnosis_.unmatched_count > 0 ||
                                 (job.world_size > job.replicas.count() && diagnosis_.call_count == 0) ||
                                 std::ssize(references) > job.replicas.count();
  }

  Shuffle by_group_{calls_memory_bytes};
  TrafficLog traffic_;
  TransferFaults faults_;
  MpiCallTable mpi_calls_;
  JobDetails details_{run_};
  graph::GraphBuilder builder_{run_};
  graph::JobGraph graph_;
  Collector<CountedWork> counted_work_;
  Collector<std::pair<Rank, Habits>> habits_;
  NamedWork named_work_{run_};
  std::vector<WorkGain> work_gains_;
  std::vector<Hotspot> hotspots_;
  std::map<Rank, ByCause<std::string>> path_locations_;
  Diagnosis diagnosis_;
  std::optional<Workload> workload_;
  std::optional<Diagnosed> diagnosed_;
};

}  // namespace
}  // namespace diagnosis

extern const AnalysisKind diagnosis_analysis{
    .modes = {"diagnose", "budget"},
    .tables = {&schema::finding_evidence, &schema::finding_rank, &schema::rank_wait, &schema::wait_state,
               &schema::clock_offset, &schema::step_efficiency, &schema::finding_step, &schema::step_budget,
               &schema::critical_path, &schema::hotspot, &schema::collective_bandwidth,
               &schema::phase_efficiency, &schema::mpi_call, &schema::mpi_call_site, &schema::work_gain,
               &schema::phase_budget},
    .streams = diagnosis::call_streams.with(RankDetail::streams)
                   .with(graph::GraphBuilder::streams)
                   .with(diagnosis::MpiCallTable::streams)
                   .with(diagnosis::CountedWork::streams)
                   .with({Stream::habits}),
    .needs = products<Stages, JobSteps>(),
    .gives = products<diagnosis::Diagnosed>(),
    .make = make_analysis<diagnosis::Diagnose>};

}  // namespace rankfold
