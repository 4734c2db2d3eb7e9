"""Timing for every benchmark. A figure is a ratio beside a peer that ran in the same minute."""

import compileall
import os
import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
sys.path.insert(0, str(ROOT / "test"))  # for the simulators and slow references in test/support

RARESCORE = [sys.executable, "-m", "rarescore"]
REPORT_VALIDATION = [str(n) for n in (2, 12, 13, 21, 22, 25, 35, 38, 41, 59, 72, 80)]
IMPORTS = "import numpy; from pydantic import BaseModel"

# A child starts with its parent's peak memory, so a small process stands between the two.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    cpu_seconds: float

    def __str__(self):
        return f"{self.seconds:.3f} s, {self.mebibytes:,.0f} MiB"


def python(code, *words):
    """The command that runs a few lines of Python, with test/support at hand."""
    path = f"import sys; sys.path[:0] = [{str(ROOT / 'test')!r}, {str(ROOT / 'benchmarks')!r}]\n"
    return [sys.executable, "-c", path + code, *words]


def process(command):
    """Wall time, peak resident memory and CPU time of one process."""
    words = [sys.executable, "-S", "-c", _WATCHER, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, peak, cpu_seconds = map(float, done.stdout.split())
    return Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), cpu_seconds)


def processes(*commands, repeats=9):
    """The median cost of each command. They take turns, so that noise falls on all alike."""
    rounds = [[process(command) for command in commands] for _ in range(repeats)]
    return [
        Cost(*map(statistics.median, zip(*costs, strict=True)))
        for costs in zip(*rounds, strict=True)
    ]


def seconds(call, repeats=1, clock=time.perf_counter):
    """The median time of a call, by default its wall time."""
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times)


def in_turns(*calls, repeats=5, clock=time.perf_counter):
    """The median time of each call. They take turns, so that noise falls on all alike."""
    rounds = [[seconds(call, clock=clock) for call in calls] for _ in range(repeats)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def begin(title):
    # An installed package is compiled, and so are the peers.
    compileall.compile_dir(ROOT / "evaluation", quiet=1)
    print(f"{title}\n({os.cpu_count()} cores, {platform.machine()}, Python {sys.version[:6]})\n")


def verdict(what, value, *, at_least=None, at_most=None):
    """Print a figure beside its target."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f"at least {at_least:,}" if at_most is None else f"at most {at_most:,}"
    print(f"{what}: {value:,.3f} ({target}: {'met' if met else 'MISSED'})", flush=True)


def galar():
    path = SHARED / "data" / "galar-events.json"
    if not path.exists():
        sys.exit(f"This benchmark needs the Galar labels as events, at {path}.")
    return path
