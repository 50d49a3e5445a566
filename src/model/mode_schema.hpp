#pragma once

#include "model/table.hpp"

/// The tables of msprof-analyze's summary modes, and those that rankfold adds to them.
namespace rankfold::schema {

extern const Table hccl_all_ranks, hccl_per_rank, hccl_top_operations, hccl_groups;
extern const Table compute_all_ranks, compute_by_type, compute_by_name;
extern const Table api_per_rank, api_all_ranks;
extern const Table marks, marks_framework, marks_runtime, marks_device;
extern const Table time_summary, time_comparison;
extern const Table slow_rank, slow_operations, slow_link_summary, slow_link_operations;
extern const Table idle_frequency, abnormal_frequency, rank_frequency;
extern const Table expert_tokens, expert_imbalance;
extern const Table free_gaps;
extern const Table finding_operator;
extern const Table masking, communication_bottleneck, module_statistic, operator_mfu, module_mfu;
extern const Table calibration, calibration_side, api_statistic, kernel_details, kernel_counters;
extern const Table marked_operations, p2p_pairing, pipeline_tasks;

Tables mode_tables();

}  // namespace rankfold::schema
