import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from bmmtools_cli.score.estimates import summarize_draws


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=30),
        elements=st.floats(-1e3, 1e3),
    )
)
def test_agrees_with_numpy(draws):
    found = summarize_draws(draws)
    names = [
        "ci_low",
        "ci_low_50",
        "estimate",
        "ci_high_50",
        "ci_high",
        "post_mean_link",
        "post_sd_link",
    ]
    quantiles = np.quantile(draws, [0.025, 0.25, 0.5, 0.75, 0.975], axis=1)
    expected = [*quantiles, draws.mean(axis=1), draws.std(axis=1, ddof=1)]
    np.testing.assert_allclose([found[name] for name in names], expected, atol=1e-9)


def test_one_nan_spoils_its_row_only():
    draws = np.array([[1.0, np.nan, 2, 3, 4], [1, 2, 3, 4, 5]])
    np.testing.assert_equal(summarize_draws(draws)["estimate"], [np.nan, 3])
    assert draws[0, 0] == 1


def test_many_rows_keep_their_order():
    draws = np.arange(700.0)[:, None] + [-1, 0, 1]
    np.testing.assert_equal(summarize_draws(draws)["estimate"], np.arange(700))
