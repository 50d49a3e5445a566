"""Small profiles, written without the program under test, whose merged values can be worked out by hand."""
import contextlib
import json
import sqlite3

GROUP_ID = "group_name_0"
GROUP = "5862276093215481612"
TIME, BANDWIDTH, MATRIX, STEPS = ("ClusterCommunicationTime", "ClusterCommunicationBandwidth",
                                  "ClusterCommunicationMatrix", "ClusterStepTraceTime")
STEP_HEADER = ("Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,Stage,Bubble,"
               "Communication(Not Overlapped and Exclude Receive),Preparing")
COLUMNS = {
    "CommAnalyzerTime": "hccl_op_name TEXT, group_name TEXT, start_timestamp NUMERIC, elapse_time NUMERIC, "
    "transit_time NUMERIC, wait_time NUMERIC, synchronization_time NUMERIC, idle_time NUMERIC, step TEXT",
    "CommAnalyzerBandwidth": "hccl_op_name TEXT, group_name TEXT, transport_type TEXT, transit_size NUMERIC, "
    "transit_time NUMERIC, bandwidth NUMERIC, large_packet_ratio NUMERIC, package_size NUMERIC, count NUMERIC, "
    "total_duration NUMERIC, step TEXT",
    "CommAnalyzerMatrix": "hccl_op_name TEXT, group_name TEXT, src_rank TEXT, dst_rank TEXT, transport_type TEXT, "
    "transit_size NUMERIC, transit_time NUMERIC, bandwidth NUMERIC, step TEXT, op_name TEXT",
    "StepTraceTime": "step TEXT, computing NUMERIC, communication_not_overlapped NUMERIC, overlapped NUMERIC, "
    "communication NUMERIC, free NUMERIC, stage NUMERIC, bubble NUMERIC, "
    "communication_not_overlapped_and_exclude_receive NUMERIC, preparing NUMERIC",
    "HOST_INFO": "hostUid, hostName TEXT",
    "RANK_DEVICE_MAP": "rankId INTEGER, deviceId INTEGER",
    "META_DATA": "name TEXT, value TEXT",
    "STRING_IDS": "id INTEGER PRIMARY KEY, value TEXT",
    "TASK": "startNs INTEGER, endNs INTEGER, deviceId INTEGER, globalTaskId INTEGER",
    "COMPUTE_TASK_INFO": "globalTaskId INTEGER PRIMARY KEY",
    "COMMUNICATION_OP": "opName INTEGER, startNs INTEGER, endNs INTEGER, groupName INTEGER",
    "STEP_TIME": "id INTEGER, startNs INTEGER, endNs INTEGER",
}


def write_database(path, tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA synchronous=OFF")
        for name, rows in tables.items():
            database.execute(f"CREATE TABLE {name} ({COLUMNS[name]})")
            for row in rows:
                database.execute(f"INSERT INTO {name} VALUES ({','.join('?' * len(row))})", row)
        database.commit()
    return path


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


class Capture:
    """One rank of a ring: two all-reduces, the first in two package sizes. Edit its fields, then write it."""

    def __init__(self, parent, rank, world=3, stamp="20250101120000000"):
        self.rank = rank
        self.folder = parent / f"w{rank}_{stamp}_ascend_pt"
        first, second = "hcom_allReduce__612_0_1", "hcom_allReduce__612_1_1"
        self.times = [[first, GROUP, 1000, 10 + rank, 3, 1, 0.5, 6 + rank, "step1"],
                      [second, GROUP, 20000, 4, 1, 3, 1.5, 0, "step1"]]
        self.bandwidths = [[first, GROUP, "HCCS", 30, 3, 10, 1, 4, 5, 2, "step1"],
                           [first, GROUP, "HCCS", 30, 3, 10, 1, 10, 1, 1, "step1"],
                           [second, GROUP, "HCCS", 20, 1, 20, 0, 4, 5, 1, "step1"]]
        self.links = [["allreduce-total", GROUP, rank, rank, "LOCAL", 50, 0.5, 100, "step1", ""],
                      ["allreduce-total", GROUP, rank, (rank + 1) % world, "HCCS", 50, 4, 12.5, "step1", ""]]
        self.steps = [["1", 100.5 + rank, 20, 5, 25, 30, 150, 0, 20, 7]]
        self.hosts = [[str(70 + rank // 2), f"node{rank // 2}"]]
        self.metadata = {
            "distributed_args": {"data_parallel_size": world, "rank": rank, "world_size": world},
            "parallel_group_info": {GROUP_ID: {"group_name": "default_group", "global_ranks": list(range(world))}}}

    output = property(lambda self: self.folder / "ASCEND_PROFILER_OUTPUT")
    analysis = property(lambda self: self.output / "analysis.db")
    profiler = property(lambda self: self.output / f"ascend_pytorch_profiler_{self.rank}.db")

    def write(self):
        self.write_identity()
        write_database(self.analysis, {"StepTraceTime": self.steps, "CommAnalyzerMatrix": self.links,
                                       "CommAnalyzerTime": self.times, "CommAnalyzerBandwidth": self.bandwidths})
        write_database(self.profiler, {"HOST_INFO": self.hosts, "RANK_DEVICE_MAP": [[self.rank, self.rank % 2]],
                                       "META_DATA": [[key, json.dumps(value)] for key, value in self.metadata.items()]})
        return self

    def write_identity(self):
        write_json(self.folder / f"profiler_info_{self.rank}.json", {"rank_id": self.rank})
        write_json(self.folder / "profiler_metadata.json", self.metadata)

    def operations_json(self):
        keys = ["Start Timestamp(us)", "Elapse Time(ms)", "Transit Time(ms)", "Wait Time(ms)",
                "Synchronization Time(ms)", "Idle Time(ms)"]
        sums = ["Transit Size(MB)", "Transit Time(ms)", "Bandwidth(GB/s)", "Large Packet Ratio"]
        unused = {"RDMA": {**dict.fromkeys(sums, 0), "Size Distribution": {}}}
        entries = {f"{row[0]}@{row[1]}": {"Communication Time Info": dict(zip(keys, row[2:8])),
                                          "Communication Bandwidth Info": dict(unused)} for row in self.times}
        for row in self.bandwidths:
            transports = entries[f"{row[0]}@{row[1]}"]["Communication Bandwidth Info"]
            details = transports.setdefault(row[2], {**dict(zip(sums, row[3:7])), "Size Distribution": {}})
            details["Size Distribution"][str(row[7])] = row[8:10]
        return {**entries, "Total Op Info": next(iter(entries.values()))}

    def links_json(self):
        entries = {}
        for row in self.links:
            keys = ["Transport Type", "Transit Size(MB)", "Transit Time(ms)", "Bandwidth(GB/s)"]
            entries.setdefault(f"{row[0]}@{row[1]}", {})[f"{row[2]}-{row[3]}"] = dict(zip(keys, row[4:8]))
        return entries

    def write_text(self):
        self.write_identity()
        write_json(self.output / "communication.json", {"step1": {"p2p": {}, "collective": self.operations_json()}})
        write_json(self.output / "communication_matrix.json", {"step1": {"p2p": {}, "collective": self.links_json()}})
        lines = [STEP_HEADER, *(",".join(map(str, row)) for row in self.steps)]
        (self.output / "step_trace_time.csv").write_text("\n".join(lines) + "\n")
        return self


def write_all(captures):
    return [capture.write() for capture in captures]
