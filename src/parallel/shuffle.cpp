#include "parallel/shuffle.hpp"

#include <algorithm>

#include "support/balance.hpp"

namespace rankfold {
namespace {

constexpr size_t round_bytes = size_t{16} << 20;

using KeySizes = std::vector<std::pair<std::string, uint64_t>>;

struct Placement {
  int32_t owner = 0;
  int32_t position = 0;
};

struct Route {
  std::vector<Placement> placements;  // Of a process's keys.
  uint64_t round_count = 0;

  static auto fields(auto& self) { return std::tie(self.placements, self.round_count); }
};

/// For each process, where its keys go, and in how many rounds the busiest process keeps to `round_bytes`.
std::vector<Route> place(const std::vector<KeySizes>& offers) {
  std::map<std::string_view, uint64_t> totals;
  for (const KeySizes& offer : offers) {
    for (const auto& [key, size_bytes] : offer) totals[key] += size_bytes;
  }
  std::vector<uint64_t> weights;
  weights.reserve(totals.size());
  for (auto& [key, total] : totals) weights.push_back(std::exchange(total, weights.size()));
  const auto& positions = totals;

  std::vector<int32_t> owners(weights.size());
  int32_t process = 0;
  uint64_t busiest_bytes = 0;
  for (const auto& bin : balance(weights, std::vector<uint64_t>(offers.size()))) {
    uint64_t owned_bytes = 0;
    for (const size_t position : bin) {
      owners[position] = process;
      owned_bytes += weights[position];
    }
    busiest_bytes = std::max(busiest_bytes, owned_bytes);
    ++process;
  }
  std::vector<Route> routes;
  for (const KeySizes& offer : offers) {
    std::vector<Placement>& own = routes.emplace_back().placements;
    uint64_t offered_bytes = 0;
    for (const auto& [key, size_bytes] : offer) {
      const uint64_t position = positions.at(key);
      own.push_back({owners[position], static_cast<int32_t>(position)});
      offered_bytes += size_bytes;
    }
    busiest_bytes = std::max(busiest_bytes, offered_bytes);
  }
  for (Route& route : routes) route.round_count = busiest_bytes / round_bytes + 1;
  return routes;
}

struct Parcel {
  std::string key;
  int32_t position = 0;
  int64_t order = 0;
  Bytes bytes;

  static auto fields(auto& self) { return std::tie(self.key, self.position, self.order, self.bytes); }
};

}  // namespace

void Shuffle::add(const std::string& key, int64_t order, Bytes record) {
  Blob stored = spool_.store(std::move(record));
  const std::lock_guard lock(mutex_);
  records_[key].push_back({order, std::move(stored)});
}

std::vector<Shuffle::Bucket> Shuffle::shuffle_by_key(Communicator& processes) {
  KeySizes offer;
  for (const auto& [key, records] : records_) {
    offer.emplace_back(key, 0);
    for (const Record& record : records) offer.back().second += record.bytes.size();
  }
  const auto offers = gather(processes, offer);
  const Route route = scatter(processes, processes.is_root() ? place(offers) : std::vector<Route>());

  std::map<int32_t, Bucket> owned;
  struct Departure {
    const std::string* key;
    Placement placement;
    Record record;
  };
  // Records take turns, from another round in each process, so that not all reach a large key's owner at
  // once.
  std::vector<std::vector<Departure>> rounds(route.round_count);
  auto turn = static_cast<size_t>(processes.index());
  auto placement = route.placements.begin();
  auto all_records = std::exchange(records_, {});
  for (auto& [key, records] : all_records) {
    if (placement->owner == processes.index()) {
      owned[placement->position] = {key, placement->position, std::move(records)};
    } else {
      for (Record& record : std::exchange(records, {}))
        rounds[turn++ % rounds.size()].push_back({&key, *placement, std::move(record)});
    }
    ++placement;
  }

  for (std::vector<Departure>& round : rounds) {
    std::vector<Bytes> outgoing(static_cast<size_t>(processes.count()));
    for (const auto& [key, to, record] : std::exchange(round, {}))
      wire::write(outgoing[to.owner], Parcel{*key, to.position, record.order, record.bytes.read()});
    for (const Bytes& message : processes.exchange(std::move(outgoing))) {
      for (std::string_view rest = message; !rest.empty();) {
        auto parcel = wire::read<Parcel>(rest);
        Bucket& bucket =
            owned.try_emplace(parcel.position, Bucket{parcel.key, parcel.position}).first->second;
        bucket.records.push_back({parcel.order, spool_.store(std::move(parcel.bytes))});
      }
    }
  }

  std::vector<Bucket> buckets;
  for (auto& [position, bucket] : owned) {
    std::sort(bucket.records.begin(), bucket.records.end(),
              [](const Record& a, const Record& b) { return a.order < b.order; });
    buckets.push_back(std::move(bucket));
  }
  return buckets;
}

}  // namespace rankfold
