from pathlib import Path

import numpy as np
import pytest

from bmmtools_cli.design.experiment import resolve_experiment
from bmmtools_cli.design.layout import lay_out
from bmmtools_cli.design.terms import Terms
from bmmtools_cli.models.registry import model_names
from bmmtools_cli.plan.config import Plan
from bmmtools_cli.simulate.from_state import design_dataset, draw_prior, simulate_from, unit_values


def terms_of(task="", **plan):
    design = {"n_subjects": 4, "n_trials": 28}
    experiment = resolve_experiment(Plan.model_validate(plan), Path(), design)
    dataset = design_dataset(experiment, np.random.default_rng(0))
    return Terms(lay_out(dataset, experiment.fit, task))


def test_draws_have_the_moments_of_the_priors():
    priors = {"kappa": "normal(2, 0.5)", "sd.kappa": "exponential(4)", "cor": "lkj(2)"}
    terms = terms_of(model="mixture3p", priors=priors, fit={"correlated": "all"})
    state = draw_prior(terms.layout.hierarchy, np.random.default_rng(1), 20_000)
    variance = [term.prior_variance for term in terms.population]
    assert terms.values(state)[: len(variance)].var(axis=1) == pytest.approx(variance, rel=0.08)
    standard = terms.deviations(state) / state.sd[:, None, :]
    assert standard.var(axis=(0, 1)) == pytest.approx(1, abs=0.03)
    for (i, j), correlation in zip(terms.layout.hierarchy.pairs, state.correlation.T, strict=True):
        products = (standard[..., i] * standard[..., j]).mean(axis=1)
        assert np.polyfit(correlation, products, 1)[0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("name", model_names())
def test_every_model_responds_to_its_priors(name):
    terms, rng = terms_of(model=name), np.random.default_rng(2)
    layout = simulate_from(terms, draw_prior(terms.layout.hierarchy, rng), rng)
    [task] = layout.tasks
    assert {x.name for x in task.model.columns() if not x.optional} <= set(task.data.rows)
    assert layout.dataset.tasks[""] is task.data


def test_units_get_fixed_and_pinned_values():
    terms = terms_of(
        model="mixture3p", conditions={"set_size": [1, 4]}, fit={"fixed": {"kappa": 5}}
    )
    state = draw_prior(terms.layout.hierarchy, np.random.default_rng(3), 2)
    values = unit_values(terms, state)[""]
    assert values["kappa"] == pytest.approx(np.log(5))
    assert (values["thetant"][:, ::2] == 0).all()
    assert (values["thetant"][:, 1::2] == state.subject[:, :, 1]).all()


def test_rachlin_is_simulated_from_the_reported_k():
    terms = terms_of(model={"name": "dd_indifference", "equation": "rachlin"})
    state = draw_prior(terms.layout.hierarchy, np.random.default_rng(4))
    k = unit_values(terms, state)[""]["k"]
    assert (k == terms.reported(state).subject[:, :, 0]).all()
    assert (k < state.subject[:, :, 0]).all()


def test_a_joint_fit_simulates_its_covariates():
    covariates = {"age": {"mean": 40, "sd": 10}}
    terms = terms_of(None, model="mixture2p", covariates=covariates, fit={"joint": True})
    rng = np.random.default_rng(5)
    state = draw_prior(terms.layout.hierarchy, rng)
    observed = simulate_from(terms, state, rng).dataset.covariates["age"].values
    assert observed == pytest.approx(40 + 10 * state.subject[0, :, -1], abs=0.5)
