#pragma once

#include "input/foreign_database.hpp"
#include "model/step_windows.hpp"
#include "readers/ascend/rows.hpp"

namespace rankfold::ascend {

/// Derives rows from the tasks and operations in a profiler database.
class Timeline {
 public:
  /// Unless `by_step`, and the database marks steps, one window covers the whole capture.
  Timeline(ForeignDatabase& database, const RowTarget& target, bool by_step);

  [[nodiscard]] bool has_compute() const;
  [[nodiscard]] bool has_communication() const;

  /// Both return the number of rows delivered.
  uint64_t read_steps(const std::vector<int32_t>& devices);
  uint64_t read_operations();

 private:
  /// The last step to start at or before this time: a device lags the host that marks the steps.
  [[nodiscard]] std::optional<int64_t> step_at(int64_t time_ns) const;
  /// False, and counted, for an unfinished event. Its start and end are the first two columns.
  [[nodiscard]] bool is_finished(const SqlRow& event) const;
  [[nodiscard]] std::string text_of(std::string_view id_column) const;
  void count_computes_without_task();

  ForeignDatabase& database_;
  const RowTarget& target_;
  StepWindows windows_;
};

}  // namespace rankfold::ascend
