#include "diagnosis/transfer_faults.hpp"

#include <fmt/format.h>

#include "analysis/interval_index.hpp"
#include "diagnosis/bottlenecks.hpp"
#include "support/cached_map.hpp"
#include "support/sorting.hpp"

namespace rankfold::diagnosis {
namespace {

constexpr int64_t alignment_bytes = 512;  // Of Ascend's copy engine.

/// The times in which a rank's kernels ran, without overlaps.
std::vector<Interval> computing_of(const DeferredRead& read) {
  std::vector<Interval> busy;
  KeepingScan<Kernel> scan([&](std::vector<Kernel>& kernels) {
    sort_by(kernels, &Span::start_ns);
    for (const Interval& kernel : kernels) {
      if (busy.empty() || kernel.start_ns > busy.back().end_ns) busy.push_back(kernel);
      busy.back().end_ns = std::max(busy.back().end_ns, kernel.end_ns);
    }
  });
  Symbols symbols;
  Issues reported_by_the_budget;
  OnlyStreams wanted({Stream::kernels}, scan);
  read({Stream::kernels}, symbols, wanted, reported_by_the_budget);
  scan.finish();
  return busy;
}

/// One in their place would still take the latency of one, and the time of all their bytes.
std::optional<Bottleneck> find_small_messages(const TrafficLog& traffic, const Workload& workload) {
  TransferContrast::Sum small;
  double all_ns = 0;
  for (const auto& [key, sum] : traffic.sums()) {
    const int64_t members = sum.is_bus_size ? 1 : sum.group_size;  // A channel's time counts once for all.
    all_ns += static_cast<double>(sum.time_ns) * static_cast<double>(members);
    if (is_point_to_point(key.kind) ||
        static_cast<double>(sum.size_bytes) >= small_collective_bytes * static_cast<double>(sum.sample_count))
      continue;
    for (int64_t member = 0; member < members; ++member)
      small.add({sum.sample_count, sum.size_bytes, sum.time_ns});
  }
  const double count = static_cast<double>(small.count) / static_cast<double>(workload.samples.size());
  if (count < fewest_small_collectives) return std::nullopt;
  const auto size_bytes = static_cast<double>(small.size_bytes);
  const double saved_ns =
      static_cast<double>(small.time_ns) * (1 - 1 / count) - size_bytes / traffic.best_bytes_per_ns();
  double transfers_ns = 0;  // Also those of unknown size.
  for (const StepCalls& step : workload.calls) transfers_ns += 1e3 * step.transfers_us;
  return Bottleneck{
      .kind = Bottleneck::Kind::small_messages,
      .transfer_share = saved_ns / std::max(all_ns, transfers_ns),
      .sign = fmt::format(
          "A rank takes part in {:.0f} collectives{} of {} on average, whose time is mostly latency", count,
          workload.has_steps() ? " a step" : "",
          readable_size(static_cast<uint64_t>(small.size_bytes / small.count)))};
}

}  // namespace

void TransferContrast::Sum::add(const Sum& more) {
  constexpr int64_t most = INT64_MAX / 4;  // For damaged values.
  *this = {std::min(most, count + more.count), std::min(most, size_bytes + more.size_bytes),
           std::min(most, time_ns + more.time_ns)};
}

void TransferContrast::add(uint64_t likeness, bool has_trait, double size_bytes, double time_us,
                           int64_t count) {
  if (size_bytes > 0 && size_bytes < 1e17 && time_us > 0 && time_us < 1e14)
    classes[likeness]
        .at(has_trait ? 1 : 0)
        .add({count, std::llround(size_bytes), std::llround(time_us * 1e3)});
}

void TransferContrast::add(const TransferContrast& more) {
  for (const auto& [likeness, sums] : more.classes) {
    for (size_t side = 0; side < sums.size(); ++side) classes[likeness].at(side).add(sums.at(side));
  }
}

double TransferContrast::lost_share() const {
  double all_ns = 0;
  double lost_ns = 0;
  for (const auto& [likeness, sums] : classes) {
    const auto& [plain, marked] = sums;
    all_ns += static_cast<double>(plain.time_ns + marked.time_ns);
    if (std::min(plain.count, marked.count) < fewest_transfers_to_compare) continue;
    const double usual_ns = static_cast<double>(marked.size_bytes) * static_cast<double>(plain.time_ns) /
                            static_cast<double>(plain.size_bytes);
    if (static_cast<double>(marked.time_ns) > least_transfer_ratio * usual_ns)
      lost_ns += static_cast<double>(marked.time_ns) - usual_ns;
  }
  return quotient(lost_ns, all_ns);
}

void TransferFaults::Seen::add(const Seen& more) {
  alignment.add(more.alignment);
  contention.add(more.contention);
  for (const auto& [rank, sum] : more.stalls) stalls[rank].add(sum);
}

/// Only a timeline shows what ran beside a transfer, so that is judged on one rank.
class TransferFaults::Scan final : public TypedScan<Scan> {
 public:
  Scan(const RankContext& rank, bool opens_timeline, TransferFaults& all)
      : rank_(rank), opens_timeline_(opens_timeline), all_(all), rdma_(rank.symbols.intern("RDMA")) {}

