#include "readers/ascend/analyzer_tables.hpp"

#include <array>

#include "model/link_digest.hpp"
#include "model/names.hpp"

namespace rankfold::ascend {
namespace {

/// Hands out one row's cells from left to right.
class Cells {
 public:
  Cells(const SqlRow& row, const std::vector<std::string_view>& columns, const RowTarget& target)
      : row_(row), columns_(columns), target_(target) {}

  /// `symbol` comes in as the previous row's, which is most often right.
  [[gnu::always_inline]] void name(Symbol& symbol) {
    const Text text = row_.text(next_++);
    symbol = text ? target_.symbols.intern_after(symbol, *text) : no_symbol;
  }
  [[gnu::always_inline]] double number() {
    const int column = next_++;
    return number_in(row_, column, columns_[static_cast<size_t>(column)], target_.bad);
  }
  std::optional<int64_t> integer() { return integer_in(row_, next_++); }
  [[nodiscard]] std::string_view text_at(int column) const { return row_.text(column).value_or("NULL"); }

 private:
  SqlRow row_;
  const std::vector<std::string_view>& columns_;
  const RowTarget& target_;
  int next_ = 0;
};

void scan_cells(ForeignDatabase& database, std::string_view table,
                const std::vector<std::string_view>& columns, const RowTarget& target, const auto& visit) {
  for (const std::string_view column : columns) {
    const bool came_later =
        column == "step" || column == "op_name" || column == "deviceId" || column == "preparing";
    if (!came_later && !database.has_column(table, column)) target.bad.add(column, "absent");
  }
  // Flattened, each cell's column is a constant.
  database.scan(
      table, columns, [&](const SqlRow& row) __attribute__((flatten)) {
        Cells cells(row, columns, target);
        visit(cells);
      });
}

/// Reads the three columns that open every communication table, and leaves the rest to `visit`.
template <class Row>
void scan_communication(ForeignDatabase& database, std::string_view table,
                        std::vector<std::string_view> columns, const RowTarget& target, const auto& visit) {
  columns.insert(columns.begin(), {"step", "hccl_op_name", "group_name"});
  const Symbol unmarked =
      database.has_column(table, "step") ? no_symbol : target.symbols.intern(unmarked_step_name);
  const Symbol total = target.symbols.intern(total_operation_name);
  Row row;
  scan_cells(database, table, columns, target, [&](Cells& cells) {
    cells.name(row.step);
    cells.name(row.name);
    cells.name(row.group);
    if (unmarked != no_symbol) row.step = unmarked;
    if (row.name != total) visit(row, cells);
  });
}

uint64_t read_operations(ForeignDatabase& database, std::string_view table, const RowTarget& target) {
  Batcher<Message> batcher(target.sink);
  CallReader calls(target.symbols);
  scan_communication<Message>(
      database, table,
      {"start_timestamp", "elapse_time", "transit_time", "wait_time", "synchronization_time", "idle_time"},
      target, [&](Message& operation, Cells& cells) {
        operation.start_us = cells.number();
        operation.elapsed_ms = cells.number();
        operation.transit_ms = cells.number();
        operation.wait_ms = cells.number();
        operation.synchronization_ms = cells.number();
        operation.idle_ms = cells.number();
        void_impossible_times(operation, target.bad);
        calls.describe(operation);
        batcher.add(operation);
      });
  return batcher.flush();
}

uint64_t read_transfers(ForeignDatabase& database, std::string_view table, const RowTarget& target) {
  Batcher<Transfer> batcher(target.sink);
  Symbol last_name = no_symbol;
  CallReader calls(target.symbols);
  scan_communication<Transfer>(database, table,
                               {"transport_type", "transit_size", "transit_time", "bandwidth",
                                "large_packet_ratio", "package_size", "count", "total_duration"},
                               target, [&](Transfer& transfer, Cells& cells) {
                                 cells.name(transfer.transport);
                                 transfer.size_mb = cells.number();
                                 transfer.transit_ms = cells.number();
                                 transfer.bandwidth_gb_per_s = cells.number();
                                 transfer.large_packet_ratio = cells.number();
                                 transfer.package_mb = cells.number();
                                 transfer.package_count = cells.number();
                                 transfer.package_total_ms = cells.number();
                                 if (std::exchange(last_name, transfer.name) != transfer.name)
                                   transfer.kind = calls.of(transfer.name).kind;
                                 batcher.add(transfer);
                               });
  return batcher.flush();
}

uint64_t read_links(ForeignDatabase& database, std::string_view table, const RowTarget& target) {
  LinkDigest digest(target.symbols, target.sink,
                    [](std::string_view name) { return std::string(call_in(name)); });
  scan_communication<Link>(
      database, table,
      {"src_rank", "dst_rank", "transport_type", "op_name", "transit_size", "transit_time", "bandwidth"},
      target, [&](Link& link, Cells& cells) {
        const auto source = cells.integer();
        const auto destination = cells.integer();
        if (!set_ends(link, source, destination, cells.text_at(source >= 0 ? 4 : 3), target.bad)) return;
        cells.name(link.transport);
        cells.name(link.operation);
        link.size_mb = cells.number();
        link.transit_ms = cells.number();
        digest.add(link, cells.number());
      });
  return digest.finish();
}

uint64_t read_steps(ForeignDatabase& database, std::string_view table, const RowTarget& target) {
  Batcher<Step> batcher(target.sink);
  scan_cells(database, table,
             {"step", "deviceId", "computing", "communication_not_overlapped", "overlapped", "communication",
              "free", "stage", "bubble", "communication_not_overlapped_and_exclude_receive", "preparing"},
             target, [&](Cells& cells) {
               Step step;
               cells.name(step.step);
               step.device = as_device(cells.number());
               for (const auto field : step_time_fields) step.times.*field = cells.number();
               batcher.add(step);
             });
  return batcher.flush();
}

}  // namespace

std::span<const AnalyzerTable> analyzer_tables() {
  static constexpr std::array<AnalyzerTable, 4> tables{
      {{Stream::messages, "CommAnalyzerTime", read_operations},
       {Stream::transfers, "CommAnalyzerBandwidth", read_transfers},
       {Stream::links, "CommAnalyzerMatrix", read_links},
       {Stream::steps, "StepTraceTime", read_steps}}};
  return tables;
}

}  // namespace rankfold::ascend
