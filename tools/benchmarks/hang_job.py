"""A real PyTorch job over Gloo that hangs as told, and leaves its flight recorder's dumps.

usage: hang_job.py OUT FAULT CULPRIT [RANKS] [json] [timeout]
With `timeout` a rank dumps when its call fails, and otherwise while it is still waiting.
"""

import datetime
import multiprocessing
import os
import pathlib
import sys
import threading
import time

os.environ["TORCH_FR_BUFFER_SIZE"] = "200"
import torch  # type: ignore[import]  # noqa: E402
import torch.distributed as dist  # type: ignore[import]  # noqa: E402

ROUNDS = 30
WAIT_S = 2


def train(rank: int, size: int, fault: str, arm_dump: threading.Event) -> None:
    pairs = [dist.new_group([first, first + 1], group_desc="tensor") for first in range(0, size, 2)]
    halves = [dist.new_group(list(range(first, size, 2)), group_desc="data") for first in range(2)]
    values = torch.ones(256)
    for number in range(10**9 if fault == "running" else ROUNDS):
        strikes = fault if number == ROUNDS - 5 else ""
        if number == ROUNDS - 5:
            arm_dump.set()
        if fault == "late":
            time.sleep(0.02)
        if strikes == "extra":
            dist.broadcast(values, rank)
        if strikes == "early":
            dist.all_reduce(values)
        dist.all_reduce(values, group=pairs[rank // 2])
        if strikes in ("sleep", "frozen"):
            time.sleep(2 * WAIT_S)
            return
        if strikes == "kind":
            dist.barrier(group=halves[rank % 2])
        dist.all_reduce(values, group=halves[rank % 2])
        dist.all_reduce(values)


def one_rank(rank: int, size: int, folder: pathlib.Path, fault: str, culprit: int, options: list[str]) -> None:
    timeout = datetime.timedelta(seconds=WAIT_S if "timeout" in options else 60)
    dist.distributed_c10d.default_pg_timeout = timeout
    dist.init_process_group("gloo", f"file://{folder}.store", timeout, size, rank)
    own_fault = fault if rank == culprit or fault == "running" else "healthy"
    arm_dump = threading.Event()

    def work() -> None:
        try:
            train(rank, size, own_fault, arm_dump)
        except RuntimeError:
            pass

    threading.Thread(target=work, daemon=True).start()
    arm_dump.wait()
    time.sleep(0.3 * rank if fault == "running" else WAIT_S + 0.5)
    if own_fault != "frozen":
        recorder = torch._C._distributed_c10d
        dump = recorder._dump_fr_trace_json() if "json" in options else recorder._dump_fr_trace()
        (folder / f"trace_{rank}").write_bytes(dump)
    time.sleep(0.3 * (size - rank) if fault == "running" else 0.5)
    os._exit(0)


def main() -> None:
    folder, fault, culprit = pathlib.Path(sys.argv[1]).resolve(), sys.argv[2], int(sys.argv[3])
    size = int(sys.argv[4]) if len(sys.argv) > 4 else 4
    folder.mkdir(parents=True)
    pathlib.Path(f"{folder}.store").unlink(missing_ok=True)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [
        multiprocessing.get_context("fork").Process(target=one_rank, args=(rank, size, folder, fault, culprit, sys.argv[5:]))
        for rank in range(size)
    ]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()


if __name__ == "__main__":
    main()
