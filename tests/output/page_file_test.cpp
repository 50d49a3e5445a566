#include "output/page_file.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <random>

#include "output/inserter.hpp"
#include "scratch_path.hpp"

namespace rankfold {
namespace {

std::string first_cell(const SqlConnection& database, const std::string& sql) {
  std::string cells;
  database.query(sql, [&](const SqlRow& row) { cells += row.text(0).value_or("NULL"); });
  return cells;
}

/// Every cell with its type, and reals to the bit.
std::vector<std::string> cells_of(const SqlConnection& database, const Table& table) {
  std::vector<std::string> cells;
  database.query(fmt::format("SELECT * FROM {}", table.name), [&](const SqlRow& row) {
    for (int column = 0; column < static_cast<int>(table.columns.size()); ++column) {
      const int type = row.type(column);
      cells.push_back(type == SQLITE_FLOAT ? fmt::format("real {:a}", row.real(column))
                                           : fmt::format("{} {}", type, row.text(column).value_or("")));
    }
  });
  return cells;
}

class RandomRows {
 public:
  explicit RandomRows(uint64_t seed) : random_(seed) {}

  size_t below(size_t bound) { return random_() % bound; }

  Table table(std::string_view name) {
    Table table{name, "", {}};
    // Past 126 columns the record header's own size takes two bytes.
    const size_t count = below(8) == 0 ? 120 + below(20) : 1 + below(14);
    while (table.columns.size() < count) {
      table.columns.push_back(
          {texts_.emplace_back(fmt::format("c{}", table.columns.size())), static_cast<ColumnType>(below(4))});
    }
    return table;
  }

  std::vector<Value> row(const Table& table) {
    std::vector<Value> values;
    values.reserve(table.columns.size());
    for (const Column& column : table.columns) values.push_back(value(column.type));
    return values;
  }

 private:
  Value value(ColumnType type) {
    if (below(10) == 0) return std::nullopt;
    if (type == ColumnType::text) {
      // Around the sizes at which a record starts to overflow, and far past them.
      const size_t size = below(40) > 0 ? below(70) : below(2) == 0 ? 3950 + below(200) : below(20'000);
      std::string& text = texts_.emplace_back(size, 'x');
      for (char& letter : text) letter = static_cast<char>(below(128));
      return text;
    }
    const int64_t whole = static_cast<int64_t>(random_()) >> below(64);
    const auto edge = static_cast<int64_t>((uint64_t{1} << below(64)) - below(2));
    constexpr std::array special{0.0, 1.0, -1.0, 0x1p63, -0x1p64, 1e300, 5e-324, HUGE_VAL, unknown};
    switch (below(7)) {
      case 0:
        return whole;
      case 1:
        return below(2) == 0 ? edge : ~edge;
      case 2:
        return static_cast<double>(whole >> 1);
      case 3:
        return special.at(below(special.size()));
      case 4:
        return "NA";
      default:
        return static_cast<double>(whole) / 1e7;
    }
  }

  std::mt19937_64 random_;
  std::deque<std::string> texts_;
};

class PageFileProperty : public testing::TestWithParam<int> {};

TEST_P(PageFileProperty, HoldsWhatTheLibraryWouldInsert) {
  RandomRows random(GetParam());
  const std::array tables{random.table("a"), random.table("b"), random.table("stays_empty")};
  const Tables declared{tables.data(), &tables[1], &tables[2]};
  const ScratchPath file;
  PageFile pages(file.path, declared);
  const auto place = [&](Bytes chunk) { pages.add(chunk); };
  SegmentStore store(declared, 0, place);

  struct Run {
    const Table* table;
    int32_t position;
    std::vector<std::vector<Value>> rows;
    bool commits;
  };
  std::vector<Run> runs;
  for (int32_t index = 0, count = static_cast<int32_t>(random.below(12)); index < count; ++index) {
    Run& run = runs.emplace_back(Run{&tables.at(random.below(2)),
                                     index == 11 ? INT32_MAX : index * index * index * 1500,
                                     {},
                                     random.below(4) > 0});
    run.rows.resize(random.below(3) == 0 ? random.below(3) : random.below(8000 / run.table->columns.size()));
    for (auto& row : run.rows) row = random.row(*run.table);
  }
  for (size_t left = runs.size(); left > 0; --left) {
    const Run* run = &runs[left - 1];
    const auto sink = store.open(*run->table, run->position);
    for (const auto& row : run->rows) sink->add_row(row);
    if (run->commits) sink->commit();
  }
  pages.finish();

  const SqlConnection expected(":memory:", SQLITE_OPEN_READWRITE);
  for (const Table& table : tables) expected.execute(create_statement(table));
  for (const Run& run : runs) {
    Inserter inserter(expected, run.table->name);
    for (const auto& row : run.rows) {
      if (run.commits) inserter.add_row(row);
    }
  }
  const SqlConnection actual(file.path, SQLITE_OPEN_READWRITE);
  EXPECT_EQ(first_cell(actual, "PRAGMA integrity_check"), "ok");
  for (const Table& table : tables)
    EXPECT_TRUE(cells_of(actual, table) == cells_of(expected, table)) << table.name;

  // An ordinary database: the library can go on from here.
  Inserter(actual, "a").add_row(random.row(tables[0]));
  actual.execute("DELETE FROM b WHERE rowid % 3 = 0; CREATE TABLE copy AS SELECT * FROM a");
  EXPECT_EQ(first_cell(actual, "PRAGMA integrity_check"), "ok");
}

INSTANTIATE_TEST_SUITE_P(Seeds, PageFileProperty, testing::Range(0, 40));

struct NumberedText {
  NumberedText() = default;
  void write(int32_t position, int64_t row_count, size_t text_bytes, bool commits) {
    const auto place = [&](Bytes chunk) { pages.add(chunk); };
    SegmentStore store({&table}, static_cast<uint32_t>(position), place);
    const auto sink = store.open(table, position);
    const std::string text(text_bytes, 't');
    for (int64_t row = 1; row <= row_count; ++row) sink->add({row, text});
    if (commits) sink->commit();
  }

