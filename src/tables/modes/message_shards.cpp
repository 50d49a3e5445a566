#include "tables/modes/message_shards.hpp"

#include <algorithm>

#include "align/meetings.hpp"
#include "model/name_packer.hpp"
#include "support/sorting.hpp"

namespace rankfold::modes {
namespace {

/// What the modes read of a message, which is all that waits in the shuffle.
struct PackedMessage {
  std::array<Symbol, 5> names;
  bool has_stated_name;
  int64_t start_ns;
  int64_t end_ns;
  double size_bytes;
};
constexpr std::array<Symbol Message::*, 5> message_names{&Message::step, &Message::name, &Message::call,
                                                         &Message::group, &Message::data_type};
using PackedMessages = std::pair<PackedNames, std::vector<PackedMessage>>;

bool is_quicker(const MessageShards::Side& left, const MessageShards::Side& right) {
  return left.duration_ns() < right.duration_ns();
}

}  // namespace

void MessageShards::add(const RankContext& rank, std::span<const Message> messages) {
  constexpr uint32_t name_shard_count = 64;
  std::map<uint32_t, std::vector<PackedMessage>> shards;
  for (const Message& row : messages) {
    PackedMessage packed{{}, row.has_stated_name, row.start_ns, row.end_ns, row.size_bytes};
    for (size_t index = 0; index < message_names.size(); ++index)
      packed.names.at(index) = row.*message_names.at(index);
    shards[sets_ == Sets::namesakes ? short_text::hash(rank.symbols[row.name].value_or("")) % name_shard_count
                                    : row.group]
        .push_back(packed);
  }
  NamePacker packer(rank.symbols);
  for (auto& [shard, rows] : shards) {
    if (sets_ != Sets::namesakes) sort_by(rows, [](const auto& own) { return own.start_ns; });
    for (PackedMessage& row : rows) {
      for (Symbol& name : row.names) packer.pack(name);
    }
    records_.add(sets_ == Sets::namesakes ? std::to_string(shard) : pack(owned(rank.symbols[shard])),
                 rank.rank, pack(PackedMessages(packer.take(), std::move(rows))));
  }
}

void MessageShards::for_each_shard(const Workers& workers, FunctionRef<void(const Shard&)> visit) const {
  workers.for_each(shards_.size(), [&](size_t index) {
    Shard shard{shards_[index].position};
    for (const Shuffle::Record& record : shards_[index].records) {
      const auto [names, rows] = unpack<PackedMessages>(record.bytes.read());
      const std::vector<Symbol> interned = intern_all(names, shard.symbols);
      for (const auto& [own, has_stated_name, start_ns, end_ns, size_bytes] : rows) {
        shard.sides.push_back({{interned[own[0]], start_ns, end_ns},
                               interned[own[1]],
                               interned[own[2]],
                               interned[own[3]],
                               interned[own[4]],
                               size_bytes,
                               static_cast<Rank>(record.order),
                               has_stated_name});
      }
    }
    find_sets(shard);
    visit(shard);
  });
}

void MessageShards::find_sets(Shard& shard) const {
  std::vector<Side>& sides = shard.sides;
  if (sets_ == Sets::namesakes) {
    sort_items(sides, [](const Side& a, const Side& b) { return a.name < b.name; });
    for (auto first = sides.cbegin(), end = first; first != sides.cend(); first = end) {
      end = std::find_if(first, sides.cend(), [&](const Side& side) { return side.name != first->name; });
      shard.sets.emplace_back(first, end);
    }
    return;
  }
  MeetingFinder finder;
  for (const Side& side : sides) {
    // msprof-analyze takes HCCL's names for sequence numbers, and these tables are to agree with its own.
    const MeetingKey key =
        side.has_stated_name
            ? MeetingKey{0, sets_ == Sets::meetings ? no_symbol : side.step, side.name, Label::sequence}
            : MeetingKey{static_cast<StepId>(side.step), side.call};
    finder.add({static_cast<uint32_t>(side.rank), static_cast<uint32_t>(&side - sides.data())}, key);
  }
  const Meetings meetings = finder.find();
  std::vector<Side> ordered;
  ordered.reserve(sides.size());
  for (const Attendee& attendee : meetings.attendees) ordered.push_back(sides[attendee.call]);
  sides = std::move(ordered);
  for (size_t meeting = 0; meeting < meetings.size(); ++meeting)
    shard.sets.push_back(Sides(sides).subspan(meetings.starts[meeting], meetings[meeting].size()));
}

Durations durations_of(MessageShards::Sides sides) {
  Durations durations(sides.size());
  std::transform(sides.begin(), sides.end(), durations.begin(), std::mem_fn(&Interval::duration_ns));
  return durations;
}

const MessageShards::Side& quickest_of(MessageShards::Sides sides) {
  return *std::min_element(sides.begin(), sides.end(), is_quicker);
}
const MessageShards::Side& slowest_of(MessageShards::Sides sides) {
  return *std::max_element(sides.begin(), sides.end(), is_quicker);
}

}  // namespace rankfold::modes
