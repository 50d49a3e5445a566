"""usage: gloo_job.py JOBS.json

Runs real PyTorch jobs over Gloo on this host, one after another, and profiles each into its folder.
Sleeping stands in for computing, so that more ranks than cores do not disturb each other.
"""
import contextlib
import datetime
import gc
import io
import json
import multiprocessing
import pathlib
import sys
import time
from collections.abc import Callable
from typing import Any

import torch  # type: ignore[import]
import torch.distributed as dist  # type: ignore[import]

WIDTH = 64
WARM_UP_STEPS = 2


class Rank:
    """One process of a job. A fault adds time to one named part of a step, on some ranks in some steps."""

    def __init__(self, job: dict[str, Any], rank: int) -> None:
        self.job, self.rank, self.step = job, rank, 0
        self.functions = [self.operator(name, time_ms) for name, time_ms in job["operators"].items()]
        self.model = torch.nn.Linear(WIDTH, WIDTH)
        if not job["microbatches"]:
            self.model = torch.nn.parallel.DistributedDataParallel(self.model)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.001)
        self.batches = iter(torch.utils.data.DataLoader(self, batch_size=None))

    def extra_ms(self, part: str) -> float:
        fault = self.job["fault"]
        return float(fault["ms"]) if fault and fault["part"] == part and [self.rank, self.step] in fault["when"] else 0

    def named(self, name: str) -> Any:
        """A capture without frames needs ranges to name the user's code."""
        return contextlib.nullcontext() if self.job["has_frames"] else torch.profiler.record_function(name)

    def operator(self, name: str, time_ms: float) -> Any:
        def work(_: Any, tensor: Any) -> Any:
            time.sleep((time_ms + self.extra_ms(name) / 2) / 1e3 / max(1, self.job["microbatches"]))
            return tensor.clone()

        return type(name, (torch.autograd.Function,), {"forward": staticmethod(work), "backward": staticmethod(work)})

    def __len__(self) -> int:
        return 1000

    def __getitem__(self, _: int) -> Any:
        return self.read_sample()

    def read_sample(self) -> Any:
        with self.named("read_sample"):
            time.sleep(self.extra_ms("read_sample") / 1e3)
            return torch.ones(8, WIDTH)

    def report_metrics(self) -> None:
        with self.named("report_metrics"):
            time.sleep(self.extra_ms("report_metrics") / 1e3)

    def update_plan(self) -> None:
        with self.named("update_plan"):
            time.sleep(self.extra_ms("update_plan") / 1e3)

    def save_checkpoint(self) -> None:
        with self.named("save_checkpoint"):
            torch.save(self.model.state_dict(), io.BytesIO())
            time.sleep(self.extra_ms("save_checkpoint") / 1e3)

    def tidy_up(self) -> None:
        gc.collect()

    def forward(self, tensor: Any) -> Any:
        tensor = self.model(tensor)
        for function in self.functions:
            tensor = function.apply(tensor)
        return tensor

    def pipeline(self, batch: Any) -> None:
        """GPipe: all microbatches forward, then all backward."""
        is_first, is_last = self.rank == 0, self.rank == self.job["ranks"] - 1
        passes = []
        for _ in range(self.job["microbatches"]):
            received = batch.clone()
            if not is_first:
                dist.recv(received, self.rank - 1)
            passes.append((received.requires_grad_(), self.forward(received)))
            if not is_last:
                dist.send(passes[-1][1].detach(), self.rank + 1)
        for received, result in passes:
            gradient = torch.ones(8, WIDTH)
            if not is_last:
                dist.recv(gradient, self.rank + 1)
            result.backward(gradient)
            if not is_first:
                dist.send(received.grad, self.rank - 1)

    def train(self) -> None:
        self.update_plan()
        batch = next(self.batches)
        if self.job["microbatches"]:
            self.pipeline(batch)
        else:
            self.forward(batch).sum().backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.report_metrics()
        occasional: list[Callable[[], None]] = [self.save_checkpoint, self.tidy_up]
        for part in occasional:
            if self.extra_ms(part.__name__):
                part()


def run_rank(job: dict[str, Any], rank: int, times: Any) -> None:
    folder = pathlib.Path(job["folder"])
    torch.set_num_threads(1)
    gc.disable()
    dist.init_process_group("gloo", f"file://{folder}.store", datetime.timedelta(seconds=60), job["ranks"], rank)
    own = Rank(job, rank)
    schedule = torch.profiler.schedule(wait=0, warmup=WARM_UP_STEPS, active=job["steps"], repeat=1)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], schedule=schedule, record_shapes=True,
                                with_stack=job["has_frames"]) as profiler:
        for own.step in range(-WARM_UP_STEPS, job["steps"]):
            if own.step == 0:
                start_s = time.monotonic()
            own.train()
            if own.step == job["steps"] - 1:
                times.put((start_s, time.monotonic()))
            profiler.step()
    dist.barrier()
    profiler.export_chrome_trace(str(folder / f"rank{rank}.pt.trace.json"))


def main() -> None:
    processes = multiprocessing.get_context("fork")  # So that PyTorch is imported only once.
    torch.optim.SGD(torch.nn.Linear(1, 1).parameters(), lr=1).step()
    for job in json.loads(pathlib.Path(sys.argv[1]).read_text()):
        pathlib.Path(job["folder"]).mkdir(parents=True)
        times = processes.SimpleQueue()
        ranks = [processes.Process(target=run_rank, args=(job, rank, times)) for rank in range(job["ranks"])]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
        if any(process.exitcode for process in ranks):
            raise SystemExit(f"{job['folder']} failed")
        starts_s, ends_s = zip(*(times.get() for _ in ranks))
        pathlib.Path(job["folder"] + ".step_ms").write_text(str(1e3 * (max(ends_s) - max(starts_s)) / job["steps"]))


if __name__ == "__main__":
    main()
