#pragma once

#include "analyses/modes/statistics.hpp"

namespace rankfold::modes {

/// Brings together the ranks' sides of each communication. They are dealt into shards, of which a thread
/// holds one at a time.
class Meetings {
 public:
  /// Which sides are one meeting.
  enum class Identity : uint8_t { name, group_and_name, group_name_and_step };
  struct Side : Collective {
    Rank rank = 0;
  };
  using Sides = std::span<const Side>;  // By rank.
  struct Shard {
    int32_t position = 0;  // Among all shards of all processes.
    Symbols symbols;
    std::vector<Side> sides;
    std::vector<Sides> meetings;
  };

  explicit Meetings(Identity identity) : identity_(identity) {}

  /// Thread-safe; once for each rank.
  void add(const RankContext& rank, std::span<const Collective> collectives);
  /// Collective.
  void exchange(Communicator& processes) { shards_ = records_.shuffle_by_key(processes); }
  /// For this process's shards, in parallel. Unless they go by name alone, a shard is one group.
  void for_each_shard(const Workers& workers, FunctionRef<void(const Shard&)> visit) const;

 private:
  Identity identity_;
  Shuffle records_;
  std::vector<Shuffle::Bucket> shards_;
};

Durations durations_of(Meetings::Sides sides);
/// Of equals, the lowest rank's.
const Meetings::Side& quickest_of(Meetings::Sides sides);
const Meetings::Side& slowest_of(Meetings::Sides sides);
/// Sends and receives meet under different names, and so cannot be compared. A batch of them can.
bool is_one_sided(Text name);

/// A scan that keeps its rows, of which a rank has few enough, and hands them on at the end.
template <class Row>
class KeepingScan final : public RankScan {
 public:
  using Finish = std::function<void(std::vector<Row>&)>;
  explicit KeepingScan(Finish finish) : finish_(std::move(finish)) {}
  void consume(std::span<const Row> batch) override { rows_.insert(rows_.end(), batch.begin(), batch.end()); }
  void discard(Stream /*stream*/) override { rows_.clear(); }
  void finish() override { finish_(rows_); }

 private:
  Finish finish_;
  std::vector<Row> rows_;
};

}  // namespace rankfold::modes
