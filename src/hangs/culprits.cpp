#include "hangs/culprits.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "hangs/peer_order.hpp"
#include "hangs/wait_graph.hpp"
#include "support/collector.hpp"
#include "support/sorting.hpp"

namespace rankfold::hangs {
namespace {

using Stop = Snapshot::Stop;
using Node = WaitGraph::Node;

class CulpritFinder {
 public:
  explicit CulpritFinder(const Snapshot& snapshot) : snapshot_(snapshot), graph_(snapshot) {}

  std::vector<Hang> find() && {
    for (Node node = 0; node < graph_.edges.size(); ++node) {
      const Stop* stop = graph_.stop_at(node);
      if (stop != nullptr && blame_mismatch(*stop)) graph_.edges[node] = {};
    }
    for (const auto& cycle : graph_.components(/*with_unseen=*/false)) {
      if (stops_in(cycle).size() > 1) blame_cycle(cycle, /*is_certain=*/true);
    }
    blame_awaited_ranks();
    for (const auto& end : graph_.components(/*with_unseen=*/true)) {
      if (end.is_end) blame_end(end);
    }
    if (std::any_of(blamed_.begin(), blamed_.end(),
                    [](auto& entry) { return entry.second.cause >= Cause::mismatch; })) {
      for (const Stop& stop : snapshot_.stops) blame_outvoted(stop);
    }
    blame_unstated_members();
    for (const Stop& stop : snapshot_.stops) {
      // In a running job some rank is always the last to finish.
      if (stop.was_passed && (!blamed_.empty() || snapshot_[stop.present.front()]->has_timed_out))
        blame_stuck(stop);
    }
    std::vector<Hang> hangs = grouped();
    const bool has_other_cause = std::any_of(hangs.begin(), hangs.end(),
                                             [](const Hang& hang) { return hang.cause != Cause::no_dump; });
    const bool rests_on_counts = std::any_of(snapshot_.positions.begin(), snapshot_.positions.end(),
                                             [](auto& position) { return position.has_only_counts; });
    for (Hang& hang : hangs) {
      if (has_other_cause && hang.cause == Cause::no_dump && hang.doubt == Doubt::none)
        hang.doubt = Doubt::beside_other_culprit;
      if (rests_on_counts && hang.doubt == Doubt::none) hang.doubt = Doubt::only_counts;
    }
    add_waiting_ranks(hangs);
    sort_items(hangs, [](auto& a, auto& b) { return a.waiting.size() > b.waiting.size(); });
    if (!hangs.empty() && hangs.front().doubt == Doubt::none) doubt_completeness(hangs);
    return hangs;
  }

 private:
  struct Blame {
    Cause cause;
    const RecordedCall* call;
    Doubt doubt = Doubt::none;
    const RecordedCall* usual = nullptr;
  };

  void blame(Rank rank, const Blame& reason) { blamed_.try_emplace(rank, reason); }

  void blame_stuck(const Stop& stop, Doubt doubt = Doubt::none) {
    if (mismatched_.contains(&stop)) return;
    for (const Rank rank : stop.present) blame(rank, {Cause::never_finished, stop.call, doubt});
  }

  /// The members that made one collective in one way.
  struct Side {
    std::vector<std::pair<Rank, const RecordedCall*>> calls;
    bool kept_to_its_rounds = false;
    bool has_precedent = false;  // Decides where a short ring holds no whole round.

    [[nodiscard]] auto merit() const { return std::tuple(calls.size(), kept_to_its_rounds, has_precedent); }
  };

