#include "graph/replay.hpp"

#include <algorithm>

#include "graph/meeting_deputy.hpp"
#include "graph/meeting_host.hpp"

namespace rankfold::graph {
namespace {

constexpr uint32_t none = UINT32_MAX;
/// Among fewer, the detour costs more than it saves.
constexpr int32_t fewest_members_for_a_deputy = 32;

class ReplayedRank {
 public:
  ReplayedRank(const RankGraph& graph, const LaneRules& rules, RankExchange<ReplayMessage>::Mailbox& mailbox,
               MeetingDeputy& deputy, PagedArray<Binding>* bindings, std::vector<NodeTimes>* edited,
               bool ends_slices, std::pmr::memory_resource& memory)
      : times(graph, rules),
        graph_(graph),
        mailbox_(mailbox),
        deputy_(deputy),
        host_(mailbox, graph.channels.size(), memory),
        bindings_(bindings),
        edited_(edited),
        slots_(graph.slot_count, &memory),
        channels_(&memory),
        ends_slices_(ends_slices),
        ends_(ends_slices ? graph.slice_ends.size() + 1 : graph.steps.size()) {
    channels_.reserve(graph.channels.size());
    for (const Channel& channel : graph.channels)
      channels_.push_back({channel.id, channel.members.size() >= fewest_members_for_a_deputy});
    slots_.front().time_us = every_lane<Times>(graph.start_us);
  }

  /// After the edits have been applied to `times`.
  void prepare() {
    times.close();
    if (bindings_ != nullptr) *bindings_ = PagedArray(std::vector<Binding>(graph_.nodes.size()));
    if (edited_ != nullptr) edited_->resize(graph_.nodes.size());
  }

  void receive(const ReplayMessage& message) {
    if (!message.is_release) return host_.admit(message, 0);
    const uint32_t index = message.released_node;
    if (index == ReplayMessage::deputys_nodes) return deputy_.pass_on(message);
    if (complete(index, message.time_us, message.link_factors) && bindings_ != nullptr &&
        message.from != graph_.rank) {
      (*bindings_)[index].late_rank = message.from;
      (*bindings_)[index].late_node = message.node;
    }
  }

  void expect_turn() const {
    constexpr size_t reach = 10;
    prefetch_around(graph_.nodes.unpaged(), next_, reach);
    prefetch_around(graph_.edges.unpaged(), next_edge_, reach);
    prefetch_around(channels_, 0, reach / 2);
    times.expect(next_);
    if (bindings_ != nullptr) prefetch_around(bindings_->unpaged(), next_, reach);
    prefetch_around(slots_, 0, reach / 2);
    prefetch_around(ends_, last_end_, 1);
    host_.expect_turn();
  }
  void go_on() { advance(); }

  void advance() {
    for (const auto& nodes = graph_.nodes; next_ < nodes.size(); ++next_) {
      const Node& node = nodes[next_];
      blocker_ = &slots_[node.track];
      if (blocker_->is_open) return;
      for (; next_edge_ < node.edges_end; ++next_edge_) {
        blocker_ = &source_of(next_edge_);
        if (blocker_->is_open) return;
      }
      start(node);
    }
  }

  [[nodiscard]] bool is_blocked() const { return next_ < graph_.nodes.size(); }

  /// Lets the call that holds the rank up wait as long as it really did.
  void unblock() {
    if (!is_blocked()) return;
    Times resolved_us = blocker_->time_us;
    for (double& time_us : resolved_us) time_us += graph_.nodes[blocker_->node].wait_us;
    complete(blocker_->node, resolved_us, every_lane<Factors>(1));
    advance();
  }

  void report(std::map<StepId, Times>& ends_us, std::map<StepId, PathEnd>* path_ends) const {
    for (size_t step = 0; step < ends_.size(); ++step) {
      const Slot& end = ends_[step];
      const StepId id = ends_slices_ ? static_cast<StepId>(step) : graph_.steps[step].calls.step;
      if (end.node == none) continue;
      keep_latest(ends_us.try_emplace(id, end.time_us).first->second, end.time_us);
      if (path_ends != nullptr) (*path_ends)[id].keep_later({end.time_us[0], graph_.rank, end.node});
    }
  }

