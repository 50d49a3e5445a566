#include "input/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <utility>

#include "input/gunzip.hpp"
#include "model/limits.hpp"
#include "support/handle.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

class StagedFolder final : public Folder {
 public:
  using Folder::Folder;

  const Listing& list() override { return listing_; }
  StagedFolder& child(const std::string& name) override {
    std::unique_ptr<StagedFolder>& child = children_[name];
    if (!child) {
      child = std::make_unique<StagedFolder>(child_path(path(), name));
      listing_.folders.insert(name);
    }
    return *child;
  }

  /// Makes the folders along `member` and returns the last.
  StagedFolder& parent_of(std::string_view member) {
    std::vector<std::string_view> names = split(member, '/');
    names.pop_back();
    std::erase_if(names, [](std::string_view name) { return name.empty() || name == "." || name == ".."; });
    if (names.size() > limits::archive_path_depth) {
      throw_over_limit("a member's path of " + counted(names.size(), "folder"),
                       std::to_string(limits::archive_path_depth));
    }
    StagedFolder* folder = this;
    for (const std::string_view name : names) folder = &folder->child(std::string(name));
    return *folder;
  }

  File& file(std::string_view name) { return listing_.files[std::string(name)]; }

 private:
  Listing listing_;
  std::map<std::string, std::unique_ptr<StagedFolder>> children_;
};

/// libarchive converts names to the thread's locale, and gives up on those that it cannot express.
class Utf8Locale {
 public:
  Utf8Locale() : previous_(::uselocale(utf8_.get())) {}
  Utf8Locale(const Utf8Locale&) = delete;
  ~Utf8Locale() { ::uselocale(previous_); }

 private:
  Handle<std::remove_pointer_t<locale_t>, ::freelocale> utf8_{::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)};
  locale_t previous_;
};

int64_t modified_ns_of(archive_entry* entry) {
  constexpr int64_t second_ns = 1'000'000'000;
  return std::clamp<int64_t>(archive_entry_mtime(entry), 0, INT64_MAX / second_ns - 1) * second_ns +
         std::clamp<int64_t>(archive_entry_mtime_nsec(entry), 0, second_ns);
}

class Unpacker {
 public:
  Unpacker(const File& file, const MemberFilter& wanted, const Spool& spool, StagedFolder& root)
      : file_(file),
        wanted_(wanted),
        spool_(spool),
        root_(root),
        buffer_(size_t{1} << 18, '\0'),
        limit_bytes_(limits::archive_allowance_bytes + file.size_bytes * limits::archive_expansion_ratio) {
    // libarchive ignores a gzip checksum, so Gunzip takes that layer off.
    if (Gunzip::recognises(file_)) gunzip_.emplace(file_);
  }

  void run() {
    open();
    archive_entry* entry = nullptr;
    int status = ARCHIVE_OK;
    while ((status = archive_read_next_header(archive_.get(), &entry)) != ARCHIVE_EOF) {
      if (status < ARCHIVE_WARN) throw InputError(cause());
      take(entry);
    }
    // The checksum stands after the end-of-archive mark.
    while (gunzip_) {
      const size_t count = gunzip_->read(buffer_);
      if (count == 0) break;
      count_expansion(count);
    }
  }

 private:
  void open() {
    archive* handle = archive_.get();
    archive_read_support_filter_xz(handle);
    archive_read_support_filter_zstd(handle);
    archive_read_support_filter_bzip2(handle);
    archive_read_support_format_tar(handle);
    archive_read_support_format_zip(handle);
    if (!gunzip_) archive_read_set_seek_callback(handle, seek);
    if (archive_read_open2(handle, this, nullptr, read, gunzip_ ? nullptr : skip, nullptr) != ARCHIVE_OK) {
      throw InputError(cause());
    }
  }

  /// Rethrows what a callback caught; otherwise gives libarchive's own account.
  [[nodiscard]] std::string cause() const {
    if (failure_) std::rethrow_exception(failure_);
    const char* message = archive_error_string(archive_.get());
    return message != nullptr ? std::string(trimmed(message)) : "the archive is damaged";
  }

  void count_expansion(uint64_t size_bytes) {
    if (size_bytes > limit_bytes_ - expanded_bytes_) {
      throw_over_limit("its expanded size", readable_size(limit_bytes_));
    }
    expanded_bytes_ += size_bytes;
  }

