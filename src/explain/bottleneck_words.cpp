#include "explain/bottleneck_words.hpp"

#include <fmt/format.h>

#include "explain/advice.hpp"
#include "explain/cause_words.hpp"
#include "explain/serving_words.hpp"
#include "model/schema.hpp"
#include "support/text.hpp"

namespace rankfold::diagnosis {
namespace {

struct BottleneckWords {
  std::string_view cause;
  std::string sign;
  std::string_view advice;
};

std::string who_waits(const Bottleneck& bottleneck, const Workload& workload) {
  if (bottleneck.ranks.empty())
    return workload.samples.size() > workload.step_us.size() ? "Every rank waits" : "The rank waits";
  return fmt::format(fmt::runtime(bottleneck.ranks.size() > 1 ? "Ranks {} wait" : "Rank {} waits"),
                     bottleneck.ranks.ranges(8));
}

BottleneckWords words_for_spared_calls(CallUse use, const Habits& habits, const char* a_step) {
  const Habits::Calls& calls = habits[use];
  const auto count_of = [&](double count) { return fmt::format("{:.3g}", count / habits.step_count); };
  const std::string size = readable_size(static_cast<uint64_t>(calls.size_bytes / calls.count));
  const double closing_count = habits[CallUse::closing_bucket].count;
  switch (use) {
    case CallUse::early_gradients:
      return {"repeated_messages",
              fmt::format("Gradients are reduced after every microbatch, in {} calls{} where {} would do",
                          count_of(habits.gradient_call_count), a_step,
                          count_of(habits.gradient_call_count - calls.count)),
              habits.has(Habits::shards) ? advice::no_sharded_sync : advice::no_sync};
    case CallUse::backward_gather:
      return {"repeated_messages",
              fmt::format("FSDP gathers the weights again for the backward pass, in {} calls{}",
                          count_of(calls.count), a_step),
              advice::keep_weights};
    case CallUse::small_bucket:
      return {"small_messages",
              fmt::format("Gradients are reduced in {} buckets{} where {} would do",
                          count_of(calls.count + closing_count), a_step, count_of(closing_count)),
              advice::larger_buckets};
    case CallUse::extra_scalar:
      return {"small_messages",
              fmt::format(
                  "{} collectives{} of {} each follow one another, with no work of the model between them",
                  count_of(calls.count + habits.scalar_run_count), a_step, size),
              advice::stack_scalars};
    default:
      return {"late_prefetch",
              fmt::format(
                  "In the forward pass, FSDP gathers a layer's weights only once it needs them, {} times{}",
                  count_of(calls.count), a_step),
              advice::prefetch};
  }
}

BottleneckWords words_for_part(const Bottleneck& part, const Diagnosis& diagnosis, const Workload& workload) {
  using enum Bottleneck::Kind;
  if (part.remedy)
    return words_for_spared_calls(part.remedy->rules.dropped_use.value_or(CallUse::other), diagnosis.habits,
                                  workload.has_steps() ? " a step" : "");
  if (part.kind == misaligned_sizes) return {"misaligned_sizes", part.sign, advice::pad_transfers};
  if (part.kind == rdma_retransmission) return {"rdma_retransmission", part.sign, advice::check_port};
  if (part.kind == bandwidth_contention) return {"bandwidth_contention", part.sign, advice::none};
  // A model's own calls mostly need each other's results.
  return {"small_messages", part.sign, diagnosis.is_mpi_program ? advice::combine_values : advice::none};
}

BottleneckWords words_for_communication(const Bottleneck& bottleneck, const Job& job,
                                        const Workload& workload, bool is_mpi_program) {
  if (bottleneck.is_untraced)
    return {
        "exposed_communication",
        "No computing hides the communication, and most of it may be waiting for ranks that cannot be seen",
        job.found.size() < job.world_size ? advice::profile_more : advice::record_peers};
  const std::string longest = bottleneck.location.empty()
                                  ? ""
                                  : fmt::format(" (the longest are {}{})", is_mpi_program ? "in " : "",
                                                shortened(bottleneck.location));
  if (workload.are_transfers_held_up())
    return {"exposed_communication",
            fmt::format("Transfers are held up: {:.0f} % of their time is beyond what the quicker ones of "
                        "the same kind and size take. No computing hides them{}",
                        100 * workload.held_up_share(), longest),
            advice::check_cores_and_network};
  return {"exposed_communication", "No computing hides the transfers" + longest,
          is_mpi_program ? advice::overlap_calls : advice::none};
}

std::string_view advice_on_idling(const Bottleneck& bottleneck, const Habits& habits,
                                  const Workload& workload) {
  if (bottleneck.cause == Cause::launch_overhead && bottleneck.main_step) return advice::none;
  if (bottleneck.cause == Cause::launch_overhead && !workload.host_work.empty() &&
      workload.host_work.front().replays_graphs)
    return advice::fuse_kernels;
  return advice_against({bottleneck.cause, bottleneck.location, bottleneck.is_dispatch,
                         habits.has(Habits::compiles), habits.has(Habits::loads_itself),
                         habits.has(Habits::has_loader_workers)});
}

BottleneckWords words_for_idling(const Bottleneck& bottleneck, const Habits& habits,
                                 const Workload& workload) {
  // Code is loaded, and memory taken from the driver, in the first call that needs it.
  const bool is_one_long_call =
      is_known(bottleneck.longest_us) &&
      (bottleneck.cause == Cause::launch_overhead || bottleneck.cause == Cause::allocation);
  const bool is_warm_up = is_one_long_call || bottleneck.main_step == workload.step_us.begin()->first;
  const auto server = server_idling_of(bottleneck, workload);
  return {
      name_of(bottleneck.cause),
      fmt::format("{} {}{}{}{}", who_waits(bottleneck, workload), readable_time(bottleneck.spent_us),
                  workload.has_steps() ? " a step" : "",
                  bottleneck.cause == Cause::unknown ? " for something that the capture does not show"
                  : server && server->is_between_steps
                      ? " between steps, for the scheduler and the sampler" +
                            (bottleneck.location.empty() ? "" : ", in " + shortened(bottleneck.location))
                  : bottleneck.is_dispatch ? " for Python to get from one operator to the next"
                                           : idle_reason(bottleneck.cause, bottleneck.location),
                  is_one_long_call ? fmt::format(", {} of it at once", readable_time(bottleneck.longest_us))
                  : bottleneck.main_step ? fmt::format(", mostly in step {}", *bottleneck.main_step)
                                         : ""),
      is_warm_up ? advice::skip_warm_up
      : server   ? server->advice
                 : advice_on_idling(bottleneck, habits, workload)};
}

BottleneckWords words_for_bottleneck(const Bottleneck& bottleneck, const Diagnosis& diagnosis,
                                     const Workload& workload, const Job& job) {
  using enum Bottleneck::Kind;
  if (bottleneck.kind == idle) return words_for_idling(bottleneck, diagnosis.habits, workload);
  if (bottleneck.kind == exposed_communication)
    return words_for_communication(bottleneck, job, workload, diagnosis.is_mpi_program);
  // More microbatches shrink the bubble, but each is then less efficient, by how much no trace shows.
  if (bottleneck.kind == pipeline_bubble)
    return {"pipeline_bubble",
            fmt::format("The {} stages wait for each other while the pipeline fills and drains",
                        workload.stages.size()),
            diagnosis.is_mpi_program ? advice::smaller_pieces : advice::none};
  BottleneckWords words = words_for_part(bottleneck, diagnosis, workload);
  if (!bottleneck.remedy) words.sign += " (a part of the communication)";
  return words;
}

/// The time that ranks wait, and what the job would gain, are two things.
std::string why_the_cost_differs(const Bottleneck& bottleneck) {
  if (bottleneck.overhead_us > 0)
    return fmt::format(" That is without {} that the profiler adds.", readable_time(bottleneck.overhead_us));
  if (bottleneck.cost_us > least_spread * bottleneck.spent_us)
    return " That is more than the wait, since it also holds up transfers and other ranks.";
  return least_spread * bottleneck.cost_us < bottleneck.spent_us
             ? " The rest of the wait would only go to other waiting."
             : "";
}

}  // namespace

void write_bottlenecks(const Diagnosis& diagnosis, const Workload& workload, const Job& job,
                       TableStore& tables) {
  write_rows(tables, schema::bottleneck, 0, [&](RowSink& rows) {
    int id = 0;
    for (const Bottleneck& bottleneck : diagnosis.bottlenecks) {
      const BottleneckWords words = words_for_bottleneck(bottleneck, diagnosis, workload, job);
      rows.add(
          {++id, words.cause, bottleneck.location.empty() ? Value() : Value(bottleneck.location),
           bottleneck.cost_us,
           fmt::format("{}, which costs {}, {:.1f} % of the {}.{}", words.sign,
                       readable_time(bottleneck.cost_us), 100 * bottleneck.cost_us / workload.mean_step_us(),
                       workload.has_steps() ? "step" : "time", why_the_cost_differs(bottleneck)),
           words.advice.empty() ? Value() : Value(words.advice)});
    }
  });
}

}  // namespace rankfold::diagnosis