  /// The likeliest to be right comes first.
  [[nodiscard]] std::vector<Side> sides_of(const RecordedCall& collective) const {
    std::map<std::string_view, Side> by_terms;
    for (const Rank rank : snapshot_.group_of(collective).members.to_vector()) {
      const GroupPosition* own =
          snapshot_[rank] == nullptr ? nullptr : snapshot_[rank]->in_group(collective.group);
      if (own == nullptr) continue;
      for (const RecordedCall& call : own->edge_calls) {
        if (call.sequence == collective.sequence) by_terms[call.terms].calls.emplace_back(rank, &call);
      }
    }
    std::vector<Side> sides;
    for (auto& [terms, side] : by_terms) {
      const RankPosition& first = *snapshot_[side.calls.front().first];
      side.kept_to_its_rounds = !first.left_its_order && !first.changed_its_terms;
      side.has_precedent = first.has_precedent;
      sides.push_back(std::move(side));
    }
    sort_items(sides, [](auto& a, auto& b) { return a.merit() > b.merit(); });
    return sides;
  }

  bool blame_mismatch(const Stop& stop) {
    if (is_point_to_point(stop.call->kind)) return false;
    const std::vector<Side> sides = sides_of(*stop.call);
    if (sides.size() < 2) return false;
    const Side& best = sides.front();
    const bool is_tie = best.merit() == sides[1].merit();
    const bool is_close = !best.kept_to_its_rounds && best.calls.size() <= stop.unseen.size() + 1;
    const Doubt doubt = is_tie || is_close ? Doubt::no_minority : Doubt::none;
    const auto wrong_sides = std::span(sides).subspan(is_tie ? 0 : 1);
    for (const Side& side : wrong_sides) {
      const RecordedCall* usual = (&side == &best ? sides[1] : best).calls.front().second;
      for (const auto& [rank, call] : side.calls) blame(rank, {Cause::mismatch, call, doubt, usual});
    }
    mismatched_[&stop] = wrong_sides.front().calls.front().first;
    return true;
  }

  [[nodiscard]] std::vector<const Stop*> stops_in(const WaitGraph::Component& component) const {
    std::vector<const Stop*> stops;
    for (const Node node : component.nodes) {
      if (const Stop* stop = graph_.stop_at(node)) stops.push_back(stop);
    }
    return stops;
  }

  [[nodiscard]] std::vector<Rank> ranks_in(const WaitGraph::Component& component, bool are_seen) const {
    std::vector<Rank> ranks;
    for (const Node node : component.nodes) {
      const auto rank = static_cast<Rank>(node);
      if (graph_.is_rank(node) && (snapshot_[rank] != nullptr) == are_seen) ranks.push_back(rank);
    }
    return ranks;
  }

  bool blame_cycle(const WaitGraph::Component& cycle, bool is_certain) {
    const std::vector<Rank> ranks = ranks_in(cycle, /*are_seen=*/true);
    std::vector<Rank> outvoted;
    std::vector<Rank> unusual;  // By their own earlier rounds, which a short ring may not hold whole.
    for (const Rank rank : ranks) {
      const PeerVerdict verdict = verdict_of_peers(*snapshot_[rank], snapshot_);
      if (verdict > PeerVerdict::same) outvoted.push_back(rank);
      if (verdict == PeerVerdict::none && snapshot_[rank]->left_its_order) unusual.push_back(rank);
    }
    // Batches and work in the background make cycles that some other culprit holds open.
    if (outvoted.empty() && !(is_certain && (cycle.is_end || !unusual.empty()))) return false;
    const Doubt doubt = !outvoted.empty() || (unusual.size() == 1 && ranks.size() == 2) ? Doubt::none
                        : !unusual.empty() ? Doubt::only_own_rounds
                                           : Doubt::whole_cycle;
    const std::vector<Rank>& culprits = !outvoted.empty() ? outvoted : !unusual.empty() ? unusual : ranks;
    std::map<Rank, const RecordedCall*> awaited_in;
    for (const Stop* stop : stops_in(cycle)) {
      for (const Rank rank : stop->awaited) awaited_in.try_emplace(rank, stop->call);
    }
    for (const Rank rank : culprits)
      blame(rank, {Cause::deadlock, &snapshot_[rank]->current.front(), doubt, awaited_in[rank]});
    return true;
  }

