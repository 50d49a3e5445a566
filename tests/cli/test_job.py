"""Job scripts, checked by shellcheck and run against stand-ins for a cluster's commands."""

import os
import subprocess

import pytest

from harness import PROGRAM, environment, query, run

AWKWARD = 'it\'s a "b" $HOME `id` \\ #;'


@pytest.fixture
def cluster(tmp_path):
    """Runs a script where launchers only record their words, one a line."""
    for name in "mpirun", "mpiexec", "mpiexec.hydra", "srun", "module", "qsub":
        (tmp_path / name).write_text('#!/bin/sh\nprintf "%s\\n" "$(basename "$0")" "$@" "NOTE=$NOTE"\n')
        (tmp_path / name).chmod(0o755)
    return lambda script: subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
        env=environment(PATH=f"{tmp_path}:{os.environ['PATH']}", SLURM_CPUS_ON_NODE=64),
    ).stdout.splitlines()


@pytest.mark.parametrize(
    "options, directives, binding",
    [
        (
            ("--scheduler", "slurm", "--launcher", "srun"),
            ["#SBATCH --nodes=4 --ntasks-per-node=8 --exclusive", "#SBATCH --dependency=afterok:77"],
            "--cpus-per-task=64",
        ),
        (("--scheduler", "pbs"), ["#PBS -l walltime=01:02:03", "#PBS -W depend=afterok:77"], "ppr:1:node"),
        (("--scheduler", "sge", "--launcher", "intelmpi"), ["#$ -pe mpi 32", "#$ -hold_jid 77"], "I_MPI_PIN_DOMAIN"),
        (("--scheduler", "lsf"), ["#BSUB -W 1:03", "#BSUB -w 'done(77)'"], "none"),
        (("--machine", "TSUBAME"), ["#$ -l node_f=4", "module load openmpi"], "none"),
        (("--machine", "abci"), ["#PBS -q rt_HF"], "none"),
        (("--machine", "reedbush", "--queue", "u-debug"), ["#PBS -q u-debug"], "I_MPI_PIN_DOMAIN"),
        (("--machine", "aurora"), ["#PBS -l filesystems=home:flare"], "--cpu-bind"),
    ],
)
def test_awkward_values_stay_words(cluster, options, directives, binding):
    valued = [word for name in ("--name", "--account", "--log", "--module", "-d") for word in (name, AWKWARD)]
    script = run(
        "job",
        *options,
        *valued,
        "--nodes",
        4,
        "--ranks-per-node",
        8,
        "--time",
        "1:02:03",
        "--after",
        77,
        "--env",
        f"NOTE={AWKWARD}",
        "--probe",
        "--profiler",
        "rocprofv3",
        "--",
        "./train",
        "--lr",
        AWKWARD,
    ).stdout
    checked = subprocess.run(["shellcheck", "-"], input=script, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
    assert set(directives) <= set(script.splitlines())
    words = cluster(script)
    assert words[words.index("./train") + 2] == words[words.index("merge") + 2] == AWKWARD
    assert f"NOTE={AWKWARD}" in words and binding in words


def test_a_study_under_nsys_passes_shellcheck():
    script = run(
        "job", "--scheduler", "slurm", "--nodes", "1,2", "-d", AWKWARD, "--profiler", "nsys", "--weak", "--", "a.out"
    ).stdout
    assert (
        subprocess.run(["shellcheck", "-"], input=script, text=True).returncode == 0
        and "--nodes=2 " in script
        and "--weak --by nodes" in script
    )


def test_node_local_profiles_are_prepared_on_every_node(cluster, tmp_path):
    options = "--scheduler", "slurm", "--nodes", 3, "-d", "runs", "--profiler", "nsys", "--merge-option=--node-local"
    words = " ".join(cluster(run("job", *options, "--", "a.out").stdout))
    each_node = "mpirun -np 3 --map-by ppr:1:node --bind-to none"
    assert f"{each_node} mkdir -p -- {tmp_path}/runs " in words and f"{each_node} sh -ec for report" in words


def test_a_study_runs(tmp_path):
    (tmp_path / "mpirun").write_text('#!/bin/bash\nexport NODES=$2\nwhile [[ $1 != /* ]]; do shift; done\nexec "$@"\n')
    (tmp_path / "mpirun").chmod(0o755)
    train = '"$0" synth "$RANKFOLD_PROFILE_DIR" --pp 1 --dp "$NODES" --microbatches $((4 / NODES))'
    script = run(
        "job", "--scheduler", "pbs", "--nodes", "1,2", "--repeats", 2, "-d", "runs", "--", "/bin/sh", "-c", train, PROGRAM
    ).stdout
    subprocess.run(["bash", "-c", script], cwd=tmp_path, check=True, env=environment(PATH=f"{tmp_path}:{os.environ['PATH']}"))
    assert query(tmp_path / "runs/study/study.db", "SELECT name, count(*) FROM study_run GROUP BY 1") == [("1", 2), ("2", 2)]


def test_own_machines_submitting_and_refusals(cluster, tmp_path):
    (tmp_path / "mine.toml").write_text('scheduler = "lsf"\nqueue = "long"\n')
    job = "job", "--nodes", 1, "-d", "x"
    assert "#BSUB -q long" in run(*job, "--machine", "mine", RANKFOLD_MACHINES=tmp_path).stdout
    assert run(*job, "--machine", "tsubame", "--account", "g 1", "--submit", PATH=f"{tmp_path}:/bin").stdout.splitlines()[:3] == [
        "qsub",
        "-g",
        "g 1",
    ]
    assert "sbatch failed" in run(*job, "--scheduler", "slurm", "--submit", PATH=tmp_path, status=1).stderr
    for wrong in ("--name", "a\nrm x"), ("--env", "A B=1"), ("--time", "90"), ("--machine", "nowhere"), ("--nodes", 2):
        run(*job, "--scheduler", "slurm", *wrong, status=2)
