"""What every model of the library owes. Registering a model puts it under these tests."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest

from bmmtools_cli.fit.likelihood import Likelihood
from bmmtools_cli.fit.probe import Probe, log_densities
from bmmtools_cli.fit.program import assemble
from bmmtools_cli.models.base import Model, Rows
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.models.priors import coefficient_prior, sd_prior
from bmmtools_cli.models.registry import model_variants
from tests.models.reference import all_cases, informative_values

VARIANTS = model_variants()
CASES = all_cases()
every_variant = pytest.mark.parametrize("label", VARIANTS)

# Two-sided p = 1e-5 per parameter, so some 200 sound parameters all pass with probability 0.998.
SCORE_LIMIT = 4.42
MAX_BATCHES = 40


@dataclass(frozen=True)
class Sample:
    model: Model
    eta: np.ndarray
    rows: Rows
    unit: np.ndarray

    def likelihood(self, free=None):
        return Likelihood.of(self.model, self.rows, self.unit, free or set(names(self.model)))


def names(model):
    return [parameter.name for parameter in model.parameters()]


def typical(model):
    return np.array([parameter.typical for parameter in model.parameters()], float)


def simulate(model, eta, rng, n_trials=100):
    """`eta` is units by parameters, as the Stan likelihood takes it."""
    design = model.trials(model.default_n_trials() or n_trials, {})
    n_rows = len(next(iter(design.values())))
    unit = np.repeat(np.arange(len(eta)), n_rows)
    rows = {name: np.concatenate([column] * len(eta)) for name, column in design.items()}
    model = model.for_data(rows)
    values = dict(zip(names(model), eta[unit].T, strict=True))
    offsets = model.reporting_offsets(values)
    values = {name: value + offsets.get(name, 0) for name, value in values.items()}
    return Sample(model, eta, rows | model.simulate(rng, values, rows, unit), unit)


@cache
def small_sample(label):
    """Six subjects who differ as they do by default."""
    model, rng = VARIANTS[label], np.random.default_rng(1)
    sd = np.array([p.typical_sd * (p.kind == "varying") for p in model.parameters()])
    return simulate(model, typical(model) + sd * rng.normal(size=(6, len(sd))), rng, 40)


def evaluate(likelihood, etas):
    """Row densities (point, row) and slopes (point, unit, parameter) at each matrix of `etas`."""
    flat = np.array([eta.ravel(order="F") for eta in etas])
    densities, slopes = Probe("embedded", [likelihood]).evaluate(flat)
    return densities, slopes.reshape(len(flat), -1, likelihood.eta_shape[0]).swapaxes(1, 2)


def case_likelihood(case):
    return Likelihood.of(case.model, case.rows, np.arange(len(case.eta)), set(names(case.model)))


def assert_matches(case, densities):
    impossible = np.isneginf(case.expected)
    assert not np.isfinite(densities[impossible]).any(), case.label
    expected = case.expected[~impossible]
    error = np.abs(densities[~impossible] - expected)
    assert np.all(error <= case.tolerance * np.maximum(1, np.abs(expected))), (case.label, error)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_reference_densities(case):
    assert_matches(case, log_densities(case.model, case.eta, case.rows, np.arange(len(case.eta))))


def assert_cmdstan_matches(chosen):
    """One program calls each Stan likelihood once, so there is one compilation.

    Every run of it takes the next case of each likelihood.
    """
    by_likelihood = {}
    # One impossible row would void the gradient that carries all the others' densities.
    for case in (case for case in chosen if np.isfinite(case.expected).all()):
        by_likelihood.setdefault(assemble([case_likelihood(case)])[0], []).append(case)
    for turn in range(max(map(len, by_likelihood.values()))):
        cases = [own[turn % len(own)] for own in by_likelihood.values()]
        likelihoods = [case_likelihood(case) for case in cases]
        eta = np.concatenate([case.eta.ravel(order="F") for case in cases])
        densities, _ = Probe("cmdstan", likelihoods).evaluate(eta[None])
        ends = np.cumsum([len(likelihood.unit) for likelihood in likelihoods])[:-1]
        for case, likelihood, own in zip(
            cases, likelihoods, np.split(densities[0], ends), strict=True
        ):
            assert_matches(case, own[likelihood.row_of_data])


def test_reference_densities_under_cmdstan(cmdstan):
    """Compiling every likelihood outlasts all tests, so benchmarks/engines.py does that."""
    assert_cmdstan_matches([case for case in CASES if case.model.name == "mixture2p"])


def test_every_likelihood_has_reference_cases():
    assert {case.model.likelihood for case in CASES} == {x.likelihood for x in VARIANTS.values()}


def a_tenth_lower(model, values, index):
    """Lower, because a higher value may cross a bound. A value near 0 moves by 0.1."""
    link = LINKS[model.parameters()[index].link]
    moved = values.copy()
    moved[index] = link.link(link.inverse(values[index]) / 1.1)
    if abs(moved[index] - values[index]) < 0.02:
        moved[index] = values[index] - 0.1
    return moved


@every_variant
def test_simulator_matches_density_and_a_tenth_off_does_not(label):
    """The slope of the log density averages 0 over data drawn from it, and only at the truth."""
    model, rng, n_units = VARIANTS[label], np.random.default_rng(2), 200
    chosen = informative_values(label)
    truth = np.array([chosen.get(p.name, p.typical) for p in model.parameters()], float)
    points = [truth, *(a_tenth_lower(model, truth, index) for index in range(len(truth)))]
    etas = [np.tile(point, (n_units, 1)) for point in points]
    batches = []
    for _ in range(MAX_BATCHES):
        batches.append(evaluate(simulate(model, etas[0], rng).likelihood(), etas)[1])
        scores = np.concatenate(batches, axis=1)
        z = scores.mean(axis=1) / (scores.std(axis=1) + 1e-9) * np.sqrt(scores.shape[1])
        worst = np.abs(z).max(axis=1)
        if not np.any(worst[1:] < 1.5 * SCORE_LIMIT):
            break
    assert worst[0] < SCORE_LIMIT, dict(zip(names(model), z[0], strict=True))
    unnoticed = [n for n, w in zip(names(model), worst[1:], strict=True) if not w > SCORE_LIMIT]
    assert not unnoticed, "list INFORMATIVE_VALUES for this variant (see reference.py)"


@every_variant
def test_density_and_slope_are_finite_far_from_typical_values(label):
    sample = small_sample(label)
    likelihood = sample.likelihood()
    size = sample.eta.shape[1]
    corners = np.random.default_rng(3).choice([-3, 3], (12, size))
    steps = np.vstack([*(step * np.eye(size) for step in (-8, -4, 4, 8)), corners])
    ceiling = likelihood.upper_bounds()[0] - 0.01
    densities, slopes = evaluate(likelihood, [np.minimum(sample.eta + s, ceiling) for s in steps])
    finite = np.isfinite(densities).all(axis=1) & np.isfinite(slopes).all(axis=(1, 2))
    assert finite.all(), (names(sample.model), steps[~finite])


@every_variant
def test_slope_is_that_of_the_density(label):
    sample = small_sample(label)
    likelihood = sample.likelihood()
    steps = 1e-5 * np.eye(sample.eta.shape[1])
    densities, slopes = evaluate(likelihood, [sample.eta + s for s in (*steps, *-steps, 0)])
    above, below = np.split(densities[:-1] @ likelihood.weight, 2)
    np.testing.assert_allclose(slopes[-1].sum(axis=0), (above - below) / 2e-5, 1e-4, 1e-3)


@every_variant
def test_draws_of_the_calibration_priors_give_data_with_a_density(label):
    rng, n_units = np.random.default_rng(4), 100
    model = small_sample(label).model
    eta = np.tile(typical(model), (n_units, 1))
    for column, p in zip(eta.T, model.parameters(), strict=True):
        if p.kind != "fixed":
            column[:] = coefficient_prior(p.calibration.main, p.link).draw(rng, n_units)
        if p.kind == "varying":
            column += sd_prior(p.calibration.sd).draw(rng, n_units) * rng.normal(size=n_units)
    densities, slopes = evaluate(simulate(model, eta, rng, 40).likelihood(), [eta])
    assert np.isfinite(densities).all()
    assert np.isfinite(slopes).all()


@every_variant
def test_read_accepts_simulated_rows_and_keeps_their_density(label):
    sample = small_sample(label)
    model, eta, unit = sample.model, sample.eta, sample.unit
    saved = {c.name: sample.rows[c.name] for c in model.columns() if c.name in sample.rows}
    assert {c.name for c in model.columns() if not c.optional} <= set(saved)
    # A file's numbers arrive as floats.
    saved = {name: x.astype(float) if x.dtype.kind in "biu" else x for name, x in saved.items()}
    np.testing.assert_allclose(
        log_densities(model, eta, model.read(saved), unit),
        log_densities(model, eta, sample.rows, unit),
        atol=1e-8,
    )


@every_variant
def test_freeing_a_fixed_parameter_leaves_the_density_at_its_value(label):
    sample = small_sample(label)
    likelihood = sample.likelihood()
    np.testing.assert_allclose(
        evaluate(likelihood, [sample.eta])[0][0, likelihood.row_of_data],
        log_densities(sample.model, sample.eta, sample.rows, sample.unit),
        atol=1e-6,
    )


@pytest.mark.parametrize("label", [label for label, m in VARIANTS.items() if not m.sequential])
def test_a_subset_of_rows_keeps_their_densities(label):
    sample = small_sample(label)
    likelihood = sample.likelihood()
    luck = np.random.default_rng(5).random(len(likelihood.unit))
    luckiest = np.array([luck[likelihood.unit == unit].min() for unit in likelihood.unit])
    kept = (luck < 0.3) | (luck == luckiest)
    np.testing.assert_allclose(
        evaluate(likelihood.reweighted(2.5 * kept), [sample.eta])[0][0],
        evaluate(likelihood, [sample.eta])[0][0, kept],
        atol=1e-8,
    )


@every_variant
def test_priors_parse_and_cover_the_typical_values(label):
    model = small_sample(label).model
    offsets = model.reporting_offsets(dict(zip(names(model), typical(model), strict=True)))
    for p in model.parameters():
        for priors in (p.priors, p.calibration):
            low, high = coefficient_prior(priors.main, p.link).quantile([1e-3, 1 - 1e-3])
            assert low < p.typical - offsets.get(p.name, 0) < high, p.name
            assert coefficient_prior(priors.effect, p.link).support == "real", p.name
            assert p.typical_sd < sd_prior(priors.sd).quantile(1 - 1e-3), p.name


@every_variant
def test_a_model_describes_itself_and_survives_storage(label):
    model = VARIANTS[label]
    assert type(model).__doc__ and model.title and model.citation
    assert all(field.description for field in type(model).model_fields.values())
    assert len(set(names(model))) == len(names(model))
    stored = type(model).model_validate(model.model_dump(mode="json"))
    assert stored.fingerprint() == model.fingerprint()
