#include "analyses/diagnosis/call_scan.hpp"

#include <algorithm>

#include "support/short_text.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

constexpr double smallest_telling_mb = 0.064;  // Below it, latency sets the time.

uint8_t traits_of(std::string_view kind) {
  const std::string name = lower_case(kind);
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  const auto [sends, receives] = direction_of(kind);
  const int direction = (sends ? Call::sends : 0) | (receives ? Call::receives : 0);
  const bool involves_all =
      (has("all") && !has("alltoallv")) || has("barrier") || (has("reduce") && has("scatter"));
  return static_cast<uint8_t>(direction != 0 ? direction : involves_all ? 0 : Call::is_rooted);
}

class CallScan final : public RankScan {
 public:
  CallScan(const RankContext& rank, const Job& job, Shuffle& by_group, Collector<Traffic>& traffic)
      : rank_(rank), job_(job), by_group_(by_group), all_traffic_(traffic) {}

  void consume(std::span<const Operation> batch) override {
    constexpr double longest_ms = 1e9;
    for (const Operation& operation : batch) {
      if (!(operation.start_us < 1e18 && operation.elapsed_ms < longest_ms)) continue;  // Or unknown.
      if (operation.step != step_symbol_) step_ = step_id_of(rank_.symbols[step_symbol_ = operation.step]);
      if (step_ == unmarked_step && rank_.symbols[operation.step] == outside_steps_name) continue;
      const Kind& kind = kind_for(operation.name);
      calls_[operation.group].push_back({operation.start_us, static_cast<float>(operation.elapsed_ms * 1e3),
                                         step_, short_text::hash(rank_.symbols[operation.name].value_or("")),
                                         kind.hash, kind.traits});
    }
  }

  /// Transports overlap, and some rows sum up others, so each operation counts with its longest.
  void consume(std::span<const Transfer> batch) override {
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
    if (stream == Stream::operations) return calls_.clear();
    traffic_.clear();
    longest_.reset();
  }

  void finish() override {
    std::map<std::string_view, std::vector<Call>> by_name;
    for (auto& [group, calls] : calls_) append(by_name[rank_.symbols[group].value_or("")], std::move(calls));
    for (const auto& [name, calls] : by_name) by_group_.add(std::string(name), rank_.rank, pack(calls));

    count_longest();
    std::vector<Traffic> own;
    for (const auto& [key, sums] : traffic_) {
      const auto& [group, transport, kind_hash, size_class] = key;
      const Text name = rank_.symbols[group];
      const Group* declared = job_.declared(name);
      const auto group_size = static_cast<uint64_t>(declared != nullptr ? declared->members.size() : 0);
      own.push_back({rank_.rank, short_text::hash(name.value_or("")),
                     std::string(rank_.symbols[transport].value_or("")),
                     group_size << 32U | uint64_t{kind_hash} << 16U | static_cast<uint16_t>(size_class),
                     sums.first, sums.second});
    }
    all_traffic_.add_all(std::move(own));
  }

 private:
  struct Kind {
    std::string_view name;
    uint16_t hash;
    uint8_t traits;
  };

  const Kind& kind_for(Symbol symbol) {
    constexpr size_t most_remembered = 32;
    const std::string_view name = rank_.symbols[symbol].value_or("");
    const std::string_view kind = kind_of(name);
    for (const Kind& known : kinds_) {
      if (short_text::equal(known.name, kind)) return known;
    }
    if (kinds_.size() == most_remembered) kinds_.clear();
    return kinds_.emplace_back(Kind{kind, static_cast<uint16_t>(short_text::hash(kind)), traits_of(kind)});
  }

  void count_longest() {
    if (!longest_) return;
    auto& [size_mb, time_ms] = traffic_[{longest_->group, longest_->transport, kind_for(longest_->name).hash,
                                         std::ilogb(longest_->size_mb)}];
    size_mb += longest_->size_mb;
    time_ms += longest_->transit_ms;
    longest_.reset();
  }

  RankContext rank_;
  const Job& job_;
  Shuffle& by_group_;
  Collector<Traffic>& all_traffic_;
  Symbol step_symbol_ = no_symbol;
  StepId step_ = unmarked_step;
  std::vector<Kind> kinds_;
  std::map<Symbol, std::vector<Call>> calls_;
  std::optional<Transfer> longest_;
  std::map<std::tuple<Symbol, Symbol, uint16_t, int>, std::pair<double, double>> traffic_;
};

}  // namespace

std::unique_ptr<RankScan> scan_calls(const RankContext& rank, const Job& job, Shuffle& by_group,
                                     Collector<Traffic>& traffic) {
  return std::make_unique<CallScan>(rank, job, by_group, traffic);
}

}  // namespace rankfold::diagnosis