  void take(archive_entry* entry) {
    const auto declared_bytes = static_cast<uint64_t>(archive_entry_size(entry));
    count_expansion(declared_bytes);
    const char* member = archive_entry_pathname(entry);
    if (member == nullptr) return;
    std::string path = member;
    // Some Windows tools write zip files with their own separator.
    if (is_zip()) std::replace(path.begin(), path.end(), '\\', '/');
    if (archive_entry_filetype(entry) == AE_IFDIR) path += '/';
    StagedFolder& folder = root_.parent_of(path);
    const std::string_view name = base_name(path);
    Bytes start;
    if (!wanted_.wants_name(name)) {
      if (archive_entry_filetype(entry) != AE_IFREG || !wanted_.is_worth_a_look(path)) return;
      start.resize(std::min<uint64_t>(head_bytes, declared_bytes > 0 ? declared_bytes : head_bytes));
      const la_ssize_t count = archive_read_data(archive_.get(), start.data(), start.size());
      if (count < 0 && !is_zip()) throw InputError(cause());
      start.resize(static_cast<size_t>(std::max<la_ssize_t>(0, count)));
      if (!wanted_.wants_start({path, start.size(), "", std::vector{Spool(head_bytes).store(start)}})) return;
    }

    File staged{.damage = "it is a link to a file that is not a profile in this archive"};
    if (const char* target = archive_entry_hardlink(entry)) {
      const auto& files = root_.parent_of(target).list().files;
      if (const auto found = files.find(base_name(target)); found != files.end()) staged = found->second;
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
      folder.file(name) = {.path = child_path(folder.path(), name),
                           .damage = "the archive breaks off inside it"};
      staged = read_member(declared_bytes, std::move(start));
    }
    staged.path = child_path(folder.path(), name);
    staged.modified_ns = modified_ns_of(entry);
    folder.file(name) = std::move(staged);
  }

  /// `piece` is what has been read of it already.
  File read_member(uint64_t declared_bytes, Bytes piece) {
    File member{.size_bytes = piece.size(), .pieces = std::vector<Blob>()};
    piece.reserve(std::min<uint64_t>(declared_bytes, File::piece_bytes));
    std::array<char, 1 << 16> block;
    while (true) {
      const size_t room = std::min(block.size(), File::piece_bytes - piece.size());
      const la_ssize_t count = archive_read_data(archive_.get(), block.data(), room);
      // Zip members are compressed and checked one by one, so the next may well be sound.
      if (count < 0 && is_zip()) return {.damage = cause()};
      if (count < 0) throw InputError(cause());
      piece.append(block.data(), static_cast<size_t>(count));
      member.size_bytes += static_cast<uint64_t>(count);
      if (member.size_bytes > declared_bytes) count_expansion(static_cast<uint64_t>(count));
      if (count == 0 || piece.size() == File::piece_bytes) {
        member.pieces->push_back(spool_.store(std::exchange(piece, {})));
      }
      if (count == 0) return member;
    }
  }

  [[nodiscard]] bool is_zip() const { return archive_format(archive_.get()) == ARCHIVE_FORMAT_ZIP; }

  static la_ssize_t read(archive* /*handle*/, void* state, const void** block) {
    auto& self = *static_cast<Unpacker*>(state);
    try {
      const size_t count =
          self.gunzip_ ? self.gunzip_->read(self.buffer_) : self.file_.read_at(self.offset_, self.buffer_);
      self.offset_ += count;
      *block = self.buffer_.data();
      return static_cast<la_ssize_t>(count);
    } catch (...) {  // An exception must not cross libarchive's frames.
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t seek(archive* /*handle*/, void* state, la_int64_t distance, int origin) {
    auto& self = *static_cast<Unpacker*>(state);
    const uint64_t base = origin == SEEK_SET ? 0 : origin == SEEK_CUR ? self.offset_ : self.file_.size();
    self.offset_ = std::min(base + static_cast<uint64_t>(distance), self.file_.size());
    return static_cast<la_int64_t>(self.offset_);
  }

  static la_int64_t skip(archive* handle, void* state, la_int64_t distance) {
    const auto start = static_cast<la_int64_t>(static_cast<Unpacker*>(state)->offset_);
    return seek(handle, state, distance, SEEK_CUR) - start;
  }

  Utf8Locale locale_;
  FileReader file_;
  const MemberFilter& wanted_;
  const Spool& spool_;
  StagedFolder& root_;
  Bytes buffer_;
  uint64_t limit_bytes_;
  uint64_t expanded_bytes_ = 0;
  uint64_t offset_ = 0;
  std::optional<Gunzip> gunzip_;
  std::exception_ptr failure_;
  Handle<archive, archive_read_free> archive_{archive_read_new()};
};

}  // namespace

bool is_archive_name(std::string_view name) {
  static constexpr std::array<std::string_view, 9> endings{
      ".tar", ".tar.gz", ".tgz", ".tar.xz", ".txz", ".tar.zst", ".tzst", ".tar.bz2", ".zip"};
  // macOS puts a "._" file of attributes beside each file that it copies.
  return !name.starts_with("._") && std::any_of(endings.begin(), endings.end(), [&](std::string_view ending) {
    return name.size() > ending.size() &&
           equal_ignoring_case(name.substr(name.size() - ending.size()), ending);
  });
}

std::unique_ptr<Folder> stage_archive(const File& archive, const MemberFilter& wanted, const Spool& spool,
                                      Issues& issues) {
  auto root = std::make_unique<StagedFolder>(archive.path);
  try {
    Unpacker(archive, wanted, spool, *root).run();
  } catch (const InputError& error) {
    const bool keep =
        error.code() != IssueCode::over_limit && dynamic_cast<const CorruptStream*>(&error) == nullptr;
    issues.push_back(error.as_issue("archive", archive.path));
    issues.back().detail += keep ? "; only the members before that point were read" : "; none of it was used";
    if (!keep) root = std::make_unique<StagedFolder>(archive.path);
  }
  return root;
}

}  // namespace rankfold
