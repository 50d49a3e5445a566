"""Profiles one step of a small model with convolutions and attention, and prints the FLOPs that PyTorch counts.

usage: flops_job.py FOLDER
"""

import pathlib
import sys

import torch  # type: ignore[import]
import torch.nn as nn  # type: ignore[import]
import torch.utils.flop_counter as counters  # type: ignore[import]

images = nn.Sequential(
    nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.Conv2d(8, 8, 3, dilation=2), nn.ConvTranspose2d(8, 16, 2, stride=2), nn.Flatten(2)
)
encoder = nn.TransformerEncoderLayer(16, 2, 40, dropout=0.0, batch_first=True)


def step() -> None:
    encoder(images(torch.ones(4, 3, 18, 22)).transpose(1, 2)).sum().backward()


# The counter has formulas for the kernels of attention on GPUs, which take the same first arguments.
aten = torch.ops.aten
on_cpus = {
    aten._scaled_dot_product_flash_attention_for_cpu: lambda *shapes, **_: counters.sdpa_flop_count(*shapes[:3]),
    aten._scaled_dot_product_flash_attention_for_cpu_backward: lambda *shapes, **_: counters.sdpa_backward_flop_count(
        *shapes[:4]
    ),
}
with counters.FlopCounterMode(display=False, custom_mapping=on_cpus) as counter:
    step()
with torch.profiler.profile(record_shapes=True) as profiler:
    step()
folder = pathlib.Path(sys.argv[1])
folder.mkdir(parents=True)
profiler.export_chrome_trace(str(folder / "rank0.json"))
print(counter.get_total_flops())
