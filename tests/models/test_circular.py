import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.probe import log_densities
from bmmtools_cli.models.base import RowError
from bmmtools_cli.models.library.imm import Imm
from bmmtools_cli.models.library.mixture2p import Mixture2p
from bmmtools_cli.models.library.mixture3p import Mixture3p
from bmmtools_cli.models.library.sdm import Sdm

NAN = np.nan


def simulated(model, n_trials, inputs=None, seed=0, **values):
    eta = {p.name: np.full(n_trials, values.get(p.name, p.typical)) for p in model.parameters()}
    rows = model.trials(n_trials, {}) | (inputs or {})
    return rows | model.simulate(np.random.default_rng(seed), eta, rows, np.zeros(n_trials, int))


def densities(model, rows, *eta):
    return log_densities(
        model, np.array([eta], float), rows, np.zeros(len(rows["resp_error"]), int)
    )


def displays(**columns):
    columns = {
        "resp_error": [0.1, 0.2],
        "set_size": [3, 2],
        "nt_features": [[1, 2], [1, NAN]],
    } | columns
    return {name: np.array(values, float) for name, values in columns.items() if values}


def notes(model, error, subject=None):
    subject = np.zeros(len(error), int) if subject is None else subject
    return " ".join(model.notes({"resp_error": error}, subject))


@pytest.mark.parametrize(
    ("unit", "per_radian"),
    [("radians_180", 0.5), ("degrees", 180 / np.pi), ("degrees_180", 90 / np.pi)],
)
def test_every_unit_reads_as_radians(unit, per_radian):
    rows = simulated(Mixture3p(), 100)
    saved = rows | {name: rows[name] * per_radian for name in ("resp_error", "nt_features")}
    read = Mixture3p(unit=unit).read(saved)
    np.testing.assert_allclose(read["resp_error"], rows["resp_error"], atol=1e-12)
    np.testing.assert_allclose(read["nt_features"], rows["nt_features"], atol=1e-12)


def test_the_wrong_unit_is_refused_with_the_plan_line():
    error = simulated(Sdm(), 100)["resp_error"]
    with pytest.raises(RowError, match=r"model: \{name: sdm, unit: degrees\}"):
        Sdm().read({"resp_error": np.degrees(error)})
    with pytest.raises(InputError, match=r"model: \{name: sdm, unit: radians\}"):
        Sdm(unit="degrees").read({"resp_error": error})
    with pytest.raises(RowError, match="nt_features exceeds a full turn"):
        Mixture3p().read(displays(nt_features=[[90, 20], [45, NAN]]))


def test_subjects_whose_zeros_are_a_missing_code_are_named():
    step, subject = np.radians(2), np.repeat([f"s{i}" for i in range(20)], 200)
    log_kappa = np.repeat(np.linspace(1, 6, 20), 200)
    error = simulated(Mixture2p(), 4000, kappa=log_kappa)["resp_error"]
    on_wheel = np.round(error / step) * step
    assert not notes(Mixture2p(), on_wheel, subject)
    for values in (error, on_wheel):
        values[200:220] = 0
        assert "subject(s) s1. " in notes(Mixture2p(), values, subject)


def test_undoubled_orientations_and_raw_responses_are_noted():
    error = simulated(Mixture2p(), 1000)["resp_error"]
    assert "unit: radians_180" in notes(Mixture2p(), error / 2)
    assert not notes(Mixture2p(unit="radians_180"), error / 2)
    assert "not the response itself" in notes(Mixture2p(), np.linspace(0.1, 6.2, 500))


def test_moment_estimator_finds_the_truth_and_fails_as_nan():
    estimates = Mixture2p().closed_form(simulated(Mixture2p(), 400_000, kappa=1.5, thetat=0.4))
    assert estimates == pytest.approx({"kappa": 1.5, "thetat": 0.4}, abs=0.04)
    opposite = Mixture2p().closed_form({"resp_error": np.array([3.0, -3.0])})
    assert np.isnan(list(opposite.values())).all()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"nt_features": [[1, 2], [NAN, 1]]}, "row 2: nt_features lacks a value"),
        ({"set_size": [4, 2]}, "row 1: nt_features lacks a value"),
        ({"set_size": [3, 1.5]}, "row 2: set_size must be a whole number"),
        ({"set_size": [3, 1e9]}, "row 2: set_size must be a whole number"),
        ({"nt_distances": [[1, NAN], [1, 1]]}, "row 1: nt_distances lacks a value"),
        ({"nt_distances": [[1, 1], [-1, 1]]}, "row 2: nt_distances cannot be negative"),
    ],
)
def test_impossible_displays_are_refused(columns, message):
    with pytest.raises(RowError, match=message):
        Imm().read(displays(**{"nt_distances": [[1, 1], [1, 1]]} | columns))


