"""What is said of training jobs: data against hardware, the parts of a step, and advice that names a setting."""

import json
import re

import pytest

import harness
from harness import ROOT, SAMPLES, needs_samples, run
from test_budget import text_of
from traces import Trace, costs_at_peers_speed_us, data_parallel, findings, write_traces
from training_jobs import ENGINE, MIB, train

LOADER = "enumerate(DataLoader)#_{}DataLoaderIter.__next__"


def plain(loop, number):
    loop.forward()
    loop.backward()
    loop.optimise()


def advised(result):
    return result.rows("SELECT cause, cost_us, evidence, advice FROM Bottleneck WHERE advice NOT NULL")


def parts_us(result):
    return dict(result.rows("SELECT part, 100 * round(avg(time_us) / 100) FROM StepPart GROUP BY 1"))


@pytest.mark.parametrize("rows, kind, costs_us, words", [
    ((100, 150), "workload_imbalance", (7500, 7500), "for 50 % more FLOPs (600 M against 400 M)"),
    ((100, 100), "slow_compute", (15_000, 15_000), "for the same FLOPs"),
    (None, "slow_compute", (7500, 15_000), "If it is the same, and the hardware slower, it costs"),
])
def test_more_work_or_slower_hardware(job, merge, rows, kind, costs_us, words):
    def step(loop, number):
        loop.forward((10_000, 15_000), rows)
        loop.backward((20_000, 30_000), rows)
        loop.optimise()

    train(job, step)
    result = merge(mode=None)
    [(cost_us, evidence, advice)] = result.rows("SELECT cost_us, evidence, advice FROM Finding")
    assert findings(result) == {(kind, (1,))} and words in evidence
    assert (cost_us, *costs_at_peers_speed_us(result)) == pytest.approx(costs_us, rel=0.04)
    assert ("temperature" in advice) == (rows == (100, 100))


@pytest.mark.parametrize("blocks, kind, cost_us", [(130, "workload_imbalance", 4500), (100, "slow_compute", 6000)])
def test_a_kernels_grid_tells_its_work(job, merge, blocks, kind, cost_us):
    traces = data_parallel(slow=[2])
    for trace in traces:
        for kernel in trace.named("gemm"):
            kernel["args"]["grid"] = [blocks if trace.rank == 2 else 100, 4, 1]
    write_traces(traces, job)
    result = merge(mode=None)
    assert findings(result) == {(kind, (2,))} and result.column("SELECT cost_us FROM Finding") == [pytest.approx(cost_us,
                                                                                                                 rel=0.01)]


@pytest.mark.parametrize("is_work", [True, False])
def test_ranks_that_take_turns_have_uneven_work_only_if_it_is(job, merge, is_work):
    def step(loop, number):
        factors = (1, 1.5) if number % 2 else (1.5, 1)
        loop.forward(tuple(30_000 * factor for factor in factors), tuple(int(100 * factor**is_work) for factor in factors))
        loop.backward(100)
        loop.optimise()

    train(job, step)
    result = merge(mode=None)
    assert findings(result) == ({("workload_imbalance", ())} if is_work else set())
    assert ("for 25 % more FLOPs" in text_of(result)) == is_work  # 150 + 100 rows, against 100 + 100.


def test_turns_in_work_that_is_not_counted_may_be_either(job, merge):
    def step(loop, number):
        loop.forward((1000, 1000), (100, 100))
        loop.backward(100)
        loop.optimise(lambda: loop.span("cpu_op", "aten::div", (30_000, 45_000) if number % 2 else (45_000, 30_000)))

    train(job, step)
    result = merge(mode=None)
    assert findings(result) == {("workload_imbalance", ())}
    assert "If not, look for other load" in result.column("SELECT advice FROM Finding")[0]


@pytest.mark.parametrize("has_closure", [False, True])
def test_the_parts_of_a_step(job, merge, has_closure):
    def step(loop, number):
        loop.range(LOADER.format("SingleProcess"), 3000)
        passes = lambda: (loop.forward(), loop.span("cpu_op", "aten::mse_loss", 500), loop.backward())  # noqa: E731
        loop.optimise(passes) if has_closure else (passes(), loop.optimise(lambda: loop.multiply(0)))
        loop.range("log", 700)

    train(job, step)
    result = merge(mode=None)
    assert parts_us(result) == {"data": 3000, "forward": 10_500, "backward": 24_000, "optimiser": 2000, "other": 700}
    assert "Training forward 10.5 ms, backward 24.0 ms, optimiser 2.00 ms, data 3.00 ms, other 700 us" in text_of(result)


