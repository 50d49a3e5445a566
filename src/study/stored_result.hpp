#pragma once

#include <map>

#include "input/foreign_database.hpp"
#include "model/symbols.hpp"

namespace rankfold {

/// A published result, opened for reading. It has travelled, and a viewer may have written to it, so it
/// is treated like any other input. Errors name its path.
class StoredResult {
 public:
  /// `path` is the database or a folder above it.
  explicit StoredResult(const std::string& path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::map<std::string, OwnedText>& run_info() const { return run_info_; }
  [[nodiscard]] OwnedText info(const std::string& key) const;
  /// Unknown if it is absent.
  [[nodiscard]] double info_number(const std::string& key) const;

  [[nodiscard]] bool has_table(std::string_view name) const { return database_->has_table(name); }
  void query(const std::string& sql, RowVisitor visit) const;

 private:
  std::string path_;
  std::unique_ptr<ForeignDatabase> database_;
  std::map<std::string, OwnedText> run_info_;
};

}  // namespace rankfold
