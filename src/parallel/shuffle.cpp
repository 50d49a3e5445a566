#include "parallel/shuffle.hpp"

#include <algorithm>

#include "support/sorting.hpp"

namespace rankfold {
namespace {

struct Parcel {
  std::string key;
  KeyPlace place;
  int64_t order = 0;
  Bytes bytes;

  static auto fields(auto& self) { return std::tie(self.key, self.place, self.order, self.bytes); }
};

}  // namespace

void Shuffle::add(const std::string& key, int64_t order, Bytes record) {
  Blob stored = spool_.store(std::move(record));
  const std::lock_guard lock(mutex_);
  records_[key].push_back({order, std::move(stored)});
}

std::vector<Shuffle::Bucket> Shuffle::shuffle_by_key(Communicator& processes) {
  KeyOffer offer{.ties = ties_.take()};
  for (const auto& [key, records] : records_) {
    uint64_t& size_bytes = offer.sizes_bytes.emplace_back(key, 0).second;
    for (const Record& record : records) size_bytes += record.bytes.size();
  }
  auto offers = gather(processes, std::exchange(offer, {}));
  const KeyRoute route =
      scatter(processes, processes.is_root() ? place_keys(offers) : std::vector<KeyRoute>());
  std::map<int32_t, Bucket> owned;
  struct Departure {
    const std::string* key;
    KeyPlace placement;
    Record record;
  };
  // Records take turns, from another round in each process, so that not all reach a large key's owner at
  // once.
  std::vector<std::vector<Departure>> rounds(route.round_count);
  auto turn = static_cast<size_t>(processes.index());
  auto placement = route.places.begin();
  auto all_records = std::exchange(records_, {});
  for (auto& [key, records] : all_records) {
    if (placement->owner == processes.index()) {
      owned[placement->position] = {key, placement->position, std::move(records), placement->cluster};
    } else {
      for (Record& record : std::exchange(records, {}))
        rounds[turn++ % rounds.size()].push_back({&key, *placement, std::move(record)});
    }
    ++placement;
  }

  for (std::vector<Departure>& round : rounds) {
    std::vector<Bytes> outgoing(static_cast<size_t>(processes.count()));
    for (const auto& [key, to, record] : std::exchange(round, {}))
      wire::write(outgoing[to.owner], Parcel{*key, to, record.order, record.bytes.read()});
    for (const Bytes& message : processes.exchange(std::move(outgoing))) {
      for (std::string_view rest = message; !rest.empty();) {
        auto parcel = wire::read<Parcel>(rest);
        Bucket& bucket = owned
                             .try_emplace(parcel.place.position,
                                          Bucket{parcel.key, parcel.place.position, {}, parcel.place.cluster})
                             .first->second;
        bucket.records.push_back({parcel.order, spool_.store(std::move(parcel.bytes))});
      }
    }
  }

  std::vector<Bucket> buckets;
  for (auto& [position, bucket] : owned) {
    sort_by(bucket.records, &Record::order);
    buckets.push_back(std::move(bucket));
  }
  return buckets;
}

}  // namespace rankfold
