"""`smallest-design`: from a run and its targets to an answer for each term and a joint one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from polars import col
from scipy import special

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import sentences
from bmmtools_cli.report.blocks import make_block
from bmmtools_cli.report.frames import Options, scored_batches
from bmmtools_cli.report.model_recovery import recovered
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.questions import (
    Asked,
    Request,
    choose_axes,
    choose_targets,
    resolve_targets,
)
from bmmtools_cli.report.results import Results, stages_of
from bmmtools_cli.report.text_tables import paragraph
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.score.coverage import check_coverage
from bmmtools_cli.score.rows import GROUP, LINKS_KEEPING_ZERO
from bmmtools_cli.score.smallest import CORRELATIONS, Answer, combine, find_smallest
from bmmtools_cli.score.summary import SUMMARY_COLUMNS, summarize_converged, summarize_scored

_ROW = ["term", "level", "estimator"]
_TESTS = ["power", "detected", "detected_positive", "detected_negative", "sign_recovery"]
_SIZES = ["smallest", "smallest_point", "smallest_converged", "above"]
_GUESSES = ["interpolated", "extrapolated", "replications_needed"]
_EVIDENCE = ["value", "value_low", "value_high"]
_COLUMNS = {
    **dict.fromkeys([*_ROW, "target"], pl.String),
    "threshold": pl.Float64,
    **dict.fromkeys(["direction", "along"], pl.String),
    **dict.fromkeys(_SIZES, pl.Float64),
    "status": pl.String,
    "replications_needed": pl.Int64,
    **dict.fromkeys(["interpolated", "extrapolated", *_EVIDENCE], pl.Float64),
    "coverage_ok": pl.Boolean,
    "sentence": pl.String,
}
Row = dict[str, Any]


def smallest_design(folder: RunFolder, request: Request) -> Report:
    plan, stages = folder.manifest["plan"], stages_of(folder)
    only_models = "model_recovery" in stages and (
        "recovery" not in stages or request.level == "model"
    )
    if only_models and not request.targets and not any(x.get("recovered") for x in plan["targets"]):
        request = replace(request, targets=[f"recovered={plan['model_recovery']['min_recovered']}"])
    targets = choose_targets(request, plan)
    of_models = any(target.recovered for target in targets)
    stage, section = ("model_recovery", "model_recovery") if of_models else ("recovery", "grid")
    if stage not in stages:
        raise InputError(
            f"This run has no grid of designs. Add `{section}` to its plan and run it."
        )
    if not 0.5 <= request.confidence < 1:
        raise InputError(f"--confidence is {request.confidence}. Give 0.5 up to 1, such as 0.95.")
    # A search's designs were chosen by their results, and most have few replications.
    results = Results(replace(folder, manifest=folder.manifest | {"search_cells": []}), stage)
    taken = [axis for axis in results.designs.columns[1:] if axis in {*SUMMARY_COLUMNS, *_COLUMNS}]
    designs = results.designs.rename({axis: f"grid_{axis}" for axis in taken})
    summary, converged = (
        (recovered(results, False), recovered(results, True))
        if of_models
        else _summaries(results, designs, Options(request.scale, request.strict))
    )
    asked = resolve_targets(targets, summary)
    along, by = choose_axes(request, designs, asked)
    q = float(special.ndtri((1 + request.confidence) / 2))
    groups = _answer(summary, converged, asked, along, by, q)
    coverage_ok, coverage_note = (
        (None, "Coverage does not bear on the choice of a model.")
        if of_models
        else judge_coverage(summary, results.plan)
    )
    for row in (row for rows in groups for row in rows):
        row.update(along=along, coverage_ok=coverage_ok)
        if request.coverage_check and not coverage_ok:
            row.update(dict.fromkeys([*_SIZES, *_GUESSES]), status="coverage check not passed")
            row["sentence"] = f"{row['term']}: no answer, since the coverage check was not passed."
    frame = _as_frame(groups, designs, along, by)
    keys = [*by, "term", "level", *["estimator"] * any(not a.joint for a in asked), "target"]
    values = ["threshold", "above", "smallest", "interpolated", "status", "replications_needed"]
    return Report(
        frame=frame,
        view=lambda: [make_block(f"The smallest {along}", frame, keys, values)],
        heading=[*folder.manifest["description"], results.progress()],
        notes=[coverage_note, *_notes(request, results.plan, asked)],
        warnings=results.warnings() + [coverage_note] * (coverage_ok is False),
        prose="\n\n".join(_as_prose(rows, by) for rows in groups),
    )


def _summaries(
    results: Results, designs: pl.DataFrame, options: Options
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Over all fits and over the converged ones. A design with no results yet has empty rows."""
    every, converged = [], []
    for scored, _ in scored_batches(results, options):
        every.append(summarize_scored(scored))
        converged.append(summarize_converged(scored, every[-1]))
    present = pl.concat(every).select(GROUP)
    pending = designs.select("condition").join(present, on="condition", how="anti")
    keys = pl.concat([present, pending.join(present.select(_ROW).unique(), how="cross")])
    keys = designs.join(keys, on="condition", maintain_order="left_right")
    first, second = (
        hide_empty_tests(keys.join(pl.concat(parts), on=GROUP, how="left", maintain_order="left"))
        for parts in (every, converged)
    )
    return first, second