@pytest.mark.parametrize(
    "columns",
    [
        {"nt_features": [[1, 2, 0], [1, 0, 0]]},
        {"nt_features": [[1, 2], [1, -999]]},
        {"set_size": 0},
    ],
)
def test_padding_and_a_missing_set_size_change_nothing(columns):
    read, clean = (Mixture3p().read(rows) for rows in (displays(**columns), displays()))
    np.testing.assert_equal(read, clean)


def test_zeros_as_padding_need_a_set_size():
    rows = {"resp_error": np.ones(40), "nt_features": np.tile([[1.0, 2.0], [1.0, 0.0]], (20, 1))}
    with pytest.raises(InputError, match="Add a set_size column"):
        Mixture3p().read(rows)


def test_set_sizes_mix_within_a_unit():
    rows = simulated(Imm(), 12, {"set_size": np.tile([1, 6, 2, 3], 3)})
    assert list(np.isfinite(rows["nt_features"]).sum(axis=1)[:4]) == [0, 5, 1, 2]
    eta = (0, 2, 1, -1, 0.5)
    alone = [densities(Imm(), {k: x[[i]] for k, x in rows.items()}, *eta)[0] for i in range(12)]
    np.testing.assert_allclose(densities(Imm(), rows, *eta), alone)


def test_a_plans_own_non_targets_are_where_swaps_land():
    model = Mixture3p(unit="degrees")
    design = model.trials(200, {"nt_features": np.array([[90.0]])})
    rows = simulated(model, 200, design, kappa=8, thetat=-20, thetant=20)
    np.testing.assert_allclose(rows["resp_error"], np.pi / 2, atol=0.1)


def test_one_item_is_mixture2p_and_pins_the_rest():
    rows = simulated(Mixture3p(set_size=1), 20)
    np.testing.assert_allclose(
        densities(Mixture3p(), rows, 0, 2, 1, 5), densities(Mixture2p(), rows, 0, 2, 1)
    )
    assert set(Mixture3p().pinned({"set_size": "1"})) == {"thetant"}
    assert Imm().pinned({"set_size": 1.0}) == {"s": 0}
    assert not Imm().pinned({"set_size": "2"})
    assert Mixture3p().for_data(rows).pinned({})
    assert not Mixture3p(set_size=1).for_data(displays()).pinned({})


def test_a_is_held_only_where_larger_displays_do_not_identify_it():
    one, split = {"set_size": 1}, {"a": ("set_size",), "c": ("set_size",)}
    assert Imm().anchors(one, split) == {"a": 0}
    assert Imm().cautions(split)
    assert not Imm().anchors({"set_size": 2}, split)
    for by in (split | {"a": ()}, split | {"c": ()}, {"a": ("set_size",)}):
        assert not Imm().anchors(one, by)
        assert not Imm().cautions(by)


def test_abc_is_mixture3p_at_one_set_size():
    rows, c, a = simulated(Mixture3p(set_size=4), 20), 3.0, 0.4
    np.testing.assert_allclose(
        densities(Imm(version="abc"), rows, 0.1, 2, np.log(c), np.log(a)),
        densities(Mixture3p(), rows, 0.1, 2, np.log(c + a), np.log(3 * a)),
    )


def test_sdm_normaliser_equals_its_series_everywhere():
    log_c, log_kappa = (x.ravel() for x in np.meshgrid(*[np.linspace(-7, 8, 31)] * 2))
    expected = []
    for c, kappa in zip(np.exp(log_c), np.exp(log_kappa), strict=True):
        peak = c * np.sqrt(kappa / (2 * np.pi))
        k = np.arange(int(max(0, peak - 12 * peak**0.5 - 40)), int(peak + 12 * peak**0.5 + 40))
        terms = k * np.log(peak) - special.gammaln(k + 1) + np.log(special.i0e(k * kappa))
        expected.append(peak - np.log(2 * np.pi) - special.logsumexp(terms))
    eta = np.column_stack([0 * log_c, log_c, log_kappa])
    at_zero = log_densities(Sdm(), eta, {"resp_error": np.zeros(len(eta))}, np.arange(len(eta)))
    np.testing.assert_allclose(at_zero, expected, atol=1e-8, rtol=0)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(8, 25), st.floats(-1, 6))
def test_sdm_simulates_narrow_peaks(log_c, log_kappa):
    """A strong memory's errors are normal, with variance 1 / (A kappa)."""
    error = simulated(Sdm(), 4000, c=log_c, kappa=log_kappa)["resp_error"]
    precision = np.exp(log_c + 1.5 * log_kappa) / np.sqrt(2 * np.pi)
    assert error.var() * precision == pytest.approx(1, abs=0.1)
