#include "synth/recorder_dump.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <unordered_map>

#include "support/function_ref.hpp"

namespace rankfold::synth {
namespace {

/// Protocol 2. What is written a second time becomes a reference, as in PyTorch's own pickler.
class PickleWriter {
 public:
  void text(std::string_view value) {
    once(std::string(value), [&] {
      number('X', static_cast<uint32_t>(value.size()));
      bytes += value;
    });
  }

  void integer(int64_t value) {
    if (value >= 0 && value <= UINT8_MAX) return number('K', static_cast<uint8_t>(value));
    if (value == static_cast<int32_t>(value)) return number('J', static_cast<int32_t>(value));
    bytes += '\x8a';
    number(sizeof value, value);
  }

  void boolean(bool value) { bytes += value ? '\x88' : '\x89'; }
  void list(FunctionRef<void()> items) { enclose("](", items, 'e'); }
  void tuple(FunctionRef<void()> items) { enclose("(", items, 't'); }
  void dict(FunctionRef<void()> items) { enclose("}(", items, 'u'); }

  PickleWriter& operator[](std::string_view key) {
    text(key);
    return *this;
  }

  void once(std::string key, FunctionRef<void()> write) {
    const auto [entry, is_new] = memo_.try_emplace(std::move(key), memo_.size());
    const uint32_t index = entry->second;
    if (is_new) write();
    index <= UINT8_MAX ? number(is_new ? 'q' : 'h', static_cast<uint8_t>(index))
                       : number(is_new ? 'r' : 'j', index);
  }

  std::string bytes = "\x80\x02";

 private:
  void number(char opcode, auto value) {
    bytes.append(1, opcode).append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void enclose(std::string_view start, FunctionRef<void()> items, char end) {
    bytes += start;
    items();
    bytes += end;
  }

  std::unordered_map<std::string, uint32_t> memo_;
};

class DumpWriter {
 public:
  DumpWriter(const HungJob& job, Rank rank) : job_(job), rank_(rank), state_(job.ranks[rank]) {
    for (size_t index = 0; index < state_.enqueued; ++index) {
      const RecorderStep step = job.call_of(rank, index);
      const auto [entry, is_new] = groups_.try_emplace(group_of(step.instruction));
      Group& group = entry->second;
      if (is_new)
        group.members = is_transfer(step.instruction) ? pipeline_of(job.spec.layout, rank)
                                                      : members_of(job.spec, rank, entry->first);
      group.enqueued = step.sequence;
      if (index < state_.ended) group.ended = step.sequence;
    }
  }

  std::string write() && {
    out_.dict([&] {
      out_["version"].text("2.10");
      out_["pg_config"].dict([&] {
        for (const auto& [channel, group] : groups_) write_config(channel);
      });
      out_["pg_status"].dict([&] {
        for (const auto& [channel, group] : groups_) write_status(channel, group);
      });
      out_["entries"].list([&] {
        for (size_t index = state_.enqueued - std::min<size_t>(state_.enqueued, job_.spec.dump_entries);
             index < state_.enqueued; ++index)
          write_call(index);
      });
    });
    return std::move(out_.bytes) + '.';
  }

 private:
  struct Group {
    RankSet members;
    int64_t enqueued = -1;
    int64_t ended = -1;
  };

  static Channel group_of(const Instruction& call) {
    return is_transfer(call) ? Channel::next_stage : call.channel;
  }
  static int id_of(Channel channel) { return channel == Channel::world ? 0 : static_cast<int>(channel); }

  static std::string_view role_of(Channel channel) {
    static constexpr std::array roles{"",
                                      "TENSOR_MODEL_PARALLEL_GROUP",
                                      "DATA_PARALLEL_GROUP",
                                      "EXPERT_MODEL_PARALLEL_GROUP",
                                      "default_pg",
                                      "",
                                      "PIPELINE_MODEL_PARALLEL_GROUP"};
    return roles.at(static_cast<size_t>(channel));
  }

  [[nodiscard]] std::string name_of(Channel channel) const {
    const Rank first = job_.spec.dump_traits.shares_group_names ? 0 : groups_.at(channel).members.at(0);
    return std::to_string(id_of(channel) * job_.spec.layout.world_size() + first);
  }

  void write_config(Channel channel) {
    std::vector<Rank> members = groups_.at(channel).members.to_vector();
    if (channel == Channel::next_stage && job_.spec.dump_traits.lists_stages_backwards)
      std::reverse(members.begin(), members.end());
    out_[name_of(channel)].dict([&] {
      out_["name"].text(name_of(channel));
      out_["desc"].text(role_of(channel));
      out_["ranks"].text(fmt::format("[{}]", fmt::join(members, ", ")));
    });
  }

  void write_status(Channel channel, const Group& group) {
    out_[std::to_string(id_of(channel))].dict([&] {
      out_["last_enqueued_collective"].integer(group.enqueued);
      out_["last_started_collective"].integer(-1);
      out_["last_completed_collective"].integer(group.ended);
    });
  }

