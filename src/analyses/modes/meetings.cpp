#include "analyses/modes/meetings.hpp"

#include <algorithm>

#include "model/name_packer.hpp"

namespace rankfold::modes {
namespace {

constexpr std::array<Symbol Collective::*, 5> collective_names{
    &Collective::step, &Collective::name, &Collective::type, &Collective::group_id, &Collective::data_type};
using PackedCollectives = std::pair<PackedNames, std::vector<Collective>>;

bool is_quicker(const Meetings::Side& left, const Meetings::Side& right) {
  return left.duration_ns() < right.duration_ns();
}

}  // namespace

void Meetings::add(const RankContext& rank, std::span<const Collective> collectives) {
  constexpr uint32_t name_shard_count = 64;
  std::map<uint32_t, std::vector<Collective>> shards;
  for (const Collective& row : collectives) {
    shards[identity_ == Identity::name
               ? short_text::hash(rank.symbols[row.name].value_or("")) % name_shard_count
               : row.group_id]
        .push_back(row);
  }
  NamePacker packer(rank.symbols);
  for (auto& [shard, rows] : shards) {
    for (Collective& row : rows) {
      for (const auto name : collective_names) packer.pack(row.*name);
    }
    records_.add(identity_ == Identity::name ? std::to_string(shard) : pack(owned(rank.symbols[shard])),
                 rank.rank, pack(PackedCollectives(packer.take(), std::move(rows))));
  }
}

void Meetings::for_each_shard(const Workers& workers, FunctionRef<void(const Shard&)> visit) const {
  workers.for_each(shards_.size(), [&](size_t index) {
    Shard shard{shards_[index].position};
    for (const Shuffle::Record& record : shards_[index].records) {
      auto [names, rows] = unpack<PackedCollectives>(record.bytes.read());
      const std::vector<Symbol> interned = intern_all(names, shard.symbols);
      for (Collective& row : rows) {
        for (const auto name : collective_names) row.*name = interned[row.*name];
        shard.sides.push_back({row, static_cast<Rank>(record.order)});
      }
    }
    const auto key_of = [&](const Side& side) {
      return std::pair(side.name, identity_ == Identity::group_name_and_step ? side.step : no_symbol);
    };
    std::stable_sort(shard.sides.begin(), shard.sides.end(),
                     [&](const Side& a, const Side& b) { return key_of(a) < key_of(b); });
    for (auto first = shard.sides.cbegin(); first != shard.sides.cend();) {
      const auto end = std::find_if(first, shard.sides.cend(),
                                    [&](const Side& side) { return key_of(side) != key_of(*first); });
      shard.meetings.emplace_back(std::exchange(first, end), end);
    }
    visit(shard);
  });
}

Durations durations_of(Meetings::Sides sides) {
  Durations durations(sides.size());
  std::transform(sides.begin(), sides.end(), durations.begin(), std::mem_fn(&Span::duration_ns));
  return durations;
}

const Meetings::Side& quickest_of(Meetings::Sides sides) {
  return *std::min_element(sides.begin(), sides.end(), is_quicker);
}
const Meetings::Side& slowest_of(Meetings::Sides sides) {
  return *std::max_element(sides.begin(), sides.end(), is_quicker);
}

bool is_one_sided(Text name) {
  const Direction direction = direction_of(name.value_or(""));
  return direction.sends != direction.receives;
}

}  // namespace rankfold::modes
