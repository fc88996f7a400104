"""The time and memory of one bmmtools command, in a process of its own."""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    wall_seconds: float
    megabytes: float  # the peak of the largest process


def peak_megabytes(process):
    """From Linux's high-water marks. rusage would count this process's size, and miss workers."""
    with suppress(psutil.NoSuchProcess, OSError):
        family = [process, *process.children(recursive=True)]
        statuses = "".join(Path(f"/proc/{each.pid}/status").read_text() for each in family)
        return max(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)), default=0) / 1024
    return 0


def measure(*arguments) -> Cost:
    begun, megabytes = time.perf_counter(), 0
    command = [sys.executable, "-m", "bmmtools_cli", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        megabytes = max(megabytes, peak_megabytes(process))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(time.perf_counter() - begun, megabytes)
