"""Compares every table with msprof-analyze's, on simulated jobs."""
import math
import pathlib
import shutil
import sqlite3
from typing import Any

from measure import Bench
from merging import RESULT

Row = dict[str, Any]


def rows_of(path: pathlib.Path, table: str, columns: list[str], is_reduced_here: bool) -> list[Row]:
    """Without the cells in which the two differ on purpose; docs/msprof-analyze.md lists them."""
    rows = [dict(zip(columns, row)) for row in
            sqlite3.connect(path).execute(f"SELECT {','.join(f'[{name}]' for name in columns)} FROM {table}")]
    for row in rows:
        if table == "ClusterCommunicationTime" and row["hccl_op_name"] != "Total Op Info":
            del row["wait_time_ratio"], row["synchronization_time_ratio"]
        elif table == "ClusterCommunicationMatrix":
            row["op_name"] = row["op_name"] or ""
        elif table == "ClusterStepTraceTime":
            row["index"] = str(sorted(row["index"].strip("()").split(",")))
            row.update({name: row[name] or 0 for name in ("dp_index", "pp_index", "tp_index")})
    if table == "ClusterCommunicationMatrix" and is_reduced_here:
        # The order is reversed there, so only the two ends and the totals have a counterpart.
        rows = [row for row in rows if row["hccl_op_name"].endswith(("top1", "bottom1", "total", "Info"))]
        if path.name == "peer.db":
            for row in rows:
                kind, _, end = row["hccl_op_name"].rpartition("-")
                if end in ("top1", "bottom1"):
                    row["hccl_op_name"] = f"{kind}-{'top1' if end == 'bottom1' else 'bottom1'}"
        for row in rows:  # Operations whose rounded bandwidths tie may be picked in any order.
            if row.pop("op_name"):
                del row["transit_size"], row["transit_time"]
                row["bandwidth"] = float(row["bandwidth"])
    whole = ("rank_id", "rankId", "src_rank", "dst_rank", "package_size")
    return sorted(rows, key=lambda row: [str(cell) if isinstance(cell, str) else f"{float(cell or 0):020.6f}"
                                         for name, cell in row.items() if isinstance(cell, str) or name in whole])


def is_same(want: Any, got: Any) -> bool:
    if isinstance(want, (int, float)) and isinstance(got, (int, float)):
        return math.isclose(want, got, rel_tol=1e-15 if want > 1e14 else 1e-9, abs_tol=1.01e-4)
    return bool(want == got)


def agreement(bench: Bench) -> None:
    """Agreement with msprof-analyze on 64 ranks, in three layouts (needs --peer)"""
    for profiler in ("pytorch", "mindspore", "msprof") if bench.peer else ():
        job = bench.simulate(f"agreement-{profiler}", "--tp", 4, "--pp", 4, "--dp", 4, "--profiler", profiler)
        bench.once(bench.peer_merge(job))
        peer = pathlib.Path(shutil.copy(bench.output / RESULT, bench.work / "peer.db"))
        bench.once(bench.merge(job, "-m", "all"))
        database, compared, differing = sqlite3.connect(peer), 0, 0
        for (table,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            want, got = (rows_of(path, table, columns, profiler != "pytorch") for path in (peer, bench.output / RESULT))
            compared += len(want)
            differing += abs(len(want) - len(got))
            differing += sum(not all(map(is_same, a.values(), b.values())) for a, b in zip(want, got))
        bench.judge(f"{profiler}: rows that differ, of {compared}", differing if compared else math.inf, most=0)
