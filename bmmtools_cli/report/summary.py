"""`summarize`: one table of a run, with what was run and how much of it is done."""

from dataclasses import replace

import polars as pl
from polars import col

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import cross_check, prior_check, verdicts
from bmmtools_cli.report.frames import Options, select_rows
from bmmtools_cli.report.output import Destination, Report, write_report
from bmmtools_cli.report.registry import (
    SPECIAL_OPTIONS,
    TABLES,
    TableKind,
    choose_table,
    default_tables,
)
from bmmtools_cli.report.results import Results, axes_of, stages_of
from bmmtools_cli.report.smallest_design import Request, smallest_design
from bmmtools_cli.report.text_tables import paragraph
from bmmtools_cli.run_folder import RunFolder


def summarize(
    folder: RunFolder, options: Options, table: str | None = None, stage: str | None = None
) -> Report:
    kind, stage = choose_table(table, stage, stages_of(folder))
    return report_of(Results(folder, stage), kind, options)


def report_of(results: Results, kind: TableKind, options: Options) -> Report:
    for name in SPECIAL_OPTIONS:
        if getattr(options, name) and name not in kind.options:
            tables = " or ".join(each for each in TABLES if name in TABLES[each].options)
            raise InputError(f"--{name} goes with --table {tables}.")
    frame = kind.build(results, options)
    frame = frame if kind.wide else select_rows(frame, options)
    return Report(
        frame=frame,
        view=lambda: kind.view(frame, axes_of(frame, results.designs)),
        heading=[*results.folder.manifest["description"], results.progress()],
        notes=explain(frame, options),
        warnings=results.warnings() + warn_of_lost_intervals(frame),
    )


def explain(frame: pl.DataFrame, options: Options) -> list[str]:
    """What a reader needs to know to take the numbers of a table rightly."""
    notes = []
    if frame.is_empty():
        return ["This table has no rows."]
    if "log_gamma_ratio" in frame.columns:
        notes.append(f"Calibration verdict: {frame['verdict'][0]}. {frame['reason'][0]}")
    if "plausible_low" in frame.columns:
        notes += prior_check.notes(frame)
    if "share_overlap" in frame.columns:
        notes += cross_check.notes(frame)
    if "headline" in frame.columns:
        notes += verdicts.notes(frame)
    for mark, check in ("p_adjusted", "Posterior check"), ("inverted", "Model recovery"):
        if mark in frame.columns and "verdict" in frame.columns:
            notes.append(f"{check}: {frame['verdict'][0]}. {frame['reason'][0]}")
    if "r_mcse" in frame.columns:
        notes.append("Monte Carlo errors are in parentheses. --format csv gives every column.")
    if "offset" in frame.columns:
        notes.append(
            "SDs, effects and offsets from the population are on the link scale; log10 gives a "
            "natural-log estimate in base 10. Further tables: means, contrasts, convergence, "
            "priors, fitted, loo and draws."
        )
    if options.strict:
        notes.append("Strict convergence: R-hat at most 1.01, tail ESS 400 or more, no divergence.")
    if (
        "n_converged" in frame.columns
        and frame.filter(col("n_converged") < col("n_replications")).height
    ):
        notes.append("Fits that did not converge count everywhere but in the _converged columns.")
    if "subjects" in frame.columns:
        notes.append(
            "The same people were measured in every replication: these results, and their errors, "
            "hold for this one sample. retest_r correlates two measurements of them."
        )
    return notes


def print_summary(folder: RunFolder) -> None:
    """Each stage's main table, the answers to the plan's targets, and a validation's verdicts."""
    stages = stages_of(folder)
    for index, table in enumerate(default_tables(stages)):
        report = summarize(folder, Options(), table)
        if index:
            report = replace(report, heading=report.heading[-1:])
            print()
        write_report(report, Destination())
    targets = folder.manifest["plan"].get("targets") or ()
    for of_models in sorted({bool(target.get("recovered")) for target in targets}):
        if ("model_recovery" if of_models else "recovery") not in stages:
            continue
        print()
        try:
            answers = smallest_design(folder, Request(level="model" if of_models else None))
        except InputError as error:  # the run itself has succeeded
            print(paragraph(f"The plan's targets have no answer: {error}"))
        else:
            write_report(replace(answers, heading=[], warnings=[]), Destination())
    if folder.manifest["plan"].get("validation") is not None:
        print()
        report = summarize(folder, Options(), "verdicts")
        write_report(replace(report, heading=[], warnings=[]), Destination())


def warn_of_lost_intervals(frame: pl.DataFrame) -> list[str]:
    if not {"link", "scale"} <= set(frame.columns):
        return []
    if frame.filter(link="inverse", scale="natural").is_empty():
        return []
    return [
        "Under the inverse link, an interval that spans 0 has no natural-scale counterpart and is "
        "left out of coverage and width. --scale link keeps it."
    ]
