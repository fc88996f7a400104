"""The Stan program's density against the model written out plainly, with a numerical Jacobian."""

import numpy as np
import pytest
from scipy import stats

from bmmtools_cli.fit import conditioning
from bmmtools_cli.fit.engine import Chains
from bmmtools_cli.fit.posterior import _Fit
from bmmtools_cli.models.priors import FAMILIES, parse_distribution
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.stages.fitting import likelihoods_of
from tests.plans import first_layout

GRID = "grid: {n_subjects: 4, n_trials: 30}\nreplications: 1\n"
PLANS = {
    "contrasts": """
model: mixture2p
conditions: {task: [a, b], group: {levels: [x, y], between: true}}
truth: {"kappa[b,y]": 4, kappa: {within_r: 0.5}}
fit: {coding: contrast, correlated: all}
priors: {cor: lkj(2), thetat: "beta(3, 2)", kappa: "gamma(4, 0.5)", sd.kappa: "normal(0, 1)"}
""",
    "blocks and a shared value": """
model: mixture3p
conditions: {task: [a, b, c]}
covariates: {age: {sd: 2}}
truth: {"thetat[b]": {link_value: 1}, thetat: {within_r: 0.5}}
fit: {shared: thetant, by: {kappa: age}}
priors: {thetant: "student_t(3, 0, 1)", kappa: "lognormal(2, 1)", sd.thetat: "cauchy(0, 1)"}
""",
    "bounded": """
model: ddm
conditions: {task: [a, b]}
truth: {"ndt[b]": 0.35, ndt: {within_r: 0.5}}
fit: {coding: contrast, correlated: all}
""",
}


def scipy_distribution(prior):
    a = prior.arguments
    return {
        "normal": lambda: stats.norm(*a),
        "student_t": lambda: stats.t(*a),
        "cauchy": lambda: stats.cauchy(*a),
        "logistic": lambda: stats.logistic(*a),
        "exponential": lambda: stats.expon(scale=1 / a[0]),
        "gamma": lambda: stats.gamma(a[0], scale=1 / a[1]),
        "lognormal": lambda: stats.lognorm(a[1], scale=np.exp(a[0])),
        "half_normal": lambda: stats.halfnorm(scale=a[0]),
        "half_student_t": lambda: stats.t(a[0], scale=a[1]),
        "beta": lambda: stats.beta(*a),
        "uniform": lambda: stats.uniform(a[0], a[1] - a[0]),
    }[prior.family]()


def prior_density(prior, x):
    density = scipy_distribution(prior).logpdf
    if not prior.natural:
        return density(x)
    if prior.support == "positive":
        return density(np.exp(x)) + x
    share = 1 / (1 + np.exp(-x))
    return density(share) + np.log(share * (1 - share))


def plain_density(fit, state, deviations):
    hierarchy = fit.subjects.hierarchy
    correlation = np.eye(len(hierarchy.sd_priors))
    for (i, j), value in zip(hierarchy.pairs, state.correlation[0], strict=True):
        correlation[i, j] = correlation[j, i] = value
    people = stats.multivariate_normal(cov=correlation * np.outer(state.sd[0], state.sd[0]))
    return (
        sum(map(prior_density, hierarchy.coefficient_priors, state.coefficients[0], strict=True))
        + sum(map(prior_density, hierarchy.sd_priors, state.sd[0], strict=True))
        + (hierarchy.lkj_shape - 1) * np.linalg.slogdet(correlation)[1]
        + people.logpdf(deviations).sum()
        + fit.subjects.evaluate(state.subject)[0].sum()
    )


