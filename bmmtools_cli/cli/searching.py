"""The commands `search` and `methods`."""

from typing import Annotated, Literal

import typer

from bmmtools_cli.cli.reports import (
    Direction,
    Estimator,
    Folder,
    Format,
    Level,
    Output,
    Scale,
    Targets,
    Term,
)
from bmmtools_cli.cli.running import Engine, Out, PlanFile, Timeout, Workers, interruptible
lazy from bmmtools_cli.report.figures.frontier import frontier
lazy from bmmtools_cli.report.methods import write_methods
lazy from bmmtools_cli.report.output import choose_destination, write_report
lazy from bmmtools_cli.report.questions import Request
lazy from bmmtools_cli.report.results import Results
lazy from bmmtools_cli.run.cells import RunOptions
lazy from bmmtools_cli.run.progress import note
lazy from bmmtools_cli.run.storage import write_atomically
lazy from bmmtools_cli.run_folder import open_run
lazy from bmmtools_cli.search import conduct
lazy from bmmtools_cli.search.request import SearchRequest, parse_budget, parse_costs, parse_range


def search(
    plan: PlanFile,
    target: Targets = None,
    term: Term = None,
    along: Annotated[
        str | None,
        typer.Option(help="n_subjects or n_trials. Default: trials for subject-level targets."),
    ] = None,
    range: Annotated[
        str | None,
        typer.Option(metavar="LOW:HIGH", help="Default: 10:500 subjects, or 10:1000 trials."),
    ] = None,
    budget: Annotated[
        str | None, typer.Option(help="Stop after this many fits, or a time: 90s, 10min, 2h.")
    ] = None,
    cost_subject: Annotated[
        float | None, typer.Option(help="With --cost-trial, find the cheapest design.")
    ] = None,
    cost_trial: Annotated[float | None, typer.Option(help="Of one trial by one subject.")] = None,
    level: Level = None,
    estimator: Estimator = None,
    direction: Direction = None,
    confidence: Annotated[float, typer.Option(help="That the answer meets the target.")] = 0.95,
    scale: Scale = "link",
    out: Out = None,
    workers: Workers = None,
    engine: Engine = None,
    timeout: Timeout = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Find the subjects or trials that a target needs."""
    with interruptible("Finished cells are kept. Run the same command to continue."):
        destination = choose_destination(format, output, inputs=(plan,))
        question = Request(
            target or (),
            term,
            level,
            estimator,
            direction,
            along,
            confidence=confidence,
            scale=scale,
        )
        costs = parse_costs(cost_subject, cost_trial)
        request = SearchRequest(question, parse_range(range), parse_budget(budget), costs)
        options = RunOptions(workers, timeout)
        report, folder, n_failed = conduct.search(plan, out, request, options, engine)
    write_report(report, destination)
    if costs:
        for plot in frontier(Results(folder, "recovery")):
            write_atomically(path := folder.path / f"{plot.name}.svg", plot.render("svg"))
            note(f"The frontier is drawn in {path}.")
    if n_failed:
        raise typer.Exit(1)


def methods(
    folder: Folder = None,
    format: Literal["markdown", "latex"] = "markdown",
    error: Annotated[
        float, typer.Option(help="Say how many replications bring Monte Carlo errors down to this.")
    ] = 0.01,
) -> None:
    """Write a run's methods paragraph for a preregistration or a paper."""
    write_methods(open_run(folder), format, error)
