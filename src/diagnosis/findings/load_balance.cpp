#include "diagnosis/findings/load_balance.hpp"

#include "diagnosis/findings/domain_edges.hpp"
#include "diagnosis/findings/loads.hpp"
#include "diagnosis/findings/work_or_speed.hpp"
#include "support/collector.hpp"
#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold::diagnosis {
namespace {

/// Compares the ranks of one role or stage. Each test sees what those before it have left.
class PeerLoads {
 public:
  PeerLoads(const Workload& workload, Loads& loads)
      : workload_(workload), loads_(loads), step_count_(static_cast<double>(workload.step_us.size())) {}

  std::vector<Suspect> find() && {
    if (loads_.size() < 2) return {};
    if (workload_.slices.are_rounds) find_bursts();
    find_edges();
    find_lasting();
    find_moving();
    return std::move(suspects_);
  }

 private:
  [[nodiscard]] double whole_us() const { return workload_.mean_step_us() * step_count_; }

  /// What a rank computes beyond both its own habit and its peers' lead, if that is more than a whole round.
  [[nodiscard]] std::map<std::pair<size_t, size_t>, double> bursts_us() const {
    constexpr size_t reach = 4;
    const size_t count = loads_.slice_count();
    std::vector<double> peers_us(count);
    for (size_t slice = 0; slice < count; ++slice) peers_us[slice] = lower_median(loads_.in_slice_us(slice));
    const double round_us = whole_us() / static_cast<double>(count) / 2;
    std::map<std::pair<size_t, size_t>, double> bursts;
    for (size_t member = 0; member < loads_.size(); ++member) {
      for (size_t slice = 0; slice < count; ++slice) {
        const double own_us = loads_.at_us(member, slice);
        if (own_us - peers_us[slice] < round_us) continue;
        std::vector<double> near_us;
        std::vector<double> leads;
        for (size_t near = slice - std::min(slice, reach); near < std::min(count, slice + reach + 1);
             ++near) {
          near_us.push_back(loads_.at_us(member, near));
          leads.push_back(known_or(quotient(near_us.back(), peers_us[near]), 1));
        }
        const double usual_us = std::max(lower_median(std::move(near_us)),
                                         peers_us[slice] * std::max(1.0, lower_median(std::move(leads))));
        if (own_us - usual_us > std::max(round_us, usual_us)) bursts[{member, slice}] = own_us - usual_us;
      }
    }
    return bursts;
  }

  void find_bursts() {
    const auto bursts = bursts_us();
    Suspect suspect{.kind = "stall", .cause = Cause::compute};
    std::vector<Rank> ranks;
    std::map<size_t, double> longest_us;  // By slice.
    std::set<StepId> steps;
    double sum_us = 0;
    for (const auto& [place, time_us] : bursts) {
      suspect.pauses.push_back(
          {loads_.rank(place.first), workload_.slices.steps[place.second], Cause::compute, time_us});
      ranks.push_back(suspect.pauses.back().rank);
      steps.insert(suspect.pauses.back().step);
      longest_us[place.second] = std::max(longest_us[place.second], time_us);
      sum_us += time_us;
    }
    // A busy host holds a rank up for a few time slices now and then.
    const double held_us = std::accumulate(longest_us.begin(), longest_us.end(), 0.0,
                                           [](double so_far, auto& entry) { return so_far + entry.second; });
    if (!(held_us > least_bottleneck_share * whole_us())) return;
    suspect.remedy = loads_.change_to(
        [&](size_t member, size_t slice) {
          const auto burst = bursts.find({member, slice});
          return loads_.at_us(member, slice) - (burst == bursts.end() ? 0 : burst->second);
        },
        suspect);
    suspect.remedy.rules = {};
    suspect.ranks = RankSet(std::move(ranks));
    const Rank first = std::max_element(suspect.pauses.begin(), suspect.pauses.end(), [](auto& a, auto& b) {
                         return a.time_us < b.time_us;
                       })->rank;
    if (workload_.has_steps())
      suspect.contrast = {
          {first, {steps.begin(), steps.end()}},
          {first, workload_.steps_of(first, [&](StepId step) { return !steps.contains(step); })}};
    suspect.numbers = {{"pauses", static_cast<double>(bursts.size())},
                       {"pause_us", sum_us / static_cast<double>(bursts.size())},
                       {"paused_steps", static_cast<double>(steps.size())},
                       {"steps", step_count_}};
    suspects_.push_back(std::move(suspect));
  }