  EditedTimes times;

 private:
  struct OwnChannel {
    uint64_t id : 63;
    bool is_large : 1;
  };

  struct Slot {
    Times time_us = every_lane<Times>(-HUGE_VAL);  // Its node's arrival, and then its end.
    uint32_t node = none;
    bool is_open = false;

    // One by one, since a temporary of this mixed size stalls the processor.
    void hold(const Times& own_us, uint32_t own_node, bool stays_open) {
      time_us = own_us;
      node = own_node;
      is_open = stays_open;
    }
  };

  Slot& source_of(uint32_t edge) { return slots_[graph_.nodes[graph_.edges[edge].source].slot]; }

  void start(const Node& node) {
    Slot& track = slots_[node.track];
    Times time_us = track.time_us;
    uint32_t before = track.node;
    for (uint32_t edge = first_edge_of(graph_.nodes, next_); edge < node.edges_end; ++edge) {
      Times ready_us = source_of(edge).time_us;
      for (double& own_us : ready_us) own_us += graph_.edges[edge].lag_us;
      if (ready_us[0] > time_us[0]) before = Binding::edge_mark | edge;
      keep_latest(time_us, ready_us);
    }
    if (bindings_ != nullptr) (*bindings_)[next_].before = before;
    const Times work_us = times.work_us(next_);
    if (edited_ != nullptr) (*edited_)[next_].work_us = static_cast<float>(work_us[0]);
    for (size_t lane = 0; lane < lane_count; ++lane) time_us[lane] += work_us[lane];
    if (node.hold != Hold::not_at_all) track.hold(time_us, next_, node.hold == Hold::to_end);
    if (node.slot != 0) slots_[node.slot].hold(time_us, next_, true);

    const Factors factors = node.is_call ? times.link_factors(node) : Factors();
    if (node.role != Role::unmatched) {
      const bool is_host = node.role == Role::last;
      const ReplayMessage arrival{is_host ? graph_.rank : node.partner,
                                  graph_.rank,
                                  next_,
                                  node.meeting,
                                  channels_[node.channel].id,
                                  next_,
                                  1,
                                  false,
                                  node.role != Role::early,
                                  time_us,
                                  factors};
      is_host                                                    ? host_.admit(arrival, node.partner + 1)
      : arrival.wants_release&& channels_[node.channel].is_large ? deputy_.admit(arrival)
                                                                 : mailbox_.send(arrival);
    }
    if (node.role == Role::unmatched || node.role == Role::early) complete(next_, time_us, factors);
  }

  /// False if unblock() did not wait for it.
  bool complete(uint32_t index, Times time_us, const Factors& link_factors) {
    const Node& node = graph_.nodes[index];
    Slot* const track = node.hold == Hold::to_end ? &slots_[node.track] : nullptr;
    Slot* const own = node.slot != 0 ? &slots_[node.slot] : nullptr;
    const Slot* const arrival = track != nullptr ? track : own;
    if (arrival != nullptr && !(arrival->is_open && arrival->node == index)) return false;
    const Times rest_us = times.rest_us(node, link_factors);
    if (edited_ != nullptr) (*edited_)[index].rest_us = static_cast<float>(rest_us[0]);
    for (size_t lane = 0; lane < lane_count; ++lane) {
      if (times.drops_meeting(node, lane))
        time_us[lane] = arrival != nullptr ? arrival->time_us[lane] : -HUGE_VAL;
      time_us[lane] += rest_us[lane];
    }
    if (track != nullptr) track->hold(time_us, index, false);
    if (own != nullptr) own->hold(time_us, index, false);
    if (!node.may_end_step) return true;
    last_end_ = ends_slices_ ? graph_.slice_of(index) : node.step;
    Slot& end = ends_[last_end_];
    if (end.node == none || std::pair(time_us[0], index) > std::pair(end.time_us[0], end.node))
      end.node = index;
    keep_latest(end.time_us, time_us);
    return true;
  }

