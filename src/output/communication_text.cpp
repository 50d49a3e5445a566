#include "output/communication_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <mutex>

#include "model/name_packer.hpp"
#include "model/names.hpp"
#include "output/output_file.hpp"
#include "output/profiler_json.hpp"
#include "support/sorting.hpp"
#include "support/spool.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

SqlConnection open_finished(const std::string& database_path) {
  SqlConnection database(database_path, SQLITE_OPEN_READONLY, "unix-none");
  database.execute("PRAGMA cache_size=32");
  return database;
}

/// A group in a step: the unit that stands together in both files.
struct Section {
  std::string_view key;
  std::string step;
  std::string group;

  Section(const GroupKeys& keys, Text step_name, Text group_name)
      : step(step_name.value_or(unmarked_step_name)), group(group_name.value_or("")) {
    const auto found = keys.find(group);
    key = found == keys.end() ? std::string_view("()") : found->second;
  }

  bool operator<(const Section& other) const {
    if (key != other.key) return key < other.key;
    return step != other.step ? step_precedes(step, other.step) : group < other.group;
  }
};

/// The punctuation between the entries of successive sections.
class Nesting {
 public:
  std::string before_entry_of(const Section& section) {
    const Section* last = std::exchange(last_, &section);
    if (last != nullptr && last->key == section.key) {
      return last->step == section.step ? "," : fmt::format("}},{}:{{", json_quoted(section.step));
    }
    return fmt::format("{}{}:{{{}:{{", last == nullptr ? "{" : "}},", json_quoted(section.key),
                       json_quoted(section.step));
  }
  [[nodiscard]] std::string_view ending() const { return last_ == nullptr ? "{}" : "}}}"; }

 private:
  const Section* last_ = nullptr;
};

double cell(const SqlRow& row, int column) { return row.real_or(column, unknown); }

/// Lends each task a connection, since opening one parses the whole schema.
class Connections {
 public:
  explicit Connections(const std::string& database_path) : database_path_(database_path) {}

  template <class Task>
  auto with_one(const Task& task) {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) idle_.push_back(open_finished(database_path_));
    SqlConnection connection = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    auto result = task(connection);
    lock.lock();
    idle_.push_back(std::move(connection));
    return result;
  }

 private:
  const std::string& database_path_;
  std::mutex mutex_;
  std::vector<SqlConnection> idle_;
};

/// One rank's rows in one section.
struct Part {
  PackedNames names;
  std::vector<OperationRow> operations;
  std::vector<Transfer> transfers;

  static auto fields(auto& self) { return std::tie(self.names, self.operations, self.transfers); }
};

using Parts = std::map<std::pair<Symbol, Symbol>, Part>;  // By step and group.

Parts read_parts(const SqlConnection& database, Rank rank, Symbols& symbols) {
  const auto rows_of = [&](std::string_view table) {
    return fmt::format("{} WHERE rowid BETWEEN {} AND {}", table, int64_t{rank} << 32U,
                       (int64_t{rank} << 32U) + UINT32_MAX);
  };
  Parts parts;
  Symbol step = no_symbol;
  Symbol name = no_symbol;
  Symbol group = no_symbol;
  Symbol transport = no_symbol;
  const auto part_of = [&](const SqlRow& row) -> Part& {
    step = symbols.intern_after(step, row.text(0).value_or(unmarked_step_name));
    name = symbols.intern_after(name, row.text(1).value_or(""));
    group = symbols.intern_after(group, row.text(2).value_or(""));
    return parts[{step, group}];
  };
  database.scan(
      "step, hccl_op_name, group_name, start_timestamp, elapsed_time, transit_time, wait_time, "
      "synchronization_time, idle_time",
      rows_of("ClusterCommunicationTime"), [&](const SqlRow& row) {
        Part& part = part_of(row);
        part.operations.push_back({step, name, group, cell(row, 3), cell(row, 4), cell(row, 5), cell(row, 6),
                                   cell(row, 7), cell(row, 8)});
      });
  database.scan(
      "step, hccl_op_name, group_name, band_type, transit_size, transit_time, bandwidth, "
      "large_packet_ratio, package_size, count, total_duration",
      rows_of("ClusterCommunicationBandwidth"), [&](const SqlRow& row) {
        Part& part = part_of(row);
        transport = symbols.intern_after(transport, row.text(3).value_or(""));
        part.transfers.push_back({step, name, group, transport, cell(row, 4), cell(row, 5), cell(row, 6),
                                  cell(row, 7), cell(row, 8), cell(row, 9), cell(row, 10)});
      });
  return parts;
}

