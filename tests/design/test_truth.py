import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bmmtools_cli.design.factors import Factor, group_sizes
from bmmtools_cli.errors import InputError
from tests.plans import SMALL, first_work, schedule, truths

MIXED = """
model: mixture2p
conditions:
  set_size: {levels: [2, 4, 6]}
  group: {levels: [control, patient], between: true, allocation: [2, 1]}
truth:
  kappa: {value: 8, sd: 0.3, within_r: 0.7}
  kappa[6]: {value: 6}
  kappa[6,patient]: {value: 4}
effects:
  slope_gap: {of: kappa, set_size: [-1, 0, 1], group: [-1, 1]}
  trend: {of: kappa, set_size: linear}
"""
TASKS = "model: mixture2p\nconditions: {task: [a, b]}\n"


def test_the_more_specific_line_wins_field_by_field():
    found = truths(MIXED + SMALL)
    assert found["kappa[4,patient]", "population"] == pytest.approx(np.log(8))
    assert found["kappa[6,control]", "population"] == pytest.approx(np.log(6))
    assert found["kappa[6,patient]", "population"] == pytest.approx(np.log(4))
    assert found["kappa[6]", "sd"] == pytest.approx(0.3)
    assert found["slope_gap", "effect"] == pytest.approx(np.log(4 / 6))
    assert found["trend", "effect"] == pytest.approx((np.log(24) / 2 - np.log(8)) / 4)


def test_contrasts_get_the_truths_that_the_cells_imply():
    found = truths(MIXED + "fit: {coding: contrast}\n" + SMALL)
    assert found["kappa", "population"] == pytest.approx(np.log(8))
    assert found["kappa[4-2]", "effect"] == 0
    assert found["kappa[6-2,patient-control]", "effect"] == pytest.approx(np.log(4 / 6))
    assert found["slope_gap", "effect"] == pytest.approx(np.log(4 / 6))
    assert found["kappa[4-2]", "sd"] == pytest.approx(0.232, abs=5e-4)
    assert found["kappa ~ kappa[4-2]", "cor"] == pytest.approx(-0.387, abs=5e-4)


def test_an_effect_of_an_unsplit_parameter_is_zero_and_has_no_spread():
    found = truths(
        TASKS + "effects: {gap: {of: kappa, task: [-1, 1]}}\nfit: {coding: contrast}\n" + SMALL
    )
    assert found["gap", "effect"] == 0
    assert ("kappa[b-a]", "sd") not in found


def test_loadings_imply_correlations():
    found = truths(
        TASKS + "covariates: {g: {}}\ntruth: {'kappa[a]': 8}\n"
        "loadings: {f: {kappa: 0.8}, h: {g: 1}}\ncorrelations: {f ~ h: 0.5}\n" + SMALL
    )
    assert found["kappa[a] ~ kappa[b]", "cor"] == pytest.approx(0.64)
    assert found["g ~ kappa[a]", "cor"] == pytest.approx(0.4)


def test_a_predictor_gets_the_slope_of_its_observed_score():
    found = truths(
        "model: mixture2p\ncovariates: {age: {mean: 40, sd: 10, reliability: 0.64}}\n"
        "correlations: {kappa ~ age: 0.5}\nfit: {by: {kappa: age}}\n" + SMALL
    )
    assert found["kappa[age]", "effect"] == pytest.approx(0.5 * 0.8 * 0.3 / 10)
    assert found["kappa", "sd"] == pytest.approx(0.3 * np.sqrt(1 - 0.4**2))
    assert found["kappa", "population"] == pytest.approx(np.log(8))


def test_probabilities_set_softmax_terms():
    found = truths("model: mixture3p\ntruth: {p_target: 0.7, thetant: {p_swap: 0.2}}\n" + SMALL)
    assert found["thetat", "population"] == pytest.approx(np.log(7))
    assert found["thetant", "population"] == pytest.approx(np.log(2))


def test_another_model_is_scored_on_the_terms_that_mean_the_same():
    found = truths("model: mixture3p\nfit: {model: mixture2p}\n" + SMALL)
    assert set(found) == {("kappa", "population"), ("kappa", "sd")}


def test_groups_that_the_fit_ignores_leave_the_sd_without_a_truth():
    found = truths(MIXED.split("effects")[0] + "fit: {by: {kappa: set_size}}\n" + SMALL)
    assert found["kappa[6]", "population"] == pytest.approx((2 * np.log(6) + np.log(4)) / 3)
    assert ("kappa[6]", "sd") not in found


