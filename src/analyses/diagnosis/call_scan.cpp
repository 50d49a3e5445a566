#include "analyses/diagnosis/call_scan.hpp"

#include <algorithm>

#include "support/short_text.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

constexpr double smallest_telling_mb = 0.064;  // Below it, latency sets the time.

class CallScan final : public TypedScan<CallScan> {
 public:
  CallScan(const RankContext& rank, const Job& job, Shuffle& by_group, Collector<Traffic>& traffic)
      : rank_(rank), job_(job), by_group_(by_group), all_traffic_(traffic), calls_(rank.symbols) {}

  void add(std::span<const Message> batch) {
    for (const Message& message : batch) calls_.add(message);
  }

  /// Transports overlap, and some rows sum up others, so each operation counts with its longest.
  void add(std::span<const Transfer> batch) {
    for (const Transfer& row : batch) {
      if (!(row.size_mb >= smallest_telling_mb && row.transit_ms > 0)) continue;
      if (longest_ &&
          (longest_->name != row.name || longest_->group != row.group || longest_->step != row.step)) {
        count_longest();
      }
      if (!longest_ || row.transit_ms > longest_->transit_ms) longest_ = row;
    }
  }

  void discard(Stream stream) override {
    if (stream == Stream::messages) return calls_.clear();
    traffic_.clear();
    longest_.reset();
  }

  void finish() override {
    calls_.move_to(by_group_, rank_.rank);
    count_longest();
    std::vector<Traffic> own;
    for (const auto& [key, sums] : traffic_) {
      const auto& [group, transport, kind, size_class] = key;
      const Text name = rank_.symbols[group];
      const Group* declared = job_.declared(name);
      const auto group_size = static_cast<uint64_t>(declared != nullptr ? declared->members.size() : 0);
      own.push_back({rank_.rank, short_text::hash(name.value_or("")),
                     std::string(rank_.symbols[transport].value_or("")),
                     group_size << 32U | uint64_t{static_cast<uint8_t>(kind)} << 16U |
                         static_cast<uint16_t>(size_class),
                     sums.first, sums.second});
    }
    all_traffic_.add_all(std::move(own));
  }

 private:
  void count_longest() {
    if (!longest_) return;
    auto& [size_mb, time_ms] =
        traffic_[{longest_->group, longest_->transport, longest_->kind, std::ilogb(longest_->size_mb)}];
    size_mb += longest_->size_mb;
    time_ms += longest_->transit_ms;
    longest_.reset();
  }

  RankContext rank_;
  const Job& job_;
  Shuffle& by_group_;
  Collector<Traffic>& all_traffic_;
  CallList calls_;
  std::optional<Transfer> longest_;
  std::map<std::tuple<Symbol, Symbol, MessageKind, int>, std::pair<double, double>> traffic_;
};

}  // namespace

std::unique_ptr<RankScan> scan_calls(const RankContext& rank, const Job& job, Shuffle& by_group,
                                     Collector<Traffic>& traffic) {
  return std::make_unique<CallScan>(rank, job, by_group, traffic);
}

}  // namespace rankfold::diagnosis
