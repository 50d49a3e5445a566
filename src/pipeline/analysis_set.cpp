#include "pipeline/analysis_set.hpp"

#include <algorithm>
#include <array>

#include "support/memory.hpp"
#include "support/registration.hpp"
#include "support/sorting.hpp"

namespace rankfold {

/// In any order.
static const std::array analysis_kinds{
    RANKFOLD_REGISTERED(AnalysisKind, groups_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, stages_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, step_times_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, job_steps_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, meeting_kernels_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, serving_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, hosts_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, totals_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, probes_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, communication_time_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, communication_bandwidth_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, communication_matrix_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, diagnosis_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, explanation_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, step_parts_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, hangs_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, hccl_sum_mode),
    RANKFOLD_REGISTERED(AnalysisKind, compute_op_sum_mode),
    RANKFOLD_REGISTERED(AnalysisKind, cann_api_sum_mode),
    RANKFOLD_REGISTERED(AnalysisKind, mstx_sum_mode),
    RANKFOLD_REGISTERED(AnalysisKind, cluster_time_summary_mode),
    RANKFOLD_REGISTERED(AnalysisKind, slow_rank_mode),
    RANKFOLD_REGISTERED(AnalysisKind, slow_link_mode),
    RANKFOLD_REGISTERED(AnalysisKind, freq_analysis_mode),
    RANKFOLD_REGISTERED(AnalysisKind, working_frequency_mode),
    RANKFOLD_REGISTERED(AnalysisKind, ep_load_balance_mode),
    RANKFOLD_REGISTERED(AnalysisKind, free_analysis_mode),
    RANKFOLD_REGISTERED(AnalysisKind, memory_peaks_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, flops_analysis),
    RANKFOLD_REGISTERED(AnalysisKind, masking_mode),
    RANKFOLD_REGISTERED(AnalysisKind, communication_bottleneck_mode),
    RANKFOLD_REGISTERED(AnalysisKind, module_statistic_mode),
    RANKFOLD_REGISTERED(AnalysisKind, operator_mfu_mode),
    RANKFOLD_REGISTERED(AnalysisKind, calibration_mode),
    RANKFOLD_REGISTERED(AnalysisKind, export_summary_mode),
    RANKFOLD_REGISTERED(AnalysisKind, mstx2commop_mode),
    RANKFOLD_REGISTERED(AnalysisKind, p2p_pairing_mode),
    RANKFOLD_REGISTERED(AnalysisKind, pp_chart_mode),
};

namespace {

bool reads_timelines(const AnalysisKind& kind) { return kind.streams.has_any(timeline_streams); }

const AnalysisKind& giver_of(std::type_index product) {
  for (const AnalysisKind* kind : analysis_kinds) {
    if (std::find(kind->gives.begin(), kind->gives.end(), product) != kind->gives.end()) return *kind;
  }
  throw std::logic_error(std::string("no analysis gives ") + product.name());
}

bool has_any(const std::vector<std::string>& modes, const std::vector<std::string>& wanted) {
  return std::find_first_of(modes.begin(), modes.end(), wanted.begin(), wanted.end()) != modes.end();
}

}  // namespace

std::vector<std::string> mode_names() {
  std::vector<std::string> names{"communication_group_map"};  // Its table is part of every run.
  for (const AnalysisKind* kind : analysis_kinds) append(names, kind->modes);
  sort_items(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::vector<std::string> default_modes() { return {"all", "diagnose"}; }

bool only_adds(const std::vector<std::string>& modes) {
  return !has_any(modes, {"all", "communication_time", "communication_matrix"});
}

bool reads_timelines(const std::vector<std::string>& modes) {
  return std::any_of(analysis_kinds.begin(), analysis_kinds.end(), [&](const AnalysisKind* kind) {
    return reads_timelines(*kind) && has_any(modes, kind->modes);
  });
}

bool only_summarises(const std::vector<std::string>& modes) {
  return std::none_of(analysis_kinds.begin(), analysis_kinds.end(), [&](const AnalysisKind* kind) {
    return std::any_of(kind->modes.begin(), kind->modes.end(), [&](const std::string& mode) {
      return has_any(modes, {mode}) && !reads_timelines(std::vector{mode});
    });
  });
}

Tables declared_tables() {
  Tables tables;
  for (const AnalysisKind* kind : analysis_kinds) append(tables, kind->tables);
  return tables;
}

AnalysisSet::AnalysisSet(const std::vector<std::string>& modes, const RunContext& run) {
  for (const AnalysisKind* kind : analysis_kinds) {
    if (kind->modes.empty() || has_any(modes, kind->modes)) add(*kind, run);
  }
}

AnalysisSet::AnalysisSet(const ProductList& wanted, const RunContext& run) {
  for (const std::type_index product : wanted) add(giver_of(product), run);
}

void AnalysisSet::add(const AnalysisKind& kind, const RunContext& run) {
  if (std::any_of(members_.begin(), members_.end(),
                  [&](const Member& member) { return member.kind == &kind; }))
    return;
  for (const std::type_index product : kind.needs) add(giver_of(product), run);
  members_.push_back({&kind, kind.make(run)});
}

Tables AnalysisSet::tables() const {
  Tables tables;
  for (const auto& [kind, analysis] : members_) {
    for (const Table* table : kind->tables) {
      if (analysis->writes(*table)) tables.push_back(table);
    }
  }
  return tables;
}

void AnalysisSet::combine() {
  for (const auto& [kind, analysis] : members_) {
    for (const std::type_index product : kind->needs) analysis->needed_[product] = products_.at(product);
    analysis->combine();
    release_freed_memory();
    for (const std::type_index product : kind->gives) products_[product] = analysis->given_.at(product);
  }
}

void AnalysisSet::finish(TableStore& tables) {
  for (const auto& [kind, analysis] : members_) analysis->finish(tables);
}

}  // namespace rankfold
