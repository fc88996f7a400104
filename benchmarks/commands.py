"""The time and memory of one bmmtools command, in a process of its own."""

import os
import subprocess
import sys
import time
from typing import NamedTuple


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    megabytes: float  # the peak of the largest process


def measure(*arguments) -> Cost:
    begun = time.perf_counter()
    command = [sys.executable, "-m", "bmmtools_cli", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - begun, cpu_seconds, usage.ru_maxrss / 1024)
