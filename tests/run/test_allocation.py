from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bmmtools_cli.errors import InputError
from bmmtools_cli.run.allocation import allocated_cpus, cgroup_limits
from bmmtools_cli.run.shards import Shard
from tests.run.fakes import make_cells


def test_a_slurm_allocation_is_respected(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert allocated_cpus() == 1


@pytest.mark.parametrize(
    ("files", "limits"),
    [
        ({"cpu.max": "max 100000"}, []),
        ({"job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, [2]),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, [4]),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_cgroup_quotas(tmp_path, files, limits):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": "0::/job/step\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_limits(tmp_path)) == limits


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(0, 40), st.integers(1, 9))
def test_shards_divide_every_design_evenly(n_cells, total):
    cells = make_cells(Path(), ["ok"] * n_cells)
    parts = [Shard(number + 1, total).select(cells) for number in range(total)]
    assert Counter(cell.key for part in parts for cell in part) == Counter(c.key for c in cells)
    for design in range(3):
        shares = [sum(cell.design["n"] == design for cell in part) for part in parts]
        assert max(shares) - min(shares) <= 1


@pytest.mark.parametrize("text", ["0/3", "4/3", "1", "a/b", "1/0", ""])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(InputError, match="from 1 to n"):
        Shard.parse(text)