  Table table{"t", "", {{"n", ColumnType::integer}, {"text", ColumnType::text}}};
  ScratchPath file;
  PageFile pages{file.path, {&table}};
};

TEST(PageFile, FreesThePagesOfDiscardedSegments) {
  NumberedText writer;
  writer.write(1, 3000, 3000, /*commits=*/false);  // A page a row: enough for several freelist trunks.
  writer.write(2, 10, 5, /*commits=*/true);
  writer.pages.finish();
  const SqlConnection database(writer.file.path, SQLITE_OPEN_READONLY);
  EXPECT_EQ(first_cell(database, "PRAGMA integrity_check"), "ok");
  EXPECT_EQ(first_cell(database, "SELECT sum(n) FROM t"), "55");
  EXPECT_GT(std::stoi(first_cell(database, "PRAGMA freelist_count")), 2900);
}

TEST(PageFile, PassesTheLockBytePageWithThreeInteriorLevels) {
  NumberedText writer;
  writer.write(7, 80'000, 3000, /*commits=*/true);
  writer.write(3, 10'000, 80'000, /*commits=*/true);
  writer.pages.finish();
  ASSERT_GT(std::filesystem::file_size(writer.file.path), uint64_t{1} << 30);
  const SqlConnection database(writer.file.path, SQLITE_OPEN_READONLY);
  EXPECT_EQ(first_cell(database, "PRAGMA integrity_check"), "ok");
  EXPECT_EQ(first_cell(database, "SELECT sum(length(text)) FROM t"), "1040000000");
  EXPECT_EQ(first_cell(database, "SELECT n FROM t WHERE rowid = (7 << 32) + 54321"), "54321");
}

TEST(PageFile, RefusesARowThatAffinityWouldChange) {
  const Table table{"t", "", {{"n", ColumnType::integer}, {"text", ColumnType::text}}};
  const auto ignore = [](const Bytes& /*chunk*/) {};
  SegmentStore store({&table}, 0, ignore);
  const auto sink = store.open(table, 0);
  EXPECT_THROW(sink->add({"007", "a"}), std::logic_error);
  EXPECT_THROW(sink->add({1, 2}), std::logic_error);
  EXPECT_THROW(sink->add({1}), std::logic_error);
}

}  // namespace
}  // namespace rankfold