/// A section turned from rank order into operation order.
class SectionRows {
 public:
  SectionRows(const Section& section, const std::map<Rank, Blob>& stored)
      : section_(section), rank_count_(stored.size()) {
    parts_.reserve(stored.size());
    for (const auto& [rank, blob] : stored) add(rank, parts_.emplace_back(unpack<Part>(blob.read())));
    std::erase_if(by_name_, [](const std::vector<Entry>& entries) { return entries.empty(); });
  }

  /// One of `slice_count` equal shares of the operations, after `out`.
  [[nodiscard]] std::string format(std::string out, size_t slice, size_t slice_count) const {
    constexpr size_t usual_entry_bytes = 1200;
    const size_t first = by_name_.size() * slice / slice_count;
    const size_t end = by_name_.size() * (slice + 1) / slice_count;
    out.reserve((end - first) * parts_.size() * usual_entry_bytes);
    for (size_t operation = first; operation < end; ++operation) {
      if (operation > 0) out += ',';
      append(out, operation);
    }
    return out;
  }

 private:
  void append(std::string& out, size_t operation) const {
    const std::vector<Entry>& entries = by_name_[operation];
    const Text name = (*symbols_)[entries.front().operation.name];
    out += profiler_json::operation_key(name, section_.group);
    for (const Entry& entry : entries) {
      out.append(&entry == entries.data() ? "{\"" : ",\"").append(std::to_string(entry.rank)).append("\":");
      profiler_json::append_operation(out, entry.operation, entry.transfers, *symbols_,
                                      name == total_operation_name);
    }
    out += '}';
  }

  struct Entry {
    Rank rank;
    OperationRow operation;
    std::span<const Transfer> transfers;
  };

  void add(Rank rank, Part& part) {
    const std::vector<Symbol> interned = intern_all(std::exchange(part.names, {}), *symbols_);
    by_name_.resize(symbols_->size());
    const auto entry_for = [&](OperationRow operation) -> Entry& {
      std::vector<Entry>& entries = by_name_[operation.name];
      entries.reserve(std::min<size_t>(rank_count_, 64));
      // A JSON object holds a name once: of a rank's namesakes, the first stands.
      if (entries.empty() || entries.back().rank != rank) entries.push_back({rank, operation});
      return entries.back();
    };
    for (OperationRow operation : std::exchange(part.operations, {})) {
      operation.name = interned[operation.name];
      entry_for(operation);
    }
    for (Transfer& transfer : part.transfers) {
      transfer.name = interned[transfer.name];
      transfer.transport = interned[transfer.transport];
    }
    const auto precedes = [](const Transfer& a, const Transfer& b) {
      return std::tie(a.name, a.transport) < std::tie(b.name, b.transport);
    };
    // Nearly always in order but for the totals at the end.
    const auto rest = std::is_sorted_until(part.transfers.begin(), part.transfers.end(), precedes);
    sort_items(std::span(rest, part.transfers.end()), precedes);
    std::inplace_merge(part.transfers.begin(), rest, part.transfers.end(), precedes);
    for (const Transfer& transfer : part.transfers) {
      std::span<const Transfer>& own = entry_for({.name = transfer.name}).transfers;
      own = {own.empty() ? &transfer : own.data(), own.size() + 1};
    }
  }

  const Section& section_;
  size_t rank_count_;
  std::unique_ptr<Symbols> symbols_ = std::make_unique<Symbols>();
  std::vector<Part> parts_;
  std::vector<std::vector<Entry>> by_name_;
};

using StoredSections = std::map<Section, std::map<Rank, Blob>>;

