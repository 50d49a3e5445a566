#include "trace/optimiser_steps.hpp"

#include <set>

#include "support/sorting.hpp"
#include "support/statistics.hpp"

namespace rankfold {
namespace {

/// The index after each run of the optimiser. Its own kernels lie far closer together than its runs do.
std::vector<size_t> ends_of_optimiser_runs(const std::vector<Occurrence>& work) {
  constexpr double least_contrast = 4;
  std::vector<size_t> places;
  for (size_t index = 0; index < work.size(); ++index) {
    if (work[index].is_optimiser()) places.push_back(index);
  }
  std::vector<size_t> distances{1};
  for (size_t index = 1; index < places.size(); ++index)
    distances.push_back(places[index] - places[index - 1]);
  sort_items(distances);
  double most_contrast = 0;
  size_t least_between_runs = 0;
  // The longest alone may be an evaluation.
  for (size_t index = 1; index + 1 < distances.size(); ++index) {
    const double contrast = static_cast<double>(distances[index]) / static_cast<double>(distances[index - 1]);
    if (contrast <= most_contrast) continue;
    most_contrast = contrast;
    least_between_runs = distances[index];
  }
  std::vector<size_t> ends;
  for (size_t index = 0; most_contrast >= least_contrast && index < places.size(); ++index) {
    if (index + 1 == places.size() || places[index + 1] - places[index] >= least_between_runs)
      ends.push_back(places[index] + 1);
  }
  return ends;
}

}  // namespace

std::vector<StepBounds> steps_between_optimisers(const std::vector<Occurrence>& work, size_t name_count,
                                                 size_t most_steps) {
  const std::vector<size_t> ends = ends_of_optimiser_runs(work);
  if (ends.size() < 3 || ends.size() > most_steps) return {};
  std::vector<double> counts;
  std::vector<double> name_counts;
  for (size_t run = 1; run < ends.size(); ++run) {
    std::set<uint32_t> names;
    for (size_t index = ends[run - 1]; index < ends[run]; ++index) names.insert(work[index].name);
    counts.push_back(static_cast<double>(ends[run] - ends[run - 1]));
    name_counts.push_back(static_cast<double>(names.size()));
  }
  // An optimiser that runs within the backward pass has only a layer between its runs.
  const double usual_count = lower_median(counts);
  if (4 * lower_median(name_counts) < 3 * static_cast<double>(name_count) ||
      2 * lower_quantile(counts, 0) < usual_count)
    return {};

  // The first step is whole only if the capture holds as much before it as the others do.
  const auto usual = static_cast<size_t>(usual_count);
  const bool is_first_whole = ends.front() >= usual;
  int64_t start_ns = is_first_whole ? work[ends.front() - usual].start_ns : work[ends.front() - 1].end_ns;
  std::vector<StepBounds> steps;
  for (size_t run = is_first_whole ? 0 : 1; run < ends.size(); ++run) {
    const int64_t end_ns = std::max(start_ns, work[ends[run] - 1].end_ns);
    steps.push_back({as_step_id(std::ssize(steps)), start_ns, end_ns, !steps.empty(), StepFlaw::none, 1});
    start_ns = end_ns;
  }
  return steps;
}

}  // namespace rankfold
