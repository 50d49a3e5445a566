#include "align/served_batches.hpp"

#include "support/sorting.hpp"

namespace rankfold {

/// The largest batch sets the pace of ranks that step together.
static void add_share(JobSteps::Served& whole, const ServedStep& share) {
  const JobSteps::Served known = whole;
  if (share.size() > known.size()) static_cast<ServedStep&>(whole) = share;
  whole.is_uneven = known.is_uneven || share.size() > known.size() || share.size() < known.size();
  whole.phase = share.phase == known.phase ? share.phase : ServingPhase::mixed;
  whole.is_in_graph = known.is_in_graph && share.is_in_graph;
  whole.follows_idling = known.follows_idling && share.follows_idling;
  whole.gap_us = std::min(known.gap_us, share.gap_us);
  whole.work.attention_us = std::min(known.work.attention_us, share.work.attention_us);
}

void add_batches(JobSteps& steps, std::vector<OwnSteps>& own_steps) {
  for (OwnSteps& own : own_steps) {
    steps.engine = std::max(steps.engine, own.course.engine);
    for (const ServedStep& share : std::exchange(own.course.served, {})) {
      add_share(steps.served.try_emplace(share.step, JobSteps::Served{share}).first->second, share);
      const auto row =
          std::partition_point(steps.rows.begin(), steps.rows.end(), [&](const JobSteps::Row& other) {
            return std::tie(other.step, other.rank) < std::tie(share.step, own.rank);
          });
      if (row != steps.rows.end() && row->step == share.step && row->rank == own.rank)
        row->varying = share.work;
    }
  }
}

void add_serving_phases(JobSteps& steps, const JobBoundaries& job, const Replicas& replicas) {
  std::map<ServingPhase, Phase> by_kind;
  double idling_us = 0;
  for (const auto& [id, batch] : steps.served) {
    const auto step = job.steps.find(id);
    if (step == job.steps.end()) continue;
    Phase& phase = by_kind.try_emplace(batch.phase, Phase{std::string(name_of(batch.phase))}).first->second;
    if (step->second.flaw == StepFlaw::outside_window) continue;
    ++phase.step_count;
    phase.time_us += step->second.flaw == StepFlaw::absurd ? 0 : known_or(step->second.length_us, 0);
    if (!batch.follows_idling || !job.steps.contains(id - 1)) continue;
    const double gap_us =
        std::max(0.0, microseconds_of(step->second.start_ns - std::prev(step)->second.end_ns));
    steps.idling_us[replicas.of_step(id)] += gap_us;
    idling_us += gap_us;
  }
  if (by_kind.empty()) return;
  steps.phases.clear();
  for (const auto& [kind, phase] : by_kind) steps.phases.push_back(phase);
  sort_by(steps.phases, [](auto& own) { return -own.time_us; });
  for (auto& [id, index] : steps.phase_of) {
    const auto batch = steps.served.find(id);
    for (index = 0; batch != steps.served.end() && steps.phases[index].name != name_of(batch->second.phase);)
      ++index;
  }
  if (idling_us > 0) steps.phases.push_back({std::string(no_requests), 0, idling_us});
}

}  // namespace rankfold