def test_a_devices_time_goes_to_the_part_that_launched_it(job, merge):
    trace = Trace(0, world=1)
    for step in range(4):
        start = 50_000 * step
        trace.step(step, start, start + 49_999)
        # The host has launched all of it within 3 ms.
        for name, launch, begin, length in [("aten::mm", 10, 20, 10_000), (ENGINE + "MmBackward0", 1000, 10_020, 30_000),
                                            ("Optimizer.step#SGD.step", 2000, 40_020, 9980)]:
            trace.add("cpu_op", name, start + launch - 5, 900)
            trace.kernel("gemm", start + launch, start + begin, length)
        trace.add("python_function", "nn.Module: Block_0", start + 1, 950)
        trace.add("python_function", "nn.Module: Linear_2", start + 2, 940)
    trace.write(job)
    result = merge(mode=None)
    assert parts_us(result) == {"data": 0, "forward": 10_000, "backward": 30_000, "optimiser": 10_000, "other": 0}
    assert result.rows("SELECT name, time_us FROM Hotspot WHERE kind = 'layer'") == [("Block_0/Linear_2", 10_000)]


def accumulating(synchronises):
    def step(loop, number):
        for microbatch in range(4):
            loop.forward(2000)
            loop.backward(4000, buckets=[(MIB, 1000), (8 * MIB, 3000)] if synchronises or microbatch == 3 else [])
        loop.optimise()
    return step


def test_a_missing_no_sync_and_its_twin(tmp_path):
    train(tmp_path / "twin", accumulating(False))
    train(tmp_path / "job", accumulating(True))
    twin, result = (harness.merge(tmp_path / name, tmp_path / name, mode=None) for name in ("twin", "job"))
    [(cause, cost_us, evidence, advice)] = advised(result)
    assert (cause, cost_us) == ("repeated_messages", pytest.approx(3 * 4020, rel=0.02)) and advised(twin) == []
    assert "8 calls a step where 2 would do" in evidence and "no_sync" in advice

    done = run("compare", "--base", twin.path, "--new", result.path, "--json", tmp_path / "gate.json", status=4)
    gate = json.loads((tmp_path / "gate.json").read_text())
    assert [(call["base_count"], call["new_count"], call["base_bytes"], call["new_bytes"]) for call in gate["calls"]] == [
        pytest.approx((2, 8, 9 * MIB, 36 * MIB))]
    assert (gate["training_parts"][0]["name"], gate["training_parts"][0]["change_us"]) == ("backward", pytest.approx(12_060))
    text = " ".join(done.stdout.split())
    assert "from 2 to 8 calls, and from 9.0 MiB to 36.0 MiB" in text and "mostly in the backward pass" in text


def test_a_hidden_call_is_blamed_for_no_more_than_it_adds(tmp_path):
    def overlapping(hidden_us, exposed_us):
        def step(loop, number):
            starts = list(loop.now)
            loop.forward(30_000)
            for trace, start in zip(loop.traces, starts):
                trace.add("user_annotation", "gloo:all_reduce", start + 100, hidden_us, 2)
            loop.backward(buckets=[(MIB, exposed_us)])
        return step

    paths = []
    for name, step in ("base", overlapping(1000, 1000)), ("new", overlapping(25_000, 7000)):
        train(tmp_path / name, step)
        paths += [f"--{name}", harness.merge(tmp_path / name, tmp_path / name, mode=None).path]
    done = run("compare", *paths, "--json", tmp_path / "gate.json", status=4)
    [call] = [moved for moved in json.loads((tmp_path / "gate.json").read_text())["moved"] if moved["kind"] == "operation"]
    assert (call["change_us"], call["added_us"]) == pytest.approx((30_000, 6000)) and "(+6.00 ms)" in done.stdout


@pytest.mark.parametrize("size_bytes, count, expected", [(4096, 21, 1), (25 * MIB, 3, 0)])
def test_small_buckets(job, merge, size_bytes, count, expected):
    train(job, lambda loop, number: (loop.forward(), loop.backward(buckets=[(size_bytes, 300)] * count), loop.optimise()))
    told = advised(merge(mode=None))
    assert [(cause, "21 buckets a step where 1 would do" in evidence, "bucket_cap_mb" in advice)
            for cause, _, evidence, advice in told] == [("small_messages", True, True)] * expected
    assert [cost_us for _, cost_us, *_ in told] == [pytest.approx(20 * 310, rel=0.05)] * expected


