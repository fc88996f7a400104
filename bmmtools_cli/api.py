"""bmmtools from Python: run a plan, and get its tables as polars frames.

Bad input raises `bmmtools_cli.errors.InputError`.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from bmmtools_cli.errors import InputError
from bmmtools_cli.plan.section import as_list
from bmmtools_cli.report import smallest_design as _smallest_design
from bmmtools_cli.report import summary as _summary
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.questions import Request
from bmmtools_cli.run.cells import RunOptions
from bmmtools_cli.run.study import start_study
from bmmtools_cli.run_folder import open_run

__all__ = ["run", "smallest_design", "summarize"]


def run(
    plan: Path | str,
    out: Path | str | None = None,
    *,
    workers: int | None = None,
    engine: str | None = None,
    smoke: bool = False,
    quiet: bool = False,
) -> Path:
    """Run a plan's missing cells on this machine, and return the run's folder.

    Workers import the calling script, so a script calls this under `if __name__ == "__main__":`.
    """
    study = start_study(Path(plan), Path(out) if out else None, engine=engine, smoke=smoke)
    study.run(RunOptions(workers=workers, quiet=quiet))
    return study.folder.path


def summarize(
    folder: Path | str,
    table: str | None = None,
    *,
    level: str | None = None,
    term: str | None = None,
    scale: str = "natural",
    strict: bool = False,
    stage: str | None = None,
    by: Sequence[str] = (),
    within: Sequence[str] = (),
    reference: str | None = None,
    at: Mapping[str, float] | None = None,
) -> pl.DataFrame:
    """A table of `bmmtools summarize`, with every column."""
    if scale not in ("natural", "link"):
        raise InputError(f"scale is '{scale}'. Give 'natural' or 'link'.")
    options = Options(scale, strict, level, term, as_list(by), as_list(within), reference, at or {})
    return _frame(_summary.summarize(open_run(Path(folder)), options, table, stage))


def smallest_design(
    folder: Path | str, *targets: str, term: str | None = None, along: str | None = None
) -> pl.DataFrame:
    """The answers of `bmmtools smallest-design` to targets such as "r_low=0.8", or the plan's."""
    request = Request(targets=targets, term=term, along=along)
    return _frame(_smallest_design.smallest_design(open_run(Path(folder)), request))


def _frame(report: Report) -> pl.DataFrame:
    """Unfinished cells and failed fits must not go unnoticed in a script either."""
    for warning in report.warnings:
        warnings.warn(warning, stacklevel=3)
    return report.frame
