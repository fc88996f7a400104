import time
from dataclasses import dataclass

import polars as pl
import pytest

from bmmtools_cli.run.cost import describe_cost, estimate_cost
from bmmtools_cli.stages.cell import Cell
from tests.run.fakes import make_cells


@dataclass(frozen=True)
class Spin:
    seconds: float

    def run(self):
        end = time.process_time() + self.seconds
        while time.process_time() < end:
            pass
        return pl.DataFrame({"status": ["ok"]})


def test_the_time_of_untimed_designs_is_interpolated():
    cells = [
        Cell("recovery", f"{n}-{k}", {"n_subjects": n}, k, Spin(n / 500))
        for k in range(50)
        for n in (10, 20, 40, 60, 100)
    ]
    cost = estimate_cost(cells)
    assert cost.seconds == pytest.approx(sum(cell.work.seconds for cell in cells), rel=0.25)
    assert cost.n_timed <= 10 and cost.n_bytes == 250 * 4096
    assert "about" in describe_cost(cost) and "at least" not in describe_cost(cost)


def test_a_cell_that_is_cut_off_gives_a_lower_bound(tmp_path):
    cost = estimate_cost(make_cells(tmp_path, ["hang"] * 20), timeout=0.5)
    assert cost.n_timed == 1 and cost.seconds >= 10
    assert "at least" in describe_cost(cost)
