"""Time every command and public call, cold and warm, and rank them by cost per sample.

Cold is a new process, with the kernels already compiled. Warm is the same call again in that
process. It takes about six minutes; give patterns to pick cases, such as `sigma '^--'`.
"""

import argparse
import json
import platform
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from benchmarks.cases import BASE, CASES, ONE_THREAD, Case, make_files
from benchmarks.common import (
    ROOT,
    Environment,
    at_least,
    at_most,
    fastest_blas,
    print_table,
    run_command,
    time_warm,
)

# Prints the seconds of its setup, and then the wall and processor seconds of each run.
_CHILD = """
import contextlib, json, os, sys, time
import numpy as np, dldenoise
from dldenoise.cli import execute
source, setup, code, runs = sys.argv[1:]
start = time.perf_counter()
x = np.load(source + ".x.npy", mmap_mode="r")
x = x if "execute" in code else np.array(x)
with contextlib.redirect_stdout(open(os.devnull, "w")):
    exec(setup)
    times = [time.perf_counter() - start]
    for _ in range(int(runs)):
        start, used = time.perf_counter(), time.process_time()
        exec(code)
        times.append([time.perf_counter() - start, time.process_time() - used])
print(json.dumps(times), flush=True)
os._exit(0)
"""
_SLOWEST_ORDINARY = 3
# A first run that is this much slower than the second was compiling.
_COMPILING_SECONDS = 2.5


class Cost(NamedTuple):
    cold: float
    warm: float
    processor: float
    peak_bytes: int


def time_code(case: Case, code: str, runs: int, environment: Environment) -> Cost:
    command = [sys.executable, "-c", _CHILD, case.source, case.setup, code, runs]
    output, seconds, peak = run_command(command, {"PYTHONPATH": str(ROOT), **environment})
    setup, *times = json.loads(output)
    return Cost(seconds - setup - sum(wall for wall, _ in times[1:]), *min(times), peak)


def time_case(case: Case, blas: Environment) -> Cost:
    if case.setup.startswith("assert execute"):  # a command, which would warm the process
        time_code(case, "", 1, blas)
        case = replace(case, setup="")
    arguments = (case, case.code, 1 if case.is_long else 3, {**blas, **case.environment})
    cost = time_code(*arguments)
    return time_code(*arguments) if cost.cold - cost.warm > _COMPILING_SECONDS else cost


def time_peer(case: Case, blas: Environment) -> tuple[str, float] | None:
    """The slow denoisers run once, after their import. SPAMS has a BLAS of its own."""
    name = case.peer and re.search(r"(?:import|from) (\w+)", case.peer)[1]
    if not name or not find_spec(name):
        return None
    ready = replace(case, setup=f"{case.setup}\nimport {name}")
    blas = fastest_blas(_time_spams) if name == "spams" else blas
    return name, time_code(ready, case.peer, 1 if name.startswith("bm") else 2, blas).warm


def _time_spams() -> float:
    import spams

    signals = np.random.default_rng(0).standard_normal((5000, 64), np.float32).T
    atoms = spams.normalize(signals[:, :256])
    return time_warm(lambda: spams.omp(signals, atoms, L=6, eps=0.0)).seconds


def compiling_seconds(case: Case) -> float:
    with tempfile.TemporaryDirectory() as cache:
        return time_code(case, case.code, 1, {"NUMBA_CACHE_DIR": cache}).cold


def main(patterns: list[str], skipped: list[str], with_peers: bool) -> int:
    def is_named(name: str, among: list[str]) -> bool:
        return any(re.search(pattern, name) for pattern in among)

    def is_wanted(name: str) -> bool:
        return is_named(name, patterns) and not is_named(name, skipped)

    cases = [case for case in CASES if case.name == BASE or is_wanted(case.name)]
    if platform.machine().lower() not in ("x86_64", "amd64"):
        cases = [case for case in cases if not case.environment]
    blas, costs, rows, failed = fastest_blas(), {}, [], []
    for case in cases:
        samples = make_files(case)
        try:
            cost = costs[case.name] = time_case(case, blas)
            peer = time_peer(case, blas) if with_peers else None
        except subprocess.CalledProcessError:
            failed.append(case.name)
            continue
        print(f"{case.name}: {cost.warm:.2f} s, {cost.processor:.2f} CPU s", file=sys.stderr)
        if case.name == BASE:
            base = cost.warm / samples
        speed = f"{peer[1] / cost.warm:.1f}× {peer[0]}" if peer else ""
        seconds = (cost.cold, f"{cost.warm:.3f}", cost.processor)
        rows.append(
            [case.name, cost.warm / samples / base, *seconds, cost.peak_bytes // 10**6, speed]
        )

    header = ["Case", "Cost a sample", "Cold s", "Warm s", "CPU s", "Peak MB", "Speed against"]
    rows.sort(key=lambda row: -row[1])
    print_table(f'Warm cost a sample, where "{BASE}" is 1', header, rows)
    denoising = {case.name for case in cases if case.denoises}
    slow = "; ".join(row[0] for row in rows if row[1] > _SLOWEST_ORDINARY and row[0] in denoising)
    print(f"Denoising that costs over {_SLOWEST_ORDINARY} times Barbara: {slow or 'none'}.")
    if ONE_THREAD in costs:
        gain = costs[ONE_THREAD].warm / costs[BASE].warm
        print(f"Every thread against one: {gain:.2f}× (for two threads, {at_least(gain, 1.8)}).")
    if is_wanted("first run"):
        first = compiling_seconds(cases[0])
        print(f"The first run, which compiles: {first:.1f} s ({at_most(first, 30)}).")
    if failed:
        print(f"Failed: {'; '.join(failed)}.")
    return bool(failed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=[""], help="run the cases that match")
    parser.add_argument("--skip", action="append", default=[], metavar="PATTERN")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--list", action="store_true", help="name the cases, and stop")
    options = parser.parse_args()
    if options.list:
        print(*(case.name for case in CASES), "first run", sep="\n")
        sys.exit()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sys.exit(main(options.patterns, options.skip, not options.no_peers))
