#include "model/mode_columns.hpp"
#include "model/mode_schema.hpp"

namespace rankfold::schema {

const Table masking{
    "ComputationalOperatorMaskingLinearity",
    "`computational_op_masking`: the communication of each set of groups that no computing hides.",
    {integer_column("stepId", "NULL where one window covers the capture"),
     text_column("parallelType", "The groups' roles, joined by `+`"),
     whole_ns_column("stepStartTime", "On the rank's clock"), whole_ns_column("stepEndTime", "Likewise"),
     whole_ns_column("totalCommunicationOperatorTime", "Time in which any of their operations runs"),
     real_column("timeRatioOfStepCommunicationOperator", "That over the step"),
     whole_ns_column("totalTimeWithoutCommunicationBlackout", "The part of it in which no kernel runs"),
     real_column("ratioOfUnmaskedCommunication", "That over the step, to 5 decimals"),
     rank_column("rankId")}};

const Table communication_bottleneck{
    "CommunicationBottleneck",
    "`communication_bottleneck`: who came last to one rank's longest operations, and why.",
    {text_column("startTime(us)", "On the rank of `--rank_id`, exact"),
     text_column("endTime(us)", "Likewise"), us_column("duration(us)", "Likewise"),
     text_column("communicationOp", "The operation"),
     integer_column("slowRankId", "The member that came last"),
     integer_column("fastRankId", "The one that waited longest"),
     text_column("reason", "`[Completed]`, `[Device-bound]`, `[Host-bound]` or `[Failed]`, and a sentence"),
     text_column("longerOp",
                 "The kernel, or if host-bound the operator, that the slow rank lost most time in; NULL if "
                 "none took longer"),
     us_column("longerBy(us)", "How much"), text_column("laterOp", "The one that it began latest"),
     us_column("laterBy(us)", "How much"),
     text_column("longerCall", "If host-bound, the same among the runtime's calls"),
     us_column("longerCallBy(us)", "How much"), text_column("laterCall", "The call that it began latest"),
     us_column("laterCallBy(us)", "How much")}};

const Table module_statistic{
    "ModuleStatistic",
    "`module_statistic`: the operators and kernels of each layer of the model, by first start.",
    {text_column("parentModule", "The modules around it, joined by `/`"),
     text_column(
         "module",
         "With `[Backward]` before it for its gradients, and `_0`, `_1` after it where its calls differ"),
     text_column("opName", "The operator; NULL for kernels that none launched"),
     text_column("kernelList", "Its kernels, by start"),
     ns_column("totalKernelDuration(ns)", "Their sum over all calls"),
     ns_column("avgKernelDuration(ns)", "For each call"), integer_column("opCount", "Calls"),
     rank_column("rankID")}};

const Table operator_mfu{
    "OperatorMFU",
    "`operator_mfu`: each kernel of an operator or a range whose FLOPs are known.",
    {rank_column("rank_id"), text_column("op_name", "The operator that launched it"),
     text_column("kernel_name", "The kernel"), whole_ns_column("kernel_start(ns)", "On the rank's clock"),
     whole_ns_column("kernel_end(ns)", "Likewise"), ns_column("kernel_duration(ns)", "Its length"),
     real_column("mfu", "`actual_tflops` over `chip_peak_tflops`, to 4 decimals"),
     real_column("actual_tflops", "`flops` over its length. Only a call's longest kernel has it"),
     real_column("chip_peak_tflops", "For the type of that kernel's first input"),
     real_column("flops", "Of the whole call"),
     text_column("flops_op_name", "The range's name, or the operator whose shapes gave them"),
     text_column("input_shapes", "As the profiler wrote them"), text_column("output_shapes", "Likewise"),
     real_column("range_mfu", "As `mfu`, over the summed time of all the call's kernels")}};

const Table module_mfu{
    "ModuleMFU",
    "`operator_mfu`: the rows of `ModuleStatistic`, with their distance from the peak. Backward rows are "
    "left out unless they have one.",
    {rank_column("rank_id"), text_column("parent_module", "As in `ModuleStatistic`"),
     text_column("module", "Likewise"), text_column("op_name", "Likewise"),
     text_column("kernel_list", "Likewise"), ns_column("total_kernel_duration(ns)", "Likewise"),
     ns_column("avg_kernel_duration(ns)", "Likewise"), integer_column("op_count", "Likewise"),
     text_column("avg_mfu", "`24.61%,4.04%`: the mean `mfu` of each kernel of the list that has one")}};

const Table calibration{
    "CompareProfileReport",
    "`calibrate_npu_gpu`: each module's operators beside those of the baseline. NPU is the input, and GPU "
    "the baseline.",
    {text_column("(GPU) Parent Module", "As in `ModuleStatistic`"),
     text_column("(GPU) Module", "Likewise, without a suffix"),
     text_column("(NPU) Parent Module", "As in `ModuleStatistic`"),
     text_column("(NPU) Module", "Likewise"),
     text_column("Match Type",
                 "`rule` for equal paths, `fuzzy` for similar ones, NULL for a module of one side"),
     text_column("(NPU) Op Name", "By falling time within the module"),
     integer_column("(NPU) Op Count", "Its calls"),
     text_column("(NPU) Kernel List", "The kernels of those calls"),
     us_column("(NPU) Total Kernel Duration(us)", "Their sum"),
     percent_column("(NPU) Total Kernel Duration(%)", "Of all that side's modules"),
     us_column("(NPU) Avg Kernel Duration(us)", "For each call"),
     text_column("(GPU) Op Name", "Likewise"),
     integer_column("(GPU) Op Count", "Its calls"),
     text_column("(GPU) Kernel List", "The kernels of those calls"),
     us_column("(GPU) Total Kernel Duration(us)", "Their sum"),
     percent_column("(GPU) Total Kernel Duration(%)", "Of all that side's modules"),
     us_column("(GPU) Avg Kernel Duration(us)", "For each call"),
     real_column("(NPU/GPU) Module Time Ratio", "Of the whole module, in each of its rows"),
     us_column("(NPU-GPU,us) Module Time Diff", "Likewise"),
     rank_column("rankId")}};

const Table calibration_side{
    "CalibrationSide",
    "`calibrate_npu_gpu` with `--dump_intermediate_results`: each side before matching.",
    {rank_column("rankId"), text_column("side", "`NPU` or `GPU`"),
     text_column("parentModule", "As in `ModuleStatistic`"), text_column("module", "Likewise"),
     text_column("opName", "Likewise"), text_column("kernelList", "Likewise"),
     ns_column("totalKernelDuration(ns)", "Likewise"), integer_column("opCount", "Likewise")}};

const Table api_statistic{
    "ApiStatistic",
    "`export_summary`: each runtime call on each rank, by falling total.",
    {rank_column("rankId"), text_column("API Name", "The call"),
     whole_ns_column("Total Time(ns)", "Sum of the calls' own times"), integer_column("Count", "Calls"),
     ns_column("Avg Time(ns)", "Mean"), whole_ns_column("Min Time(ns)", "Least"),
     whole_ns_column("Max Time(ns)", "Greatest")}};

const Table kernel_details{"KernelDetails",
                           "`export_summary`: each kernel and communication, by start.",
                           {rank_column("rankId"),
                            integer_column("kernel", "Its number on the rank, from 0"),
                            text_column("op_name", "Its name"),
                            integer_column("block_dim", "Blocks that it ran in"),
                            integer_column("mix_block_dim", "Those on the other kind of core"),
                            text_column("op_type", "Its kind"),
                            text_column("task_type", "The engine that ran it, or `COMMUNICATION`"),
                            text_column("input_formats", "As the profiler wrote them"),
                            text_column("input_shapes", "Likewise"),
                            text_column("input_data_types", "Likewise"),
                            text_column("output_shapes", "Likewise"),
                            text_column("output_formats", "Likewise"),
                            text_column("output_data_types", "Likewise"),
                            text_column("op_state", "Likewise"),
                            text_column("task_start_time", "In microseconds, exact"),
                            us_column("task_duration", "Its length"),
                            integer_column("device_id", "The device"),
                            integer_column("model_id", "As the profiler wrote it"),
                            integer_column("stream_id", "Likewise; in a trace, streams are numbered from 0"),
                            integer_column("context_id", "As the profiler wrote it"),
                            integer_column("task_id", "Likewise"),
                            us_column("task_wait_time", "Since the end of the row before, at least 0")}};

const Table kernel_counters{
    "KernelCounters",
    "`export_summary`: the hardware counters of those kernels.",
    {rank_column("rankId"), integer_column("kernel", "As in `KernelDetails`"),
     text_column("name", "The counter"), real_column("value", "In microseconds if its name has `time`")}};

const Table marked_operations{
    "MstxCommunicationOp",
    "`mstx2commop`: the operations that were made of marks.",
    {rank_column("rankId"), text_column("opName", "Such as `HcclAllreduce__865_0_1`"),
     text_column("opType", "The mark's `opName`"), text_column("groupName", "The framework's id"),
     whole_ns_column("startNs", "On the device"), whole_ns_column("endNs", "Likewise"),
     integer_column("connectionId", "The mark's"), text_column("dataType", "Of its elements, such as `FP32`"),
     integer_column("count", "Elements")}};

const Table p2p_pairing{
    "P2pPairing",
    "`p2p_pairing` and `pp_chart`: each send and receive.",
    {rank_column("rankId"), text_column("opName", "The operation"), text_column("groupName", "Its group"),
     whole_ns_column("startNs", "On the rank's clock"), whole_ns_column("endNs", "Likewise"),
     text_column("opConnectionId",
                 "The same at both ends: the group's 3 digits, the sender's and the receiver's numbers in "
                 "the group, a count from 0, and any tag"),
     integer_column("peerRankId", "The other end's global rank, if the profiles list the group's members")}};

const Table pipeline_tasks{
    "StepTaskInfo",
    "`pp_chart`: the forward and backward passes of a pipeline.",
    {rank_column("rankId"), integer_column("step", "NULL outside the steps"),
     text_column("name", "`FP` or `BP`; under DualPipeV, the microbatches"),
     whole_ns_column("startNs", "On the device; in a job without devices, on the host"),
     whole_ns_column("endNs", "Likewise"),
     integer_column("type", "0 forward and 1 backward; under DualPipeV, the phase from 0 to 6")}};

}  // namespace rankfold::schema
