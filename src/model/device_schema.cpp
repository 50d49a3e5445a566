#include "model/schema.hpp"

namespace rankfold::schema {

const Table memory_peak{
    "MemoryPeak",
    "The most [memory](memory-and-flops.md#memory) that each device's allocator had handed out in each step.",
    {{"rank_id", ColumnType::integer, "", "Global rank"},
     {"device", ColumnType::integer, "", "NULL for the host's own memory"},
     {"step", ColumnType::integer, "", "NULL outside the steps, or where there are none"},
     {"peak_bytes", ColumnType::integer, "B", "The allocator's own total"},
     {"reserved_bytes", ColumnType::integer, "B", "The most that it held in that step, its cache included"},
     {"capacity_bytes", ColumnType::integer, "B", "The device's size"},
     {"location", ColumnType::text, "", "The operator that made the peak, and the code that called it"}}};

const Table operator_flops{
    "OperatorFlops",
    "The [speed](memory-and-flops.md#distance-from-the-peak) of each matrix product, convolution and "
    "attention, by shape.",
    {{"rank_id", ColumnType::integer, "", "Global rank"},
     {"operator", ColumnType::text, "", "Such as `aten::addmm`"},
     {"shapes", ColumnType::text, "", "Of its inputs, as the profiler wrote them"},
     {"data_type", ColumnType::text, "", "Of its first input"},
     {"calls", ColumnType::integer, "", "Those whose kernels were recorded"},
     {"flops", ColumnType::real, "",
      "Floating-point operations in all those calls. NULL if the profile does not tell"},
     {"time_us", ColumnType::real, "us", "Of their kernels; in a job without devices, of the calls"},
     {"tflops", ColumnType::real, "TFLOP/s", "`flops` over `time_us`"},
     {"peak_tflops", ColumnType::real, "TFLOP/s", "The device's peak for that type"},
     {"peak_share", ColumnType::real, "", "`tflops` over `peak_tflops`"}}};

const Table step_flops{
    "StepFlops",
    "The same operators, summed over each step.",
    {{"rank_id", ColumnType::integer, "", "Global rank"},
     {"step", ColumnType::integer, "", "NULL where one window covers the whole capture"},
     {"flops", ColumnType::real, "",
      "Floating-point operations. NULL if those of over 5 % of `time_us` are unknown"},
     {"time_us", ColumnType::real, "us", "Spent in those operators"},
     {"step_us", ColumnType::real, "us", "The step's length on this rank"},
     {"tflops", ColumnType::real, "TFLOP/s", "`flops` over `step_us`"},
     {"peak_share", ColumnType::real, "",
      "The time that they would take at the peak of the rank's devices, over `step_us`. NULL if over 5 % of "
      "`flops` have no known peak"}}};

}  // namespace rankfold::schema
