#pragma once

#include "output/inserter.hpp"
#include "synth/recording.hpp"

/// One rank's recording in the files of the Ascend profilers.
namespace rankfold::synth {

class NewDatabase {
 public:
  explicit NewDatabase(const std::string& path)
      : connection_(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE) {
    connection_.execute("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN");
  }

  Inserter create(std::string_view table, std::string_view columns) {
    connection_.execute(std::string("CREATE TABLE ").append(table).append(" (").append(columns).append(")"));
    return {connection_, table};
  }

  void commit() const { connection_.execute("COMMIT"); }

 private:
  SqlConnection connection_;
};

/// The tables of tasks, operations and calls.
void add_timeline(const Recording& recording, NewDatabase& database);

void write_profiler_database(const Recording& recording, const std::string& path);
void write_analyzer_database(const Recording& recording, const std::string& path);

/// communication.json and communication_matrix.json
void write_communication_text(const Recording& recording, const std::string& folder);
void write_step_csv(const Recording& recording, const std::string& path);
void write_timeline_json(const Recording& recording, const std::string& path);

}  // namespace rankfold::synth
