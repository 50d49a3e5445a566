#include "graph/edited_times.hpp"

#include <algorithm>

#include "support/prefetch.hpp"
#include "support/sorting.hpp"

namespace rankfold::graph {

EditedTimes::EditedTimes(const RankGraph& graph, const LaneRules& rules) : graph_(graph), rules_(rules) {
  has_rules_for_work_ = std::any_of(rules.begin(), rules.end(), [](const Edit::Rules& own) {
    return own.removes.values != ByCause<bool>().values || own.drops_unexplained_time || own.evens_work ||
           own.transfer_factor != 1 || own.dropped_use;
  });
}

void EditedTimes::apply(size_t lane, const Edit::Change& change) {
  if (changed_.empty()) {
    changed_.resize(graph_.steps.size());
    for (uint32_t index = 0; index < graph_.steps.size(); ++index)
      step_indexes_.emplace_back(graph_.steps[index].calls.step, index);
    sort_items(step_indexes_);
  }
  const auto step = std::lower_bound(step_indexes_.begin(), step_indexes_.end(), std::pair(change.step, 0U));
  if (step == step_indexes_.end() || step->first != change.step) return;
  const bool is_mixed = graph_.form == RankGraph::Form::mixed_chain;
  const Cause cause = is_mixed ? Cause::compute : change.cause;
  std::vector<Changed>& all = changed_[step->second];
  auto own = std::find_if(all.begin(), all.end(), [&](const Changed& each) { return each.cause == cause; });
  if (own == all.end()) own = all.insert(own, {cause});
  const float at_once_us = is_mixed ? change.at_once_us : 0;
  own->shares[lane] += change.time_us - at_once_us;
  own->at_once_us[lane] += at_once_us;
}

void EditedTimes::apply(size_t lane, const Edit::Pace& pace) {
  paces_.resize(graph_.slice_ends.size() + 1, every_lane<Factors>(1));
  if (pace.slice < paces_.size()) paces_[pace.slice][lane] += pace.share;
}

void EditedTimes::apply(size_t lane, const Edit::Scale& scale) {
  scaled_.resize(cause_names.size());
  const bool is_mixed = graph_.form == RankGraph::Form::mixed_chain && scale.cause != Cause::transfer;
  Scaled& own = scaled_[static_cast<size_t>(is_mixed ? Cause::compute : scale.cause)];
  own.factors[lane] *= scale.factor;
  own.added_us[lane] += scale.added_us;
}

void EditedTimes::apply(size_t lane, const Edit::Named& named) {
  auto own = std::partition_point(named_.begin(), named_.end(),
                                  [&](auto& entry) { return entry.first < named.key; });
  if (own == named_.end() || own->first != named.key)
    own = named_.emplace(own, named.key, every_lane<Factors>(1));
  own->second[lane] *= named.factor;
}

void EditedTimes::apply(size_t lane, const Edit::Link& link) {
  link_factors_.resize(graph_.channels.size(), every_lane<Factors>(1));
  for (size_t index = 0; index < link_factors_.size(); ++index) {
    const Channel& channel = graph_.channels[index];
    if (channel.group_hash == link.group_hash && (link.peer < 0 || channel.members.contains(link.peer)))
      link_factors_[index][lane] =
          agreed_factor(link_factors_[index][lane], static_cast<float>(link.time_factor));
  }
}

void EditedTimes::close_scales() {
  ByCause<double> whole_us;
  for (const Node& node : graph_.nodes) {
    if (node.hold != Hold::not_at_all) whole_us[node.cause] += std::max(0.0F, node.work_us);
  }
  for (size_t cause = 0; cause < scaled_.size(); ++cause) {
    for (size_t lane = 0; lane < lane_count; ++lane)
      scaled_[cause].factors[lane] *= static_cast<float>(
          std::max(0.0, 1 + scaled_[cause].added_us[lane] / std::max(1e-3, whole_us.values.at(cause))));
  }
}

void EditedTimes::close() {
  if (!scaled_.empty()) close_scales();
  step_indexes_ = {};
  if (changed_.empty()) return;
  for (const Node& node : graph_.nodes) {
    for (Changed& own : changed_[node.step]) {
      if (own.cause == node.cause && node.hold != Hold::not_at_all)
        own.whole_us += std::max(0.0F, node.work_us);
    }
  }
  for (size_t step = 0; step < changed_.size(); ++step) {
    for (Changed& own : changed_[step]) {
      if (own.cause == Cause::compute && graph_.form == RankGraph::Form::tracks)
        own.whole_us = graph_.steps[step].compute_us;
      for (size_t lane = 0; lane < lane_count; ++lane)
        own.shares[lane] =
            static_cast<float>(own.shares[lane] / std::max(1e-3, own.whole_us + own.at_once_us[lane]));
    }
  }
}

void EditedTimes::add_named_work(uint32_t index, Times& times_us) {
  const PagedArray<WorkShare>& shares = graph_.shares;
  while (next_share_ < shares.size() && shares[next_share_].node < index) ++next_share_;
  for (; next_share_ < shares.size() && shares[next_share_].node == index; ++next_share_) {
    const WorkShare& share = shares[next_share_];
    const auto own = std::partition_point(named_.begin(), named_.end(),
                                          [&](auto& entry) { return entry.first < share.key; });
    for (size_t lane = 0; own != named_.end() && own->first == share.key && lane < lane_count; ++lane)
      times_us[lane] = std::max(0.0, times_us[lane] + share.time_us * (own->second[lane] - 1));
  }
}

void EditedTimes::expect(uint32_t index) const {
  prefetch_at(scaled_, static_cast<size_t>(Cause::compute));
  if (has_rules_for_work_) prefetch_at(graph_.even_work_us, index);
  if (paces_.empty()) return;
  prefetch_at(paces_, slice_ + 1);
  prefetch_at(graph_.slice_ends, slice_ + 1);
}

Times EditedTimes::work_us(uint32_t index) {
  const Node& node = graph_.nodes[index];
  auto times_us = every_lane<Times>(node.work_us);
  if (!(node.work_us > 0) || node.hold == Hold::not_at_all) return times_us;
  if (!named_.empty()) add_named_work(index, times_us);
  for (size_t lane = 0; has_rules_for_work_ && lane < lane_count; ++lane) {
    const Edit::Rules& rules = rules_[lane];
    if (rules.evens_work && !graph_.even_work_us.empty()) times_us[lane] = graph_.even_work_us[index];
    if (node.cause == Cause::transfer) times_us[lane] *= rules.transfer_factor;
    if (rules.removes[node.cause] || (rules.drops_unexplained_time && node.is_unexplained) ||
        (!node.is_call && rules.dropped_use == node.use))
      times_us[lane] = 0;
  }
  for (size_t lane = 0; !scaled_.empty() && lane < lane_count; ++lane)
    times_us[lane] *= scaled_[static_cast<size_t>(node.cause)].factors[lane];
  if (!paces_.empty() && node.cause == Cause::compute) {
    slice_ = graph_.slice_of(index, slice_);
    const Factors& paces = paces_[slice_];
    for (size_t lane = 0; lane < lane_count; ++lane) times_us[lane] *= std::max(0.0F, paces[lane]);
  }
  if (changed_.empty()) return times_us;
  const bool is_longest = graph_.steps[node.step].longest_gap_node == index;
  for (const Changed& own : changed_[node.step]) {
    for (size_t lane = 0; own.cause == node.cause && lane < lane_count; ++lane)
      times_us[lane] = std::max(0.0, times_us[lane] + (is_longest ? own.at_once_us[lane] : 0)) *
                       std::max(0.0, 1.0 + own.shares[lane]);
  }
  return times_us;
}

Factors EditedTimes::link_factors(const Node& node) const {
  Factors factors = link_factors_.empty() ? every_lane<Factors>(1) : link_factors_[node.channel];
  for (size_t lane = 0; !scaled_.empty() && lane < lane_count; ++lane)
    factors[lane] *= scaled_[static_cast<size_t>(Cause::transfer)].factors[lane];
  return factors;
}

Times EditedTimes::rest_us(const Node& node, const Factors& factors) const {
  Times times_us{};
  for (size_t lane = 0; lane < lane_count; ++lane) {
    const Edit::Rules& rules = rules_[lane];
    if (!node.is_call) {
      times_us[lane] = rules.removes[Cause::launch_overhead] ? 0 : node.rest_us;
    } else if (node.rest_us <= rules.longest_transfer_us && rules.dropped_use != node.use &&
               !(rules.drops_unseen_time && node.may_hide_a_wait())) {
      const float added_us = node.use == CallUse::closing_bucket ? rules.closing_bucket_us : 0;
      times_us[lane] = (node.rest_us + added_us) * rules.transfer_factor * factors[lane];
    }
  }
  return times_us;
}

}  // namespace rankfold::graph
