#include "readers/ascend/communication_json.hpp"

#include <algorithm>
#include <array>

#include "input/json.hpp"
#include "model/link_digest.hpp"
#include "model/names.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

struct OperationKey {
  Symbol step;
  Symbol name;
  Symbol group;
};

bool has_prefix(std::string_view key, std::string_view prefix) {
  return equal_ignoring_case(key.substr(0, prefix.size()), prefix);
}

/// Frameworks nest step, type and operation; msprof has operations only.
void for_each_operation(const File& file, Symbols& symbols,
                        FunctionRef<void(const OperationKey&, Json&)> visit) {
  const auto visit_entry = [&](Symbol step, std::string_view key, Json& entry) {
    if (has_prefix(key, "Total")) return;
    const size_t at = key.rfind('@');
    const std::string_view group = at == std::string_view::npos ? "" : key.substr(at + 1);
    visit({step, symbols.intern(key.substr(0, at)), symbols.intern(group)}, entry);
  };
  const Symbol unmarked = symbols.intern(unmarked_step_name);
  parse_json(file, [&](Json& root) {
    root.for_each_field([&](std::string_view key, Json& value) {
      if (!has_prefix(key, unmarked_step_name) || key.find('@') != std::string_view::npos) {
        return visit_entry(unmarked, key, value);
      }
      const Symbol step = symbols.intern(lower_case(key));
      value.for_each_field([&](std::string_view /*type*/, Json& entries) {
        entries.for_each_field([&](std::string_view name, Json& entry) { visit_entry(step, name, entry); });
      });
    });
  });
}

template <class Row>
struct NumberField {
  std::string_view key;
  double Row::*member;
};

template <class Row, size_t count>
void take_number(const std::array<NumberField<Row>, count>& fields, std::string_view key, Json& value,
                 Row& row, BadValues& bad) {
  for (const NumberField<Row>& field : fields) {
    if (equal_ignoring_case(key, field.key)) {
      row.*field.member = value.number(field.key, bad);
      return;
    }
  }
}

class CommunicationFile {
 public:
  explicit CommunicationFile(const RowTarget& target)
      : target_(target), calls_(target.symbols), operations_(target.sink), transfers_(target.sink) {}

  void read_times(const OperationKey& key, Json& times) {
    static constexpr std::array<NumberField<OperationRow>, 6> fields{
        {{"Start Timestamp(us)", &OperationRow::start_us},
         {"Elapse Time(ms)", &OperationRow::elapsed_ms},
         {"Transit Time(ms)", &OperationRow::transit_ms},
         {"Wait Time(ms)", &OperationRow::wait_ms},
         {"Synchronization Time(ms)", &OperationRow::synchronization_ms},
         {"Idle Time(ms)", &OperationRow::idle_ms}}};
    Message operation{{key.step, key.name, key.group}};
    calls_.describe(operation);
    times.for_each_field([&](std::string_view name, Json& value) {
      take_number<OperationRow>(fields, name, value, operation, target_.bad);
    });
    void_impossible_times(operation, target_.bad);
    operations_.add(operation);
  }

  void read_transport(const OperationKey& key, std::string_view transport, Json& details) {
    static constexpr std::array<NumberField<Transfer>, 4> fields{
        {{"Transit Size(MB)", &Transfer::size_mb},
         {"Transit Time(ms)", &Transfer::transit_ms},
         {"Bandwidth(GB/s)", &Transfer::bandwidth_gb_per_s},
         {"Large Packet Ratio", &Transfer::large_packet_ratio}}};
    if (details.skip_if_same_as(unused_transport_)) return;
    Transfer transfer{key.step, key.name, key.group};
    packages_.clear();
    details.for_each_field([&](std::string_view name, Json& value) {
      if (!equal_ignoring_case(name, "Size Distribution"))
        return take_number(fields, name, value, transfer, target_.bad);
      if (!has_shape(value.is_object(), name, value)) return;
      value.for_each_field([&](std::string_view size, Json& pair) { read_package(size, pair); });
    });
    if (packages_.empty()) {
      const auto is_nil = [&](const auto& field) { return known_or(transfer.*field.member, 0) == 0; };
      if (std::all_of(fields.begin(), fields.end(), is_nil)) {
        if (target_.bad.is_empty()) unused_transport_ = details.source();
        return;
      }
      packages_.push_back({0, 0, 0});
    }
    transfer.transport = target_.symbols.intern(transport);
    transfer.kind = calls_.of(key.name).kind;
    for (const auto& [size_mb, count, total_ms] : packages_) {
      transfer.package_mb = size_mb;
      transfer.package_count = count;
      transfer.package_total_ms = total_ms;
      transfers_.add(transfer);
    }
  }

