#pragma once

#include <mutex>

#include "analysis/analysis.hpp"
#include "diagnosis/diagnosis.hpp"
#include "diagnosis/traffic.hpp"

namespace rankfold::diagnosis {

/// Transfers by class of size, each class split into those with some trait and those without. Whole numbers,
/// so that the order of adding does not matter.
struct TransferContrast {
  struct Sum {
    int64_t count = 0;
    int64_t size_bytes = 0;
    int64_t time_ns = 0;

    void add(const Sum& more);
  };

  void add(uint64_t likeness, bool has_trait, double size_bytes, double time_us, int64_t count = 1);
  void add(const TransferContrast& more);
  /// The share of all the time that would be saved if those with the trait moved as fast as their like.
  [[nodiscard]] double lost_share() const;

  std::map<uint64_t, std::array<Sum, 2>> classes;

  static auto fields(auto& self) { return std::tie(self.classes); }
};

/// Says why the exposed communication takes as long as it does. Adding is thread-safe.
class TransferFaults {
 public:
  static constexpr StreamSet streams{Stream::transfers, Stream::messages};

  /// For profilers that time each transfer.
  std::unique_ptr<RankScan> scan(const RankContext& rank, const Job& job);
  /// For those that do not.
  void add(std::string_view group, const ChannelTransfers& transfers);
  /// Collective. The root gets the parts of the transfers that have a cause, without their prices.
  std::vector<Bottleneck> find_parts(const Workload& workload, const TrafficLog& traffic,
                                     Communicator& processes);

 private:
  class Scan;

  struct Seen {
    TransferContrast alignment;
    TransferContrast contention;
    std::map<Rank, TransferContrast::Sum> stalls;  // Over RDMA.

    void add(const Seen& more);
    static auto fields(auto& self) { return std::tie(self.alignment, self.contention, self.stalls); }
  };

  std::mutex mutex_;
  Seen seen_;
};

}  // namespace rankfold::diagnosis
