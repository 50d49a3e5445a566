#include "graph/job_graph.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold::graph {
namespace {

constexpr Rank ranks_in_a_block = 8;  // Neighbours, which mostly meet anyway.
/// A channel between processes costs two rounds for each meeting, and a round about 0.1 ms.
constexpr size_t most_meetings_between_processes = 32;
/// With fewer, handing a meeting to another thread takes longer than playing it.
constexpr size_t fewest_ranks_for_a_thread = 128;

std::string block_of(Rank rank) { return std::to_string(rank / ranks_in_a_block); }

/// In a block, the records of calls have their channel's id as their order, and these have negative ones.
enum class Part : uint8_t { traced_graphs, idle_runs, frames, slices };
constexpr int64_t part_count = 4;
int64_t order_of(Part part, Rank rank) { return -1 - part_count * rank - static_cast<int64_t>(part); }

/// A channel's calls stand together.
void tie_busy_channels(const std::vector<ChannelCalls>& all, Shuffle& by_block) {
  for (size_t index = 0; index < all.size(); ++index) {
    const auto& [rank, channel, calls] = all[index];
    if (calls.size() <= most_meetings_between_processes ||
        (index > 0 && all[index - 1].channel.id == channel.id))
      continue;
    std::vector<std::string> blocks;
    for (const Rank member : channel.members.to_vector()) blocks.push_back(block_of(member));
    blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
    if (blocks.size() > 1) by_block.tie(std::move(blocks), calls.size());
  }
}

StepFrame frame_of(const JobSteps::Row& row) {
  const auto known = [](double time_us) { return static_cast<float>(std::max(0.0, known_or(time_us, 0))); };
  StepFrame frame{
      .step = row.step,
      .clock_jump_us = row.clock_jump_us,
      .compute_us = known(row.own.compute_us),
      .communication_us = known(row.own.communication_us),
      .between_calls_us = known(row.own.compute_us - known_or(row.overlapped_us, 0) + row.own.idle_us)};
  if (!row.bounds) return frame;
  frame.follows_previous = row.bounds->follows_previous;
  frame.start_us = microseconds_of(row.bounds->start_ns) - row.clock_jump_us;
  frame.end_us = microseconds_of(row.bounds->end_ns) - row.clock_jump_us;
  return frame;
}

void add_frames(const JobSteps& steps, Shuffle& by_block) {
  std::map<Rank, std::vector<uint32_t>> rows_by_rank;
  for (uint32_t index = 0; index < steps.rows.size(); ++index) {
    const JobSteps::Row& row = steps.rows[index];
    if (row.bounds || is_known(row.own.total_us())) rows_by_rank[row.rank].push_back(index);
  }
  for (const auto& [rank, rows] : rows_by_rank) {
    StepFrames frames;
    for (const uint32_t index : rows) frames.push_back(frame_of(steps.rows[index]));
    by_block.add(block_of(rank), order_of(Part::frames, rank), pack(frames));
  }
  for (const JobSlices::Row& row : steps.slices.rows) {
    std::vector<double> ends_us(row.ends_ns.size());
    std::transform(row.ends_ns.begin(), row.ends_ns.end(), ends_us.begin(), microseconds_of);
    by_block.add(block_of(row.rank), order_of(Part::slices, row.rank), pack(ends_us));
  }
}

struct RankParts {
  std::vector<Blob> calls;
  std::array<std::optional<Blob>, part_count> others;

