#include "graph/even_work.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>

namespace rankfold::graph {
namespace {

/// The computing before each call of a step, and after the last. Whole numbers add up in any order.
using Shares = std::vector<int64_t>;
/// By stage and number of shares.
using ShareSums = std::map<std::pair<size_t, size_t>, Shares>;

/// Calls `visit(node, round, index of its share)` for each node that computes. A round is a step, or in an
/// MPI program a slice. Returns each one's number of calls.
std::vector<size_t> for_each_computing(const RankGraph& graph, const auto& visit) {
  std::vector<size_t> call_counts(graph.slice_ends.empty() ? graph.steps.size()
                                                           : graph.slice_ends.size() + 1);
  for (uint32_t index = 0, slice = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    slice = graph.slice_of(index, slice);
    const uint32_t round = graph.slice_ends.empty() ? node.step : slice;
    size_t& call_count = call_counts[round];
    if (node.cause == Cause::compute && node.work_us > 0 && node.hold != Hold::not_at_all)
      visit(index, round, call_count);
    // A stream of calls that runs beside the computing may lag behind it by any distance.
    const bool divides = node.is_call && !(node.is_background && graph.form == RankGraph::Form::tracks);
    call_count += divides && !graph.channels.empty() ? 1 : 0;
  }
  return call_counts;
}

/// By round.
std::vector<Shares> shares_of(const RankGraph& graph) {
  constexpr float longest_us = 1e8;
  std::vector<Shares> rounds;
  for (const size_t call_count :
       for_each_computing(graph, [](uint32_t /*node*/, uint32_t /*round*/, size_t /*share*/) {}))
    rounds.emplace_back(call_count + 1);
  for_each_computing(graph, [&](uint32_t index, uint32_t round, size_t share) {
    rounds[round][share] += std::llround(1e3 * std::min(graph.nodes[index].work_us, longest_us));
  });
  return rounds;
}

void add_shares(Shares& sums_ns, const Shares& more_ns) {
  sums_ns.resize(more_ns.size());
  std::transform(more_ns.begin(), more_ns.end(), sums_ns.begin(), sums_ns.begin(), std::plus<>());
}

void share_out(RankGraph& graph, size_t stage, const ShareSums& all) {
  const std::vector<Shares> steps = shares_of(graph);
  std::vector<double> scales;
  std::vector<const Shares*> usuals;
  for (const Shares& own : steps) {
    const Shares& usual = all.at({stage, own.size()});
    usuals.push_back(&usual);
    double usual_ns = 0;
    for (size_t share = 0; share < own.size(); ++share)
      usual_ns += own[share] > 0 ? static_cast<double>(usual[share]) : 0;
    scales.push_back(quotient(std::accumulate(own.begin(), own.end(), 0.0), usual_ns));
  }
  graph.even_work_us.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) graph.even_work_us.push_back(node.work_us);
  for_each_computing(graph, [&](uint32_t index, uint32_t round, size_t share) {
    graph.even_work_us[index] *=
        static_cast<float>(scales[round] * quotient(static_cast<double>((*usuals[round])[share]),
                                                    static_cast<double>(steps[round][share])));
  });
}

}  // namespace

void find_even_work(JobGraph& graph, const std::vector<RankSet>& stages, const RunContext& run) {
  Communicator& processes = run.processes;
  const std::vector<RankSet> all_stages = broadcast(processes, stages);
  const auto stage_of = [&](const RankGraph& own) {
    return static_cast<size_t>(std::find_if(all_stages.begin(), all_stages.end(),
                                            [&](const RankSet& stage) { return stage.contains(own.rank); }) -
                               all_stages.begin());
  };
  ShareSums sums;
  std::mutex mutex;
  run.workers.for_each_of_many(graph.own.size(), [&](size_t index) {
    const std::vector<Shares> steps = shares_of(graph.own[index]);
    const size_t stage = stage_of(graph.own[index]);
    const std::lock_guard lock(mutex);
    for (const Shares& step : steps) add_shares(sums[{stage, step.size()}], step);
  });
  sums = broadcast(processes, reduce(processes, std::move(sums), [](ShareSums& all, const ShareSums& more) {
                     for (const auto& [key, sums_ns] : more) add_shares(all[key], sums_ns);
                   }));
  run.workers.for_each_of_many(graph.own.size(), [&](size_t index) {
    RankGraph& own = graph.own[index];
    if (stage_of(own) < all_stages.size()) share_out(own, stage_of(own), sums);
  });
}

}  // namespace rankfold::graph
