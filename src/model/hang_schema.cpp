#include "model/schema.hpp"

namespace rankfold::schema {

const Table hang{"Hang",
                 "Why the job [stopped](hangs.md), from its dumps. No row if it was still making progress.",
                 {{"id", ColumnType::integer, "", "From 1, by falling number of waiting ranks"},
                  {"cause", ColumnType::text, "",
                   "`never_arrived`, `no_dump`, `never_finished`, `mismatch` or `deadlock`"},
                  {"group_name", ColumnType::text, "",
                   "PyTorch's name for the group; the first culprit's, if they are in several"},
                  {"sequence", ColumnType::integer, "", "The operation's number within the group"},
                  {"operation", ColumnType::text, "", "Such as `all_reduce`"},
                  {"location", ColumnType::text, "",
                   "The line of the culprit's last call, or of its wrong one; NULL without frames"},
                  {"evidence", ColumnType::text, "", "What the dumps show"},
                  {"advice", ColumnType::text, "", "What to try"},
                  {"doubt", ColumnType::text, "",
                   "Why the culprits may be too many or too few; NULL if nothing suggests so"}}};

const Table hang_rank{
    "HangRank",
    "The ranks that caused a hang, and those that wait for them.",
    {{"hang_id", ColumnType::integer, "",
      "`Hang.id`. A rank that waits for several culprits is listed under the nearest"},
     {"rank_id", ColumnType::integer, "", "Global rank"},
     {"role", ColumnType::text, "", "`culprit` or `waiting`"},
     {"waits_for", ColumnType::integer, "", "The next rank on the way to a culprit"},
     {"operation", ColumnType::text, "", "Its oldest unfinished call, or else its last"},
     {"location", ColumnType::text, "", "The line of that call"},
     {"group_name", ColumnType::text, "", "That call's group"},
     {"group_role", ColumnType::text, "", "The group's description, such as `TENSOR_MODEL_PARALLEL_GROUP`"},
     {"sequence", ColumnType::integer, "", "That call's number"}}};

const Table hang_wait{
    "HangWait",
    "Each call in which ranks of a hung job stand, with the members whose dumps show that they have not "
    "come.",
    {{"rank_set", ColumnType::text, "", "The ranks in the call, such as `2-5,8`"},
     {"awaited_rank_set", ColumnType::text, "", "Those that they wait for, whether culprits or not"}}};

const Table late_enqueue{
    "LateEnqueue",
    "In dumps of a job that was not hung: the ranks that habitually enqueue collectives late.",
    {{"rank_id", ColumnType::integer, "", "Global rank"},
     {"calls", ColumnType::integer, "", "Its collectives that could be compared with the other members'"},
     {"late_calls", ColumnType::integer, "", "Those that it enqueued at least 1 ms after the median member"},
     {"late_us", ColumnType::real, "us", "Their mean lateness, by the hosts' own clocks"}}};

}  // namespace rankfold::schema