  template <class Value>
  [[nodiscard]] std::optional<Value> read(Part part) const {
    const std::optional<Blob>& blob = others.at(static_cast<size_t>(part));
    return blob ? std::optional(unpack<Value>(blob->read())) : std::nullopt;
  }
};

std::vector<RankGraph> graphs_of(const std::vector<Shuffle::Record>& block, const std::set<StepId>& set_aside,
                                 const UnfinishedCounts& unfinished) {
  std::map<Rank, RankParts> by_rank;
  for (const Shuffle::Record& record : block) {
    if (const int64_t code = -1 - record.order; code >= 0) {
      by_rank[static_cast<Rank>(code / part_count)].others.at(code % part_count) = record.bytes;
      continue;
    }
    Rank rank = 0;  // The first member of ChannelCalls.
    record.bytes.read_at(0, {reinterpret_cast<char*>(&rank), sizeof rank});
    by_rank[rank].calls.push_back(record.bytes);
  }
  std::vector<RankGraph> graphs;
  for (const auto& [rank, parts] : by_rank) {
    std::vector<ChannelCalls> calls;
    calls.reserve(parts.calls.size());
    for (const Blob& blob : parts.calls) calls.push_back(unpack<ChannelCalls>(blob.read()));
    const StepFrames frames = parts.read<StepFrames>(Part::frames).value_or(StepFrames());
    GraphWriter writer(rank, std::move(calls), frames, set_aside);
    writer.slice_ends_us = parts.read<std::vector<double>>(Part::slices).value_or(std::vector<double>());
    const auto traced = parts.read<std::vector<TracedGraph>>(Part::traced_graphs);
    RankGraph graph = traced
                          ? build_tracks(std::move(writer), *traced, unfinished)
                          : build_chain(std::move(writer), parts.read<std::vector<IdleRun>>(Part::idle_runs));
    if (!graph.nodes.empty()) graphs.push_back(std::move(graph));
  }
  return graphs;
}

/// Where there are more threads than clusters, large clusters are cut into runs of neighbours.
void share_among_threads(JobGraph& graph, size_t thread_count) {
  const size_t cluster_count = graph.clusters.size();
  for (size_t cluster = 0; cluster < cluster_count; ++cluster) {
    const size_t size = graph.clusters[cluster].size();
    const size_t piece_count = std::min(size / fewest_ranks_for_a_thread,
                                        (thread_count * size + graph.own.size() / 2) / graph.own.size());
    for (size_t part = piece_count; part-- > 1;) {
      std::vector<int32_t>& rest = graph.clusters[cluster];
      std::vector<int32_t> members(rest.begin() + static_cast<ptrdiff_t>(part * size / piece_count),
                                   rest.end());
      rest.resize(rest.size() - members.size());
      for (const int32_t index : members)
        graph.cluster_of[graph.own[index].rank] = static_cast<int32_t>(graph.clusters.size());
      graph.clusters.push_back(std::move(members));
    }
  }
}

void keep_most(UnfinishedCounts& counts, const UnfinishedCounts& others) {
  for (const auto& [place, count] : others) counts[place] = std::max(counts[place], count);
}

}  // namespace

std::unique_ptr<RankScan> GraphBuilder::scan(const RankContext& rank) {
  return std::make_unique<KeepingScan<TracedGraph>>(
      [this, rank = rank.rank](std::vector<TracedGraph>& captures) {
        if (captures.empty()) return;
        by_block_.add(block_of(rank), order_of(Part::traced_graphs, rank), pack(captures));
        const std::lock_guard lock(mutex_);
        traced_ranks_.insert(rank);
        for (const TracedGraph& capture : captures) {
          for (const EventGuess& guess : capture.guesses)
            unfinished_[guess.place] = std::max(unfinished_[guess.place], guess.unfinished_count);
        }
      });
}

void GraphBuilder::add_calls(std::vector<ChannelCalls> matched) {
  tie_busy_channels(matched, by_block_);
  run_.workers.for_each_of_many(matched.size(), [&](size_t member) {
    const ChannelCalls calls = std::move(matched[member]);
    by_block_.add(block_of(calls.rank), static_cast<int64_t>(calls.channel.id), pack(calls));
  });
}

void GraphBuilder::add_idle_runs(Rank rank, FunctionRef<std::vector<IdleRun>()> find_runs) {
  if (!traced_ranks_.contains(rank))
    by_block_.add(block_of(rank), order_of(Part::idle_runs, rank), pack(find_runs()));
}

