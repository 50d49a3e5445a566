#include "explain/finding_words.hpp"

#include "diagnosis/thresholds.hpp"
#include "explain/advice.hpp"
#include "explain/serving_words.hpp"
#include "support/text.hpp"
#include "trace/host_vocabulary.hpp"

namespace rankfold::diagnosis {
namespace {

/// "compute 20 % longer than `others` (6 ms against 5 ms a step)".
std::string longer_than(const Evidence& evidence, std::string_view others, bool is_plural) {
  const double own_us = evidence["compute_us"];
  const double usual_us = evidence["usual_compute_us"];
  return fmt::format("compute{} {:.0f} % longer than {} ({} against {}{}){}{}", is_plural ? "" : "s",
                     100 * (own_us / usual_us - 1), others, readable_time(own_us), readable_time(usual_us),
                     evidence.a_step(), evidence.when(), evidence.mostly_where());
}

/// ", for 55 % more FLOPs (11.3 G against 7.3 G)".
std::string for_its_work(const Evidence& evidence, bool is_the_same) {
  const std::string measure = evidence.has("work") ? evidence.name("work") : "counted work";
  if (!is_known(evidence["more_work"])) return "";
  if (is_the_same) return ", for the same " + measure;
  const auto amount = [](double count) {
    return count >= 1e12  ? fmt::format("{:.3g} T", count / 1e12)
           : count >= 1e9 ? fmt::format("{:.3g} G", count / 1e9)
           : count >= 1e6 ? fmt::format("{:.3g} M", count / 1e6)
                          : fmt::format("{:.0f}", count);
  };
  return fmt::format(", for {:.0f} % more {}{}", 100 * evidence["more_work"], measure,
                     evidence.has("amount") ? fmt::format(" ({} against {})", amount(evidence["amount"]),
                                                          amount(evidence["usual_amount"]))
                                            : "");
}

std::string_view advise_on_idling(const Evidence& evidence) {
  const std::string location = evidence.name("location");
  return advice_against({evidence.cause(), location, evidence.has("is_dispatch"), evidence.has("compiles"),
                         evidence.has("loads_itself"), evidence.has("has_loader_workers")});
}

std::string describe_slow_compute(const Evidence& evidence) {
  return fmt::format("{} {}{}", evidence.ranks,
                     longer_than(evidence, evidence.their() + std::string(" peers"), evidence.is_plural),
                     for_its_work(evidence, !evidence.has("other_cost_us")));
}

std::string_view advise_on_slow_compute(const Evidence& evidence) {
  if (evidence.has("other_cost_us"))
    return evidence.is_of_mpi_program() ? advice::work_or_node : advice::data_or_device;
  return evidence.is_of_mpi_program() ? advice::check_node : advice::other_device;
}

std::string describe_stage_imbalance(const Evidence& evidence) {
  return fmt::format("pipeline stage {}, {}, {}{}", evidence["stage"], evidence.ranks,
                     longer_than(evidence, "the other stages", false),
                     evidence.has("other_cost_us") ? "" : for_its_work(evidence, false));
}

std::string_view advise_on_stage_imbalance(const Evidence& evidence) {
  if (evidence["cost_us"] < least_cost_share * evidence["step_us"]) return advice::none;
  return evidence.is_of_mpi_program() ? advice::move_work : advice::move_layers;
}

std::string describe_workload_imbalance(const Evidence& evidence) {
  if (is_known(evidence["role"]))
    return fmt::format("role {}, {}, {}", evidence["role"], evidence.ranks,
                       longer_than(evidence, "the ranks of other roles", false));
  if (is_known(evidence["compute_us"])) {
    const std::string place = evidence.name("place");
    return fmt::format("load imbalance: {} {}{}{}", evidence.ranks, place.empty() ? "" : place + ' ',
                       longer_than(evidence, "the others", evidence.is_plural),
                       is_known(evidence["more_bytes"])
                           ? fmt::format(", with {:.0f} % larger messages", 100 * evidence["more_bytes"])
                           : for_its_work(evidence, false));
  }
  if (!is_known(evidence["uneven_steps"])) {
    return fmt::format(
        "load imbalance that {}: at any time the slowest rank computes {:.0f} % longer than the mean, and it "
        "is {}",
        evidence["late_rank_count"] > 1 ? "moves" : "comes and goes", 100 * evidence["excess"],
        evidence["late_rank_count"] > 1 ? "in turn one of ranks " + evidence.name("late_ranks")
                                        : "mostly " + evidence.ranks);
  }
  return fmt::format(
      "in {} of {} steps some rank computes {:.0f} % longer than its peers, but not always the same: "
      "{} ranks take turns, such as {}{}{}",
      evidence["uneven_steps"], evidence["steps"], 100 * evidence["excess"], evidence["late_rank_count"],
      evidence.name("late_ranks"), evidence.mostly_where(),
      evidence.has("is_work_in_doubt") ? "" : for_its_work(evidence, false));
}

std::string_view advise_on_workload_imbalance(const Evidence& evidence) {
  if (is_known(evidence["role"])) return advice::resize_role;
  if (is_known(evidence["uneven_steps"]))
    return evidence.is_of_mpi_program()       ? advice::balance_load
           : evidence.has("is_work_in_doubt") ? advice::batches_or_cores
                                              : advice::even_batches_or_experts;
  if (evidence.has("work"))
    return evidence.name("work") == "operator calls" || evidence.name("work") == "kernels"
               ? advice::share_work
               : advice::even_batches;
  return is_known(evidence["compute_us"]) ? advice::even_domain : advice::balance_load;
}

std::string describe_host_delay(const Evidence& evidence) {
  const std::string reason = idle_reason(evidence.cause(), evidence.name("location"));
  const bool is_of_host = is_known(evidence["host_us"]) && evidence.cause() != Cause::copy;
  const double idle_ratio =
      (evidence["idle_us"] - evidence["usual_idle_us"]) / (evidence["host_us"] - evidence["usual_host_us"]);
  if (is_of_host && !(idle_ratio < least_spread && idle_ratio > 1 / least_spread))
    return fmt::format("{} {} {}{} on the host, against {} on {} peers{}{}{}", evidence.ranks,
                       evidence.verb("spend"), readable_time(evidence["host_us"]), evidence.a_step(),
                       readable_time(evidence["usual_host_us"]), evidence.their(), evidence.when(),
                       reason.starts_with(' ') ? ", so that work waits" : "", reason);
  return fmt::format("{} {} idle for {}{}, against {} on {} peers{}{}", evidence.ranks,
                     evidence.verb("stand"), readable_time(evidence["idle_us"]), evidence.a_step(),
                     readable_time(evidence["usual_idle_us"]), evidence.their(), evidence.when(),
                     reason.starts_with(' ') ? ", waiting" + reason : reason);
}

std::string_view advise_on_host_delay(const Evidence& evidence) {
  if (evidence.cause() == Cause::data_loading && !evidence.has("loads_itself"))
    return advice::compare_storage;
  if (evidence.cause() == Cause::launch_overhead ||
      (evidence.has("is_dispatch") && !vocabulary::is_users_place(evidence.name("location"))))
    return advice::check_binding;
  return evidence.has("is_dispatch") ? advice::take_code_out : advise_on_idling(evidence);
}

/// Time outside MPI may be work, or a pause of the host.
bool is_outside_mpi(const Evidence& evidence) {
  return evidence.is_of_mpi_program() && evidence.cause() == Cause::compute;
}

std::string describe_stall(const Evidence& evidence) {
  const bool takes_turns = evidence.is_plural && evidence["pauses"] < 2 * evidence["paused_steps"];
  const std::string when =
      !evidence.has_steps() ? evidence["pauses"] == 1 ? "once" : fmt::format("{} times", evidence["pauses"])
      : evidence["paused_steps"] == 1
          ? fmt::format("in step {}", evidence["longest_pause_step"])
          : fmt::format("in {} of {} steps", evidence["paused_steps"], evidence["steps"]);
  return fmt::format("{} {}{} {} {}{}", evidence.ranks, evidence.verb("stall"),
                     takes_turns && evidence["paused_steps"] > 1 ? ", in turn," : "",
                     readable_time(evidence["pause_us"]), when,
                     is_outside_mpi(evidence) ? " outside MPI" + evidence.mostly_where()
                                              : idle_reason(evidence.cause(), evidence.name("location")));
}

std::string_view advise_on_stall(const Evidence& evidence) {
  // Fewer launches would not have spared a pause in one of them.
  if (evidence.cause() == Cause::launch_overhead) return advice::none;
  return is_outside_mpi(evidence) && evidence.name("location").empty() ? advice::record_functions
                                                                       : advise_on_idling(evidence);
}

std::string describe_slow_link(const Evidence& evidence) {
  const std::string who =
      !is_known(evidence["ends"])
          ? evidence.ranks + ' ' + evidence.verb("move")
          : fmt::format("{} {} moves", evidence["ends"] == 2 ? "the link between" : "a link among",
                        evidence.ranks);
  return fmt::format("{} data at {:.1f} GB/s, against {:.1f} GB/s for like transfers ({})", who,
                     evidence["gb_per_s"], evidence["usual_gb_per_s"], evidence.name("transports"));
}

std::string_view advise_on_slow_link(const Evidence& evidence) {
  return is_known(evidence["ends"]) ? advice::measure_link : advice::check_adapter;
}

constexpr auto finding_words = std::to_array<FindingWords>({
    {"slow_compute", describe_slow_compute, advise_on_slow_compute},
    {"stage_imbalance", describe_stage_imbalance, advise_on_stage_imbalance},
    {"workload_imbalance", describe_workload_imbalance, advise_on_workload_imbalance},
    {"host_delay", describe_host_delay, advise_on_host_delay},
    {"stall", describe_stall, advise_on_stall},
    {"slow_link", describe_slow_link, advise_on_slow_link},
});

}  // namespace

const FindingWords& words_for_finding(const Evidence& evidence) {
  if (const FindingWords* words = serving_words_for(evidence)) return *words;
  for (const FindingWords& words : finding_words) {
    if (words.kind == evidence.kind) return words;
  }
  throw std::runtime_error("the result has a finding of the unknown kind " + printable(evidence.kind));
}

}  // namespace rankfold::diagnosis
