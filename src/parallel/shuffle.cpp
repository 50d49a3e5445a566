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

/// For each process, where each of its keys goes.
std::vector<std::vector<Placement>> place(const std::vector<KeySizes>& offers) {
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
  for (const auto& bin : balance(weights, std::vector<uint64_t>(offers.size()))) {
    for (const size_t position : bin) owners[position] = process;
    ++process;
  }
  std::vector<std::vector<Placement>> placements;
  for (const KeySizes& offer : offers) {
    std::vector<Placement>& own = placements.emplace_back();
    for (const auto& entry : offer) {
      const uint64_t position = positions.at(entry.first);
      own.push_back({owners[position], static_cast<int32_t>(position)});
    }
  }
  return placements;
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
  const auto placements = scatter(processes, processes.is_root() ? place(offers) : decltype(place(offers))());

  std::map<int32_t, Bucket> owned;
  std::vector<std::vector<Bucket>> leaving(static_cast<size_t>(processes.count()));
  auto placement = placements.begin();
  for (auto& [key, records] : std::exchange(records_, {})) {
    Bucket bucket{key, placement->position, std::move(records)};
    if (placement->owner == processes.index()) {
      owned[placement->position] = std::move(bucket);
    } else {
      leaving[placement->owner].push_back(std::move(bucket));
    }
    ++placement;
  }

  // In rounds of bounded size.
  const auto is_waiting = [](const std::vector<Bucket>& queue) { return !queue.empty(); };
  while (processes.is_true_anywhere(std::any_of(leaving.begin(), leaving.end(), is_waiting))) {
    std::vector<Bytes> outgoing(leaving.size());
    for (size_t process = 0; process < leaving.size(); ++process) {
      std::vector<Bucket>& queue = leaving[process];
      while (!queue.empty() && outgoing[process].size() <= round_bytes / leaving.size()) {
        Bucket& bucket = queue.back();
        const Record& record = bucket.records.back();
        wire::write(outgoing[process],
                    Parcel{bucket.key, bucket.position, record.order, record.bytes.read()});
        bucket.records.pop_back();
        if (bucket.records.empty()) queue.pop_back();
      }
    }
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
