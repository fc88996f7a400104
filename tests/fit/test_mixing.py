import numpy as np
import pytest
from arviz_stats.base import array_stats

from bmmtools_cli.fit import mixing


def chains(n_draws, memory, apart):
    rng = np.random.default_rng(n_draws)
    draws = rng.standard_normal((20, 4, n_draws))
    for t in range(1, n_draws):
        draws[..., t] += memory * draws[..., t - 1]
    return draws + apart * np.arange(4)[:, None]


@pytest.mark.parametrize("n_draws", [25, 26, 375])
@pytest.mark.parametrize(("memory", "apart"), [(0, 0), (-0.95, 0), (0.9, 0), (0.3, 2)])
def test_both_figures_are_those_of_arviz(n_draws, memory, apart):
    draws = chains(n_draws, memory, apart)
    np.testing.assert_allclose(mixing.rhat(draws), array_stats.rhat(draws, method="identity"))
    for series in (draws, 1.0 * (draws < -1), np.ones_like(draws)):
        with np.errstate(all="ignore"):
            ours = mixing.ess(series)
        np.testing.assert_allclose(ours, array_stats.ess(series, method="identity"), rtol=1e-9)
