#include "support/sqlite.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace rankfold {
namespace {

TEST(SqlConnection, ScansWhileAnotherScanIsUnderWay) {
  const SqlConnection database(":memory:", SQLITE_OPEN_READWRITE);
  database.execute("CREATE TABLE digits(value); INSERT INTO digits VALUES (1), (2)");
  std::vector<int64_t> pairs;
  database.scan("value", "digits", [&](const SqlRow& tens) {
    database.scan("value", "digits",
                  [&](const SqlRow& ones) { pairs.push_back(10 * tens.integer(0) + ones.integer(0)); });
  });
  EXPECT_EQ(pairs, (std::vector<int64_t>{11, 12, 21, 22}));
}

TEST(SqlConnection, RefusesAQueryThatCallsTheFunctionOfItsScans) {
  const SqlConnection database(":memory:", SQLITE_OPEN_READWRITE);
  EXPECT_THROW(database.execute("SELECT visit_row()"), SqliteError);
  EXPECT_THROW(database.execute("SELECT visit_row(1, 2)"), SqliteError);
}

}  // namespace
}  // namespace rankfold