def test_axes_set_truths_options_and_fit_settings():
    plan = (
        "model: mixture3p\nreplications: 1\ngrid: {n_subjects: 5, n_trials: 5, kappa: [4, 8.0], "
        "sd.kappa: 0.1, set_size: 3, kappa ~ thetat: 0.2, fit.correlated: none}"
    )
    cells = schedule(plan).cells
    assert [cell.design["kappa"] for cell in cells] == [4, 8]
    experiment = cells[0].work.experiment
    assert experiment.tasks[0].model.set_size == 3
    assert experiment.fit.correlated[""] == "none"
    assert truths(plan)["kappa", "sd"] == pytest.approx(0.1)


def test_a_drawn_value_is_shared_by_the_cells_of_its_line():
    plan = (
        TASKS + "truth: {kappa: {value: {uniform: [4, 12]}, within_r: 0.5}, 'kappa[b]': {sd: 1}}\n"
    )
    cells = schedule(plan + "grid: {n_subjects: 3, n_trials: 5}").cells
    means = np.exp([cell.work.simulate().people.mean[0, 1:3] for cell in cells])
    assert (means[:, 0] == means[:, 1]).all()
    assert 4 < means.min() < 6 and 10 < means.max() < 12


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (TASKS + "truth: {'kappa[b]': 4}", "line 3.*within_r: 0.7"),
        (MIXED + "correlations: {kappa ~ thetat: 0.95}", "not positive definite.*Weaken"),
        (MIXED.replace("[6,patient]", "[patient]"), "neither is more specific"),
        (MIXED.replace("control, patient", "6, patient"), "Write set_size=6 or group=6"),
        (MIXED.replace("kappa[6]", "kappa[8]"), "line 8.*no level '8'"),
        (MIXED.replace("[2, 1]", "[100, 1]"), "patient is empty.*rank-deficient"),
        (MIXED + "fit: {by: {kappa: [group]}}", "not fitted by set_size"),
        (MIXED.replace("[-1, 0, 1]", "[-1, 1]"), "Give 3 weights"),
        (TASKS + "correlations: {'kappa[a] ~ thetat': 0.3}", "one value of kappa across task"),
        (
            "model: imm\nconditions: {set_size: [1, 4]}\nfit: {by: {a: set_size, c: set_size}}",
            "holds it at 1",
        ),
        ("model: mixture2p\ntruth: {kapa: 8}", "Did you mean 'kappa'"),
        ("model: mixture2p\ntruth: {kappa: {vaule: 8}}", "Did you mean 'value'"),
        ("model: mixture2p\ntruth: {thetat: 1.5}", "between 0 and 1.*is 1.5"),
        ("model: mixture2p\ntruth: {kappa: {value: 'normal(8, 3)'}}", "can be drawn outside"),
        ("model: mixture2p\ntruth: {kappa: {sd: -1}}", "0 or more"),
        (
            "model: mixture2p\ntruth: {kappa: {sd: 0}}\ncorrelations: {kappa ~ thetat: 0.3}",
            "SD of 0",
        ),
        ("model: mixture3p\ntruth: {thetat: 0.7}", "link_value, or the probability p_target"),
        ("model: mixture3p\ntruth: {p_target: 0.7, p_swap: 0.4}", "less than 1"),
        ("model: mixture2p\nloadings: {f: {kappa: 0.8}, g: {kappa: 0.8}}", "more than all"),
        ("model: mixture2p\npriors: {sd.kapa: exponential(1)}", "Did you mean 'sd.kappa'"),
        ("model: mixture2p\npriors: {kappa: 'normal(0, -1)'}", "above 0"),
        ("model: mixture2p\nfit: {shared: kappa, fixed: {kappa: 3}}", "also under"),
        ("model: mixture2p\nfit: {model: ddm}", "which mixture2p lacks"),
        ("model: {name: mixture3p, setsize: 3}", "Did you mean 'set_size'"),
        (
            "model: mixture2p\ncovariates: {x: {}}\ntargets: [{term: x ~ kappa, power: 0.8}]",
            "joint: true",
        ),
    ],
)
def test_mistakes_are_refused_before_any_fit(plan, words):
    with pytest.raises(InputError, match=f"(?s){words}"):
        schedule(f"{plan}\n{SMALL}")


def test_a_mistake_in_an_axis_is_blamed_on_the_axis():
    with pytest.raises(InputError, match=r"line 6: grid\.kappa: kappa must be above 0"):
        first_work(
            "model: mixture2p\ntruth: {kappa: 8}\n"
            "grid:\n  n_subjects: 5\n  n_trials: 5\n  kappa: [-1]"
        )


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 5), min_size=1, max_size=4), st.integers(20, 500))
def test_group_sizes_add_up_and_follow_the_allocation(shares, total):
    factor = Factor(tuple(map(str, range(len(shares)))), True, tuple(map(float, shares)))
    sizes = group_sizes({"group": factor}, total)
    assert sizes.sum() == total
    assert np.abs(sizes - np.array(shares) * total / sum(shares)).max() < 1