  /// Names the members that `is_heavy` picks, and gives their computing and that of the rest.
  [[nodiscard]] Suspect suspect_of(std::string_view kind, const std::vector<bool>& is_heavy) const {
    std::vector<Rank> ranks;
    std::array<std::vector<double>, 2> sides_us;
    for (size_t member = 0; member < loads_.size(); ++member) {
      if (is_heavy[member]) ranks.push_back(loads_.rank(member));
      sides_us.at(is_heavy[member] ? 1 : 0).push_back(loads_.sum_us(member) / step_count_);
    }
    return {.kind = kind,
            .ranks = RankSet(std::move(ranks)),
            .numbers = {{"compute_us", mean(sides_us[1])}, {"usual_compute_us", mean(sides_us[0])}},
            .cause = Cause::compute};
  }

  void find_edges() {
    std::map<Rank, double> sums_us;
    for (size_t member = 0; member < loads_.size(); ++member) {
      if (workload_.neighbours.contains(loads_.rank(member)))
        sums_us[loads_.rank(member)] = loads_.sum_us(member);
    }
    const std::map<Rank, double> by_rank = sums_us.empty() ? sums_us : edge_factors(workload_, sums_us);
    std::vector<double> factors;
    factors.reserve(loads_.size());
    for (size_t member = 0; member < loads_.size(); ++member)
      factors.push_back(by_rank.contains(loads_.rank(member)) ? by_rank.at(loads_.rank(member)) : 1);
    if (by_rank.empty() || !(lower_quantile(factors, 0) > 0)) return;
    std::vector<bool> is_heavy(factors.size());
    std::transform(factors.begin(), factors.end(), is_heavy.begin(),
                   [usual = mean(factors)](double factor) { return factor > usual; });
    Suspect suspect = suspect_of("workload_imbalance", is_heavy);
    suspect.names["place"] =
        by_rank.contains(suspect.ranks.at(0)) ? "at the domain's edge" : "inside the domain";
    suspect.remedy = loads_.divide_by(factors, true, suspect);
    suspects_.push_back(std::move(suspect));
  }

  /// In nearly every part of the run, and in none behind the others by half as much.
  [[nodiscard]] bool is_always_ahead(size_t member, const std::vector<double>& usual_parts_us,
                                     double excess) const {
    std::vector<double> excesses;
    for (size_t part = 0, count = usual_parts_us.size(); part < count; ++part) {
      const double own_us = loads_.sum_us(member, part * loads_.slice_count() / count,
                                          (part + 1) * loads_.slice_count() / count);
      if (usual_parts_us[part] > 0) excesses.push_back(own_us / usual_parts_us[part] - 1);
    }
    return !excesses.empty() &&
           lower_quantile(excesses, 1 - lasting_share) > std::max(least_rank_excess, excess / 3) &&
           lower_quantile(excesses, 0) > -excess / 2 / (1 + excess);
  }

