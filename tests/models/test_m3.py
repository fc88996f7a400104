import numpy as np
import pytest
from pydantic import ValidationError
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.program import assemble
from bmmtools_cli.models.library.m3 import M3
from tests.models.count_rows import densities, estimates_from_many_trials, rows_of

COUNTS = {"corr": [7], "other": [2], "npl": [1]}
CANDIDATES = {"n_corr": [1], "n_other": [4], "n_npl": [10]}


def custom(links, **activations):
    return {"version": "custom", "activations": activations, "links": links}


def test_candidates_are_matched_by_name_not_by_order():
    stated = M3(num_options={"npl": 10, "corr": 1, "other": 4})
    shuffled = dict(reversed((COUNTS | CANDIDATES).items()))
    p = special.softmax(np.log([1, 4, 10]) + np.array([4, 2, 0]))
    expected = np.log(360) + np.log(p) @ [7, 2, 1]
    assert densities(stated, rows_of(**COUNTS), a=2, c=2) == pytest.approx(expected)
    assert densities(M3(), rows_of(**shuffled), a=2, c=2) == pytest.approx(expected)


def test_single_trials_have_the_density_of_their_counts():
    model = M3(num_options={"corr": 1, "other": 4, "npl": 10})
    trials = rows_of(response=["corr"] * 7 + ["other", "Other", "npl"])
    by_count = densities(model, rows_of(**COUNTS))
    assert densities(model, trials).sum() + np.log(360) == pytest.approx(by_count)


def test_a_missing_count_is_0_only_without_candidates():
    rows = COUNTS | CANDIDATES | {"npl": [np.nan]}
    assert M3().read(rows_of(**rows | {"n_npl": [0]}))["npl"] == 0
    with pytest.raises(InputError, match="npl has no value"):
        M3().read(rows_of(**rows))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        (COUNTS | CANDIDATES | {"n_npl": [0]}, "npl has responses, but no candidates"),
        (COUNTS, "How many candidates"),
        (CANDIDATES | {"corr": [7]}, "no counts of other, npl"),
        (CANDIDATES | {"response": ["correct"]}, "Did you mean 'corr'"),
    ],
)
def test_impossible_rows_are_refused(columns, cause):
    with pytest.raises(InputError, match=cause):
        M3().read(rows_of(**columns))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (custom({"a": "log"}, x="a", y="b"), "must contain the baseline"),
        (custom({}, x="b + a", y="b"), "needs a link"),
        (custom({"a": "log", "c": "log"}, x="b + a", y="b"), "'c' is no parameter"),
        (custom({"a": "log"}, x="b + a", n_x="b"), "another meaning"),
        (custom({"a": "log"}, x="b + a +", y="b"), "cannot read"),
        ({"num_options": {"correct": 1}}, "Did you mean 'corr'"),
        ({"links": {"a": "log"}}, "need version: custom"),
    ],
)
def test_mistakes_in_a_definition_are_refused(options, cause):
    with pytest.raises(ValidationError, match=cause):
        M3(**options)


def test_every_operation_runs_in_stan_and_no_expression_enters_its_text():
    text = "b + sqrt(gain) * exp(-rate * time) / 2 + log(1 + gain)^rate - inv_logit(shift)"
    links = {"gain": "log", "rate": "logit", "shift": "identity"}
    model = M3(**custom(links, x=text, y="b"), inputs=["time"], num_options={"x": 1, "y": 3})
    time = np.array([0.5, 2.0])
    rows = rows_of(response=["x", "x"], time=time)
    activation = 2 * np.exp(-0.5 * time) / 2 + np.log(5) ** 0.5 - special.expit(1)
    found = densities(model, rows, gain=np.log(4), rate=0, shift=1)
    np.testing.assert_allclose(found, special.log_expit(activation - np.log(3)))

    def source(model, rows):
        unit = np.zeros(len(rows["n_trials"]), int)
        return assemble([Likelihood.of(model, rows, unit, set())])[0]

    plain = M3().read(rows_of(**COUNTS | CANDIDATES))
    assert source(model, model.read(rows)) == source(M3(), plain)


def test_the_simple_rule_refuses_to_simulate_from_a_negative_activation():
    options = custom({"a": "identity"}, x="b + a", y="b")
    model = M3(**options, choice_rule="simple", num_options={"x": 1, "y": 1})
    with pytest.raises(InputError, match="not above 0"):
        estimates_from_many_trials(model, a=-1.0)


def test_k_categories_identify_at_most_k_minus_1_parameters():
    for options in M3.variants:
        model = M3(**options)
        model.check_free({p.name for p in model.parameters() if p.kind != "fixed"})
    with pytest.raises(InputError, match="rank 2 for 3"):
        M3(choice_rule="simple").check_free({"a", "b", "c"})
    with pytest.raises(InputError, match="does not identify a"):
        M3(num_options={"npl": 0}).check_free({"a", "c"})


def test_an_input_identifies_further_parameters():
    options = custom({"a": "log", "r": "log"}, x="b + a * exp(-r * time)", y="b")
    assert not M3(**options, inputs=["time"]).cautions({"a": (), "r": ()})


def test_a_parameter_is_pinned_where_its_categories_have_no_candidates():
    model = M3(version="cs")
    assert model.pinned({"n_distc": 0, "n_disto": 0}).keys() == {"f"}
    assert not model.pinned({"n_distc": 0, "n_disto": 4})


@pytest.mark.parametrize("rule", ["simple", "softmax"])
def test_the_closed_form_recovers_the_truth(rule):
    truth = {"c": 1.5, "a": 0.5}
    found = estimates_from_many_trials(M3(choice_rule=rule), **truth)
    assert found == pytest.approx(truth, abs=0.04)