def density_gap(fit, target, point, jacobian=True):
    """The program's log density less the plain one, which must be the same at every point."""
    step = 1e-6
    points = point + step * np.vstack([np.zeros(len(point)), np.eye(len(point))])
    starts = [fit._named(each) for each in points]
    draws = target.sample(Chains(len(points), 0, 1, seed=1, starts=starts, step_size=1e-30))
    state = fit._state(draws)
    means = np.tensordot(state.coefficients, fit.hierarchy.design, (1, 2))
    deviations = (state.subject - means) @ np.linalg.pinv(fit.subjects.hierarchy.coding).T
    parts = [state.coefficients, state.sd, state.correlation, deviations.reshape(len(points), -1)]
    unknowns = np.hstack(parts)
    stretch = np.linalg.slogdet((unknowns[1:] - unknowns[0]) / step)[1]
    return (
        draws.log_density[0, 0] - plain_density(fit, state[:1], deviations[0]) - jacobian * stretch
    )


@pytest.mark.parametrize("form", ["plain", "each subject", "pooled", "fixed"])
@pytest.mark.parametrize("plan", PLANS)
def test_every_form_is_an_exact_change_of_variables(plan, form, monkeypatch):
    if form == "pooled":
        monkeypatch.setattr(conditioning, "_MAX_TERMS_EACH", 0)
    monkeypatch.setattr(conditioning, "suits_fixed_map", lambda *_: form == "fixed")
    layout, rng = first_layout(PLANS[plan] + GRID), np.random.default_rng(1)
    sampler = Sampler(method="plain" if form == "plain" else "fast")
    fit = _Fit(likelihoods_of(layout), layout.hierarchy, None, sampler, rng)
    assert plan != "bounded" or (np.diff(fit.order) < 0).any(), "one case must reorder its terms"
    target = fit._load(None, careful=False)
    size = fit.n_population + np.prod(fit.z_shape)
    points = rng.standard_normal((3, size)) * (0.03 if form == "plain" else 1)
    assert np.ptp([density_gap(fit, target, point) for point in points]) < 2e-3
    assert np.ptp([density_gap(fit, target, point, jacobian=False) for point in points]) > 0.1


@pytest.mark.parametrize("plan", PLANS)
def test_the_fixed_map_is_the_tangent_of_the_following_one(plan, monkeypatch):
    monkeypatch.setattr(conditioning, "suits_fixed_map", lambda *_: True)
    layout, rng = first_layout(PLANS[plan] + GRID), np.random.default_rng(1)
    fit = _Fit(likelihoods_of(layout), layout.hierarchy, None, Sampler(), rng)
    size = fit.n_population + np.prod(fit.z_shape)
    starts = [fit._named(x) for x in [np.zeros(size), 1e-3 * rng.standard_normal(size)]]
    chains = Chains(2, 0, 1, seed=1, starts=starts, step_size=1e-30)
    fixed, following = (
        fit._state(fit._load(None, careful).sample(chains)).subject for careful in (False, True)
    )
    assert np.abs(fixed - following).max() < 0.01 * np.abs(np.diff(following, axis=0)).max()


@pytest.mark.parametrize(
    ("n_subjects", "n_trials", "suits"), [(30, 1000, True), (30, 30, False), (3, 300, False)]
)
def test_the_fixed_map_needs_enough_well_measured_subjects(n_subjects, n_trials, suits):
    layout = first_layout(f"model: m3\ngrid: {{n_subjects: {n_subjects}, n_trials: {n_trials}}}")
    fit = _Fit(likelihoods_of(layout), layout.hierarchy, None, Sampler(), None)
    assert conditioning.suits_fixed_map(fit.hierarchy, fit.shrinkage) == suits


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"half_student_t"}))
def test_quantiles_of_priors_match_scipy(family):
    arguments = ["3", "4", "1.5"][: len(FAMILIES[family].arguments)]
    prior = parse_distribution(f"{family}({', '.join(arguments)})")
    shares = np.array([0.01, 0.4, 0.9])
    np.testing.assert_allclose(prior.quantile(shares), scipy_distribution(prior).ppf(shares))
    if np.isfinite(prior.variance):
        assert prior.variance == pytest.approx(scipy_distribution(prior).var())
