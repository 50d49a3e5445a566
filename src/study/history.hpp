#pragma once

#include "study/summary.hpp"

namespace rankfold {

/// A database of many runs, open for one transaction. Every failure is a SqliteError.
class History {
 public:
  /// Creates the file if need be.
  explicit History(const std::string& path);
  /// Does nothing if the run is there already.
  void add(const StoredResult& result, const Summary& summary);
  [[nodiscard]] const SqlConnection& database() const { return database_; }
  void commit() const { database_.execute("COMMIT"); }

 private:
  SqlConnection database_;
};

}  // namespace rankfold
