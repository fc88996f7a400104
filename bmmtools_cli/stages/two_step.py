"""The rows of correlations that are taken between subjects' estimates, across fits too."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from bmmtools_cli.design.factors import pair_name
from bmmtools_cli.score.correlations import correlate_draws, correlate_means
from bmmtools_cli.stages.fitting import Columns, Facts, Fitted

_ESTIMATORS = {"draws": correlate_draws, "point": correlate_means}


def two_step_rows(fits: Sequence[Fitted]) -> Iterator[tuple[str, str, Fitted, Columns]]:
    """Per pair and estimator: both terms, the worse of their fits, and the row."""
    layout = fits[0].terms.layout
    if not layout.spec.reports_correlations or len(layout.dataset.ids) < 3:
        return
    deviations: dict[str, np.ndarray | None] = {}
    owner: dict[str, Fitted] = {}
    for fitted in fits:
        draws = fitted.terms.deviations(fitted.posterior.state) if fitted.posterior else None
        for index, name in enumerate(fitted.terms.layout.varying_names):
            deviations[name] = None if draws is None else np.ascontiguousarray(draws[:, :, index])
            owner[name] = fitted
    for name in layout.spec.measured:
        deviations[name] = layout.dataset.covariates[name].values[None]
    for (first, x), (second, y) in combinations(deviations.items(), 2):
        if first not in owner:
            continue
        worse = min(owner[first], owner.get(second, owner[first]), key=lambda f: _quality(f.facts))
        for estimator, correlate in _ESTIMATORS.items():
            row = {"term": pair_name(first, second), "level": "cor", "link": "identity"}
            estimate = {} if x is None or y is None else correlate(x, y)
            yield first, second, worse, row | {"estimator": estimator} | estimate


def _quality(facts: Facts) -> tuple[bool, bool]:
    return facts["status"] == "ok", facts["converged"]


def merged_facts(fits: Sequence[Fitted]) -> Facts:
    """Those of the worst fit, with the time of all."""
    seconds = sum(fitted.facts.get("cpu_seconds", 0) for fitted in fits)
    return min((fitted.facts for fitted in fits), key=_quality) | {"cpu_seconds": seconds}
