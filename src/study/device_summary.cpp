#include "study/device_summary.hpp"

#include <fmt/format.h>

#include <span>

#include "model/names.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

/// The host's own memory counts only in a job without any other.
constexpr std::string_view device_peaks =
    "(SELECT * FROM MemoryPeak WHERE peak_bytes >= 0 AND (device NOT NULL OR NOT EXISTS (SELECT 1 FROM "
    "MemoryPeak WHERE device NOT NULL)))";

std::string size_in_words(double size_bytes) {
  return readable_size(static_cast<uint64_t>(std::clamp(size_bytes, 0.0, 1e19)));
}

void add_least_room(const StoredResult& result, Summary& summary) {
  result.query(
      fmt::format(
          "SELECT rank_id, device, step, peak_bytes, reserved_bytes, capacity_bytes, location FROM {} "
          "ORDER BY capacity_bytes - peak_bytes NULLS LAST, peak_bytes DESC, rank_id, step LIMIT 1",
          device_peaks),
      [&](const SqlRow& row) {
        summary.peak_device_bytes = row.real(3);
        std::string text = fmt::format("Rank {}{} has ", row.integer(0),
                                       row.is_null(1) ? "" : fmt::format(" (device {})", row.integer(1)));
        text += row.is_null(5) ? fmt::format("the highest peak of tensors: {}", size_in_words(row.real(3)))
                               : fmt::format("the least room: its tensors peak at {} of {} ({:.0f} %)",
                                             size_in_words(row.real(3)), size_in_words(row.real(5)),
                                             100 * row.real(3) / row.real(5));
        if (!row.is_null(2)) text += fmt::format(", in step {}", row.integer(2));
        if (const Text location = row.text(6))
          text += fmt::format(", at {}", as_utf8(location->substr(0, 160)));
        summary.memory.push_back(
            text +
            (row.is_null(4) ? "." : fmt::format("; its allocator holds {}.", size_in_words(row.real(4)))));
      });
}

/// One device's peaks, by step.
struct Peaks {
  std::vector<double> steps;
  std::vector<double> sizes_bytes;
  double capacity_bytes = unknown;
};

/// Batches of other sizes also make a few peaks rise by chance, so the fewer the steps, the more alike the
/// rises must be. Among many, some may stay level.
bool never_falls(const std::vector<double>& rises_bytes) {
  constexpr size_t many = 7;
  const double least = lower_quantile(rises_bytes, 0);
  const auto rise_count =
      std::count_if(rises_bytes.begin(), rises_bytes.end(), [](double rise) { return rise > 0; });
  if (rises_bytes.size() >= many) return least >= 0 && 3 * rise_count > std::ssize(rises_bytes) + 3;
  return least > 0 && lower_quantile(rises_bytes, 1) <= (rises_bytes.size() == 2 ? 1.1 : 2) * least;
}

/// Whether each quarter of a long series lies mostly above the one before.
bool rises_through_noise(std::span<const double> sizes_bytes) {
  constexpr size_t fewest = 16;
  const auto quarter = [&](size_t index) {
    const auto part = sizes_bytes.subspan(index * sizes_bytes.size() / 4, sizes_bytes.size() / 4);
    return std::vector(part.begin(), part.end());
  };
  if (sizes_bytes.size() < fewest) return false;
  for (size_t index = 1; index < 4; ++index) {
    if (lower_quantile(quarter(index), 0.34) <= lower_quantile(quarter(index - 1), 1)) return false;
  }
  return true;
}

/// By how much a step, if it does so steadily. The first step may be warm-up.
std::optional<double> steady_growth_bytes(const Peaks& peaks) {
  constexpr double least_share = 0.001;
  const size_t first = peaks.steps.size() > 3 ? 1 : 0;
  const auto rise_bytes = [&](size_t from, size_t to) {
    return (peaks.sizes_bytes[to] - peaks.sizes_bytes[from]) / (peaks.steps[to] - peaks.steps[from]);
  };
  std::vector<double> rises_bytes;
  for (size_t index = first + 1; index < peaks.steps.size(); ++index)
    rises_bytes.push_back(rise_bytes(index - 1, index));
  if (rises_bytes.size() < 2) return std::nullopt;
  const double growth_bytes = rise_bytes(first, peaks.steps.size() - 1);
  const bool is_steady =
      never_falls(rises_bytes) || rises_through_noise(std::span(peaks.sizes_bytes).subspan(first));
  return is_steady && growth_bytes >= least_share * peaks.sizes_bytes.back() ? std::optional(growth_bytes)
                                                                             : std::nullopt;
}

void add_growth(const StoredResult& result, Summary& summary) {
  std::map<std::pair<Rank, int64_t>, Peaks> devices;
  result.query(
      fmt::format(
          "SELECT rank_id, device, step, max(peak_bytes), capacity_bytes FROM {} WHERE step NOT NULL AND "
          "rank_id >= 0 AND step NOT IN (SELECT step FROM JobStep WHERE set_aside = 'empty' AND step NOT "
          "NULL) GROUP BY 1, 2, 3 ORDER BY 3",
          device_peaks),
      [&](const SqlRow& row) {
        Peaks& peaks = devices[{static_cast<Rank>(row.integer(0)), row.integer(1)}];
        peaks.steps.push_back(row.real(2));
        peaks.sizes_bytes.push_back(row.real(3));
        peaks.capacity_bytes = row.real_or(4, unknown);
      });
  std::vector<Rank> ranks;
  double fastest_bytes = 0;
  double steps_left = unknown;
  for (const auto& [device, seen] : devices) {
    const auto growth_bytes = steady_growth_bytes(seen);
    if (!growth_bytes) continue;
    ranks.push_back(device.first);
    fastest_bytes = std::max(fastest_bytes, *growth_bytes);
    steps_left = std::fmin(steps_left, (seen.capacity_bytes - seen.sizes_bytes.back()) / *growth_bytes);
  }
  if (ranks.empty()) return;
  summary.growing_ranks = RankSet(std::move(ranks));
  summary.memory.push_back(fmt::format(
      "Memory grows step after step on {}, by {}{} a step{}. Look for tensors that are kept, such as a list "
      "of losses.",
      ranks_in_words(summary.growing_ranks), summary.growing_ranks.size() > 1 ? "up to " : "",
      size_in_words(fastest_bytes),
      steps_left >= 0 ? fmt::format(", which fills a device in {:.0f} more steps", steps_left) : ""));
}

void add_flops(const StoredResult& result, Summary& summary) {
  result.query(
      "SELECT sum(flops) / sum(step_us) / 1e6, sum(flops) / sum(time_us) / 1e6, iif(count(peak_share) = "
      "count(*), sum(peak_share * step_us) / sum(step_us), NULL) "
      "FROM StepFlops WHERE step_us > 0 AND flops NOT NULL",
      [&](const SqlRow& row) {
        summary.step_tflops = row.real_or(0, unknown);
        summary.operator_tflops = row.real_or(1, unknown);
        summary.peak_share = row.real_or(2, unknown);
      });
}

}  // namespace

void add_devices(const StoredResult& result, Summary& summary) {
  add_least_room(result, summary);
  add_growth(result, summary);
  add_flops(result, summary);
}

}  // namespace rankfold