  void add(std::span<const Message> batch) {
    for (const Message& message : opens_timeline_ ? batch : std::span<const Message>())
      ends_us_[{message.step, message.group, message.name}] = message.start_us + 1e3 * message.elapsed_ms;
  }

  void add(std::span<const Transfer> batch) {
    for (const Transfer& row : batch) {
      if (!(row.transit_ms > 0 && row.transit_ms < 1e9 && row.size_mb < 1e9)) continue;
      const bool is_new = row.name != last_.name || row.transport != last_.transport ||
                          row.group != last_.group || row.step != last_.step;
      if (is_new && opens_timeline_) transfers_.push_back(row);
      // A megabyte in a millisecond is a tenth of the slowest such network.
      if (is_new && row.transport == rdma_ && row.transit_ms > retransmission_ms &&
          row.size_mb < row.transit_ms)
        seen_.stalls[rank_.rank].add(
            {1, std::llround(row.size_mb * 1e6), std::llround(row.transit_ms * 1e6)});
      if (row.transport != rdma_ && row.package_mb > 1e-3 && row.package_mb < 1e6 && row.package_count >= 1 &&
          row.package_count < 1e9) {
        PackageSum& sum =
            packages_.at({row.transport, row.package_mb}, std::bit_cast<uint64_t>(row.package_mb) >> 32U);
        sum = {sum.count + row.package_count, sum.time_ms + known_or(row.package_total_ms, 0)};
      }
      last_ = row;
    }
  }

  void discard(Stream stream) override {
    if (stream == Stream::messages) return ends_us_.clear();
    seen_ = {};
    packages_.clear();
    transfers_.clear();
  }

  void finish() override {
    for (const auto& [key, sum] : packages_.entries()) {
      const double size_bytes = std::round(1e6 * key.second);
      seen_.alignment.add(likeness_of(key.first, MessageKind::other, key.second),
                          std::llround(size_bytes) % alignment_bytes != 0, size_bytes * sum.count,
                          1e3 * sum.time_ms, std::llround(sum.count));
    }
    if (!transfers_.empty()) add_contention();
    const std::lock_guard lock(all_.mutex_);
    all_.seen_.add(seen_);
  }

 private:
  struct PackageSum {
    double count = 0;
    double time_ms = 0;
  };

  [[nodiscard]] uint64_t likeness_of(Symbol transport, MessageKind kind, double size_mb) const {
    return Traffic::likeness_of(
        static_cast<uint16_t>(kind),
        static_cast<int32_t>(short_text::hash(rank_.symbols[transport].value_or("")) >> 1U), size_mb);
  }