  /// For a wrong call whose other members are unseen, or are held up elsewhere.
  bool blame_outvoted(const Stop& stop) {
    constexpr size_t most_wrong = 4;
    if (stop.present.size() > most_wrong || stop.was_passed) return false;
    bool has_blamed = false;
    for (const Rank rank : stop.present) {
      const PeerVerdict verdict = verdict_of_peers(*snapshot_[rank], snapshot_);
      if (verdict <= PeerVerdict::same) continue;
      blame(rank, {verdict == PeerVerdict::other_terms ? Cause::mismatch : Cause::deadlock,
                   &snapshot_[rank]->current.front()});
      has_blamed = true;
    }
    return has_blamed;
  }

  /// A transfer that was captured into a graph has its other half on the peer.
  [[nodiscard]] bool may_await_transfer(Rank rank) const {
    const std::vector<RecordedCall>& passed = snapshot_[rank]->passed_transfers;
    return std::any_of(passed.begin(), passed.end(), [&](const RecordedCall& call) {
      return !snapshot_.is_answered(rank, call, &RankPosition::passed_transfers);
    });
  }

  /// Ranks that others wait for, and that wait for nobody.
  void blame_awaited_ranks() {
    std::map<Rank, const Stop*> stuck_in;
    std::vector<const Stop*> stops;
    for (const Stop& stop : snapshot_.stops) {
      if (stop.was_passed) {
        for (const Rank rank : stop.present) stuck_in[rank] = &stop;
      } else {
        stops.push_back(&stop);
      }
    }
    // The operation that lacks the fewest is the first that the rank missed.
    sort_items(stops, [](auto* a, auto* b) {
      return a->awaited.size() * b->present.size() < b->awaited.size() * a->present.size();
    });
    std::stable_partition(stops.begin(), stops.end(), [&](const Stop* stop) {
      return !is_point_to_point(stop->call->kind) &&
             std::all_of(stop->awaited.begin(), stop->awaited.end(),
                         [&](Rank rank) { return graph_.edges[rank].empty(); });
    });
    for (const Stop* stop : stops) {
      for (const Rank rank : stop->awaited) {
        const std::vector<RecordedCall>& current = snapshot_[rank]->current;
        if (current.empty()) {
          blame(rank, {Cause::never_arrived, stop->call,
                       may_await_transfer(rank) ? Doubt::passed_transfer : Doubt::none});
        } else if (stuck_in.contains(rank)) {
          blame_stuck(*stuck_in[rank]);
        } else if (graph_.edges[rank].empty()) {
          blame(rank, {Cause::never_finished, &current.front()});
        }
      }
    }
  }

  /// Where waits end without a culprit so far.
  void blame_end(const WaitGraph::Component& end) {
    const std::vector<const Stop*> stops = stops_in(end);
    const std::vector<Rank> seen = ranks_in(end, /*are_seen=*/true);
    if (std::any_of(seen.begin(), seen.end(), [&](Rank rank) { return blamed_.contains(rank); })) return;
    if (stops.size() > 1 && blame_cycle(end, /*is_certain=*/false)) return;
    if (stops.size() == 1 && !stops.front()->unseen.empty() && blame_outvoted(*stops.front())) return;
    if (end.nodes.size() == 1 && !stops.empty()) {
      const Stop& stop = *stops.front();
      if (!stop.was_passed && !mismatched_.contains(&stop)) full_stops_.push_back(&stop);
      return;
    }
    if (awaited_unseen_.empty()) list_awaited_unseen();
    std::vector<Rank> unseen = ranks_in(end, /*are_seen=*/false);
    std::erase_if(unseen, [&](Rank rank) { return !awaited_unseen_.contains(rank); });
    for (const Rank rank : unseen) {
      const Stop& stop = *awaited_unseen_[rank];
      const RankPosition& waiter = *snapshot_[stop.present.front()];
      const bool is_waiter_odd =
          stop.present.size() == 1 && (waiter.left_its_order || waiter.changed_its_terms);

      blame_unseen(rank, *stop.call,
                   unseen.size() > 1 ? Doubt::one_of_unseen
                   : is_waiter_odd   ? Doubt::odd_waiter
                                     : Doubt::none);
    }
  }

