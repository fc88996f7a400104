"""A search's findings as rows, sentences and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl

from bmmtools_cli.report.blocks import make_block
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.questions import Asked
from bmmtools_cli.report.results import design_frame
from bmmtools_cli.report.sentences import amount, describe_group
from bmmtools_cli.report.smallest_design import judge_coverage
from bmmtools_cli.report.text_tables import as_terminal, paragraph
from bmmtools_cli.score.smallest import CORRELATIONS
from bmmtools_cli.search.course import Course
from bmmtools_cli.search.fits import Fitter
from bmmtools_cli.search.line import Finding, join_findings
from bmmtools_cli.search.request import Costs, SearchRequest
from bmmtools_cli.search.sentences import describe_finding, describe_joint

_COLUMNS = {
    **dict.fromkeys(["truth", "term", "level", "estimator", "target"], pl.String),
    "threshold": pl.Float64,
    **dict.fromkeys(["direction", "along"], pl.String),
    **dict.fromkeys(["smallest", "low", "high"], pl.Int64),
    "estimate": pl.Float64,
    "status": pl.String,
    "n_fits": pl.Int64,
    **dict.fromkeys(["value", "value_mcse"], pl.Float64),
    "n_confirming": pl.Int64,
    "held_axis": pl.String,
    **dict.fromkeys(["cost", "estimated_cost"], pl.Float64),
    "cheapest": pl.Boolean,
    "sentence": pl.String,
}
_COST_COLUMNS = ["held_axis", "cost", "estimated_cost", "cheapest"]
_TRUTHS = {
    "drawn": "Averaged over the uncertain truth (assurance):",
    "point": "With every uncertain value at its median:",
}
Row = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    """One line of designs. On a frontier it has a `held` size, and one line is `chosen`."""

    course: Course
    asked: list[Asked]
    findings: list[Finding]
    n_fits: int
    held: int | None = None
    chosen: bool = True

    @property
    def axes(self) -> dict[str, Any]:
        design = self.course.design(0, self.held)
        return {axis: value for axis, value in design.items() if axis != self.course.along}

    @property
    def lead_in(self) -> str:
        parts = describe_group(self.axes, list(self.axes)), _TRUTHS.get(self.course.truth or "")
        return " ".join(filter(None, parts)).replace(": A", ", a").replace(": With", ", with")


def as_report(outcomes: Sequence[Outcome], request: SearchRequest, fitter: Fitter) -> Report:
    frame = _frame(outcomes, request.costs)
    keys = [name for name in frame.columns[: frame.columns.index("level")] if frame[name].count()]
    values = ["threshold", "smallest", "low", "high", "estimate", "cost", "status", "n_fits"]
    title = f"The smallest {outcomes[0].course.along}"
    prose = [
        _as_prose(list(lines), request.costs)
        for _, lines in groupby(outcomes, lambda each: id(each.course))
    ]
    notes, warnings = _remarks(outcomes, request, fitter)
    return Report(
        frame=frame,
        view=lambda: [make_block(title, frame, [*keys, "target"], values)],
        heading=fitter.folder.manifest["description"],
        notes=notes,
        warnings=warnings,
        prose="\n\n".join(prose),
    )


def _frame(outcomes: Sequence[Outcome], costs: Costs | None) -> pl.DataFrame:
    pairs = [
        (outcome.axes, row | {"sentence": f"{outcome.lead_in} {row['sentence']}".strip()})
        for outcome in sorted(outcomes, key=lambda each: not each.chosen)
        for row in _rows(outcome, costs)
    ]
    axes = design_frame([""] * len(pairs), [axes for axes, _ in pairs]).drop("condition")
    axes = axes.rename({axis: f"grid_{axis}" for axis in axes.columns if axis in _COLUMNS})
    frame = pl.DataFrame([row for _, row in pairs], schema=_COLUMNS).drop(
        [] if costs else _COST_COLUMNS
    )
    return pl.DataFrame([*axes, *frame])


def _rows(outcome: Outcome, costs: Costs | None) -> list[Row]:
    """A row per question, and last the joint one where there are several."""
    course = outcome.course
    rows = [
        _row(outcome, finding, costs)
        | {name: getattr(asked, name) for name in ("term", "level", "estimator")}
        | {"target": asked.question.metric, "threshold": asked.question.threshold}
        | {"direction": asked.question.direction}
        | {"sentence": describe_finding(finding, asked, course)}
        for asked, finding in zip(outcome.asked, outcome.findings, strict=True)
    ]
    if len(rows) > 1:
        joint = join_findings(outcome.findings)
        sentence = describe_joint(joint, course.along)
        rows.append(
            _row(outcome, joint, costs) | {"term": "all", "target": "all", "sentence": sentence}
        )
    return rows


def _row(outcome: Outcome, finding: Finding, costs: Costs | None) -> Row:
    course, held = outcome.course, outcome.held
    row = {name: getattr(finding, name) for name in ("smallest", "low", "high", "status")}
    row |= {"estimate": finding.estimate and round(finding.estimate, 1)}
    row |= {"truth": course.truth, "along": course.along, "n_fits": outcome.n_fits}
    if finding.test:
        reading = finding.test.reading
        row |= {"value": reading.point, "value_mcse": reading.error}
        row |= {"n_confirming": reading.n_replications}
    if costs and held:
        row |= {"held_axis": course.held_axis}
        row |= {"cheapest": outcome.chosen and all(each.smallest for each in outcome.findings)}
        for name, size in (("cost", finding.smallest), ("estimated_cost", finding.estimate)):
            row[name] = size and course.cost(costs, held, size)
    return row


def _as_prose(lines: list[Outcome], costs: Costs | None) -> str:
    chosen = next(each for each in lines if each.chosen)
    rows, course = _rows(chosen, costs), chosen.course
    parts = [paragraph(chosen.lead_in), *(paragraph(r["sentence"], "  ", "    ") for r in rows)]
    if course.held_axis is not None:
        if rows[-1]["cheapest"]:
            parts.insert(0, paragraph(_describe_cheapest(chosen, rows[-1])))
        frontier = pl.DataFrame([_rows(each, costs)[-1] for each in lines], schema=_COLUMNS)
        frontier = frontier.with_columns(pl.Series(course.held_axis, [x.held for x in lines]))
        title = f"The frontier: the {course.along} that each {course.held_axis} needs"
        values = ["estimate", "low", "high", "estimated_cost", "status"]
        parts.append("\n" + as_terminal(make_block(title, frontier, [course.held_axis], values)))
    return "\n".join(filter(None, parts))


def _describe_cheapest(chosen: Outcome, row: Row) -> str:
    course = chosen.course
    sizes = amount(course.along, row["smallest"]), amount(course.held_axis or "", chosen.held)
    text = f"The cheapest design found has {sizes[0]} and {sizes[1]}, and costs {row['cost']:,.2f}."
    if chosen.held in (min(course.held), max(course.held)):
        text += f" No {course.held_axis} beyond that was tried; list others in the plan's grid."
    return text


def _remarks(
    outcomes: Sequence[Outcome], request: SearchRequest, fitter: Fitter
) -> tuple[list[str], list[str]]:
    risk = (1 - request.question.confidence) * 100
    notes = [
        f"A design that misses its target is confirmed in at most {risk:.3g}% of searches. "
        "The estimate and the lower end of its range come from a fitted curve."
    ]
    if any(each.question.metric in CORRELATIONS for x in outcomes for each in x.asked):
        notes[0] += f" Correlations are on the {fitter.scale} scale."
    truths = [each.course.truth for each in outcomes if each.chosen]
    if truths.count("drawn") > truths.count("point"):
        notes.append("With the truth at its median the target has no value, and so no answer.")
    if not request.question.targets and not fitter.folder.manifest["plan"].get("targets"):
        notes.append("The plan states no target, so this is for r_low=0.8. --target sets another.")
    if not fitter.rows:
        return notes, []
    errors = [rows["error"].drop_nulls() for rows in fitter.rows.values()]
    failed = [each[0].strip().partition("\n")[0] for each in errors if len(each)]
    converged = sum(rows["converged"].fill_null(False).all() for rows in fitter.rows.values())
    coverage_ok, coverage = judge_coverage(pl.concat(fitter.summaries.values()), {})
    notes.append(
        f"{len(errors):,} fits, of which {converged:,} converged and {len(failed):,} failed, "
        f"are in {fitter.folder.path}. {coverage}"
    )
    warnings = [coverage] * (coverage_ok is False)
    if failed:
        warnings.append(
            f"{len(failed):,} of {len(errors):,} fits failed and add nothing to any metric. "
            f"The first error: {failed[0][:300]}"
        )
    if converged < 0.9 * (len(errors) - len(failed)):
        warnings.append(f"Only {converged:,} of {len(errors):,} fits converged. All are counted.")
    return notes, warnings
