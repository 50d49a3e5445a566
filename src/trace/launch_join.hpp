#pragma once

#include "trace/message_requests.hpp"
#include "trace/work.hpp"

namespace rankfold {

/// What joining showed of one step's launches.
struct StepLaunches {
  /// Where its work begins and ends, from three events each, so that one damaged time does not move them.
  int64_t first_start_ns = 0;
  int64_t last_end_ns = 0;
  uint64_t work_count = 0;
  uint64_t kernel_launch_count = 0;
  uint64_t lost_count = 0;  // Launches whose kernel is absent,
  bool lost_first = false;  // and whether the first or the last is one of them.
  bool lost_last = false;
  bool lost_graph = false;
  bool has_graph = false;
};

/// A graph is many kernels, so one lost launch is much of a step. Those after the last launch that has its
/// work are not lost: the capture ended before they ran.
struct LostGraphs {
  uint64_t launch_count = 0;
  uint64_t lost_count = 0;
};

/// Gives device work the step that launched it, and communication kernels their messages.
class LaunchJoin {
 public:
  LaunchJoin(const StepRanges& ranges, MessageRequests& requests, Messages& messages);

  void run(Launches::Reader launches, WorkByCorrelation::Reader unjoined, WorkByStart& joined);

  /// By step; of a capture without steps, one for all of it.
  std::vector<StepLaunches> steps;
  LostGraphs graphs;

 private:
  struct Ends {
    std::vector<int64_t> first_starts_ns;
    std::array<int64_t, 3> last_ends_ns{};
  };

  [[nodiscard]] StepRanges::Index slot_of(StepRanges::Index step) const { return ranges_.empty() ? 0 : step; }
  void attach(Work& work, const Launch& launch) const;
  void cut_spinning(Work& work);
  void count_work(const Work& work);
  void count_launch(const Launch& launch, bool has_work);
  void pair_leftovers();
  void summarise();

  const StepRanges& ranges_;
  MessageRequests& requests_;
  Messages& messages_;
  std::vector<Ends> ends_;
  std::vector<Work> last_communication_{Work::stream_count};  // By stream.
  std::vector<std::pair<int64_t, int64_t>> outer_launches_;   // Correlations of each step's first and last.
  std::vector<Launch> workless_launches_;
  int64_t last_with_work_ = -1;                          // A correlation.
  std::vector<std::pair<int64_t, Work>> communication_;  // With the launch's start, or 0.
};

}  // namespace rankfold
