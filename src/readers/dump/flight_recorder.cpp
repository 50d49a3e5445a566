#include <algorithm>

#include "model/limits.hpp"
#include "readers/capture_parts.hpp"
#include "readers/dump/dump_contents.hpp"
#include "support/text.hpp"

namespace rankfold {
namespace {

/// The last number of its name. If that is no rank of the job, as a process id is not, a word such as "rank3"
/// in its path.
std::optional<Rank> rank_of(std::string_view path, std::optional<int32_t> world_size) {
  static const NumberPattern last_number(R"((\d+)\D*(?:\.bz2)?$)");
  const std::string digits(last_number.find_in(base_name(path)).value_or(""));
  const auto number = parse_integer(digits);
  const bool is_rank = number && *number < world_size.value_or(limits::world_size);
  const auto called_so = is_rank ? std::nullopt : rank_of_folder(path);
  return called_so ? called_so : parse_rank(digits);
}

class DumpCapture final : public Capture {
 public:
  explicit DumpCapture(File file) : file_(std::move(file)) {
    profile = {.path = file_.path,
               .profiler = "flight recorder",

               .kind = CaptureKind::dump,
               .captured_at_ms = file_.modified_ns / 1'000'000};
    weight_bytes = file_.size_bytes;
    try {
      Symbols symbols;
      for (const auto& [name, group] :
           flight_recorder::read_dump(file_, symbols, flight_recorder::Part::groups).groups) {
        if (group.members.empty()) continue;
        profile.least_world_size = std::max(profile.least_world_size, group.members.back() + 1);
        if (symbols[group.role] == DumpedGroup::default_role) profile.world_size = group.members.back() + 1;
      }
    } catch (const InputError&) {
      profile.has_data = false;  // read() meets the fault again, and reports it under the rank.
    }
    profile.rank = rank_of(file_.path, profile.world_size);
  }

  void prefetch() const override { start_reading(file_); }

  void read(const ReadRequest& request) override {
    try {
      const auto contents = flight_recorder::read_dump(file_, request.symbols, flight_recorder::Part::all);
      request.sink.consume_one(contents.moment);
      for (const auto& [name, group] : contents.groups) request.sink.consume_one(group);
      request.sink.consume(DumpedMessage::stream, std::span(contents.messages));
    } catch (const InputError& error) {
      request.issues.push_back(error.as_issue("dump", file_.path));
    }
  }

 private:
  File file_;
};

bool recognises_dump(std::string_view /*name*/, std::string_view head) {
  const auto has = [&](std::string_view key) { return head.find(key) != std::string_view::npos; };
  if (head.starts_with('\x80'))
    return has("pg_config") || has("profiling_name") || (has("entries") && has("version"));
  return trimmed(head).starts_with('{') && (has("\"pg_status\"") || has("\"collective_seq_id\"") ||
                                            (has("\"pg_config\"") && has("\"version\"")));
}

}  // namespace

extern const Format flight_recorder_format{
    .name = "flight-recorder",
    .looks_like = "PyTorch flight recorder: a pickle or JSON for each rank, whose name ends in the rank",
    .open =
        [](const Source& source, const ReadOptions& /*options*/) {
          return Captures{std::make_shared<DumpCapture>(file_of(source))};
        },
    .recognises = recognises_dump};

}  // namespace rankfold
