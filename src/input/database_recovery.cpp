#include "input/database_recovery.hpp"

#include <fcntl.h>

#include <array>
#include <filesystem>

#include "model/issue.hpp"
#include "support/scratch_folder.hpp"
#include "support/sqlite.hpp"

namespace rankfold {
namespace {

bool holds_anything(const std::optional<File>& file) {
  return file && (file->size_bytes > 0 || !file->damage.empty());
}

void copy(const File& file, const std::string& path) {
  const FileReader source(file);
  const OsFile target(path, O_WRONLY | O_CREAT | O_EXCL);
  Bytes block(size_t{1} << 20, '\0');
  uint64_t offset = 0;
  while (const size_t count = source.read_at(offset, block)) {
    target.write_at(offset, {block.data(), count});
    offset += count;
  }
}

/// Such a journal ends in the path of another file, which SQLite would delete after the rollback.
bool names_a_super_journal(const File& journal) {
  static constexpr std::array magic{'\xd9', '\xd5', '\x05', '\xf9', '\x20', '\xa1', '\x63', '\xd7'};
  const FileReader reader(journal);
  std::array<char, magic.size()> tail{};
  return reader.size() >= tail.size() && reader.read_at(reader.size() - tail.size(), tail) > 0 &&
         tail == magic;
}

}  // namespace

FileReader committed_state(const DatabaseFiles& files) {
  if (!holds_anything(files.write_ahead_log) && !holds_anything(files.journal)) return FileReader(files.main);
  if (holds_anything(files.journal) && names_a_super_journal(*files.journal)) {
    throw InputError("its journal belongs to an unfinished transaction over several databases");
  }
  const ScratchFolder folder;
  const std::string path = folder.path() + "/copy.db";
  copy(files.main, path);
  if (holds_anything(files.write_ahead_log)) copy(*files.write_ahead_log, path + "-wal");
  if (holds_anything(files.journal)) copy(*files.journal, path + "-journal");
  try {
    // An exclusive lock spares the shared-memory file, which some scratch file systems cannot map.
    SqlConnection(path, SQLITE_OPEN_READWRITE)
        .execute(
            "PRAGMA locking_mode=EXCLUSIVE; PRAGMA trusted_schema=OFF; PRAGMA synchronous=OFF;"
            "PRAGMA journal_mode=DELETE");
  } catch (const SqliteError& error) {
    if (error.code() == SQLITE_FULL) throw;
    throw InputError(std::string("its log or journal cannot be applied: ") + error.what());
  }
  return FileReader(OsFile(path, O_RDONLY));
}

}  // namespace rankfold
