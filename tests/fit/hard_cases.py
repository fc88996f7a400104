"""Data that strain the fast path, and a comparison of posteriors. benchmarks/ uses them too."""

from dataclasses import replace

import numpy as np

from bmmtools_cli.design.layout import lay_out
from bmmtools_cli.plan.sampler import Sampler
from bmmtools_cli.stages.fitting import fit_layout
from tests.plans import first_work


def _plan(subjects=10, trials=60, rest=""):
    return f"model: mixture2p\ngrid: {{n_subjects: {subjects}, n_trials: {trials}}}\n{rest}"


def _one_guesser(data, rng):
    error = data.rows["resp_error"].copy()
    error[data.unit == 0] = rng.uniform(-np.pi, np.pi, np.sum(data.unit == 0))
    return replace(data, rows=data.rows | {"resp_error": error})


def _unequal(data, rng):
    kept = data.rows["trial"] < np.array([2, 3, 5, 8, 15, 30, 60, 100, 200, 400])[data.unit]
    return replace(data, rows={k: x[kept] for k, x in data.rows.items()}, unit=data.unit[kept])


def _two_precisions(data, rng):
    """One subject mixes a fifth of very precise errors with broad ones."""
    error, n = data.rows["resp_error"].copy(), np.sum(data.unit == 0)
    error[data.unit == 0] = rng.vonmises(0, np.where(rng.random(n) < 0.2, 500, 1.2))
    return replace(data, rows=data.rows | {"resp_error": error})


# The wide population lets that subject reach a second mode at a huge kappa.
TWO_PRECISIONS = _plan(rest="truth: {kappa: {sd: 1}, thetat: {sd: 1}}"), _two_precisions

CASES = {
    "ordinary": (_plan(), None),
    "5 trials": (_plan(trials=5), None),
    "3 subjects": (_plan(subjects=3), None),
    "true SD 0": (_plan(rest="truth: {kappa: {sd: 0}, thetat: {sd: 0}}"), None),
    "kappa 200": (_plan(rest="truth: {kappa: 200}"), None),
    "no guesses": (_plan(rest="truth: {thetat: 0.99999}"), None),
    "nearly all guesses": (_plan(rest="truth: {thetat: 0.03}"), None),
    "one guesser": (_plan(), _one_guesser),
    "unequal trials": (_plan(trials=400), _unequal),
    "correlated": (
        _plan(
            rest="conditions: {task: [a, b]}\ntruth:\n  kappa[b]: 4\n  kappa: {within_r: 0.7}\n"
            "correlations: {kappa ~ thetat: 0.4}\nfit: {coding: contrast}"
        ),
        None,
    ),
}


def hard_layout(plan, change, seed=1):
    work = first_work(f"seed: {seed}\nreplications: 1\n{plan}")
    dataset = work.simulate().dataset
    if change:
        changed = change(dataset.tasks[""], np.random.default_rng(seed))
        dataset = replace(dataset, tasks={"": changed})
    return lay_out(dataset, work.experiment.fit, "")


def fit_with(layout, seed, **settings):
    fitted = fit_layout(layout, Sampler(**settings), np.random.default_rng(seed))
    assert fitted.posterior, fitted.facts["error"]
    return fitted


def disagreement(first, second):
    """The largest z over terms and their 2.5%, 50% and 97.5% points. Both are (term, draw).

    Each sample's share of draws below a pooled quantile is compared, with errors from batch means.
    """
    worst, n_batches = 0.0, 40
    for probability in 0.025, 0.5, 0.975:
        point = np.quantile(np.hstack([first, second]), probability, axis=1)[:, None]
        shares, variances = [], []
        for below in first <= point, second <= point:
            batches = [part.mean(axis=1) for part in np.array_split(below, n_batches, axis=1)]
            # Few draws in a tail can make the batches look steadier than independent draws are.
            independent = probability * (1 - probability) / below.shape[1]
            shares.append(below.mean(axis=1))
            variances.append(np.maximum(np.var(batches, axis=0, ddof=1) / n_batches, independent))
        worst = max(worst, np.max(np.abs(shares[0] - shares[1]) / np.sqrt(sum(variances))))
    return float(worst)


# Of some 2,000 comparisons between right posteriors, one in 50 such runs has a z above this.
Z_LIMIT = 4.5
