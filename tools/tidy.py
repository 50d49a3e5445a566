"""usage: tidy.py BUILD_FOLDER

Runs clang-tidy on each folder's sources as one unit, since parsing the headers again for every file
is nearly all of its time. A unit that has passed is skipped until it or a header changes.
"""
import concurrent.futures
import hashlib
import json
import os
import pathlib
import shlex
import subprocess
import sys

ROOT = pathlib.Path(__file__).resolve().parents[1]


def flags_of(entry: dict[str, str]) -> list[str]:
    """The include and define flags of one compile command."""
    words = shlex.split(entry["command"])
    return [word for before, word in zip(words, words[1:])
            if word.startswith(("-I", "-D", "-std", "-isystem")) or before == "-isystem"]


def target_of(entry: dict[str, str]) -> str:
    words = shlex.split(entry["command"])
    return words[words.index("-o") + 1].split(".dir/")[0].split("/")[-1]


def flags_by_unit(build: pathlib.Path) -> dict[tuple[str, ...], list[str]]:
    """Sources that belong to one target, with that target's flags."""
    targets: dict[str, tuple[list[str], list[str]]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        targets.setdefault(target_of(entry), ([], flags_of(entry)))[0].append(entry["file"])
    return {tuple(sorted(sources)): flags for sources, flags in targets.values()}


def check(build: pathlib.Path, sources: tuple[str, ...], flags: list[str]) -> str:
    unit = build / f"tidy-{hashlib.sha256(' '.join(sources).encode()).hexdigest()[:12]}.cpp"
    unit.write_text("".join(f'#include "{source}"\n' for source in sources))
    listed = subprocess.run(["c++", "-MM", *flags, unit], capture_output=True, text=True, check=True).stdout
    inputs = [ROOT / ".clang-tidy", *map(pathlib.Path, shlex.split(listed.replace("\\\n", ""))[1:])]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    passed = unit.with_suffix(".passed")
    if passed.exists() and passed.read_text() == digest:
        return ""
    done = subprocess.run(["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", unit, "--", *flags],
                          capture_output=True, text=True)
    if done.returncode != 0:
        return done.stdout or done.stderr
    passed.write_text(digest)
    return ""


def main() -> int:
    build = pathlib.Path(sys.argv[1]).resolve()
    units = sorted(flags_by_unit(build).items(), key=lambda unit: -len(unit[0]))
    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        findings = "".join(pool.map(lambda unit: check(build, *unit), units))
    print(findings, end="")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
