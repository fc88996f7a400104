import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.probe import log_densities
from bmmtools_cli.models.library.dd_choice import DdChoice
from bmmtools_cli.models.library.dd_indifference import DdIndifference


def points(*y):
    return {"x": 10.0 * np.arange(len(y)), "y": np.array(y, float)}


def test_clamping_comes_before_squeezing_and_both_are_reported():
    model, rows = DdIndifference(boundary="squeeze"), points(1.2, 0.6, 0, -0.1, 0.005)
    assert model.read(rows)["y"] == pytest.approx([0.9, 0.58, 0.1, 0.1, 0.104])
    notes = " ".join(model.notes(rows, np.zeros(5)))
    for part in "1 (20.0%) are exactly 0", "1 (20.0%) within", "1 (20.0%) below", "delay of 25":
        assert part in notes


@pytest.mark.parametrize(
    ("options", "scale"), [({"unit": "percent"}, 100), ({"unit": "amount", "delayed_reward": 8}, 8)]
)
def test_a_stated_unit_is_converted_and_a_wrong_one_refused(options, scale):
    shares, scaled = points(0.75, 0.5), points(0.75 * scale, 0.5 * scale)
    assert DdIndifference(**options).read(scaled)["y"] == pytest.approx(shares["y"])
    for model, rows in (DdIndifference(), scaled), (DdIndifference(**options), shares):
        with pytest.raises(InputError, match="State its unit"):
            model.read(rows)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (points(1, 0.5, 0), "2 of 3 values"),
        (points(0.5, -99), "row 2: y is far below 0"),
        (points(0.5, 0.5) | {"x": np.array([1, -1])}, "row 2: the delay x is negative"),
    ],
)
def test_impossible_points_are_refused(rows, message):
    with pytest.raises(InputError, match=message):
        DdIndifference().read(rows)


@pytest.mark.parametrize(
    "options",
    [
        {"family": "gaussian", "boundary": "zoib"},
        {"family": "gaussian", "subject_precision": "correlated"},
        {"clamp": False},
        {"unit": "amount"},
        {"delayed_reward": 100},
    ],
)
def test_options_that_contradict_each_other_are_refused(options):
    with pytest.raises(ValidationError):
        DdIndifference(**options)


def test_the_prior_is_anchored_on_the_median_positive_delay():
    def prior(**options):
        model = DdIndifference(**options).for_data({"x": np.array([0, 0, 0, 10, 100, 1000])})
        return model.parameters()[0].priors.main

    assert prior() == f"normal({-np.log(100):.12g}, 2.5)"
    assert prior(equation="rachlin") == "normal(0, 2.5)"
    assert prior(anchored=False) == "normal(-4.5, 2.5)"
    with pytest.raises(InputError, match="Every delay"):
        DdIndifference().for_data({"x": np.zeros(3)})


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.floats(-3, 3), st.floats(-1, 1), st.floats(0.01, 100))
def test_rachlins_reported_rate_is_in_the_unit_of_the_data(sampled, log_s, unit):
    rows = {"x": unit * np.array([0, 1, 7, 30]), "y": np.array([0.9, 0.7, 0.4, 0.2])}
    model = DdIndifference(equation="rachlin").for_data(rows)
    reported = sampled + model.reporting_offsets({"s": np.array(log_s)}).get("k", 0)
    unscaled = DdIndifference(equation="rachlin", anchored=False)
    densities = [
        log_densities(each, np.array([[k, log_s, 2]]), rows, np.zeros(4, int))
        for each, k in ((model, sampled), (unscaled, reported))
    ]
    assert densities[0] == pytest.approx(densities[1])


def test_a_curve_at_the_floor_gives_points_that_can_be_read_back():
    model, rows = DdIndifference(equation="exponential"), {"x": np.tile([0.0, 5000], 50)}
    eta = {"k": np.full(100, -4.0), "phi": np.full(100, 2.0)}
    rows |= model.simulate(np.random.default_rng(1), eta, rows, np.zeros(100, int))
    assert model.point_masses(model.read(rows)).mean() > 0.95


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"choice": np.full(10, 2)}, "choice must be 1"),
        ({"ss_amount": np.zeros(10)}, "ss_amount must be above 0"),
        ({"ll_amount": np.full(10, 20)}, "swapped"),
    ],
)
def test_impossible_choices_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        DdChoice().read(DdChoice().trials(10, {}) | {"choice": np.ones(10)} | change)


def test_own_items_need_all_three_columns():
    with pytest.raises(InputError, match="also need ss_amount and ll_amount"):
        DdChoice().trials(2, {"delay": np.array([1, 2])})
