import numpy as np
import pytest

from tests.plans import SMALL, first_work, schedule

BASE = "model: mixture2p\n"


def errors(text, cell=0):
    return schedule(text).cells[cell].work.simulate().dataset.tasks[""].rows["resp_error"]


def key(text):
    return schedule(text).cells[0].key


@pytest.mark.parametrize(
    ("addition", "same_data", "same_key"),
    [
        ("truth: {kappa: {value: 8.0, sd: 0.3}}", True, True),
        ("targets: [{r_low: 0.8}]", True, True),
        ("priors: {kappa: 'normal(1, 1)'}", True, False),
        ("sampler: {min_ess: 800}", True, False),
        ("fit: {correlated: all}", True, False),
        ("covariates: {age: {}}\ncorrelations: {age ~ kappa: 0.4}", True, False),
        ("truth: {kappa: 9}", False, False),
        ("seed: 1", False, False),
    ],
)
def test_seeds_follow_generating_values_and_keys_follow_everything(addition, same_data, same_key):
    changed = f"{BASE}{addition}\n{SMALL}"
    assert np.array_equal(errors(BASE + SMALL), errors(changed)) == same_data
    assert (key(BASE + SMALL) == key(changed)) == same_key


def test_people_have_the_stated_means_sds_and_correlations():
    work = first_work(
        BASE + "conditions: {task: [a, b], group: {levels: [x, y], between: true}}\n"
        "truth: {kappa: {within_r: 0.7}, 'kappa[b,y]': {value: 4, sd: 0.6}}\n"
        "covariates: {g: {mean: 100, sd: 15, reliability: 0.64}}\n"
        "correlations: {g ~ thetat: 0.5}\ngrid: {n_subjects: 20000, n_trials: 1}\nreplications: 1"
    )
    simulation = work.simulate()
    _, a, b, thetat = simulation.people.values[10000:, :4].T
    observed = simulation.dataset.covariates["g"].values[10000:]
    assert (b.mean(), b.std(), a.std()) == pytest.approx((np.log(4), 0.6, 0.3), abs=0.02)
    assert np.corrcoef(a, b)[0, 1] == pytest.approx(0.7, abs=0.02)
    assert (observed.mean(), observed.std()) == pytest.approx((100, 15), abs=0.5)
    assert np.corrcoef(observed, thetat)[0, 1] == pytest.approx(0.4, abs=0.03)


def test_each_unit_responds_with_its_own_values():
    data = (
        first_work(
            BASE + "conditions: {task: [a, b], group: {levels: [x, y], between: true}}\n"
            "truth: {kappa: {sd: 0}, 'kappa[b,y]': 1000, thetat: {value: 0.999999, sd: 0}}\n"
            "grid: {n_subjects: 4, n_trials: 50}"
        )
        .simulate()
        .dataset.tasks[""]
    )
    precise = data.rows["resp_error"].reshape(8, 50).std(axis=1) < 0.1
    assert (precise == (data.unit_levels["task"] & data.unit_levels["group"])).all()


def test_fixed_subjects_keep_their_values_and_give_new_responses():
    plan = BASE + "subjects: fixed\ngrid: {n_subjects: 5, n_trials: 5}\nreplications: 2"
    first, second = (cell.work.simulate().people.values for cell in schedule(plan).cells)
    assert np.array_equal(first, second)
    assert not np.array_equal(errors(plan, 0), errors(plan, 1))


def test_trials_come_from_the_plan_or_a_file(tmp_path):
    (tmp_path / "items.csv").write_text("X;note\n7;a\n30,5;b\n180;c\n")
    for trials in "{x: [7, 30.5, 180]}", "{file: items.csv}":
        plan = f"model: dd_indifference\ntrials: {trials}\ngrid: {{n_subjects: 2}}"
        rows = first_work(plan, tmp_path).simulate().dataset.tasks[""].rows
        assert rows["x"].tolist() == [7, 30.5, 180] * 2
