"""How many cores are ours, which in a container or a cluster job is fewer than the machine has."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def allocated_cpus() -> int:
    limits = [os.cpu_count() or 1, *cgroup_limits()]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        with suppress(KeyError, ValueError):
            limits.append(int(os.environ[name]))
    return max(1, min(limits))


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """The CPU quotas of this process's control group and of those above it, in whole cores."""
    groups = [Path()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            own = Path(line.split(":", 2)[2].lstrip("/"))
            groups += [own, *own.parents]
    for group in dict.fromkeys(groups):
        version_1 = [Path("cpu", group, f"cpu.cfs_{part}_us") for part in ("quota", "period")]
        for files in ([group / "cpu.max"], version_1):
            # Without a quota the files are absent, or say "max" or -1.
            with suppress(OSError, ValueError):
                text = " ".join((root / "sys/fs/cgroup" / file).read_text() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota // period