  /// An operation first waits for its members, so its data moves at its end.
  void add_contention() {
    const std::vector<Interval> computing = computing_of(rank_.deferred_read);
    const IntervalIndex index(computing);
    for (const Transfer& row : computing.empty() ? std::vector<Transfer>() : transfers_) {
      const auto end = ends_us_.find({row.step, row.group, row.name});
      if (end == ends_us_.end() || !(end->second > 0 && end->second < 4e15) ||
          !(row.size_mb >= smallest_telling_mb))
        continue;
      const Interval moving{no_symbol, std::llround(1e3 * end->second - 1e6 * row.transit_ms),
                            std::llround(1e3 * end->second)};
      int64_t overlapped_ns = 0;
      index.for_each_part(
          moving, [&](size_t /*which*/, const Interval& part) { overlapped_ns += part.duration_ns(); });
      seen_.contention.add(likeness_of(row.transport, row.kind, row.size_mb) ^
                               short_text::hash(rank_.symbols[row.group].value_or("")),
                           2 * overlapped_ns > moving.duration_ns(), 1e6 * row.size_mb, 1e3 * row.transit_ms);
    }
  }

  RankContext rank_;
  bool opens_timeline_;
  TransferFaults& all_;
  Symbol rdma_;
  Seen seen_;
  Transfer last_;
  CachedMap<std::pair<Symbol, double>, PackageSum> packages_;  // By transport and size.
  std::vector<Transfer> transfers_;
  std::map<std::array<Symbol, 3>, double> ends_us_;  // By step, group and name.
};

std::unique_ptr<RankScan> TransferFaults::scan(const RankContext& rank, const Job& job) {
  return std::make_unique<Scan>(rank, rank.deferred_read && rank.rank == job.found.at(0), *this);
}

void TransferFaults::add(std::string_view group, const ChannelTransfers& transfers) {
  const double size_bytes = transfers.size_bytes / static_cast<double>(transfers.times_us.size());
  if (!transfers.is_kernel || size_bytes < 1e6 * smallest_telling_mb) return;
  const uint64_t likeness = uint64_t{short_text::hash(fmt::format("{} {} {}", group, name_of(transfers.kind),
                                                                  size_class_of(size_bytes)))}
                                << 32U |
                            static_cast<uint32_t>(transfers.channel.members.at(0));
  TransferContrast own;
  for (size_t index = 0; index < transfers.times_us.size(); ++index)
    own.add(likeness, transfers.ran_beside_computing[index], size_bytes, transfers.times_us[index]);
  const std::lock_guard lock(mutex_);
  seen_.contention.add(own);
}

std::vector<Bottleneck> TransferFaults::find_parts(const Workload& workload, const TrafficLog& traffic,
                                                   Communicator& processes) {
  using enum Bottleneck::Kind;
  const Seen seen = reduce(processes, std::move(seen_), [](Seen& sum, const Seen& more) { sum.add(more); });
  if (workload.samples.empty()) return {};
  std::vector<Bottleneck> found{
      {.kind = misaligned_sizes,
       .transfer_share = seen.alignment.lost_share(),
       .sign =
           fmt::format("Transfers whose size is no multiple of {} bytes move more slowly than similar ones",
                       alignment_bytes)},
      {.kind = bandwidth_contention,
       .transfer_share = seen.contention.lost_share(),
       .sign = "Transfers that run beside computing move more slowly than similar ones"}};
  if (auto small = find_small_messages(traffic, workload); small && !workload.are_transfers_held_up())
    found.push_back(std::move(*small));
  const auto worst = std::max_element(seen.stalls.begin(), seen.stalls.end(),
                                      [](auto& a, auto& b) { return a.second.time_ns < b.second.time_ns; });
  if (worst != seen.stalls.end()) {
    const double stalled_us = microseconds_of(worst->second.time_ns);
    found.push_back(
        {.kind = rdma_retransmission,
         .location = fmt::format("rank {}", worst->first),
         .sign = fmt::format("Rank {} spends {} in {} that RDMA seems to have sent again after a timeout",
                             worst->first, readable_time(stalled_us),
                             counted(static_cast<uint64_t>(worst->second.count), "transfer"))});
  }
  return found;
}

}  // namespace rankfold::diagnosis