  void list_awaited_unseen() {
    for (Node node = 0; node < graph_.edges.size(); ++node) {
      const Stop* stop = graph_.stop_at(node);
      if (stop == nullptr) continue;
      for (const Node target : graph_.edges[node]) {
        const auto rank = static_cast<Rank>(target);
        const std::vector<Node>& own = graph_.edges[target];
        if (snapshot_[rank] != nullptr) continue;
        const Stop*& first = awaited_unseen_[rank];
        if (first == nullptr || std::find(own.begin(), own.end(), node) != own.end()) first = stop;
      }
    }
  }

  void blame_unseen(Rank rank, const RecordedCall& call, Doubt doubt) {
    const bool has_dump =
        std::binary_search(snapshot_.positions.begin(), snapshot_.positions.end(), RankPosition{.rank = rank},
                           [](auto& a, auto& b) { return a.rank < b.rank; });
    const bool is_outdated = snapshot_.moving.contains(rank) || snapshot_.left_over.contains(rank);
    if (snapshot_.unreadable.contains(rank) || (!has_dump && snapshot_.has_unplaced_dumps))
      doubt = Doubt::unreadable_dump;
    blame(rank, {has_dump && !is_outdated ? Cause::never_arrived : Cause::no_dump, &call,
                 is_outdated ? Doubt::outdated_dump : doubt});
  }

  /// For operations that all known members have entered.
  void blame_unstated_members() {
    if (!blamed_.empty()) return;
    const bool holds_others_up =
        snapshot_.moving.empty() && std::any_of(snapshot_.stops.begin(), snapshot_.stops.end(),
                                                [](const Stop& stop) { return !stop.awaited.empty(); });
    for (const Stop* stop : full_stops_) {
      if (snapshot_.group_of(*stop->call).is_stated) {
        if (holds_others_up || snapshot_[stop->present.front()]->has_timed_out)
          blame_stuck(*stop, Doubt::all_entered);
        continue;
      }
      std::vector<Rank> suspects = snapshot_.unseen.to_vector();
      if (suspects.empty()) {
        // Its entries of a rare group may have left a rank's ring.
        suspects = idle_ranks();
        std::erase_if(suspects,
                      [&](Rank rank) { return snapshot_[rank]->in_group(stop->call->group) != nullptr; });
      }
      for (const Rank rank : suspects)
        blame_unseen(rank, *stop->call, suspects.size() > 1 ? Doubt::one_of_unseen : Doubt::none);
      if (suspects.empty()) suspects = {snapshot_.world_size()};
      blame(suspects.front(), {Cause::no_dump, stop->call, Doubt::unstated_size});
      unstated_waits_[stop] = suspects.front();
    }
  }

  [[nodiscard]] std::vector<Rank> idle_ranks() const {
    std::vector<Rank> ranks;
    for (const RankPosition& position : snapshot_.positions) {
      if (snapshot_[position.rank] != nullptr && position.current.empty()) ranks.push_back(position.rank);
    }
    return ranks;
  }

  /// Culprits of one cause at the same point of the program are one hang, though their groups differ.
  [[nodiscard]] std::vector<Hang> grouped() const {
    std::map<std::tuple<Cause, std::string_view, std::string_view, int64_t>, std::vector<Rank>> alike;
    for (const auto& [rank, reason] : blamed_) {
      if (reason.doubt == Doubt::whole_cycle)
        alike[{reason.cause, "", "", 0}].push_back(rank);
      else
        alike[{reason.cause, snapshot_.group_of(*reason.call).role, reason.call->operation,
               reason.call->sequence}]
            .push_back(rank);
    }
    std::vector<Hang> hangs;
    for (const auto& [key, ranks] : alike) {
      const Blame& first = blamed_.at(ranks.front());
      Hang& hang = hangs.emplace_back(Hang{first.cause, RankSet(ranks), first.call, first.usual});
      for (const Rank rank : ranks) {
        hang.has_many_groups = hang.has_many_groups || blamed_.at(rank).call->group != first.call->group;
        hang.doubt = std::max(hang.doubt, blamed_.at(rank).doubt);
      }
    }
    return hangs;
  }