def hide_empty_tests(summary: pl.DataFrame) -> pl.DataFrame:
    """That a precision or a probability differs from its value at link 0 is no finding."""
    testable = (col("level") != "population") | col("link").is_in(LINKS_KEEPING_ZERO)
    return summary.with_columns(pl.when(testable).then(col(_TESTS)))


def _answer(
    summary: pl.DataFrame,
    converged: pl.DataFrame,
    asked: Sequence[Asked],
    along: str,
    by: list[str],
    q: float,
) -> list[list[Row]]:
    """For each group of `by`, a row per question and then the joint row."""
    rows: dict[tuple[Any, ...], list[Row]] = {}
    jointly: dict[tuple[Any, ...], list[tuple[Answer, Answer]]] = {}
    for each in asked:
        chosen = {name: getattr(each, name) for name in _ROW}
        answers = (
            find_smallest(frame.filter(**chosen), each.question, along, by, q, keep_empty=True)
            for frame in (summary, converged)
        )
        for answer, second in zip(*answers, strict=True):
            group = tuple(answer.keys[axis] for axis in by)
            rows.setdefault(group, []).append(_as_row(answer, second, along))
            if each.joint:
                jointly.setdefault(group, []).append((answer, second))
    for group, pairs in jointly.items():
        if len(pairs) > 1:
            joint, joint_converged = (combine(side) for side in zip(*pairs, strict=True))
            rows[group].append(
                dict(zip(by, group, strict=True), term="all", target="all", **joint)
                | {"smallest_converged": joint_converged["smallest"]}
                | {"sentence": sentences.describe_joint(joint, along)}
            )
    return list(rows.values())


def _as_row(answer: Answer, converged: Answer, along: str) -> Row:
    question = answer.question
    decisive = answer.evidence[-1] if answer.smallest is None else answer.at(answer.smallest)
    copied = ["smallest", "smallest_point", "above", "status", *_GUESSES]
    return {
        **answer.keys,
        **{name: getattr(answer, name) for name in copied},
        **dict(zip(_EVIDENCE, (decisive.point, decisive.low, decisive.high), strict=True)),
        "target": question.metric,
        "threshold": question.threshold,
        "direction": question.direction,
        "smallest_converged": converged.smallest,
        "sentence": sentences.describe_answer(answer, converged, along),
    }


def _as_frame(
    groups: list[list[Row]], designs: pl.DataFrame, along: str, by: list[str]
) -> pl.DataFrame:
    rows = [
        row | {"sentence": f"{sentences.describe_group(row, by)} {row['sentence']}".strip()}
        for group in groups
        for row in group
    ]
    schema: dict[str, Any] = {
        **designs.select(by).schema,
        **_COLUMNS,
        **dict.fromkeys(_SIZES, designs[along].dtype),
    }
    return pl.DataFrame(rows, schema=schema)


def _as_prose(rows: list[Row], by: list[str]) -> str:
    answers = [paragraph(row["sentence"], "  ", "    ") for row in rows]
    return "\n".join(filter(None, [paragraph(sentences.describe_group(rows[0], by)), *answers]))


def judge_coverage(summary: pl.DataFrame, plan: dict[str, Any]) -> tuple[bool | None, str]:
    if plan.get("subjects") == "fixed":
        return None, (
            "The same people were measured in every replication: the answers hold for this one "
            "sample, and coverage is not checked."
        )
    tests = check_coverage(summary.filter(col("level").is_in(["population", "effect"])))
    if tests.is_empty():
        return None, "Coverage is not checked: there is no population term with an interval."
    failed = tests.filter(~col("passed"))
    counts = [
        f"{row['term']} in {row['n_covered']:,} of {row['n']:,}"
        for row in (failed if failed.height else tests.sort("p_value", "term")[:1]).to_dicts()
    ]
    if failed.height:
        return False, (
            f"The coverage check failed: 95% intervals held the truth of {', '.join(counts)} fits, "
            "pooled over designs. Look at the summary's bias before trusting an answer."
        )
    return True, f"The coverage check passed; at worst, intervals covered {counts[0]} fits."


def _notes(request: Request, plan: dict[str, Any], asked: Sequence[Asked]) -> list[str]:
    notes = [f"Ranges are {request.confidence * 100:g}% Monte Carlo bounds; the lower one decides."]
    if any(each.question.metric in CORRELATIONS for each in asked):
        always = "" if request.confidence == 0.95 else ", and their bounds are always 95%"
        notes[0] += f" Correlations are on the {request.scale} scale{always}."
    if not request.targets and not plan.get("targets"):
        notes.append("The plan states no target, so this is for r_low=0.8. --target sets another.")
    return notes
