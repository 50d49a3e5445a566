#include <fmt/format.h>

#include "analysis/analysis.hpp"
#include "model/mode_schema.hpp"
#include "support/sorting.hpp"

namespace rankfold {
namespace modes {
namespace {

/// One end's count of the messages from one rank to another. Those with one tag never overtake each other.
struct RouteEnd {
  std::string group;
  int32_t sender = 0;  // Both by their numbers in the group, if those are known.
  int32_t receiver = 0;
  int32_t tag = -1;
  bool is_sender = false;
  Rank rank = 0;
  Rank peer = -1;
  int64_t count = 0;

  static auto fields(auto& self) {
    return std::tie(self.group, self.sender, self.receiver, self.tag, self.is_sender, self.rank, self.peer,
                    self.count);
  }
  [[nodiscard]] auto route() const { return std::tie(group, sender, receiver, tag); }
};

class P2pPairing final : public Analysis {
 public:
  using Analysis::Analysis;

  std::unique_ptr<RankScan> scan(const RankContext& rank) override {
    return std::make_unique<KeepingScan<Message>>([this, rank](std::vector<Message>& messages) {
      std::erase_if(messages, [](const Message& message) {
        return message.kind != MessageKind::send && message.kind != MessageKind::receive;
      });
      sort_by(messages, &Message::start_ns);
      write_rows(rank.tables, schema::p2p_pairing, rank.rank,
                 [&](RowSink& rows) { pair_up(rank, messages, rows); });
    });
  }

  void combine() override {
    const auto ends = gather_sorted(run_, ends_, [](const RouteEnd& a, const RouteEnd& b) {
      return RouteEnd::fields(a) < RouteEnd::fields(b);
    });
    const RankSet in_doubt(concatenate(run_.processes, ranks_without_peers_.take()));
    for (auto first = ends.begin(), end = first; first != ends.end(); first = end) {
      end = std::find_if(first, ends.end(),
                         [&](const RouteEnd& other) { return other.route() != first->route(); });
      std::array<int64_t, 2> counts{};
      for (const RouteEnd& one : std::span(first, end)) counts.at(one.is_sender ? 0 : 1) += one.count;
      const bool has_both_ends = end - first > 1 || run_.job.found.contains(first->peer);
      if (counts[0] == counts[1] || !has_both_ends || in_doubt.contains(first->rank) ||
          in_doubt.contains(first->peer))
        continue;
      run_.issues.add(
          {IssueCode::bad_value, "pairs of sends and receives", run_.sites.at(first->rank).path,
           fmt::format("from member {} to member {} of the group {}, {} but {}, so some pairs may be wrong",
                       first->sender, first->receiver, first->group, counted(counts[0], "send"),
                       counted(counts[1], "receive")),
           Severity::warning, first->rank, true});
    }
  }

 private:
  void pair_up(const RankContext& rank, const std::vector<Message>& messages, RowSink& rows) {
    std::map<std::tuple<Symbol, int32_t, int32_t, bool>, RouteEnd> ends;
    bool lacks_peers = false;
    for (const Message& message : messages) {
      const Text group = rank.symbols[message.group];
      const auto [own, other] = message.position >= 0 ? std::pair(message.position, message.peer_position)
                                                      : std::pair(rank.rank, message.peer);
      OwnedText id;
      Rank peer = -1;
      if (other >= 0) {
        const bool is_send = message.kind == MessageKind::send;
        RouteEnd& end = ends[{message.group, other, message.tag, is_send}];
        if (end.count == 0)
          end = {std::string(group.value_or("")),
                 is_send ? own : other,
                 is_send ? other : own,
                 message.tag,
                 is_send,
                 rank.rank,
                 peer_of(message, group)};
        const std::string name = !group                                           ? "0"
                                 : message.has_stated_name && !all_digits(*group) ? group_name_of(*group)
                                                                                  : end.group;
        id = fmt::format("{}_{}_{}_{}{}", group_tag_of(name), end.sender, end.receiver, end.count++,
                         end.tag > 0 ? fmt::format("_{}", end.tag) : "");
        peer = end.peer;
      }
      lacks_peers = lacks_peers || !id;
      rows.add({rank.rank, rank.symbols[message.name], group, message.start_ns, message.end_ns, id,
                peer >= 0 ? Value(peer) : Value()});
    }
    if (ends.empty())
      report_unfit("sends that name their peer",
                   "there is nothing to pair; Ascend records peers from profiler_level Level1, and PyTorch "
                   "with record_shapes=True",
                   rank, run_.issues);
    if (lacks_peers && !ends.empty())
      report_unfit(
          "peers for some messages",
          "p2p_pairing gives those no id; EZTrace, for one, omits the senders of non-blocking receives", rank,
          run_.issues);
    if (lacks_peers || messages.empty()) ranks_without_peers_.add(rank.rank);
    for (auto& [key, end] : ends) ends_.add(std::move(end));
  }

  [[nodiscard]] Rank peer_of(const Message& message, Text group) const {
    const Group* declared = run_.job.declared_by_name_or_id(group);
    const bool is_listed =
        declared != nullptr && message.peer_position >= 0 && message.peer_position < declared->members.size();
    return message.peer < 0 && is_listed ? declared->members.at(message.peer_position) : message.peer;
  }

  Collector<RouteEnd> ends_;
  Collector<Rank> ranks_without_peers_;
};

}  // namespace
}  // namespace modes

extern const AnalysisKind p2p_pairing_mode{.modes = {"p2p_pairing", "pp_chart"},
                                           .tables = {&schema::p2p_pairing},
                                           .streams = {Stream::peer_messages},
                                           .make = make_analysis<modes::P2pPairing>};

}  // namespace rankfold