StoredSections store_by_section(const std::string& database_path, const RankSet& ranks, const GroupKeys& keys,
                                const Workers& workers) {
  const Spool spool(size_t{128} << 20);
  Connections connections(database_path);
  StoredSections sections;
  std::mutex mutex;
  workers.for_each(static_cast<size_t>(ranks.size()), [&](size_t position) {
    const Rank rank = ranks.at(static_cast<int32_t>(position));
    Symbols symbols;
    Parts parts = connections.with_one(
        [&](const SqlConnection& database) { return read_parts(database, rank, symbols); });
    NamePacker packer(symbols);
    for (auto& [step_and_group, part] : parts) {
      for (OperationRow& operation : part.operations) packer.pack(operation.name);
      for (Transfer& transfer : part.transfers) {
        packer.pack(transfer.name);
        packer.pack(transfer.transport);
      }
      part.names = packer.take();
      Blob blob = spool.store(pack(part));
      const std::lock_guard lock(mutex);
      sections[{keys, symbols[step_and_group.first], symbols[step_and_group.second]}].emplace(
          rank, std::move(blob));
    }
  });
  return sections;
}

std::string matrix_entries(const SqlConnection& database, const Section& section, const std::string& rowids) {
  std::string out;
  Symbols symbols;
  std::optional<Symbol> last_name;
  database.query(
      "SELECT hccl_op_name, transport_type, op_name, src_rank, dst_rank, transit_size, transit_time "
      "FROM ClusterCommunicationMatrix WHERE rowid BETWEEN " +
          rowids,
      [&](const SqlRow& row) {
        const Link link{.name = symbols.intern(row.text(0)),
                        .transport = symbols.intern(row.text(1)),
                        .operation = symbols.intern(row.text(2)),
                        .source = static_cast<Rank>(row.integer(3)),
                        .destination = static_cast<Rank>(row.integer(4)),
                        .size_mb = cell(row, 5),
                        .transit_ms = cell(row, 6)};
        if (link.name == last_name) {
          out += ',';
        } else {
          out.append(last_name ? "}," : "")
              .append(profiler_json::operation_key(row.text(0), section.group))
              .append("{");
        }
        last_name = link.name;
        profiler_json::append_link(out, link, symbols);
      });
  return out + '}';
}

}  // namespace

void write_communication_json(const std::string& database_path, const RankSet& ranks, const GroupKeys& keys,
                              const Workers& workers, const std::string& path) {
  constexpr size_t stored_bytes_per_job = size_t{256} << 10;
  StoredSections sections = store_by_section(database_path, ranks, keys, workers);
  auto section = sections.begin();
  std::shared_future<SectionRows> rows;  // Turned by the first of the section's jobs.
  size_t slice = 0;
  size_t slice_count = 0;
  Nesting nesting;
  OutputFile file(path, /*cached_bytes=*/0);
  workers.in_order(
      [&]() -> Workers::TextJob {
        std::string opening;
        if (slice == slice_count) {
          if (section == sections.end()) return nullptr;
          auto& [place, stored] = *section++;
          size_t stored_bytes = 0;
          for (const auto& [rank, blob] : stored) stored_bytes += blob.size();
          slice = 0;
          slice_count = 1 + stored_bytes / stored_bytes_per_job;
          opening = nesting.before_entry_of(place);
          rows = std::async(std::launch::deferred, [&place = place, &stored = stored] {
            return SectionRows(place, std::exchange(stored, {}));
          });
        }
        return [rows, own = slice++, slice_count, opening] {
          return rows.get().format(opening, own, slice_count);
        };
      },
      [&](const std::string& text) { file.append(text); });
  file.append(nesting.ending());
  file.finish();
}

void write_matrix_json(const std::string& database_path, const GroupKeys& keys, const Workers& workers,
                       const std::string& path) {
  std::map<Section, std::string> rowids;
  open_finished(database_path)
      .query("SELECT step, group_name, min(rowid), max(rowid) FROM ClusterCommunicationMatrix GROUP BY 1, 2",
             [&](const SqlRow& row) {
               rowids[{keys, row.text(0), row.text(1)}] =
                   fmt::format("{} AND {}", row.integer(2), row.integer(3));
             });
  Connections connections(database_path);
  auto next = rowids.cbegin();
  Nesting nesting;
  OutputFile file(path);
  workers.in_order(
      [&]() -> Workers::TextJob {
        if (next == rowids.cend()) return nullptr;
        const auto section = next++;
        return [&connections, section, opening = nesting.before_entry_of(section->first)] {
          return opening + connections.with_one([&](const SqlConnection& database) {
            return matrix_entries(database, section->first, section->second);
          });
        };
      },
      [&](const std::string& text) { file.append(text); });
  file.append(nesting.ending());
  file.finish();
}

}  // namespace rankfold
