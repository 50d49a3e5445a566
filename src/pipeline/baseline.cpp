#include "pipeline/baseline.hpp"

#include "pipeline/discovery.hpp"
#include "pipeline/rank_reading.hpp"
#include "support/sorting.hpp"
#include "support/text.hpp"

namespace rankfold {

std::map<Rank, DeferredRead> open_baseline(const std::string& path, Communicator& processes,
                                           const Workers& workers) {
  std::map<Rank, DeferredRead> reads;
  if (path.empty()) return reads;
  const ReadOptions options{.rereads_timelines = true};
  Collector<Issue> found;
  // Any process may read any rank of the input, so each opens all of it.
  Captures captures =
      open_sources(discover({path}, options, *single_process(), workers, found), options, workers, found);
  sort_items(captures, [](const auto& a, const auto& b) {
    return std::tie(a->profile.devices, a->profile.path) < std::tie(b->profile.devices, b->profile.path);
  });
  Issues issues = found.take();
  for (const auto& capture : captures) {
    append(issues, capture->identity_issues);
    if (capture->profile.is_refused || capture->profile.kind != CaptureKind::profile) continue;
    reads.try_emplace(capture->profile.rank.value_or(static_cast<Rank>(reads.size())),
                      span_reader_of({capture}));
  }
  if (processes.is_true_anywhere(reads.empty()))
    throw SharedFailure(printable("--baseline_profiling_path: no usable profile in " + path +
                                  (issues.empty() ? "" : ": " + issues.front().detail)));
  return reads;
}

}  // namespace rankfold