  void write_call(size_t index) {
    using enum Instruction::Kind;
    const RecorderStep step = job_.call_of(rank_, index);
    const Instruction& call = step.instruction;
    // The graph holds a stretch of the first step.
    const size_t per_step = job_.steps_of(rank_).size() / job_.spec.steps;
    const bool is_captured =
        job_.spec.dump_traits.captures_graph && index >= per_step / 4 && index <= per_step / 2;
    const bool has_ended = index < state_.ended && !is_captured;
    if (!is_transfer(call)) return write_collective(index, step, has_ended);
    const Layout& layout = job_.spec.layout;
    const auto position_of = [&](Rank rank) {
      return job_.spec.dump_traits.lists_stages_backwards ? layout.pipeline - 1 - layout.pipeline_index(rank)
                                                          : layout.pipeline_index(rank);
    };
    const int32_t stage = position_of(rank_);
    const int32_t other = position_of(neighbour_of(layout, rank_, call.channel));
    // Only the entry that closes a batch is ever retired.
    const bool is_batch = call.kind == send_and_receive || job_.spec.batches_transfers;
    if (call.kind != receive)
      write_entry(index, step, fmt::format("send {}->{}", stage, other), has_ended && !is_batch);
    if (call.kind != send)
      write_entry(index, step, fmt::format("recv {}<-{}", stage, other), has_ended && !is_batch);
    if (is_batch) write_entry(index, step, "coalesced", has_ended);
  }

  void write_collective(size_t index, const RecorderStep& step, bool has_ended) {
    struct Names {
      std::string_view usual, of_list, of_part, closing;
    };
    static const std::map<std::string_view, Names> all_names{
        {"allGather", {"_all_gather_base", "all_gather", "_broadcast_oop", "ALLGATHER_coalesced"}},
        {"reduceScatter",
         {"_reduce_scatter_base", "reduce_scatter", "_reduce_oop", "REDUCE_SCATTER_coalesced"}},
        {"allReduce", {"all_reduce", "all_reduce"}},
        {"alltoall", {"all_to_all", "all_to_all"}},
        {"broadcast", {"broadcast", "broadcast"}}};
    const Names& names = all_names.at(step.instruction.collective);
    if (!job_.spec.dump_traits.gathers_unevenly || names.closing.empty())
      return write_entry(index, step, job_.spec.dump_traits.gathers_lists ? names.of_list : names.usual,
                         has_ended);
    constexpr int32_t most_parts = 4;  // There is one for each member, and a few show as much.
    for (int32_t part = 0; part < std::min(most_parts, groups_.at(step.instruction.channel).members.size());
         ++part)
      write_entry(index, step, names.of_part, false);
    write_entry(index, step, names.closing, has_ended);
  }

  void write_entry(size_t index, const RecorderStep& step, std::string_view name, bool is_retired) {
    const Instruction& call = step.instruction;
    const Channel channel = group_of(call);
    const int64_t share = static_cast<int64_t>(call.size_mb * 5e5) / groups_.at(channel).members.size();
    const int64_t whole = share * groups_.at(channel).members.size();
    const int64_t inputs = call.collective == "allGather"  ? share
                           : call.collective == "alltoall" ? whole + rank_ % 7
                                                           : whole;
    out_.dict([&] {
      out_["frames"].list([&] { write_frames(channel, name); });
      out_["record_id"].integer(record_++);
      out_["pg_id"].integer(id_of(channel));
      out_["process_group"].tuple([&] { out_[name_of(channel)].text(role_of(channel)); });
      out_["thread_name"].text("python");
      out_["thread_id"].text("1");
      out_["collective_seq_id"].integer(is_transfer(call) ? 0 : step.sequence);
      out_["p2p_seq_id"].integer(is_transfer(call) ? step.sequence : 0);
      out_["op_id"].integer(step.sequence);
      out_["profiling_name"].text(fmt::format("nccl:{}", name));
      out_["time_created_ns"].integer(1'766'000'000'000'000'000 + static_cast<int64_t>(index) * 2'000'000);
      write_tensor("input_sizes", "input_dtypes", inputs);
      write_tensor("output_sizes", "output_dtypes", call.collective == "reduceScatter" ? share : whole);
      out_["state"].text(is_retired ? "completed" : "scheduled");
      out_["time_discovered_started_ns"].bytes += 'N';
      out_["time_discovered_completed_ns"].bytes += 'N';
      out_["retired"].boolean(is_retired);
      out_["timeout_ms"].integer(600'000);
      out_["is_p2p"].boolean(is_transfer(call));
    });
  }

  void write_tensor(std::string_view sizes_key, std::string_view types_key, int64_t elements) {
    out_[sizes_key].list([&] { out_.list([&] { out_.integer(elements); }); });
    out_[types_key].list([&] { out_.text("BFloat16"); });
  }

  void write_frames(Channel channel, std::string_view operation) {
    static constexpr std::array functions{
        "", "shard_activations", "sync_gradients", "route_tokens", "average_loss", "", "pass_microbatch"};
    constexpr int depth = 12;
    const auto frame = [&](std::string_view function, std::string_view file, int line) {
      out_.once(fmt::format("{} {}", line, function), [&] {
        out_.dict([&] {
          out_["name"].text(function);
          out_["filename"].text(file);
          out_["line"].integer(line);
        });
      });
    };
    frame(operation.substr(0, operation.find(' ')),
          "/opt/env/site-packages/torch/distributed/distributed_c10d.py", 2810);
    frame("wrapper", "/opt/env/site-packages/torch/distributed/c10d_logger.py", 83);
    frame(functions.at(static_cast<size_t>(channel)), "/job/train.py", 100 + 10 * id_of(channel));
    for (int line = 0; line < depth; ++line) frame("forward", "/job/model.py", line + 1);
  }

  const HungJob& job_;
  Rank rank_;
  const HungJob::RankState& state_;
  std::map<Channel, Group> groups_;
  PickleWriter out_;
  int64_t record_ = 0;
};

}  // namespace

std::string recorder_dump(const HungJob& job, Rank rank) { return DumpWriter(job, rank).write(); }

}  // namespace rankfold::synth
