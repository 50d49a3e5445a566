#pragma once

#include <array>
#include <span>

#include "graph/edit.hpp"
#include "graph/rank_graph.hpp"

namespace rankfold::graph {

/// Edits are played side by side, since they differ in the times only and not in the messages.
constexpr size_t lane_count = 4;
using Times = std::array<double, lane_count>;
using Factors = std::array<float, lane_count>;
using LaneRules = std::array<Edit::Rules, lane_count>;

template <class Lanes>
Lanes every_lane(typename Lanes::value_type value) {
  Lanes lanes;
  lanes.fill(value);
  return lanes;
}

/// All members of a meeting leave together, so an edit of one member's link holds for all.
inline float agreed_factor(float one, float other) {
  return one == 1 ? other : other == 1 ? one : std::min(one, other);
}

/// One rank's work and transfers as each lane's edit leaves them.
class EditedTimes {
 public:
  EditedTimes(const RankGraph& graph, const LaneRules& rules);

  void apply(size_t lane, const Edit::Change& change);
  void apply(size_t lane, const Edit::Pace& pace);
  void apply(size_t lane, const Edit::Scale& scale);
  void apply(size_t lane, const Edit::Named& named);
  void apply(size_t lane, const Edit::Link& link);
  /// After the last apply().
  void close();

  /// Asks for the memory that this node and the next few will need.
  void expect(uint32_t index) const;
  /// Once for each node, in their order.
  [[nodiscard]] Times work_us(uint32_t index);
  /// `factors` are those that a call's members have agreed on.
  [[nodiscard]] Times rest_us(const Node& node, const Factors& factors) const;
  [[nodiscard]] Factors link_factors(const Node& node) const;
  /// The call waits for nobody.
  [[nodiscard]] bool drops_meeting(const Node& node, size_t lane) const {
    return rules_[lane].drops_meetings || rules_[lane].dropped_use == node.use;
  }

 private:
  struct Changed {
    Cause cause;
    Factors shares{};  // Until close(), times.
    Factors at_once_us{};
    double whole_us = 0;
  };

  struct Scaled {
    Factors factors = every_lane<Factors>(1);
    Factors added_us{};  // Until close().
  };

  void close_scales();
  void add_named_work(uint32_t index, Times& times_us);

  const RankGraph& graph_;
  const LaneRules& rules_;
  bool has_rules_for_work_ = false;
  std::vector<std::pair<StepId, uint32_t>> step_indexes_;
  std::vector<std::vector<Changed>> changed_;        // By step; empty if nothing is.
  std::vector<Factors> link_factors_;                // By channel; likewise.
  std::vector<Factors> paces_;                       // By slice; likewise.
  std::vector<Scaled> scaled_;                       // By cause; likewise.
  std::vector<std::pair<uint32_t, Factors>> named_;  // By key.
  uint32_t next_share_ = 0;
  uint32_t slice_ = 0;  // Of the last node that had a pace.
};

}  // namespace rankfold::graph
