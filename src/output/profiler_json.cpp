#include "output/profiler_json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "support/text.hpp"

namespace rankfold::profiler_json {
namespace {

constexpr std::array<std::string_view, 5> usual_transports{"RDMA", "HCCS", "PCIE", "SDMA", "SIO"};

constexpr std::array<std::string_view, usual_transports.size()> usual_transport_keys{
    R"("RDMA":)", R"(,"HCCS":)", R"(,"PCIE":)", R"(,"SDMA":)", R"(,"SIO":)"};

void append_field(std::string& out, std::string_view opening, double number) {
  out += opening;
  append_number(out, number);
}

/// As Python prints a float, since readers look these keys up as text.
const std::string& package_key(double size_mb) {
  thread_local std::pair<double, std::string> last{unknown, ""};
  if (last.first != size_mb) {
    last = {size_mb, fmt::format("{}", size_mb)};
    if (all_digits(last.second)) last.second += ".0";
  }
  return last.second;
}

/// Readers expect the usual transports even where an operation did not use them.
void append_transport(std::string& out, std::span<const Transfer> rows, bool is_total) {
  if (rows.empty()) {
    out += R"x({"Transit Size(MB)":0,"Transit Time(ms)":0,"Bandwidth(GB/s)":0,)x";
    out += is_total ? R"("Size Distribution":{}})" : R"("Large Packet Ratio":0,"Size Distribution":{}})";
    return;
  }
  const Transfer& first = rows.front();
  append_field(out, R"x({"Transit Size(MB)":)x", first.size_mb);
  append_field(out, R"x(,"Transit Time(ms)":)x", first.transit_ms);
  append_field(out, R"x(,"Bandwidth(GB/s)":)x", first.bandwidth_gb_per_s);
  if (!is_total) append_field(out, R"(,"Large Packet Ratio":)", first.large_packet_ratio);
  out += R"(,"Size Distribution":{)";
  for (const Transfer& row : rows) {
    if (row.package_mb == 0 && row.package_count == 0) continue;
    out += out.back() == '{' ? "\"" : ",\"";
    out += package_key(row.package_mb);
    append_field(out, "\":[", row.package_count);
    append_field(out, ",", row.package_total_ms);
    out += ']';
  }
  out += "}}";
}

}  // namespace

void append_number(std::string& out, double number) {
  if (number == 0) {
    out += '0';
  } else if (!std::isfinite(number)) {
    out += "null";
  } else {
    // Sizes and times repeat from transport to transport, and finding the shortest digits is slow.
    struct Printed {
      double number = 0;
      size_t size = 0;
      std::array<char, 32> digits{};
    };
    thread_local std::array<Printed, 64> recent;
    Printed& printed = recent[std::bit_cast<uint64_t>(number) * 0x9e3779b97f4a7c15 >> 58U];
    if (printed.number != number) {
      printed.number = number;
      printed.size = static_cast<size_t>(
          std::to_chars(printed.digits.begin(), printed.digits.end(), number).ptr - printed.digits.data());
    }
    out.append(printed.digits.data(), printed.size);
  }
}

void append_operation(std::string& out, const OperationRow& operation, std::span<const Transfer> transfers,
                      const Symbols& symbols, bool is_total) {
  out += R"({"Communication Time Info":{)";
  if (!is_total) append_field(out, R"x("Start Timestamp(us)":)x", operation.start_us);
  append_field(out, is_total ? R"x("Elapse Time(ms)":)x" : R"x(,"Elapse Time(ms)":)x", operation.elapsed_ms);
  append_field(out, R"x(,"Transit Time(ms)":)x", operation.transit_ms);
  append_field(out, R"x(,"Wait Time(ms)":)x", operation.wait_ms);
  append_field(out, R"x(,"Synchronization Time(ms)":)x", operation.synchronization_ms);
  append_field(out, R"x(,"Idle Time(ms)":)x", operation.idle_ms);
  append_field(out, R"(,"Wait Time Ratio":)", operation.wait_ratio());
  append_field(out, R"(,"Synchronization Time Ratio":)", operation.synchronization_ratio());
  out += R"(},"Communication Bandwidth Info":{)";

  std::array<std::span<const Transfer>, usual_transports.size()> usual;
  while (!transfers.empty()) {
    const Symbol transport = transfers.front().transport;
    const auto end = std::find_if(transfers.begin(), transfers.end(),
                                  [&](auto& row) { return row.transport != transport; });
    const std::span rows(transfers.begin(), end);
    transfers = transfers.subspan(rows.size());
    const auto* place = std::find(usual_transports.begin(), usual_transports.end(), symbols[transport]);
    if (place != usual_transports.end()) {
      usual.at(static_cast<size_t>(place - usual_transports.begin())) = rows;
      continue;
    }
    out += json_quoted(symbols[transport].value_or("")) + ":";
    append_transport(out, rows, is_total);
    out += ',';
  }
  for (size_t index = 0; index < usual.size(); ++index) {
    out += usual_transport_keys.at(index);
    append_transport(out, usual.at(index), is_total);
  }
  out += "}}";
}

void append_link(std::string& out, const Link& link, const Symbols& symbols) {
  out += fmt::format(R"("{}-{}":{{"Transport Type":{},"Op Name":{})", link.source, link.destination,
                     json_quoted(symbols[link.transport].value_or("")),
                     json_quoted(symbols[link.operation].value_or("")));
  append_field(out, R"x(,"Transit Size(MB)":)x", link.size_mb);
  append_field(out, R"x(,"Transit Time(ms)":)x", link.transit_ms);
  append_field(out, R"x(,"Bandwidth(GB/s)":)x", round_to_4_decimals(quotient(link.size_mb, link.transit_ms)));
  out += '}';
}

std::string operation_key(Text name, Text group) {
  return json_quoted(fmt::format("{}@{}", name.value_or(""), group.value_or(""))) + ":";
}

}  // namespace rankfold::profiler_json
