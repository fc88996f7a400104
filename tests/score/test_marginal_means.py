from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bmmtools_cli.score.marginal_means import marginal_means, posterior_probability

FACTORS = {"group": ["b", "a"], "load": ["2", "4", "10"]}
CELLS = list(product(*FACTORS.values()))


def test_levels_keep_their_order_and_weigh_equally():
    cells = {cell: np.array([float(i)]) for i, cell in enumerate(CELLS)}
    found = marginal_means(FACTORS, cells, ["load"], additive=False)
    assert [(*key, *x) for key, x in found.items()] == [("2", 1.5), ("4", 2.5), ("10", 3.5)]
    assert list(marginal_means(FACTORS, cells, ["load", "group"], False))[1] == ("2", "a")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.floats(-5, 5), min_size=5, max_size=5), st.sampled_from(CELLS))
def test_an_empty_cell_is_filled_only_by_an_additive_fit(effects, empty):
    effect = dict(zip([*FACTORS["group"], *FACTORS["load"]], effects, strict=True))
    cells = {cell: np.array([sum(map(effect.get, cell))]) for cell in CELLS if cell != empty}
    found = marginal_means(FACTORS, cells, ["group"], additive=True)[empty[:1]]
    assert found[0] == pytest.approx(effect[empty[0]] + np.mean(effects[2:]), abs=1e-9)
    crossed = marginal_means(FACTORS, cells, ["group"], additive=False)
    assert [key for key, draws in crossed.items() if np.isnan(draws[0])] == [empty[:1]]
    assert empty not in marginal_means(FACTORS, cells, list(FACTORS), additive=True)


def test_ties_count_half():
    draws = np.array([[-1, -2, 0, 3], [0, 0, 0, 0], [1, 2, 3, 4]])
    assert posterior_probability(draws).tolist() == [0.625, 0.5, 1]