@pytest.mark.parametrize("are_needed", [False, True])
def test_single_numbers_are_stacked_unless_the_model_needs_each(job, merge, are_needed):
    def step(loop, number):
        plain(loop, number)
        for _ in range(30):
            loop.collective(4, 200)
            loop.multiply(20) if are_needed else loop.span("cpu_op", "aten::sqrt", 20)

    train(job, step)
    result = merge(mode=None)
    assert "record_shapes" not in result.stderr
    if are_needed:
        assert advised(result) == []
        return
    [(_, cost_us, evidence, advice)] = advised(result)
    assert cost_us == pytest.approx(29 * 210, rel=0.02) and "30 collectives a step of 4 B each" in evidence and "Stack" in advice


def test_weights_that_are_gathered_twice(job, merge):
    def step(loop, number):
        def gather():
            loop.range("FSDP::all_gather (layer)", 1000, lambda: loop.collective(MIB, 3000, "all_gather"))

        loop.range("FSDP::pre_forward (layer)", inner=gather)
        loop.multiply(10_000)
        loop.range("FSDP::pre_backward (layer)", inner=gather)
        loop.backward(buckets=[])
        loop.optimise()

    train(job, step)
    [(cost_us, advice)] = [(cost_us, advice) for cause, cost_us, _, advice in advised(merge(mode=None)) if cause != "host_code"]
    assert cost_us == pytest.approx(4010, rel=0.02) and "reshard_after_forward=False" in advice


@pytest.mark.parametrize("name, words", [(LOADER.format("SingleProcess"), "num_workers above 0"),
                                         (LOADER.format("MultiProcessing"), "Raise the DataLoader's num_workers"),
                                         ("get_batch", "in another thread or process"), ("plot_results", "Take that code out"),
                                         ("DistributedDataParallel.forward", "with_stack=True")])
def test_advice_on_the_host_goes_by_what_runs_there(job, merge, name, words):
    train(job, lambda loop, number: (loop.range(name, 8000), plain(loop, number)))
    [(_, cost_us, _, advice)] = advised(merge(mode=None))
    assert cost_us == pytest.approx(8000, rel=0.02) and words in advice


def test_the_time_between_operators_gets_no_advice(job, merge):
    def short_operators(loop):
        for _ in range(100):
            loop.multiply(100)
            loop.now = [now + 50 for now in loop.now]

    train(job, lambda loop, number: (loop.range("DistributedDataParallel.forward", inner=lambda: short_operators(loop)),
                                     loop.backward(), loop.optimise()))
    [(evidence, advice)] = merge(mode=None).rows("SELECT evidence, advice FROM Bottleneck WHERE cause = 'host_code'")
    assert "from one operator to the next" in evidence and advice is None


def test_a_recompile_within_compiled_code_is_no_computing(job, merge):
    def step(loop, number):
        def region():
            if number == 3:
                loop.span("cpu_op", "_compile.compile_inner (dynamo_timed)", inner=lambda: loop.multiply((0, 120_000), None))
            loop.multiply(10_000)
        loop.span("cpu_op", "Torch-Compiled Region: 0/0", inner=region)
        loop.backward()

    train(job, step)
    result = merge(mode=None)
    [(cause, cost_us, advice)] = result.rows("SELECT cause, cost_us, advice FROM Finding")
    assert findings(result) == {("stall", (1,))} and (cause, cost_us) == ("compilation", pytest.approx(20_000, rel=0.01))
    assert "dynamic=True" in advice


def test_two_ranks_with_different_faults_are_each_others_sound_peer(job, merge):
    train(job, lambda loop, number: (loop.range("plot", (9000, 10)), loop.forward(), loop.backward((20_000, 25_000))))
    assert merge(mode=None).rows("SELECT kind, location FROM Finding") == [("host_delay", "plot"), ("slow_compute", "aten::mm")]


def test_a_heavy_stage_is_named_even_if_moving_its_work_gains_nothing(job, merge):
    """With one microbatch the stages run one after the other, so only their sum counts."""
    harness.synth(job, "--tp", 1, "--pp", 4, "--dp", 2, "--microbatches", 1, "--fault", "stage_imbalance:1:1.6")
    result = merge(mode=None)
    [(cost_us, advice)] = result.rows("SELECT cost_us, advice FROM Finding WHERE kind = 'stage_imbalance'")
    assert cost_us < 0.05 * costs_at_peers_speed_us(result)[0] and advice is None