  /// One entry of the wrong shape should not cost the file.
  bool has_shape(bool is_right, std::string_view name, Json& value) const {
    if (!is_right) target_.bad.add(name, value.source(), "so it is left out");
    return is_right;
  }

  void flush() {
    operations_.flush();
    transfers_.flush();
  }

 private:
  void read_package(std::string_view size, Json& pair) {
    if (!has_shape(pair.is_array(), size, pair)) return;
    std::array<double, 3> package{parse_real(size).value_or(unknown), unknown, unknown};
    if (!is_known(package[0])) target_.bad.add("a package size", size);
    size_t next = 1;
    pair.for_each_element([&](Json& value) {
      if (next < package.size()) package.at(next++) = value.number("Size Distribution", target_.bad);
    });
    packages_.push_back(package);
  }

  const RowTarget& target_;
  CallReader calls_;
  Batcher<Message> operations_;
  Batcher<Transfer> transfers_;
  std::string_view unused_transport_;            // Most of a file is this same object of zeros.
  std::vector<std::array<double, 3>> packages_;  // Size, count and time.
};

/// The PyTorch profiler's own spelling, which files reduce-scatter under "reduce".
std::string kind_as_pytorch_writes_it(std::string_view name) {
  std::string kind = lower_case(call_in(name));
  if (kind.starts_with("hcom_")) kind.erase(0, 5);
  for (const std::string_view stem : {"reduce", "allreduce", "allgather", "alltoall", "broadcast", "scatter",
                                      "send", "receive", "batchsendrecv"}) {
    if (kind.starts_with(stem)) return std::string(stem);
  }
  return kind;
}

}  // namespace

uint64_t read_communication_json(const File& file, StreamSet streams, const RowTarget& target) {
  CommunicationFile reader(target);
  uint64_t count = 0;
  for_each_operation(file, target.symbols, [&](const OperationKey& key, Json& entry) {
    if (!reader.has_shape(entry.is_object(), "an operation", entry)) return;
    entry.for_each_field([&](std::string_view part, Json& value) {
      if (equal_ignoring_case(part, "Communication Time Info") &&
          reader.has_shape(value.is_object(), part, value)) {
        ++count;
        if (streams.has(Stream::messages)) reader.read_times(key, value);
      } else if (streams.has(Stream::transfers) &&
                 equal_ignoring_case(part, "Communication Bandwidth Info") &&
                 reader.has_shape(value.is_object(), part, value)) {
        value.for_each_field([&](std::string_view transport, Json& details) {
          if (reader.has_shape(details.is_object(), transport, details))
            reader.read_transport(key, transport, details);
        });
      }
    });
  });
  reader.flush();
  return count;
}

uint64_t read_matrix_json(const File& file, const RowTarget& target) {
  static constexpr std::array<NumberField<Link>, 2> fields{
      {{"Transit Size(MB)", &Link::size_mb}, {"Transit Time(ms)", &Link::transit_ms}}};
  LinkDigest digest(target.symbols, target.sink, kind_as_pytorch_writes_it);
  for_each_operation(file, target.symbols, [&](const OperationKey& key, Json& links) {
    if (!links.is_object()) return target.bad.add("an operation", links.source(), "so it is left out");
    links.for_each_field([&](std::string_view ends, Json& details) {
      if (!details.is_object()) return target.bad.add(ends, details.source(), "so it is left out");
      Link link{key.step, key.name, key.group};
      const size_t dash = ends.find('-');
      const auto destination =
          dash == std::string_view::npos ? std::nullopt : parse_integer(ends.substr(dash + 1));
      if (!set_ends(link, parse_integer(ends.substr(0, dash)), destination, ends, target.bad)) return;
      double bandwidth_gb_per_s = unknown;
      details.for_each_field([&](std::string_view name, Json& value) {
        if (equal_ignoring_case(name, "Transport Type")) link.transport = target.symbols.intern(value.text());
        if (equal_ignoring_case(name, "Op Name")) link.operation = target.symbols.intern(value.text());
        if (equal_ignoring_case(name, "Bandwidth(GB/s)")) bandwidth_gb_per_s = value.number(name, target.bad);
        take_number(fields, name, value, link, target.bad);
      });
      digest.add(link, bandwidth_gb_per_s);
    });
  });
  return digest.finish();
}

}  // namespace rankfold::ascend
