"""The figures of `report`. A stage adds one entry for each function that plots its results."""

from collections.abc import Callable, Iterable
from pathlib import Path

from bmmtools_cli.errors import InputError
from bmmtools_cli.report.figures import calibration, confusion, frontier, posterior, predictive
from bmmtools_cli.report.figures.plot import Plot
from bmmtools_cli.report.results import Results, stages_of
from bmmtools_cli.run_folder import RunFolder

FIGURES: dict[str, list[Callable[[Results], Iterable[Plot]]]] = {
    "prior_check": [predictive.prior],
    "posterior_check": [predictive.posterior],
    "model_recovery": [confusion.matrices],
    "data": [posterior.curve, posterior.means, posterior.subjects, posterior.fitted],
    "recovery": [frontier.frontier],
    "sbc": [calibration.plots],
}


def plots_of(results: Results) -> list[Plot]:
    return [plot for make in FIGURES.get(results.stage, []) for plot in make(results)]


def write_figures(folder: RunFolder, into: Path, format: str) -> tuple[dict[Path, str], list[str]]:
    """The files written with their captions, and warnings about the results behind them."""
    captions, warnings = {}, []
    for stage in stages_of(folder):
        if stage not in FIGURES:
            continue
        results = Results(folder, stage)
        if any(folder.state(stage, c["key"]).finished for c in folder.cells if c["stage"] == stage):
            for plot in plots_of(results):
                path = into / f"{plot.name}.{format}"
                _write(path, plot.render(format))
                captions[path] = plot.caption
        warnings += results.warnings()
    if not captions:
        raise InputError(" ".join([*warnings, f"{folder.path} has no results to draw."]))
    return captions, warnings


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"--figures: cannot write '{path}': {error.strerror}.") from None
