#pragma once

#include "model/table.hpp"

/// The tables of a merged database.
namespace rankfold::schema {

constexpr int version = 2;

extern const Table run_info;
extern const Table data_issue;
extern const Table host_info;
extern const Table rank_device_map;
extern const Table earlier_cycle;
extern const Table cluster_base_info;
extern const Table group_mapping;
extern const Table step_trace_time;
extern const Table communication_time;
extern const Table communication_bandwidth;
extern const Table communication_matrix;

extern const Table operation_total;
extern const Table link_total;

extern const Table job_step;
extern const Table phase;
extern const Table served_step;
extern const Table serving_phase;
extern const Table decode_batch;
extern const Table phase_budget;
extern const Table rank_step_time;
extern const Table rank_stage;
extern const Table rank_role;

extern const Table worker_time;
extern const Table function_time;
extern const Table host_hardware;
extern const Table rank_memory;
extern const Table memory_sample;
extern const Table step_budget;
extern const Table critical_path;
extern const Table bottleneck;
extern const Table hotspot;
extern const Table work_gain;
extern const Table step_part;
extern const Table collective_bandwidth;
extern const Table finding;
extern const Table finding_step;
extern const Table finding_rank;
extern const Table finding_evidence;
extern const Table rank_wait;
extern const Table clock_offset;
extern const Table clock_jump;
extern const Table step_efficiency;
extern const Table phase_efficiency;
extern const Table mpi_call;
extern const Table mpi_call_site;
extern const Table caveat;
extern const Table excerpt;
extern const Table excerpt_rank;
extern const Table excerpt_span;
extern const Table excerpt_path;
extern const Table hang;
extern const Table hang_rank;
extern const Table hang_wait;
extern const Table late_enqueue;
extern const Table wait_state;
extern const Table rank_metric;
extern const Table memory_peak;
extern const Table operator_flops;
extern const Table step_flops;

/// Every table above, in the manual's order.
Tables all_tables();

}  // namespace rankfold::schema