  /// Those that compute far longer than most; or else, where the heavy ones are many, than the mean.
  [[nodiscard]] std::vector<double> lasting_factors() const {
    constexpr size_t part_count = 8;
    const std::vector<double> sums_us = loads_.sums_us();
    const double middle_us = lower_median(sums_us);
    std::vector<double> deviations_us = sums_us;
    for (double& time_us : deviations_us) time_us -= middle_us;
    double limit_us = middle_us + std::max(least_rank_excess * middle_us,
                                           least_deviations * robust_deviation(deviations_us));
    const double most_us = lower_quantile(sums_us, 1);
    if (most_us <= limit_us && most_us > (1 + least_rank_excess) * mean(sums_us)) limit_us = mean(sums_us);
    std::vector<double> usual_parts_us(std::min(part_count, loads_.slice_count()));
    const auto light_count = static_cast<double>(
        std::count_if(sums_us.begin(), sums_us.end(), [&](double time_us) { return time_us <= limit_us; }));
    for (size_t member = 0; member < loads_.size(); ++member) {
      for (size_t part = 0, count = usual_parts_us.size(); sums_us[member] <= limit_us && part < count;
           ++part)
        usual_parts_us[part] += loads_.sum_us(member, part * loads_.slice_count() / count,
                                              (part + 1) * loads_.slice_count() / count) /
                                light_count;
    }
    const double usual_us = std::accumulate(usual_parts_us.begin(), usual_parts_us.end(), 0.0);
    std::vector<double> factors(loads_.size(), 1);
    for (size_t member = 0; member < loads_.size(); ++member) {
      if (sums_us[member] > limit_us &&
          is_always_ahead(member, usual_parts_us, sums_us[member] / usual_us - 1))
        factors[member] = sums_us[member] / usual_us;
    }
    return factors;
  }

  /// How much more of this the heavy ones have than the rest, as a share. Unknown if the trace does not say.
  [[nodiscard]] double excess_of(double JobSlices::Row::*measure, const Suspect& suspect) const {
    std::array<std::vector<double>, 2> sides;
    for (const JobSlices::Row& row : workload_.slices.rows) {
      if (workload_.by_rank.contains(row.rank) &&
          workload_.stage_of.at(row.rank) == workload_.stage_of.at(loads_.rank(0)))
        sides.at(suspect.ranks.contains(row.rank) ? 1 : 0).push_back(row.*measure);
    }
    return quotient(mean(sides[1]), mean(sides[0])) - 1;
  }

  void find_lasting() {
    const std::vector<double> factors = lasting_factors();
    std::vector<bool> is_heavy(factors.size());
    std::transform(factors.begin(), factors.end(), is_heavy.begin(),
                   [](double factor) { return factor > 1; });
    if (std::count(is_heavy.begin(), is_heavy.end(), true) == 0) return;
    Suspect suspect = suspect_of("slow_compute", is_heavy);
    const double excess = suspect.numbers["compute_us"] / suspect.numbers["usual_compute_us"] - 1;
    const double more_work = excess_of(&JobSlices::Row::counted_work, suspect);
    // A domain's surface grows more slowly than its volume, and need not grow at all.
    const double more_bytes = excess_of(&JobSlices::Row::message_bytes, suspect);
    const bool has_same_work = reading_of(more_work, excess) == Reading::same_work;
    const bool has_more_work = reading_of(more_work, excess) == Reading::more_work;
    if (has_more_work || (!has_same_work && more_bytes > std::max(least_rotating_excess, excess / 4))) {
      suspect.kind = "workload_imbalance";
      suspect.numbers[has_more_work ? "more_work" : "more_bytes"] = has_more_work ? more_work : more_bytes;
    } else if (has_same_work) {
      suspect.numbers["more_work"] = more_work;
    } else {
      suspect.other_remedy = Loads(loads_).divide_by(factors, false, suspect);
    }
    // Even work leaves no lasting difference among the lighter ranks either.
    std::vector<double> ratios = loads_.sums_us();
    for (double& ratio : ratios)
      ratio = ratio > 0 ? ratio / (suspect.numbers["usual_compute_us"] * step_count_) : 1;
    suspect.remedy = loads_.divide_by(has_same_work ? factors : ratios, !has_same_work, suspect);
    suspects_.push_back(std::move(suspect));
  }

