"""The figures of `report`. A stage adds one entry for each function that plots its results."""

from collections.abc import Callable, Iterable

from bmmtools_cli.report.figures import (
    calibration,
    confusion,
    cross_check,
    design_curves,
    frontier,
    posterior,
    predictive,
    recovery,
)
from bmmtools_cli.report.figures.plot import Plot
from bmmtools_cli.report.results import Results

FIGURES: dict[str, list[Callable[[Results], Iterable[Plot]]]] = {
    "prior_check": [predictive.prior],
    "posterior_check": [predictive.posterior],
    "model_recovery": [confusion.matrices],
    "data": [posterior.curve, posterior.means, posterior.subjects, posterior.fitted],
    "recovery": [
        recovery.subjects,
        design_curves.targets,
        frontier.frontier,
        recovery.population,
        design_curves.accuracy,
        design_curves.correlations,
        recovery.tradeoffs,
    ],
    "cross_check": [cross_check.plots],
    "sbc": [calibration.plots],
}


def plots_of(results: Results) -> list[Plot]:
    return [plot for make in FIGURES.get(results.stage, []) for plot in make(results)]