JobGraph GraphBuilder::build(const JobSteps& steps) {
  Communicator& processes = run_.processes;
  add_frames(steps, by_block_);
  std::vector<Shuffle::Bucket> blocks = by_block_.shuffle_by_key(processes);
  const std::set<StepId> set_aside = broadcast(processes, steps.set_aside);
  const UnfinishedCounts unfinished =
      broadcast(processes, reduce(processes, std::exchange(unfinished_, {}), keep_most));
  std::vector<std::vector<RankGraph>> built(blocks.size());
  run_.workers.for_each(blocks.size(), [&](size_t index) {
    built[index] = graphs_of(std::exchange(blocks[index].records, {}), set_aside, unfinished);
  });

  const std::vector<int32_t> nowhere(static_cast<size_t>(run_.job.world_size), -1);
  JobGraph graph{{}, nowhere, nowhere, {}, nowhere};
  std::map<int32_t, int32_t> clusters;  // Their numbers here, by those in the shuffle.
  for (size_t index = 0; index < blocks.size(); ++index) {
    const int32_t cluster =
        clusters.try_emplace(blocks[index].cluster, static_cast<int32_t>(clusters.size())).first->second;
    for (const RankGraph& own : built[index]) graph.cluster_of[own.rank] = cluster;
    append(graph.own, std::exchange(built[index], {}));
  }
  sort_by(graph.own, &RankGraph::rank);
  graph.clusters.resize(clusters.size());
  std::vector<std::pair<Rank, int32_t>> homes;
  for (const RankGraph& own : graph.own) {
    graph.index_of[own.rank] = static_cast<int32_t>(homes.size());
    graph.clusters[graph.cluster_of[own.rank]].push_back(graph.index_of[own.rank]);
    homes.emplace_back(own.rank, processes.index());
    graph.may_hide_waits = graph.may_hide_waits || own.may_hide_waits;
  }
  graph.may_hide_waits = processes.is_true_anywhere(graph.may_hide_waits);
  if (!graph.own.empty()) share_among_threads(graph, run_.workers.thread_count());
  for (const auto& [rank, process] : concatenate(processes, std::move(homes)))
    graph.process_of[rank] = process;
  graph.process_of = broadcast(processes, std::move(graph.process_of));
  return graph;
}

std::map<Rank, double> first_call_times(const JobGraph& graph, Communicator& processes) {
  std::vector<std::pair<Rank, double>> times_us;
  for (const RankGraph& own : graph.own) {
    for (const Node& node : own.nodes) {
      if (!node.is_call || own.channels.empty()) continue;
      times_us.emplace_back(own.rank, own.steps[node.step].start_us + node.start_us);
      break;
    }
  }
  times_us = concatenate(processes, std::move(times_us));
  return {times_us.begin(), times_us.end()};
}

StepEnds start_together(JobGraph& graph, const RankClocks& clocks, Communicator& processes) {
  std::vector<RankClocks> shares(static_cast<size_t>(processes.count()));
  for (const auto& [rank, clock] : clocks) {
    if (graph.process_of[rank] >= 0) shares[graph.process_of[rank]][rank] = {clock.reference, clock.line};
  }
  RankClocks own_clocks = scatter(processes, shares);
  const auto keep_earliest = [](std::map<Rank, double>& times_us, Rank reference, double time_us) {
    double& earliest_us = times_us.try_emplace(reference, time_us).first->second;
    earliest_us = std::min(earliest_us, time_us);
  };
  std::map<Rank, double> origins_us;  // By reference rank.
  for (RankGraph& own : graph.own) {
    const RankClock& clock = own_clocks.try_emplace(own.rank, RankClock{own.rank}).first->second;
    own.start_us = clock.reference_time_us(own.start_us);
    keep_earliest(origins_us, clock.reference, own.start_us);
  }
  origins_us =
      broadcast(processes, reduce(processes, std::move(origins_us), [&](auto& all, const auto& more) {
                  for (const auto& [reference, time_us] : more) keep_earliest(all, reference, time_us);
                }));

  StepEnds ends_us;
  for (RankGraph& own : graph.own) {
    const RankClock& clock = own_clocks.at(own.rank);
    double origin_us = origins_us.at(clock.reference);
    own.start_us -= origin_us;
    for (const GraphStep& step : own.steps) {
      origin_us += step.skipped_us;
      if (std::isfinite(step.end_us))
        ends_us[step.calls.step] =
            std::max(ends_us[step.calls.step], clock.reference_time_us(step.end_us) - origin_us);
    }
  }
  return reduce(processes, std::move(ends_us), [](StepEnds& all, const StepEnds& more) {
    for (const auto& [step, end_us] : more) all[step] = std::max(all[step], end_us);
  });
}

}  // namespace rankfold::graph
