#pragma once

#include <map>
#include <string>

#include "model/result_files.hpp"
#include "output/lease.hpp"
#include "support/sqlite.hpp"

namespace rankfold {

/// OUT/cluster_analysis_output. Files are written under temporary names, and replace the earlier
/// result only in publish(); a run that ends before that leaves no trace.
class ResultFolder {
 public:
  ResultFolder(const std::string& output_path, const std::string& run_id);

  [[nodiscard]] std::string published_path(std::string_view name) const;
  /// Where to write the file `name`, one of result_files or of the modes' files. The same path each time.
  const std::string& stage(std::string_view name);

  /// The staged database, once it is finished. It takes no locks, since nobody else knows of it.
  SqlConnection open_database(int open_flags = SQLITE_OPEN_READONLY);

  /// Syncs the staged files and renames them into place, the database last, and removes the files
  /// of an earlier run that this one does not replace. If a step fails, the earlier result is put back.
  void publish();

 private:
  std::string path_;
  Lease lease_;
  std::map<std::string, std::string, std::less<>> staged_;
};

}  // namespace rankfold
