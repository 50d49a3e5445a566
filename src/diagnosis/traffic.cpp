#include "diagnosis/traffic.hpp"

#include <algorithm>

#include "model/schema.hpp"
#include "support/statistics.hpp"

namespace rankfold::diagnosis {
namespace {

/// What each rank must move for each byte of the operation, as nccl-tests count it.
double bus_factor(MessageKind kind, int32_t group_size) {
  using enum MessageKind;
  if (kind == broadcast || kind == reduce || is_point_to_point(kind)) return 1;
  if (kind == other || kind == barrier || group_size < 2) return unknown;
  return (kind == all_reduce ? 2.0 : 1.0) * (group_size - 1) / group_size;
}

}  // namespace

void BandwidthSum::add(const BandwidthSum& sum) {
  constexpr int64_t most = INT64_MAX / 4;  // For damaged values.
  *this = {source_count + sum.source_count,
           sample_count + sum.sample_count,
           std::min(most, size_bytes + std::min(most, sum.size_bytes)),
           std::min(most, time_ns + std::min(most, sum.time_ns)),
           std::max(group_size, sum.group_size),
           is_bus_size || sum.is_bus_size};
}

void TrafficLog::add(const Key& key, const BandwidthSum& sum) {
  const std::lock_guard lock(mutex_);
  sums_[key].add(sum);
}

void TrafficLog::add(std::string_view group, const ChannelTransfers& transfers) {
  const RankSet& members = transfers.channel.members;
  const auto count = static_cast<double>(transfers.times_us.size());
  const double size_mb = transfers.size_bytes / count / 1e6;
  add({std::string(group), transfers.kind, size_class_of(transfers.size_bytes / count)},
      {1, std::ssize(transfers.times_us), std::llround(std::min(transfers.size_bytes, 1e18)),
       std::llround(std::min(mean(transfers.times_us) * count * 1e3, 1e18)), members.size()});
  if (!transfers.is_kernel || size_mb < smallest_telling_mb) return;
  // The median, since a kernel that computing has kept from its cores is slow on a sound link too.
  traffic.add({Traffic::Measure::channel, members.at(0), members.back(), transfers.channel.group_hash, "",
               Traffic::likeness_of(static_cast<uint16_t>(transfers.kind), members.size(), size_mb),
               size_mb * count, lower_median(transfers.times_us) * count / 1e3, members});
}

void TrafficLog::combine(Communicator& processes) {
  sums_ = reduce(processes, std::move(sums_), [](auto& sums, const auto& more) {
    for (const auto& [key, sum] : more) sums[key].add(sum);
  });
}

std::string TrafficLog::longest_transfers(const Job& job) const {
  std::map<std::string, double> times_ns;
  for (const auto& [key, sum] : sums_) {
    const Group* group = job.declared(key.group);
    const bool has_role = group != nullptr && !group->role.empty() && group->role != "undefined";
    // A channel's time counts once for all its members.
    times_ns[std::string(name_of(key.kind)) + (has_role ? " in the group " + group->role : "")] +=
        static_cast<double>(sum.time_ns) * (sum.is_bus_size ? 1 : sum.group_size);
  }
  const auto longest = std::max_element(times_ns.begin(), times_ns.end(),
                                        [](auto& a, auto& b) { return a.second < b.second; });
  return longest == times_ns.end() ? "" : longest->first;
}

double TrafficLog::best_bytes_per_ns() const {
  double best = 1;  // Any cluster has that, though a job of only small messages does not show it.
  for (const auto& [key, sum] : sums_)
    best = std::fmax(best, quotient(static_cast<double>(sum.size_bytes), static_cast<double>(sum.time_ns)));
  return best;
}

void TrafficLog::write_bandwidths(TableStore& tables) const {
  write_rows(tables, schema::collective_bandwidth, 0, [&](RowSink& rows) {
    for (const auto& [key, sum] : sums_) {
      const auto count = static_cast<double>(sum.sample_count);
      const double factor = bus_factor(key.kind, sum.group_size);
      const double stated_bytes = static_cast<double>(sum.size_bytes) / count;
      const double size_bytes = sum.is_bus_size ? stated_bytes / factor : stated_bytes;
      const double bus_bytes = sum.is_bus_size ? stated_bytes : stated_bytes * factor;
      const double time_ns = static_cast<double>(sum.time_ns) / count;
      rows.add(
          {key.group.empty() ? Value() : Value(key.group), name_of(key.kind), std::round(size_bytes),
           is_point_to_point(key.kind) ? count : std::round(count / static_cast<double>(sum.source_count)),
           time_ns / 1e3, size_bytes / time_ns, bus_bytes / time_ns});
    }
  });
}

}  // namespace rankfold::diagnosis
