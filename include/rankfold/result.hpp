#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace rankfold {

/// A merged database, opened for reading by one thread at a time. Failures are std::runtime_error.
class [[gnu::visibility("default")]] Result {
 public:
  using Cell = std::variant<std::monostate, int64_t, double, std::string>;

  /// Ranks that hold the others up: a row of the table Finding.
  struct Finding {
    int64_t id = 0;
    std::string kind;
    std::vector<int32_t> ranks;
    double cost_us = 0;  ///< How much shorter a step would be without it.
    std::string evidence;
    std::optional<std::string> cause;
    std::optional<std::string> location;
    std::optional<std::string> advice;
  };

  /// Time that the ranks lose alike: a row of the table Bottleneck.
  struct Bottleneck {
    std::string cause;
    std::optional<std::string> location;
    double cost_us = 0;
    std::string evidence;
    std::string advice;
  };

  /// A row of the view v_step. Its parts are means over ranks, and what is unknown is empty.
  struct Step {
    std::optional<int64_t> number;  ///< Empty where one window covers the whole capture.
    int32_t rank_count = 0;
    std::optional<double> step_us;
    std::optional<double> compute_us;
    std::optional<double> communication_us;
    std::optional<double> idle_us;
    std::optional<double> waiting_us;
  };

  /// `path` is the database or a folder above it.
  explicit Result(const std::string& path);

  /// A value of RunInfo.
  [[nodiscard]] std::optional<std::string> info(const std::string& key) const;
  /// What `rankfold summary` prints, without and with --json.
  [[nodiscard]] std::string summary_text() const;
  [[nodiscard]] std::string summary_json() const;
  /// The rows of a SELECT over the tables and views of docs/schema.md.
  [[nodiscard]] std::vector<std::vector<Cell>> select(const std::string& sql) const;
  /// The same, and the names of its columns, even if it has no rows.
  [[nodiscard]] std::vector<std::vector<Cell>> select(const std::string& sql,
                                                      std::vector<std::string>& column_names) const;

  /// The costliest first. Both are empty if the result was not diagnosed.
  [[nodiscard]] std::vector<Finding> findings() const;
  [[nodiscard]] std::vector<Bottleneck> bottlenecks() const;
  [[nodiscard]] std::vector<Step> steps() const;

 private:
  struct Opened;
  std::shared_ptr<const Opened> opened_;
};

}  // namespace rankfold
