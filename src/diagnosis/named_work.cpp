#include "diagnosis/named_work.hpp"

#include "diagnosis/diagnosis.hpp"
#include "support/sorting.hpp"
#include "trace/vocabulary.hpp"
#include "trace/work_names.hpp"

namespace rankfold::diagnosis {

std::unique_ptr<RankScan> NamedWork::scan(const RankContext& rank) {
  struct Scan final : TypedScan<Scan> {
    Scan(NamedWork& target, Rank own) : all(target), rank(own) {}
    void add(std::span<const TracedGraph> batch) {
      const std::lock_guard lock(all.mutex_);
      all.traced_ranks_.insert(rank);
      for (const WorkName& work : batch.front().names) all.items_[work.key()].work = work;
    }
    void discard(Stream /*stream*/) override {}
    void finish() override {}
    NamedWork& all;
    Rank rank;
  };
  return std::make_unique<Scan>(*this, rank.rank);
}

void NamedWork::add(Rank rank, const NamedTimes& times) {
  if (traced_ranks_.contains(rank)) return;
  std::map<std::pair<SpanKind, std::string>, ByCause<double>> by_name_us;
  for (const auto& [key, total] : times.totals) {
    if (vocabulary::is_communication_operator(key.second)) continue;
    // Frames hold a framework's waiting too, but an MPI program's regions only its computing.
    if (key.first == times.totals.begin()->first.first &&
        (key.first != SpanKind::frame || times.idle_ns.empty()))
      by_name_us[key][Cause::compute] = microseconds_of(total.time_ns);
  }
  for (const auto& [key, time_ns] : times.idle_ns) {
    if (const auto work = key.first == Cause::copy ? std::nullopt : function_at(key.second))
      by_name_us[{work->kind, work->name}][key.first] += microseconds_of(time_ns);
  }
  std::vector<std::pair<WorkName, double>> kept;
  kept.reserve(by_name_us.size());
  for (const auto& [key, own_us] : by_name_us)
    kept.push_back(
        {{key.first, key.second}, std::accumulate(own_us.values.begin(), own_us.values.end(), 0.0)});
  keep_longest(kept, run_.scaled);
  const std::lock_guard lock(mutex_);
  for (const auto& [work, time_us] : kept) {
    items_[work.key()].work = work;
    const ByCause<double>& own_us = by_name_us.at({work.kind, work.name});
    for (size_t cause = 0; cause < own_us.values.size(); ++cause) {
      if (own_us.values.at(cause) > 0)
        parts_.push_back(
            {work.key(), rank, static_cast<float>(own_us.values.at(cause)), static_cast<Cause>(cause)});
    }
  }
}

/// For the ranks whose timelines were not opened.
void NamedWork::let_peers_stand_in(const Workload& workload) {
  std::map<Rank, std::vector<Part>> by_rank;
  for (const Part& part : parts_) by_rank[part.rank].push_back(part);
  for (const RankSet& stage : workload.stages) {
    const auto peer =
        std::find_if(by_rank.begin(), by_rank.end(), [&](auto& own) { return stage.contains(own.first); });
    for (const Rank rank : peer == by_rank.end() ? std::vector<Rank>() : stage.to_vector()) {
      if (by_rank.contains(rank) || !workload.by_rank.contains(rank)) continue;
      for (const Part& part : peer->second) {
        if (part.cause) parts_.push_back({part.key, rank, part.time_us, part.cause});
      }
    }
  }
}

void NamedWork::combine(const graph::JobGraph& graph, const Workload& workload) {
  for (const graph::RankGraph& own : graph.own) {
    std::map<uint32_t, double> sums_us;
    for (const WorkShare& share : own.shares) sums_us[share.key] += share.time_us;
    for (const auto& [key, time_us] : sums_us) parts_.push_back({key, own.rank, static_cast<float>(time_us)});
  }
  parts_ = concatenate(run_.processes, std::move(parts_));
  items_ = reduce(run_.processes, std::move(items_),
                  [](auto& all, const auto& more) { all.insert(more.begin(), more.end()); });
  let_peers_stand_in(workload);
  sort_items(parts_, [](const Part& a, const Part& b) {
    return std::tie(a.key, a.rank, a.cause) < std::tie(b.key, b.rank, b.cause);
  });
  constexpr double longest_us = 1e12;  // For damaged times.
  for (const Part& part : parts_) {
    int64_t& time_ns = items_.at(part.key).time_ns;
    time_ns = std::min<int64_t>(INT64_MAX / 2,
                                time_ns + std::llround(1e3 * std::min<double>(part.time_us, longest_us)));
  }
}

graph::Edit NamedWork::scaled(uint32_t key, double factor, const RankSet& ranks) const {
  graph::Edit edit;
  auto part =
      std::partition_point(parts_.begin(), parts_.end(), [&](const Part& other) { return other.key < key; });
  for (; part != parts_.end() && part->key == key; ++part) {
    if (!ranks.contains(part->rank)) continue;
    part->cause ? edit.scales.push_back(
                      {part->rank, *part->cause, 1, static_cast<float>((factor - 1) * part->time_us)})
                : edit.named.push_back({part->rank, key, static_cast<float>(factor)});
  }
  return edit;
}

WorkTrials::WorkTrials(const NamedWork& named, const Workload& workload, const RankSet& ranks) {
  for (const auto& [key, item] : named.items()) {
    if (item.time_ns > 0 && !workload.samples.empty())
      gains.push_back(
          {item.work, microseconds_of(item.time_ns) / static_cast<double>(workload.samples.size())});
  }
  sort_by(gains, [](auto& own) { return -own.time_us; });
  gains.resize(std::min(gains.size(), most_work_gains));
  edits.reserve(gains.size());
  for (const WorkGain& gain : gains) edits.push_back(named.scaled(gain.work.key(), 0.5, ranks));
}

std::vector<WorkGain> WorkTrials::priced(const graph::StepEnds& unchanged,
                                         std::span<const graph::StepEnds> ends) && {
  for (size_t index = 0; index < gains.size(); ++index)
    gains[index].gain_us = std::max(0.0, price_us(unchanged, ends[index]));
  sort_by(gains, [](auto& own) { return -own.gain_us; });
  return std::move(gains);
}

}  // namespace rankfold::diagnosis