def test_a_frame_that_was_left_open_holds_no_later_time(job, merge):
    def step(loop, number):
        def model():
            for trace, now in zip(loop.traces, loop.now):
                trace.add("python_function", "<built-in method apply>", now + 1, 10**7)
            loop.multiply(10_000)
        loop.span("python_function", "model.py(10): forward", inner=model)
        loop.span("python_function", "train.py(20): choose", (10, 9000))
        loop.backward()

    train(job, step)
    assert merge(mode=None).rows("SELECT kind, location FROM Finding") == [("host_delay", "train.py(20): choose")]


@pytest.mark.parametrize("mesh, layout", [
    ({"mesh_dp": 2, "mesh_tp": 1}, "2x1x2x1"), ({"mesh_pp": 2, "mesh_dp_shard": 1}, "1x1x2x2"), ({"mesh_tp": 1}, None),
    ({"mesh_tp": 2, "mesh_dp": 1}, None), ({"mesh_dim_0": 2, "mesh_dim_1": 1}, None)])
def test_a_device_mesh_gives_the_layout(job, merge, mesh, layout):
    traces = data_parallel()
    for trace in traces:
        trace.info["pg_config"] += [{"pg_name": name, "pg_desc": name, "ranks": sorted({trace.rank, trace.rank ^ stride})}
                                    for name, stride in mesh.items()]
    write_traces(traces, job)
    assert merge().info("layout") == layout


def test_the_manual_lists_every_sentence_of_advice():
    source = (ROOT / "src/explain/advice.hpp").read_text()
    sentences = ["".join(re.findall(r'"([^"]*)"', text)) for text in re.findall(r'Sentence \w+ =((?:\s*"[^"]*")+);', source)]
    manual = (ROOT / "docs/advice.md").read_text().replace("`", "")
    assert len(sentences) > 40 and [sentence for sentence in sentences if sentence.replace("`", "") not in manual] == []


def sample(name, tmp_path, mode=None):
    return harness.merge(SAMPLES / f"frameworks/{name}.tar.xz", tmp_path, mode=mode)


@needs_samples
@pytest.mark.parametrize("name, finding, cause, words, least_ms, most_ms", [
    ("mlp-recompile", ("stall", (1,)), "compilation", "dynamic=True", 58, 72),
    ("trainer-long-sequences", ("workload_imbalance", (1,)), "compute", "11.3 G against 7.31 G", 25, 36),
    ("trainer-random-lengths", ("workload_imbalance", ()), "compute", "pack sequences", 10, 25),
    ("pipeline-uneven", ("stage_imbalance", (1,)), "compute", "split of layers", 10, 41),
    ("generate-slow-processor-stack", ("host_delay", (1,)), "host_code", "in train.py(252): __call__", 29, 40),
    ("accumulation-without-no-sync", None, "repeated_messages", "8 calls a step where 2 would do", 44, 73),
    ("resnet-scalar-logging", None, "small_messages", "114 collectives a step of 4 B", 55, 80),
    ("resnet-tiny-buckets", None, "small_messages", "bucket_cap_mb", 8, 30),
])
def test_real_frameworks(tmp_path, name, finding, cause, words, least_ms, most_ms):
    result = sample(name, tmp_path)
    [(found, cost_us, text)] = result.rows(
        f"SELECT cause, cost_us, evidence || advice FROM {'Finding' if finding else 'Bottleneck'} WHERE id = 1")
    assert findings(result) == ({finding} if finding else set())
    assert found == cause and words in text and least_ms < cost_us / 1000 < most_ms


@needs_samples
@pytest.mark.parametrize("name", ["mlp-compiled", "trainer", "accumulation", "resnet", "pipeline", "tensor-parallel",
                                  "device-mesh"])
def test_healthy_frameworks_are_told_only_what_can_be_done(tmp_path, name):
    result = sample(name, tmp_path, "all,diagnose,pp_chart")
    allowed = {"resnet": ["num_workers above 0"], "device-mesh": ["with_stack=True", "reshard_after_forward"]}.get(name, [])
    assert findings(result) == set()
    assert [words in advice for words, (*_, advice) in zip(allowed, advised(result), strict=True)] == [True] * len(allowed)
    assert result.info("layout") == ("2x1x2x1" if name == "device-mesh" else None)
    if name == "pipeline":  # 1F1B with four microbatches.
        passes = "SELECT group_concat(substr(name, 1, 1), '') FROM StepTaskInfo WHERE step = 10 GROUP BY rankId"
        assert result.column(passes) == ["FFBFBFBB", "FBFBFBFB"]
