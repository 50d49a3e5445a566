#include "readers/ascend/step_text.hpp"

#include <algorithm>
#include <array>

#include "input/csv.hpp"
#include "input/json.hpp"
#include "model/batcher.hpp"
#include "model/names.hpp"
#include "model/step_meter.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {

uint64_t read_step_csv(const File& file, const RowTarget& target) {
  const CsvTable table(file, "Computing");
  const auto find = [&](std::string_view heading) {
    const auto column = table.column(heading);
    if (!column && heading != "Preparing") target.bad.add(heading, "absent");
    return column;
  };
  std::array<std::optional<size_t>, step_time_fields.size()> columns;
  std::transform(step_time_headings.begin(), step_time_headings.end(), columns.begin(), find);
  const auto step_column = find("Step");
  const auto device_column = table.column("Device_id");

  Batcher<Step> batcher(target.sink);
  for (const CsvTable::Row& row : table.rows()) {
    const auto number = [&](std::optional<size_t> column) {
      return column ? table.number(row, *column, target.bad) : unknown;
    };
    // As a number, since a spreadsheet may have made "13.0" of it. A footer has none.
    const double step_id = number(step_column);
    if (!is_known(step_id) && step_column && !row[*step_column].empty()) continue;
    Step step{.step = is_known(step_id) ? target.symbols.intern(fmt::format("{}", step_id)) : no_symbol,
              .device = as_device(number(device_column))};
    for (size_t i = 0; i < columns.size(); ++i) step.times.*step_time_fields.at(i) = number(columns.at(i));
    batcher.add(step);
  }
  return batcher.flush();
}

uint64_t read_timeline_json(const std::vector<File>& slices, const RowTarget& target) {
  static constexpr std::array<std::string_view, 5> parts{
      "Computing", "Communication", "Communication(Not Overlapped)", "Free", "hcom_receive"};
  constexpr double longest_ns = 1e18;
  std::array<int64_t, parts.size()> sums_ns{};
  bool found = false;
  const auto read_event = [&](Json& event) {
    std::string_view name;
    std::string_view duration;
    event.for_each_field([&](std::string_view key, Json& value) {
      if (equal_ignoring_case(key, "name")) name = value.text();
      if (equal_ignoring_case(key, "dur")) duration = value.text();
    });
    const auto* part =
        std::find(parts.begin(), parts.end(), name.starts_with(parts.back()) ? parts.back() : name);
    if (part == parts.end() || duration.empty()) return;
    int64_t& sum_ns = sums_ns.at(static_cast<size_t>(part - parts.begin()));
    const double duration_ns = parse_real(duration).value_or(-1) * 1e3;
    if (duration_ns < 0 || duration_ns + static_cast<double>(sum_ns) > longest_ns) {
      return target.bad.add("dur", duration, "so the event is left out");
    }
    sum_ns += std::llround(duration_ns);
    found = true;
  };
  for (const File& slice : slices) {
    parse_json(slice, [&](Json& root) {
      if (root.is_array()) return root.for_each_element(read_event);
      root.for_each_field([&](std::string_view key, Json& events) {
        if (key == "traceEvents") events.for_each_element(read_event);
      });
    });
  }
  Batcher<Step> batcher(target.sink);
  if (found)
    batcher.add({.times = step_times_from(sums_ns[0], sums_ns[1], sums_ns[2], sums_ns[3], sums_ns[4])});
  return batcher.flush();
}

}  // namespace rankfold::ascend