  const RankGraph& graph_;
  RankExchange<ReplayMessage>::Mailbox& mailbox_;
  MeetingDeputy& deputy_;
  MeetingHost host_;
  PagedArray<Binding>* bindings_;
  std::vector<NodeTimes>* edited_;
  std::pmr::vector<Slot> slots_;
  std::pmr::vector<OwnChannel> channels_;
  bool ends_slices_;
  std::vector<Slot> ends_;  // By step or slice.
  uint32_t next_ = 0;
  uint32_t next_edge_ = 0;
  uint32_t last_end_ = 0;  // The index of the one that was last changed.
  const Slot* blocker_ = nullptr;
};

using Lanes = std::vector<const Edit*>;

/// For each process, the parts of the edits that concern its ranks.
std::vector<std::vector<Edit>> split_by_process(const Lanes& edits, const JobGraph& graph,
                                                int process_count) {
  std::vector<std::vector<Edit>> shares(static_cast<size_t>(process_count));
  for (const Edit* edit : edits) {
    for (auto& share : shares) share.push_back({.rules = edit->rules});
    const auto split_up = [&](auto member) {
      for (const auto& part : edit->*member) {
        if (graph.process_of[part.rank] >= 0)
          (shares[graph.process_of[part.rank]].back().*member).push_back(part);
      }
    };
    split_up(&Edit::changes);
    split_up(&Edit::paces);
    split_up(&Edit::scales);
    split_up(&Edit::named);
    split_up(&Edit::links);
  }
  return shares;
}

std::map<StepId, Times> replay_lanes(const JobGraph& graph, const Lanes& lanes, const RunContext& run,
                                     PathTraces* traces, bool ends_slices) {
  LaneRules rules;
  for (size_t lane = 0; lane < lanes.size(); ++lane) rules.at(lane) = lanes[lane]->rules;
  if (traces != nullptr) traces->bindings.resize(graph.own.size());
  const bool keeps_times = traces != nullptr && traces->is_of_edit;
  if (keeps_times) traces->times.resize(graph.own.size());
  RankExchange<ReplayMessage> exchange(graph, run.processes, run.workers);
  std::pmr::monotonic_buffer_resource
      memory;  // Ranks take their turns nearly in order, so theirs lies in order.
  std::vector<MeetingDeputy> deputies(graph.clusters.size());
  for (size_t cluster = 0; cluster < deputies.size(); ++cluster)
    deputies[cluster].serve(exchange.mailbox_of_cluster(cluster));
  std::vector<ReplayedRank> ranks;
  ranks.reserve(graph.own.size());
  for (const RankGraph& own : graph.own)
    ranks.emplace_back(own, rules, exchange.mailbox_of(own.rank), deputies[graph.cluster_of[own.rank]],
                       traces != nullptr ? &traces->bindings[ranks.size()] : nullptr,
                       keeps_times ? &traces->times[ranks.size()] : nullptr, ends_slices, memory);
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    const auto apply_all = [&](const auto& parts) {
      for (const auto& part : parts) {
        if (graph.index_of[part.rank] >= 0) ranks[graph.index_of[part.rank]].times.apply(lane, part);
      }
    };
    apply_all(lanes[lane]->changes);
    apply_all(lanes[lane]->paces);
    apply_all(lanes[lane]->scales);
    apply_all(lanes[lane]->named);
    apply_all(lanes[lane]->links);
  }
  run.workers.for_each_of_many(ranks.size(), [&](size_t index) { ranks[index].prepare(); });
  exchange.run(ranks);
  std::map<StepId, Times> ends_us;
  for (const ReplayedRank& rank : ranks) rank.report(ends_us, traces != nullptr ? &traces->ends : nullptr);
  return ends_us;
}

bool have_one_effect(const Edit& one, const Edit& other, const JobGraph& graph) {
  Edit::Rules rules = one.rules;
  if (!graph.may_hide_waits) rules.drops_unseen_time = other.rules.drops_unseen_time;
  return rules == other.rules && one.changes == other.changes && one.paces == other.paces &&
         one.scales == other.scales && one.named == other.named && one.links == other.links;
}

/// Collective. The lanes are the root's, and so is the result.
std::map<StepId, Times> replay_everywhere(const JobGraph& graph, Lanes lanes, const RunContext& run,
                                          PathTraces* traces, bool ends_slices) {
  Communicator& processes = run.processes;
  std::vector<Edit> share;
  if (processes.count() > 1) {
    share = scatter(processes, split_by_process(std::exchange(lanes, {}), graph, processes.count()));
    for (const Edit& edit : share) lanes.push_back(&edit);
  }
  return reduce(processes, replay_lanes(graph, lanes, run, traces, ends_slices),
                [](auto& own, const auto& others) {
                  for (const auto& [step, ends_us] : others)
                    keep_latest(own.try_emplace(step, ends_us).first->second, ends_us);
                });
}

std::vector<StepEnds> replay_all(const JobGraph& graph, const std::vector<Edit>& edits, const RunContext& run,
                                 PathTraces* traces, bool ends_slices) {
  Communicator& processes = run.processes;
  Lanes distinct;
  std::vector<size_t> places;  // In those, of each edit.
  for (const Edit& edit : edits) {
    places.push_back(std::find_if(distinct.begin(), distinct.end(),
                                  [&](const Edit* other) { return have_one_effect(edit, *other, graph); }) -
                     distinct.begin());
    if (places.back() == distinct.size()) distinct.push_back(&edit);
  }
  std::vector<StepEnds> results(broadcast(processes, edits.size()));
  for (size_t count = broadcast(processes, distinct.size()), first = 0; first < count; first += lane_count) {
    Lanes lanes;
    for (size_t place = first; place < std::min(distinct.size(), first + lane_count); ++place)
      lanes.push_back(distinct[place]);
    const auto ends = replay_everywhere(graph, lanes, run, first == 0 ? traces : nullptr, ends_slices);
    for (size_t index = 0; index < places.size(); ++index) {
      if (places[index] < first || places[index] >= first + lane_count) continue;
      for (const auto& [step, ends_us] : ends)
        results[index][step] = std::max(0.0, ends_us[places[index] - first]);
    }
  }
  for (StepEnds& ends : results) put_in_sequence(ends, run.job.replicas);
  if (traces == nullptr) return results;
  traces->ends = reduce(processes, std::move(traces->ends), [](auto& own, const auto& others) {
    for (const auto& [step, end] : others) own[step].keep_later(end);
  });
  return results;
}

}  // namespace

void put_in_sequence(StepEnds& ends, const Replicas& replicas) {
  int32_t replica = 0;
  double start_us = 0;
  double last_us = 0;
  for (auto& [step, end_us] : ends) {
    if (replicas.of_step(step) != replica)
      std::tie(replica, start_us) = std::pair(replicas.of_step(step), last_us);
    end_us += start_us;
    last_us = std::max(last_us, end_us);
  }
}

std::map<StepId, double> lengths_of(const StepEnds& ends) {
  std::map<StepId, double> lengths_us;
  double previous_us = 0;
  for (const auto& [step, end_us] : ends) lengths_us[step] = end_us - std::exchange(previous_us, end_us);
  return lengths_us;
}

std::vector<StepEnds> replay(const JobGraph& graph, const std::vector<Edit>& edits, const RunContext& run,
                             PathTraces* traces) {
  return replay_all(graph, edits, run, traces, false);
}

std::vector<StepEnds> replay_by_slices(const JobGraph& graph, const std::vector<Edit>& edits,
                                       const RunContext& run) {
  return replay_all(graph, edits, run, nullptr, true);
}

}  // namespace rankfold::graph