  void find_moving() {
    std::vector<double> means_us;
    std::vector<double> lost_us(loads_.size());  // By the member that took longest.
    for (size_t slice = 0; slice < loads_.slice_count(); ++slice) {
      const std::vector<double> times_us = loads_.in_slice_us(slice);
      const auto longest = std::max_element(times_us.begin(), times_us.end());
      means_us.push_back(mean(times_us));
      lost_us[longest - times_us.begin()] += *longest - means_us.back();
    }
    const double all_lost_us = std::accumulate(lost_us.begin(), lost_us.end(), 0.0);
    const double excess = all_lost_us / std::accumulate(means_us.begin(), means_us.end(), 0.0);
    if (!(excess > least_rotating_excess)) return;
    std::vector<Rank> late_ranks;
    for (size_t member = 0; member < loads_.size(); ++member) {
      if (lost_us[member] >= least_waiting_share / 2 * lower_quantile(lost_us, 1))
        late_ranks.push_back(loads_.rank(member));
    }
    Suspect suspect{
        .kind = "workload_imbalance",
        .numbers = {{"excess", excess}, {"late_rank_count", static_cast<double>(late_ranks.size())}},
        .cause = Cause::compute};
    if (late_ranks.size() == 1) suspect.ranks = RankSet(late_ranks);
    suspect.names["late_ranks"] = RankSet(std::move(late_ranks)).ranges(4);
    suspect.remedy =
        loads_.change_to([&](size_t /*member*/, size_t slice) { return means_us[slice]; }, suspect);
    suspects_.push_back(std::move(suspect));
  }

  const Workload& workload_;
  Loads& loads_;
  double step_count_;
  std::vector<Suspect> suspects_;
};

/// The role or stage that computes longest, if others wait for it. A master that only deals out work may
/// idle.
std::optional<Suspect> find_heavy_group(const Workload& workload, std::vector<Loads>& groups) {
  std::vector<double> usual_us;
  std::vector<double> sizes;
  for (const Loads& loads : groups) {
    usual_us.push_back(loads.size() > 0 ? mean(loads.sums_us()) : 0);
    sizes.push_back(static_cast<double>(loads.size()));
  }
  const auto heavy =
      static_cast<size_t>(std::max_element(usual_us.begin(), usual_us.end()) - usual_us.begin());
  if (workload.hub && workload.stage_of.contains(*workload.hub) &&
      workload.stage_of.at(*workload.hub) != heavy)
    sizes[workload.stage_of.at(*workload.hub)] = 0;
  const double sum_us = std::inner_product(sizes.begin(), sizes.end(), usual_us.begin(), 0.0);
  const double count = std::accumulate(sizes.begin(), sizes.end(), 0.0);
  const double others_us = (sum_us - sizes[heavy] * usual_us[heavy]) / (count - sizes[heavy]);
  if (!(usual_us[heavy] > (1 + least_stage_excess) * others_us)) return std::nullopt;
  const auto step_count = static_cast<double>(workload.step_us.size());
  Suspect suspect{.kind = workload.are_roles ? "workload_imbalance" : "stage_imbalance",
                  .ranks = workload.stages[heavy],
                  .numbers = {{workload.are_roles ? "role" : "stage", static_cast<double>(heavy)},
                              {"compute_us", usual_us[heavy] / step_count},
                              {"usual_compute_us", others_us / step_count}},
                  .cause = Cause::compute};
  for (size_t group = 0; group < sizes.size(); ++group) {
    if (sizes[group] == 0 || !(usual_us[group] > 0)) continue;
    Loads& loads = groups[group];
    suspect.remedy.add(
        loads.divide_by(std::vector(loads.size(), usual_us[group] * count / sum_us), false, suspect));
  }
  suspect.most_saved_us = usual_us[heavy] - sum_us / count;
  return suspect;
}

}  // namespace

std::vector<Suspect> find_load_imbalance(const Workload& workload) {
  std::vector<Suspect> suspects;
  std::vector<Loads> groups;
  groups.reserve(workload.stages.size());
  for (const RankSet& peers : workload.stages)
    append(suspects, PeerLoads(workload, groups.emplace_back(workload, peers)).find());
  if (auto heavy = workload.stages.size() > 1 ? find_heavy_group(workload, groups) : std::nullopt)
    suspects.push_back(std::move(*heavy));
  sort_by(suspects, [](auto& own) { return -own.most_saved_us; });
  suspects.resize(std::min(suspects.size(), 2 * most_suspects_of_a_kind));
  return suspects;
}

}  // namespace rankfold::diagnosis
