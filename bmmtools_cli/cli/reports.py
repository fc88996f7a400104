"""The commands that read results: summarize, smallest-design and score."""

import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from bmmtools_cli.errors import InputError
lazy from bmmtools_cli.report import summary
lazy from bmmtools_cli.report.external import score_file
lazy from bmmtools_cli.report.frames import Options
lazy from bmmtools_cli.report.output import choose_destination, write_report
lazy from bmmtools_cli.report.questions import Request
lazy from bmmtools_cli.report.smallest_design import smallest_design as answer
lazy from bmmtools_cli.run_folder import open_run

Folder = Annotated[
    Path | None,
    typer.Argument(metavar="[DIR]", help="The run folder. Default: the only one under runs/."),
]
Level = Annotated[str | None, typer.Option(help="population, effect, sd, cor or subject.")]
Term = Annotated[str | None, typer.Option(help="Only this term, such as kappa or 'kappa[4-2]'.")]
Scale = Annotated[
    Literal["natural", "link"],
    typer.Option(help="Effects, SDs and correlations are always on the link scale."),
]
Format = Annotated[
    str | None, typer.Option(help="table (default), csv, json, markdown, latex or parquet.")
]
Output = Annotated[
    Path | None, typer.Option(help="Write to this file; its ending gives the default format.")
]
Columns = Annotated[list[str] | None, typer.Option(help="Only these columns, separated by commas.")]
Targets = Annotated[
    list[str] | None,
    typer.Option(help="Such as r_low=0.8 or power=0.8; may be repeated. Default: the plan's."),
]
Estimator = Annotated[str | None, typer.Option(help="Such as bayes, ml or model.")]
Direction = Annotated[str | None, typer.Option(help="Of power: positive or negative.")]
Strict = Annotated[
    bool,
    typer.Option("--strict", help="Converged means R-hat <= 1.01, tail ESS >= 400, no divergence."),
]


def _split(texts: list[str] | None) -> list[str]:
    """Names separated by commas, other than those inside brackets, as in kappa[6,patient]."""
    parts = (part for text in texts or [] for part in re.split(r",(?![^\[]*\])", text))
    return [part.strip() for part in parts if part.strip()]


def _values(texts: list[str] | None) -> dict[str, float]:
    values = {}
    for text in _split(texts):
        found = re.fullmatch(r"(.+?)\s*=\s*([-+]?\d*\.?\d+)", text)
        if not found:
            raise InputError(f"--at: write a covariate and a number, as in age=30, not '{text}'.")
        values[found[1]] = float(found[2])
    return values


def summarize(
    folder: Folder = None,
    table: Annotated[
        str | None,
        typer.Option(help="Such as recovery, estimates, fits, posterior, means or contrasts."),
    ] = None,
    level: Level = None,
    term: Term = None,
    scale: Scale = "natural",
    format: Format = None,
    output: Output = None,
    columns: Columns = None,
    strict: Strict = False,
    stage: Annotated[
        str | None, typer.Option(help="The stage to read, where a run has several.")
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="The factors of --table means or contrasts.")
    ] = None,
    within: Annotated[
        list[str] | None, typer.Option(help="Contrast within each level of this factor.")
    ] = None,
    reference: Annotated[
        str | None, typer.Option(help="Contrast each level with this one. Default: all pairs.")
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(help="A covariate's value, as in age=30. Default: its mean.")
    ] = None,
) -> None:
    """Show the results of a run, finished or not."""
    destination = choose_destination(format, output, _split(columns))
    options = Options(
        scale, strict, level, term, _split(by), _split(within), reference, _values(at)
    )
    write_report(summary.summarize(open_run(folder), options, table, stage), destination)


def smallest_design(
    folder: Folder = None,
    target: Targets = None,
    term: Term = None,
    level: Level = None,
    estimator: Estimator = None,
    direction: Direction = None,
    along: Annotated[
        str | None,
        typer.Option(
            help="The axis to minimise. Default: trials for subject-level targets, else subjects."
        ),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(help="The axes to answer separately. Default: all others.")
    ] = None,
    confidence: Annotated[float, typer.Option(help="Of the Monte Carlo bounds.")] = 0.95,
    coverage_check: Annotated[
        bool, typer.Option("--coverage-check", help="Give no answer unless coverage passes.")
    ] = False,
    scale: Scale = "link",
    strict: Strict = False,
    format: Format = None,
    output: Output = None,
    columns: Columns = None,
) -> None:
    """Say how many trials or subjects meet a target."""
    destination = choose_destination(format, output, _split(columns))
    request = Request(
        targets=target or (),
        term=term,
        level=level,
        estimator=estimator,
        direction=direction,
        along=along,
        by=None if by is None else _split(by),
        confidence=confidence,
        coverage_check=coverage_check,
        strict=strict,
        scale=scale,
    )
    write_report(answer(open_run(folder), request), destination)


def score(
    file: Annotated[Path, typer.Argument(help="Estimates or draws, on the link scale.")],
    truth: Annotated[Path | None, typer.Option(help="The truth.csv that `simulate` wrote.")] = None,
    table: Annotated[str, typer.Option(help="recovery, estimates or tradeoffs.")] = "recovery",
    level: Level = None,
    term: Term = None,
    scale: Scale = "natural",
    format: Format = None,
    output: Output = None,
    columns: Columns = None,
) -> None:
    """Score the estimates or draws of another program against the truth."""
    destination = choose_destination(format, output, _split(columns), inputs=(file, truth))
    options = Options(scale=scale, level=level, term=term)
    write_report(score_file(file, truth, options, table), destination)
