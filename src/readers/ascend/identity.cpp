#include "readers/ascend/identity.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "input/foreign_database.hpp"
#include "model/limits.hpp"
#include "readers/ascend/metadata.hpp"
#include "readers/ascend/naming.hpp"
#include "readers/ascend/timeline.hpp"
#include "support/text.hpp"

namespace rankfold::ascend {
namespace {

/// A fault inside a readable file is a bad value, whatever it would be for a whole file.
Issue as_bad_value(const InputError& error, std::string_view subject, const std::string& path) {
  Issue issue = error.as_issue(subject, path);
  if (issue.code == IssueCode::unreadable_file) issue.code = IssueCode::bad_value;
  return issue;
}

class DatabaseIdentity {
 public:
  DatabaseIdentity(const DatabaseFiles& files, Capture& capture)
      : database_(files),
        path_(files.main.path),
        profile_(capture.profile),
        issues_(capture.identity_issues) {}

  std::vector<StepRange> read(MemoryRecords& memory) {
    if (read_table("HOST_INFO", [&] { read_host(); }) && !profile_.host) report_missing("HOST_INFO");
    if (profile_.devices.empty() && read_table("RANK_DEVICE_MAP", [&] { read_devices(); }) &&
        profile_.devices.empty()) {
      report_missing("RANK_DEVICE_MAP");
    }
    read_table("META_DATA", [&] { read_metadata(); });
    std::vector<StepRange> steps;
    read_table("STEP_TIME", [&] { steps = read_step_ranges(database_); });
    const size_t earlier_count = issues_.size();
    read_table("MEMORY_RECORD", [&] { memory.read(database_, steps); });
    if (issues_.size() > earlier_count) issues_.back().severity = Severity::notice;  // The merge is whole.
    return steps;
  }

 private:
  /// False if the table is damaged.
  bool read_table(std::string_view table, FunctionRef<void()> read_rows) {
    try {
      if (database_.has_table(table)) read_rows();
      return true;
    } catch (const InputError& error) {
      issues_.push_back(error.as_issue(table, path_));
      return false;
    }
  }

  void report_missing(std::string_view table) {
    issues_.push_back({IssueCode::missing_table, std::string(table), path_,
                       database_.has_table(table) ? "the table has no usable row" : "the table is absent"});
  }

  void read_host() {
    database_.scan("HOST_INFO", {"hostUid", "hostName"}, [&](const SqlRow& row) {
      if (profile_.host || row.is_null(0)) return;
      const Text name = row.text(1);
      profile_.host = {checked_name(row.text(0).value_or("")),
                       name ? OwnedText(checked_name(*name)) : std::nullopt};
    });
  }

  void read_devices() {
    std::set<int32_t> devices;
    database_.scan("RANK_DEVICE_MAP", {"deviceId"}, [&](const SqlRow& row) {
      const int64_t device = integer_in(row, 0).value_or(-1);
      if (device >= 0 && device <= INT32_MAX) devices.insert(static_cast<int32_t>(device));
    });
    profile_.devices.assign(devices.begin(), devices.end());
  }

  void read_metadata() {
    database_.scan("META_DATA", {"name", "value"}, [&](const SqlRow& row) {
      const std::string_view name = row.text(0).value_or("");
      if (!is_metadata_key(name)) return;
      try {
        parse_json(row.text(1).value_or(""),
                   [&](Json& value) { read_metadata_entry(name, value, profile_); });
      } catch (const InputError& error) {
        issues_.push_back(as_bad_value(error, name, path_));
      }
    });
  }

  ForeignDatabase database_;
  const std::string& path_;
  RankProfile& profile_;
  Issues& issues_;
};

}  // namespace

std::optional<std::vector<StepRange>> read_database_identity(const DatabaseFiles& files, Capture& capture,
                                                             MemoryRecords& memory) {
  try {
    return DatabaseIdentity(files, capture).read(memory);
  } catch (const InputError& error) {
    capture.identity_issues.push_back(error.as_issue(profiler_database_subject, files.main.path));
    return std::nullopt;
  }
}

void read_metadata_file(const File& file, Capture& capture) {
  try {
    parse_json(file, [&](Json& root) {
      root.for_each_field([&](std::string_view key, Json& value) {
        if (!is_metadata_key(key)) return;
        // Parsed apart, so that a fault in one entry leaves the other. MindSpore quotes its entries.
        const std::string_view entry = value.text();
        try {
          parse_json(entry, [&](Json& parsed) { read_metadata_entry(key, parsed, capture.profile); });
        } catch (const InputError& error) {
          capture.identity_issues.push_back(as_bad_value(error, lower_case(key), file.path));
        }
      });
    });
  } catch (const InputError& error) {
    capture.identity_issues.push_back(error.as_issue("profiler_metadata.json", file.path));
  }
}

void read_info_file(const File& file, std::string_view subject, Capture& capture) {
  try {
    std::string rank;
    Host host;
    parse_json(file, [&](Json& root) {
      root.for_each_field([&](std::string_view key, Json& value) {
        if (equal_ignoring_case(key, "rank_id")) rank = value.text();
        if (equal_ignoring_case(key, "hostUid")) host.uid = checked_name(value.text());
        if (equal_ignoring_case(key, "hostname")) host.name = checked_name(value.text());
      });
    });
    take_rank(rank, file.path, capture);
    if (!capture.profile.host && !host.uid.empty()) capture.profile.host = std::move(host);
  } catch (const InputError& error) {
    capture.identity_issues.push_back(error.as_issue(subject, file.path));
  }
}

void take_rank(std::string_view text, const std::string& path, Capture& capture) {
  if (capture.profile.rank || capture.profile.is_refused) return;
  try {
    capture.profile.rank = parse_rank(text);
  } catch (const InputError& error) {
    capture.identity_issues.push_back(error.as_issue("rank", path));
    capture.profile.is_refused = true;
  }
}

double read_core_mhz(const Listing& contents) {
  double cores = unknown;
  double mhz = unknown;
  const auto read_device = [&](Json& device) {
    device.for_each_field([&](std::string_view key, Json& value) {
      if (key == "ai_core_num") cores = known_or(cores, parse_real(value.text()).value_or(unknown));
      if (key == "aic_frequency") mhz = known_or(mhz, parse_real(value.text()).value_or(unknown));
    });
  };
  for (const auto& [name, file] : contents.files) {
    if (!is_device_info(name)) continue;
    try {
      parse_json(file, [&](Json& root) {
        root.for_each_field([&](std::string_view key, Json& value) {
          if (key == "DeviceInfo") value.for_each_element(read_device);
        });
      });
    } catch (const InputError&) {
      continue;  // The mode that wants a peak says that there is none.
    }
  }
  return cores > 0 && mhz > 0 ? cores * mhz : unknown;
}

}  // namespace rankfold::ascend
