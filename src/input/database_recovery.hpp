#pragma once

#include "input/file.hpp"

namespace rankfold {

/// A SQLite file with the companions that a killed or still running writer leaves beside it.
struct DatabaseFiles {
  File main;
  std::optional<File> write_ahead_log;
  std::optional<File> journal;
};

/// The committed state of the database: the file itself or, if a companion holds anything, a
/// nameless copy in scratch with the log applied and the journal rolled back.
FileReader committed_state(const DatabaseFiles& files);

}  // namespace rankfold
