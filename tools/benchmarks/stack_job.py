"""usage: stack_job.py FOLDER

Profiles a real transformer with Python stacks, and writes its trace for four ranks. The host's events are as
PyTorch recorded them. No GPU is needed: each innermost operator is given a launch and a kernel afterwards.
"""
import json
import pathlib
import sys
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import torch  # type: ignore[import]

RANKS = 4
STEPS = 20
Event = dict[str, Any]


def record(path: pathlib.Path) -> None:
    torch.set_num_threads(1)
    model = torch.nn.Sequential(*(torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True) for _ in range(24)))
    optimizer = torch.optim.AdamW(model.parameters(), foreach=False)
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=STEPS, repeat=1)
    with torch.profiler.profile(schedule=schedule, with_stack=True, record_shapes=True) as profiler:
        for _ in range(STEPS + 1):
            model(torch.ones(2, 4, 16)).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
            profiler.step()
    profiler.export_chrome_trace(str(path))


def device_events(events: list[Event]) -> Iterator[Event]:
    operators = sorted((event for event in events if event.get("cat") == "cpu_op"), key=itemgetter("ts"))
    for correlation, (own, following) in enumerate(zip(operators, operators[1:]), start=1):
        if following["ts"] < own["ts"] + own["dur"] or own["dur"] < 2:
            continue
        ids = {"External id": own["args"]["External id"], "correlation": correlation}
        yield {**own, "cat": "cuda_runtime", "name": "cudaLaunchKernel", "ts": own["ts"] + 0.5, "dur": 1, "args": ids}
        yield {**own, "cat": "kernel", "name": f"void at::native::kernel<{own['name']}>()", "pid": 0, "tid": 7,
               "ts": own["ts"] + 6, "args": {**ids, "device": 0, "context": 1, "stream": 7}}


def main() -> None:
    folder = pathlib.Path(sys.argv[1])
    folder.mkdir()
    record(folder / "host.json")
    trace = json.loads((folder / "host.json").read_text())
    (folder / "host.json").unlink()
    events = trace.pop("traceEvents")
    text = ",\n".join(map(json.dumps, [*events, *device_events(events)]))
    for rank in range(RANKS):
        head = json.dumps({**trace, "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": RANKS}}, indent=1)
        (folder / f"rank{rank}.pt.trace.json").write_text(f'{head[:-2]},\n"traceEvents": [\n{text}\n]}}\n')


if __name__ == "__main__":
    main()
