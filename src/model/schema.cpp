#include "model/schema.hpp"

namespace rankfold::schema {
namespace {

constexpr ColumnType integer = ColumnType::integer;
constexpr ColumnType real = ColumnType::real;
constexpr ColumnType numeric = ColumnType::numeric;
constexpr ColumnType text = ColumnType::text;

constexpr Column step_label{
    "step", text, "",
    "`step13`; `step` where the capture has no step markers; `outside` if no step launched it"};
constexpr Column step_number{"step", integer, "", "NULL where one window covers the whole capture"};
constexpr Column rank_id{"rank_id", integer, "", "Global rank"};
constexpr Column operation_name{"hccl_op_name", text, "", "The operation, or `Total Op Info`"};
constexpr Column group_name{"group_name", text, "", "The group, as in `CommunicationGroupMapping`"};

}  // namespace

const Table run_info{
    "RunInfo",
    "How the result was made. [The command line](command-line.md#runinfo-keys) lists the keys.",
    {{"key", text, "", "Name of the fact"}, {"value", text, "", "The fact; NULL if unknown"}}};

const Table data_issue{"DataIssue",
                       "What was missing or wrong in the input: one row for each rank and cause.",
                       {{"rank_id", integer, "", "Global rank; NULL if unknown"},
                        {"code", text, "", "Kind of fault; see [warnings](warnings.md)"},
                        {"subject", text, "", "The table or kind of file concerned"},
                        {"path", text, "", "The file or folder concerned"},
                        {"detail", text, "", "The cause, and what was done about it"},
                        {"severity", text, "", "`warning` if the result is incomplete for it, else `notice`"},
                        {"only_modes", integer, "",
                         "1 if it concerns only the tables of summary modes, so that gates pass over it"}}};

const Table host_info{
    "HostInfo",
    "One row for each host.",
    {{"hostUid", text, "", "The profiler's id of the host"}, {"hostName", text, "", "Its name"}}};

const Table rank_device_map{"RankDeviceMap",
                            "One row for each device of each rank, by rank.",
                            {{"rankId", integer, "", "Global rank"},
                             {"deviceId", integer, "", "Device number on its host"},
                             {"hostUid", text, "", "As in `HostInfo`"},
                             {"profilePath", text, "", "The capture that was merged"}}};

const Table earlier_cycle{"EarlierCycle",
                          "The [cycles](inputs.md#one-run) that were merged before each rank's newest, "
                          "oldest first. The table is absent if there are none.",
                          {{"rank_id", integer, "", "Global rank"}, {"path", text, "", "The capture"}}};

const Table cluster_base_info{"ClusterBaseInfo",
                              "The job's parallel layout. The table is absent if no profile states one.",
                              {{"key", text, "", "`distributed_args`"},
                               {"value", text, "", "The framework's JSON object, less its `rank`"}}};

const Table group_mapping{
    "CommunicationGroupMapping",
    "One row for each group and type of operation seen in it. Declared groups come first.",
    {{"type", text, "", "`p2p` for operations with send, recv or receive in their name, else `collective`"},
     {"rank_set", text, "", "`(0,1,2)`: the declared members, else the ranks seen"},
     {"group_name", text, "", "The name that operations use: a hash of `group_id`"},
     {"group_id", text, "", "The framework's id; empty if undeclared"},
     {"pg_name", text, "", "The group's role, such as `tp`; empty if undeclared"}}};

const Table step_trace_time{
    "ClusterStepTraceTime",
    "The work that each step launched on each device, from its first event to its last; then the maxima over "
    "each pipeline stage.",
    {{"step", text, "", "`13`; NULL where one window covers the whole capture"},
     {"type", text, "", "`rank`, `stage`, or `outside` for a rank's work that no step launched"},
     {"index", text, "", "The rank, or the stage's ranks as `(0,1)`"},
     {"computing", numeric, "us", "Time with a compute task running"},
     {"communication_not_overlapped", numeric, "us", "Communication with no compute task running"},
     {"overlapped", numeric, "us", "Communication and computing at once"},
     {"communication", numeric, "us", "Time with a communication operation running"},
     {"free", numeric, "us", "Time with neither"},
     {"stage", numeric, "us", "The step less `bubble`"},
     {"bubble", numeric, "us", "Time in receives"},
     {"communication_not_overlapped_and_exclude_receive", numeric, "us",
      "`communication_not_overlapped` less `bubble`"},
     {"preparing", numeric, "us", "From the step's start to its first device task"},
     {"dp_index", integer, "", "Data-parallel index; NULL without a layout, `NA` in stage rows"},
     {"pp_index", integer, "", "Pipeline index, likewise"},
     {"tp_index", integer, "", "Tensor-parallel index, likewise"},
     {"device_id", integer, "", "Tells apart the rows of a rank that drives several devices"},
     {"memory_only", real, "us", "The part of `free` with a copy running"},
     {"host_step", real, "us", "The step as the host marked it"}}};

const Table communication_time{
    "ClusterCommunicationTime",
    "Every operation of every rank. After a rank's operations come its sums for each step and group.",
    {step_label,
     rank_id,
     operation_name,
     group_name,
     {"start_timestamp", real, "us", "Start on the rank's own clock; 0 in totals only"},
     {"elapsed_time", real, "ms", "Whole duration"},
     {"transit_time", real, "ms", "Moving data"},
     {"wait_time", real, "ms", "Waiting, as the profiler saw it"},
     {"synchronization_time", real, "ms", "The part of the wait before the first transfer"},
     {"idle_time", real, "ms", "The rest"},
     {"synchronization_time_ratio", real, "", "synchronization / (synchronization + transit), to 4 decimals"},
     {"wait_time_ratio", real, "", "wait / (wait + transit), to 4 decimals"}}};

const Table communication_bandwidth{
    "ClusterCommunicationBandwidth",
    "One row for each operation, transport and package size, then a rank's totals for each step, group, "
    "transport and package size.",
    {step_label,
     rank_id,
     operation_name,
     group_name,
     {"band_type", text, "", "Transport, such as `HCCS` or `RDMA`"},
     {"transit_size", real, "MB", "Data over this transport, of all package sizes: do not sum it over them"},
     {"transit_time", real, "ms", "Time over this transport, likewise"},
     {"bandwidth", real, "GB/s", "Their quotient"},
     {"large_packet_ratio", real, "", "Share of large packages; 0 in totals"},
     {"package_size", real, "MB", "Size of this row's packages. Never NULL: 0 if unknown"},
     {"count", integer, "", "Their number. Never NULL"},
     {"total_duration", real, "ms", "Their time. Never NULL"}}};

const Table communication_matrix{
    "ClusterCommunicationMatrix",
    "Traffic on each link, for each group, step and kind of operation.",
    {step_label,
     {"hccl_op_name", text, "",
      "`<kind>-top1`, `-middle`, `-bottom1` to `-bottom3` by falling bandwidth, `-total`, or `Total Op "
      "Info`"},
     group_name,
     {"src_rank", real, "", "Global rank of the sender"},
     {"dst_rank", real, "", "Global rank of the receiver"},
     {"transport_type", text, "", "Transport; `LOCAL` for a rank's link to itself"},
     {"op_name", text, "", "The operation that the row picks; empty in totals"},
     {"transit_size", real, "MB", "Data moved"},
     {"transit_time", real, "ms", "Time taken"},
     {"bandwidth", real, "GB/s", "Their quotient; 0 where the time is 0"}}};

const Table operation_total{"OperationTotal",
                            "Sums over ranks and steps for each group and kind of operation.",
                            {group_name,
                             {"role", text, "", "The group's; NULL if undeclared"},
                             {"kind", text, "", "The operation's name up to `__`"},
                             {"ranks", integer, "", "Ranks that called it"},
                             {"calls", integer, "", "On all of them"},
                             {"elapsed_us", real, "us", "Likewise"},
                             {"transit_us", real, "us", "Likewise"},
                             {"size_bytes", real, "B", "Likewise, of the calls that state a size"}}};

const Table link_total{"LinkTotal",
                       "The matrix's totals, summed over steps.",
                       {group_name,
                        {"src_rank", integer, "", "Sender"},
                        {"dst_rank", integer, "", "Receiver"},
                        {"transport", text, "", "As in the matrix"},
                        {"size_bytes", real, "B", "Data moved"},
                        {"time_us", real, "us", "Time taken"}}};

const Table job_step{
    "JobStep",
    "The job's [steps](steps.md). Those of one capture follow each other without a gap, unless a server "
    "waits for requests.",
    {step_number,
     {"start_us", real, "us", "On the lowest rank's clock; NULL where profiles have only totals"},
     {"step_us", real, "us", "Until the last rank has ended it"},
     {"set_aside", text, "",
      "NULL, or [why the step counts nowhere else](steps.md#steps-that-are-set-aside)"},
     {"phase", text, "", "The `Phase` that most of it belongs to"},
     {"replica", integer, "", "Of [a server](serving.md); 0 in any other job"},
     {"requests", integer, "", "In a server's batch"},
     {"tokens", integer, "", "That the step reads; NULL if the engine does not state them"}}};

const Table phase{"Phase",
                  "The job's [phases](steps.md#phases). Their times add up to the capture.",
                  {{"name", text, "",
                    "`training`, `evaluation`, `prefill`, `decode`, `mixed`, `no_requests`, `start_up`, "
                    "`shutdown`, or `phase_1` and so on by falling time"},
                   {"steps", integer, "", "Steps that belong to it"},
                   {"time_us", real, "us", "All its time"},
                   {"calls", text, "", "In an MPI program, the calls that it makes"}}};

const Table served_step{
    "ServedStep",
    "What else is known of each step of [a server](serving.md). `v_served_step` joins it to `JobStep`.",
    {step_number,
     {"decoded_requests", integer, "", "Those of its requests that have had their prompt read"},
     {"in_graph", integer, "", "1 if it replayed a CUDA or HIP graph"},
     {"gap_us", real, "us", "Its first part, until the engine begins it; NULL after a time without requests"},
     {"held_us", real, "us", "How long its prefills hold running decodes up"},
     {"attention_us", real, "us", "In kernels of attention, on the quickest rank"},
     {"attention_pairs", integer, "", "Of a token with those in its context, if the engine states them"}}};

/// Those of a set of a server's steps.
static std::vector<Column> with_step_statistics(std::vector<Column> columns) {
  columns.insert(columns.end(), {{"steps", integer, "", "Less those that were set aside"},
                                 {"median_us", real, "us", "Of their times"},
                                 {"p90_us", real, "us", "Nine in ten take no longer"},
                                 {"p99_us", real, "us", "99 in 100 take no longer"},
                                 {"requests", real, "", "Mean in a step"},
                                 {"tokens", real, "", "Likewise"},
                                 {"tokens_per_s", real, "1/s", "Of one replica, while it runs such steps"},
                                 {"graph_share", real, "", "Of the steps, those that replayed a graph"}});
  return columns;
}

const Table serving_phase{"ServingPhase", "A server's steps, by phase.",
                          with_step_statistics({{"phase", text, "", "`decode`, `prefill` or `mixed`"}})};

const Table decode_batch{"DecodeBatch", "A server's decodes, by their number of requests.",
                         with_step_statistics({})};

const Table phase_budget{"PhaseBudget",
                         "The budget and the critical path of a mean step of each phase.",
                         {{"phase", text, "", "As in `Phase`"},
                          {"cause", text, "", "As in `StepBudget`"},
                          {"time_us", real, "us", "In the mean over ranks"},
                          {"path_us", real, "us", "On the critical path"}}};

const Table rank_step_time{
    "RankStepTime",
    "Where each of the job's steps went on each rank. `v_rank_step` adds the waiting.",
    {step_number,
     rank_id,
     {"step_us", real, "us", "The job's, to which the next three add up; NULL if one of them is"},
     {"compute_us", real, "us", "Computing"},
     {"communication_us", real, "us", "Communication that no computing hides"},
     {"idle_us", real, "us", "Neither"},
     {"copy_us", real, "us", "The part of `idle_us` with a copy running"},
     {"unrecorded_us", real, "us",
      "The part of `communication_us` after the rank's record ends, in which it waits for the others"},
     {"own_communication_us", real, "us",
      "Communication between the rank's own boundaries, where `RankWait` is measured"},
     {"own_compute_us", real, "us",
      "Computing between those, so that a rank that runs ahead has each step's work in that step"}}};

const Table rank_stage{
    "RankStage",
    "Who is whose peer. A rank whose stage cannot be told has no row.",
    {rank_id, {"stage", integer, "", "Of the pipeline, from 0; 0 for all in a job without one"}}};

const Table rank_role{"RankRole",
                      "The [roles](mpi.md#roles) of an MPI program's ranks. Empty if all make like calls.",
                      {rank_id, {"role", integer, "", "From 0, by the lowest rank that has it"}}};

const Table worker_time{"WorkerTime",
                        "The threads or workers of a CPU job. A rank's step row holds their means.",
                        {rank_id,
                         {"worker", text, "", "Its name"},
                         {"busy_us", real, "us", "Executing tasks; VTune's effective time"},
                         {"wait_us", real, "us", "Sleeping or waiting, off the CPU"},
                         {"overhead_us", real, "us", "In the runtime; VTune's spin and overhead time"},
                         {"total_us", real, "us", "The three together"},
                         {"tasks", integer, "", "Tasks that it ran"},
                         {"spin_us", real, "us", "The part of the overhead spent spinning"},
                         {"mpi_wait_us", real, "us", "The part of that in MPI"}}};

const Table function_time{"FunctionTime",
                          "Totals from ITAC's function profile and rocprofiler-compute's kernels.",
                          {rank_id,
                           {"function", text, "", "A function, a group of them such as `MPI`, or a kernel"},
                           {"calls", integer, "", "Their number"},
                           {"time_us", real, "us", "Their time"}}};

const Table host_hardware{"HostHardware",
                          "Each probed host, as its lowest rank found it.",
                          {{"host", text, "", "Its name"},
                           {"cpu_model", text, "", "On ARM, often only the kind of core"},
                           {"sockets", integer, "", "Populated ones"},
                           {"cores", integer, "", "In all sockets"},
                           {"threads", integer, "", "Likewise"},
                           {"memory_bytes", integer, "B", "Main memory"},
                           {"cpu_mhz", real, "MHz", "Frequency"},
                           {"mhz_source", text, "", "`user`, `dmidecode`, `cpufreq` or `cpuinfo`"},
                           {"total_mhz", real, "MHz", "Total compute: cores times frequency"}}};

const Table rank_memory{
    "RankMemory",
    "Each probed rank.",
    {rank_id,
     {"host", text, "", "As in `HostHardware`"},
     {"binding", text, "", "Its CPUs, as `0-3,8`"},
     {"peak_resident_bytes", integer, "B", "Of its process tree"},
     {"peak_virtual_bytes", integer, "B", "Likewise"},
     {"exit_status", integer, "", "128 and up for a signal; NULL if the probe saw no end"},
     {"wall_s", real, "s",
      "How long it ran; NULL unless the probe started it and saw it end, as are the rest"},
     {"cpu_s", real, "s", "On all cores, with the children that it waited for"},
     {"voluntary_switches", integer, "", "How often it gave up its core, as to sleep or to read"},
     {"involuntary_switches", integer, "", "How often its core was taken for something else"}}};

const Table memory_sample{"MemorySample",
                          "The probes' samples.",
                          {rank_id,
                           {"time_s", real, "s", "Since the probe began"},
                           {"resident_bytes", integer, "B", "Of the process tree"},
                           {"virtual_bytes", integer, "B", "Likewise"}}};

constexpr Column location{"location", text, "",
                          "The frame, range, operator or kernel; NULL if the capture names none"};
constexpr Column advice{"advice", text, "", "One thing to try; NULL if the trace suggests none"};

const Table step_budget{
    "StepBudget",
    "[The cause of every microsecond](budget.md). A rank's rows add up to the job's "
    "step. A cause that took no time has no row. A server's time of `no_requests` has no step.",
    {step_number,
     rank_id,
     {"cause", text, "", "Such as `compute`, `wait` or `data_loading`"},
     {"time_us", real, "us", "Its time"}}};

const Table critical_path{
    "CriticalPath",
    "[The chain of work that sets each step's length](graph.md#the-critical-path). A step's rows add up to "
    "it.",
    {step_number,
     rank_id,
     {"cause", text, "", "As in `StepBudget`, but never `wait`"},
     {"location", text, "", "Where this rank spends most of that cause; NULL if no one place has most"},
     {"time_us", real, "us", "Its time on the path"}}};

const Table bottleneck{
    "Bottleneck",
    "What all ranks pay in every step, by falling cost, from 3 % of the step.",
    {{"id", integer, "", "From 1"},
     {"cause", text, "",
      "An idle cause of `StepBudget`, `copy`, `pipeline_bubble`, `exposed_communication`, or a part of that: "
      "`small_messages`, `repeated_messages`, `late_prefetch`, `misaligned_sizes`, `rdma_retransmission`, "
      "`bandwidth_contention`"},
     location,
     {"cost_us", real, "us", "What it adds to each step once the findings are mended"},
     {"evidence", text, "", "One sentence"},
     advice}};

const Table hotspot{
    "Hotspot",
    "The 100 largest of each kind, over the ranks whose timelines were opened. Time in another of the same "
    "kind, nested within, is not counted.",
    {{"kind", text, "",
      "`kernel` (those that compute), `operator`, `frame` for the user's frames and ranges, or `layer` for "
      "the forward pass of a module"},
     {"name", text, "", "As the profile has it"},
     {"calls", integer, "",
      "On all those ranks, in all steps. `RunInfo.hotspot_rank_set` names them unless they are all"},
     {"time_us", real, "us", "Mean for each rank and step"},
     {"max_us", real, "us", "Mean for each step on the rank that spends most"},
     {"max_rank_id", integer, "", "That rank"}}};

const Table work_gain{
    "WorkGain",
    "[What is worth making faster](what-if.md#what-is-worth-making-faster), by falling gain.",
    {{"kind", text, "", "As in `Hotspot`"},
     {"name", text, "", "Likewise"},
     {"time_us", real, "us", "Mean for each rank and step"},
     {"gain_us", real, "us", "How much shorter a step is if it takes half as long on every rank"}}};

const Table step_part{
    "StepPart",
    "[The parts of a training step](training.md#the-parts-of-a-step). They add up to the rank's own step.",
    {step_number,
     rank_id,
     {"part", text, "", "`forward`, `backward`, `optimiser`, `data` or `other`"},
     {"time_us", real, "us", "Of the work that it launched, and of the waiting for that"}}};

const Table collective_bandwidth{
    "CollectiveBandwidth",
    "Bandwidth by group, kind and size, from transfer time alone. Operations of unknown size, or whose "
    "waiting is unknown, are left out.",
    {group_name,
     {"kind", text, "", "Such as `all_reduce` or `send`"},
     {"size_bytes", integer, "B",
      "Of the whole operation, as nccl-tests count it; the mean of sizes within 2 %"},
     {"calls", integer, "", "In all steps; a collective counts once"},
     {"transfer_us", real, "us", "Mean of one call"},
     {"algorithm_gb_per_s", real, "GB/s", "Size over time"},
     {"bus_gb_per_s", real, "GB/s", "That times nccl-tests' factor for the kind and the group's size"}}};

const Table finding{
    "Finding",
    "Why the job is slow, by falling cost. See [the diagnosis](diagnosis.md).",
    {{"id", integer, "", "From 1"},
     {"kind", text, "",
      "`slow_compute`, `host_delay`, `stall`, `slow_link`, `stage_imbalance` or `workload_imbalance`; in a "
      "server also `slow_replica`, `overloaded_replica` or `graph_miss`"},
     {"cost_us", real, "us", "What it adds to each step once the other findings are mended"},
     {"evidence", text, "", "One sentence, with hosts, devices and numbers"},
     {"cause", text, "", "As in `StepBudget`"},
     location,
     advice}};

const Table finding_step{"FindingStep",
                         "Each pause of a `stall`.",
                         {{"finding_id", integer, "", "As in `Finding`"},
                          rank_id,
                          step_number,
                          {"time_us", real, "us", "Its length"}}};

const Table finding_rank{"FindingRank",
                         "The ranks of each finding; `workload_imbalance` has none.",
                         {{"finding_id", integer, "", "As in `Finding`"}, rank_id}};

const Table finding_evidence{
    "FindingEvidence",
    "The numbers from which each finding's sentence is made.",
    {{"finding_id", integer, "", "As in `Finding`"},
     {"kind", text, "", "Likewise"},
     {"measure", text, "",
      "Such as `compute_us`, and `usual_compute_us` for the peers'; the unit ends the name"},
     {"value", real, "", "NULL for a name"},
     {"name", text, "", "What a measure is about, such as the transports of a `slow_link`"}}};

const Table rank_wait{
    "RankWait",
    "Waiting and its causes. Over the job, `caused_us` and `untraced_us` add up to `waited_us`. All three "
    "are NULL where no operation of the rank was matched.",
    {step_number,
     rank_id,
     {"waited_us", real, "us", "Time that this rank stood waiting for others"},
     {"caused_us", real, "us", "Waiting on all ranks that goes back to this rank's own work"},
     {"untraced_us", real, "us",
      "Waiting whose trail ends in an unmatched operation or unrecorded wait of this rank; no fault of its "
      "own"}}};

const Table clock_offset{
    "ClockOffset",
    "Each rank's clock against that of the lowest rank with operations; NULL if no chain of meetings joins "
    "them.",
    {rank_id,
     {"offset_us", real, "us", "This rank's clock minus the reference, at the reference's first operation"},
     {"error_us", real, "us", "Estimated standard error"},
     {"drift_ppm", real, "ppm", "How fast the offset grows; 0 if too little to tell"},
     {"at_us", real, "us", "The time of that first operation, on the reference's clock"}}};

const Table clock_jump{"ClockJump",
                       "The steps in which a rank's clock is off its line in `ClockOffset`, since it was set "
                       "during the capture.",
                       {step_number, rank_id, {"jump_us", real, "us", "How much further ahead it is"}}};

const Table step_efficiency{
    "StepEfficiency",
    "The POP efficiencies of each step. With u a rank's computing time, T the step and Ti the step replayed "
    "with free transfers:",
    {step_number,
     {"step_us", real, "us", "T: the job's step"},
     {"parallel_efficiency", real, "", "mean(u) / T"},
     {"load_balance", real, "", "mean(u) / max(u)"},
     {"communication_efficiency", real, "", "max(u) / T"},
     {"serialisation_efficiency", real, "", "max(u) / Ti"},
     {"transfer_efficiency", real, "", "Ti / T"},
     {"replay_error", real, "", "The unchanged replay's step over the measured one, less 1"}}};

const Table phase_efficiency{
    "PhaseEfficiency",
    "[The POP efficiencies](mpi.md#the-verdict) of each phase that was judged, and the time that each loses "
    "over all of it.",
    {{"phase", text, "", "As in `Phase`"},
     {"parallel_efficiency", real, "",
      "The share of the time that the mean rank computes: the product of the next three"},
     {"load_balance", real, "", "Mean computing over longest computing"},
     {"serialisation_efficiency", real, "", "Longest computing over the time with free transfers"},
     {"transfer_efficiency", real, "", "The time with free transfers over the real time"},
     {"imbalance_us", real, "us", "Lost to load balance"},
     {"serialisation_us", real, "us", "Lost to ranks that wait for each other in turn, or idle"},
     {"transfer_us", real, "us", "Lost to transfers"}}};

const Table mpi_call{
    "MpiCall",
    "Each MPI function that was called, over the whole capture.",
    {{"call", text, "", "Such as `MPI_Allreduce`"},
     {"region", text, "", "The program's own region in which it took longest; NULL if the trace has none"},
     {"ranks", integer, "", "Ranks that called it"},
     {"calls", integer, "", "On all of them"},
     {"size_bytes", integer, "B", "That they sent, as the tracer counts it"},
     {"waiting_us", real, "us", "The part of `mean_us` spent waiting for another rank"},
     {"min_us", real, "us", "Time in it on the rank that spends least"},
     {"mean_us", real, "us", "In the mean over all ranks"},
     {"max_us", real, "us", "On the rank that spends most"},
     {"max_rank_id", integer, "", "That rank"}}};

const Table mpi_call_site{"MpiCallSite",
                          "The same by the region that made the calls, where the trace has regions.",
                          {{"call", text, "", "As in `MpiCall`"},
                           {"region", text, "", "The innermost function or range around them"},
                           {"calls", integer, "", "As in `MpiCall`"},
                           {"size_bytes", integer, "B", "Likewise"},
                           {"min_us", real, "us", "Likewise"},
                           {"mean_us", real, "us", "Likewise"},
                           {"max_us", real, "us", "Likewise"},
                           {"max_rank_id", integer, "", "Likewise"}}};

const Table caveat{"Caveat",
                   "What the diagnosis could not judge.",
                   {{"code", text, "", "See [the diagnosis](diagnosis.md#what-it-cannot-judge)"},
                    {"detail", text, "", "One sentence"},
                    {"matters", integer, "", "0 if it changes nothing for this run, else 1"}}};

const Table excerpt{
    "Excerpt",
    "The step that shows a finding or a bottleneck best, for the first five of each. The report draws it as "
    "a timeline.",
    {{"id", integer, "", "From 1"},
     {"finding_id", integer, "", "As in `Finding`; NULL for a bottleneck"},
     {"bottleneck_id", integer, "", "As in `Bottleneck`; NULL for a finding"},
     step_number,
     {"start_us", real, "us", "On the clock of `ClockOffset`'s reference"},
     {"length_us", real, "us",
      "From the first of its ranks to begin the step to the last to end it; for a stall, to end the next"},
     {"last_step", integer, "", "That one, or `step`"}}};

const Table excerpt_rank{
    "ExcerptRank",
    "The ranks of each excerpt, in the order in which they are drawn.",
    {{"excerpt_id", integer, "", "As in `Excerpt`"},
     rank_id,
     {"role", text, "",
      "`culprit`; `typical` for a bottleneck; `peer`, which is sound; `waits` for the first; or `stage` of "
      "its pipeline"},
     {"shortest_us", real, "us", "Where not all spans were kept, the shortest that was"}}};

const Table excerpt_span{
    "ExcerptSpan",
    "What those ranks did in those steps. Excerpts of one step share its rows.",
    {step_number,
     rank_id,
     {"lane", text, "", "`budget`, `calls`, a thread or a device's stream"},
     {"kind", text, "",
      "In the budget a cause of `StepBudget`; otherwise such as `kernel`, `operator` or `frame`"},
     {"name", text, "", "Its first 200 bytes"},
     {"start_us", real, "us", "After the excerpt's start"},
     {"duration_us", real, "us", "Cut off at the excerpt's ends"},
     {"wait_us", real, "us", "Of a call: its first part, spent waiting; NULL if it was not matched"},
     {"late_rank_id", integer, "", "Of a call that held the rank up: the one that came last"}}};

const Table excerpt_path{"ExcerptPath",
                         "Those steps' rows of `CriticalPath` in order of time, with a row for each stay on "
                         "a rank. Past 2,000 in an excerpt, short ones are joined.",
                         {{"step", integer, "", "As in `Excerpt`"},
                          {"rank_id", integer, "", "It need not be one of the excerpt's"},
                          {"start_us", real, "us", "After the excerpt's start"},
                          {"duration_us", real, "us", "Cut off at the excerpt's ends"}}};

const Table wait_state{
    "WaitState",
    "Each rank's waiting in MPI, over all steps, by its [kind](mpi.md#calls-and-waiting) and its call.",
    {rank_id,
     {"kind", text, "", "`late_sender`, `late_receiver` or `collective`"},
     {"call", text, "", "The function in which the rank waited, such as `MPI_Waitall`"},
     {"waited_us", real, "us", "The sum"}}};

const Table rank_metric{"RankMetric",
                        "The counters that an OTF2 trace sampled, such as PAPI's, for each thread.",
                        {rank_id,
                         {"name", text, "", "The counter"},
                         {"unit", text, "", "As the trace states it"},
                         {"samples", integer, "", "Their number"},
                         {"least", real, "", "The lowest value"},
                         {"most", real, "", "The highest"},
                         {"last", real, "", "The last, which for a counter that accumulates is its total"}}};

Tables all_tables() {
  return {&run_info,
          &data_issue,
          &host_info,
          &rank_device_map,
          &earlier_cycle,
          &cluster_base_info,
          &group_mapping,
          &step_trace_time,
          &communication_time,
          &communication_bandwidth,
          &communication_matrix,
          &operation_total,
          &link_total,
          &job_step,
          &phase,
          &rank_step_time,
          &rank_stage,
          &rank_role,
          &worker_time,
          &function_time,
          &rank_metric,
          &host_hardware,
          &rank_memory,
          &memory_sample,
          &memory_peak,
          &operator_flops,
          &step_flops,
          &step_budget,
          &phase_budget,
          &served_step,
          &serving_phase,
          &decode_batch,
          &critical_path,
          &bottleneck,
          &hotspot,
          &work_gain,
          &step_part,
          &collective_bandwidth,
          &finding,
          &finding_step,
          &finding_rank,
          &finding_evidence,
          &rank_wait,
          &wait_state,
          &clock_offset,
          &clock_jump,
          &step_efficiency,
          &phase_efficiency,
          &mpi_call,
          &mpi_call_site,
          &caveat,
          &excerpt,
          &excerpt_rank,
          &excerpt_span,
          &excerpt_path,
          &hang,
          &hang_rank,
          &hang_wait,
          &late_enqueue};
}

}  // namespace rankfold::schema