  /// Walks the edges backwards from all culprits at once, so each rank goes to the nearest.
  void add_waiting_ranks(std::vector<Hang>& hangs) const {
    std::vector<std::vector<Node>> waiters(graph_.edges.size() + 1);
    const auto node_of = [&](Rank rank) {
      return rank < snapshot_.world_size() ? rank : graph_.edges.size();
    };
    for (Node node = 0; node < graph_.edges.size(); ++node) {
      for (const Node target : graph_.edges[node]) waiters[target].push_back(node);
    }
    for (const auto* waits : {&unstated_waits_, &mismatched_}) {
      for (const auto& [stop, rank] : *waits)
        waiters[node_of(rank)].insert(waiters[node_of(rank)].end(), stop->present.begin(),
                                      stop->present.end());
    }
    struct Visit {
      size_t node;
      Rank nearest;
      Hang* hang;
    };
    std::deque<Visit> queue;
    std::vector<bool> is_reached(waiters.size());
    for (Hang& hang : hangs) {
      for (const Rank rank : hang.culprits.to_vector()) {
        queue.push_back({node_of(rank), rank, &hang});
        is_reached[node_of(rank)] = true;
        if (hang.cause != Cause::deadlock) continue;
        const std::vector<Node>& stop = graph_.edges[rank];
        if (!stop.empty() && !graph_.edges[stop.front()].empty())
          hang.culprits_waiting[rank] = static_cast<Rank>(graph_.edges[stop.front()].front());
      }
    }
    for (; !queue.empty(); queue.pop_front()) {
      const Visit visit = queue.front();
      for (const Node node : waiters[visit.node]) {
        if (is_reached[node]) continue;
        is_reached[node] = true;
        const auto rank = static_cast<Rank>(node);
        if (graph_.is_rank(node) && snapshot_[rank] != nullptr) visit.hang->waiting[rank] = visit.nearest;
        queue.push_back({node, graph_.is_rank(node) ? rank : visit.nearest, visit.hang});
      }
    }
  }

  /// A second culprit can hide behind the first.
  void doubt_completeness(std::vector<Hang>& hangs) const {
    std::vector<Rank> idle = idle_ranks();
    std::erase_if(idle, [&](Rank rank) { return blamed_.contains(rank); });
    std::vector<Rank> unexplained;
    for (const Stop* stop : full_stops_) {
      const Rank rank = stop->present.front();
      if (!blamed_.contains(rank) && !unstated_waits_.contains(stop)) append(unexplained, stop->present);
    }
    Hang& hang = hangs.front();
    std::vector<Rank> unseen =
        hang.cause == Cause::no_dump ? snapshot_.unseen.to_vector() : std::vector<Rank>();
    std::erase_if(unseen, [&](Rank rank) { return blamed_.contains(rank); });
    hang.doubt = !idle.empty()          ? Doubt::others_idle
                 : !unexplained.empty() ? Doubt::others_unexplained
                 : !unseen.empty()      ? Doubt::others_unseen
                                        : Doubt::none;
    hang.doubted = RankSet(!idle.empty() ? idle : !unexplained.empty() ? unexplained : unseen);
  }

  const Snapshot& snapshot_;
  WaitGraph graph_;
  std::map<Rank, Blame> blamed_;
  std::map<const Stop*, Rank> mismatched_;      // With a culprit each,
  std::map<const Stop*, Rank> unstated_waits_;  // as here.
  std::vector<const Stop*> full_stops_;         // That lack nobody, as far as the dumps tell.
  std::map<Rank, const Stop*> awaited_unseen_;
};

}  // namespace

std::vector<Hang> find_hangs(const Snapshot& snapshot) {
  if (snapshot.was_running()) return {};
  return CulpritFinder(snapshot).find();
}

}  // namespace rankfold::hangs
