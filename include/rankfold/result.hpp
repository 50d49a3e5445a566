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

  /// `path` is the database or a folder above it.
  explicit Result(const std::string& path);

  /// A value of RunInfo.
  [[nodiscard]] std::optional<std::string> info(const std::string& key) const;
  /// What `rankfold summary` prints, without and with --json.
  [[nodiscard]] std::string summary_text() const;
  [[nodiscard]] std::string summary_json() const;
  /// The rows of a SELECT over the tables and views of docs/schema.md.
  [[nodiscard]] std::vector<std::vector<Cell>> select(const std::string& sql) const;

 private:
  struct Opened;
  std::shared_ptr<const Opened> opened_;
};

}  // namespace rankfold
