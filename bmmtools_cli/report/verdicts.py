"""Every stage's verdicts under the questions that they answer, and the one headline."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Literal

import polars as pl
from polars import col

from bmmtools_cli.errors import InputError
from bmmtools_cli.plan.validation import Validation
from bmmtools_cli.report import (
    calibration,
    cross_check,
    data_fit,
    frames,
    model_recovery,
    posterior_check,
    prior_check,
)
from bmmtools_cli.report.blocks import Block, make_block
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.questions import Request
from bmmtools_cli.report.results import Results, axes_of, stages_of
from bmmtools_cli.report.smallest_design import smallest_design
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.score import criteria
from bmmtools_cli.score.calibration import Verdict
from bmmtools_cli.score.smallest import NOT_REACHED, is_size

CORRECT, IDENTIFIED, ENOUGH, FITS = QUESTIONS = (
    "Is it implemented correctly?",
    "Can it be identified?",
    "Is there enough data?",
    "Does it describe the real data?",
)
_PLAN_SECTIONS = {"prior_check": "prior_check", "sbc": "sbc", "recovery": "grid"}


@dataclass(frozen=True)
class Finding:
    """`required` says whether the headline depends on it."""

    question: str
    stage: str
    verdict: Verdict
    required: bool = True

    def __str__(self) -> str:
        return f"{self.stage}, {self.verdict.status}: {self.verdict.reason}"


@dataclass(frozen=True)
class Judgement:
    headline: Literal["validated", "not validated", "not judged", "incomplete"]
    reason: str
    findings: list[Finding]

    def __str__(self) -> str:
        return f"Verdict: {self.headline}. {self.reason}"


def settings_of(folder: RunFolder) -> Validation:
    return Validation.model_validate(folder.manifest["plan"].get("validation") or {})


def judge_run(folder: RunFolder, opened: Mapping[str, Results] | None = None) -> Judgement:
    """`opened` holds the stages that the caller reads too."""
    findings: list[Finding] = []
    unfinished = []
    planned = replace(folder, manifest=folder.manifest | {"search_cells": []})
    # A search chose its designs by their results, and gave most of them few replications.
    searched = {cell["stage"] for cell in folder.manifest.get("search_cells", [])}
    for stage in stages_of(planned):
        results = (opened or {}).get(stage) if stage not in searched else None
        results = results or Results(planned, stage)
        if stage in _JUDGES and results.started():
            findings += _JUDGES[stage](results, settings_of(folder))
        if stage in _JUDGES and results.n_done < results.n_cells:
            unfinished.append(f"{stage} ({results.n_done:,} of {results.n_cells:,} cells)")
    findings.sort(key=lambda finding: QUESTIONS.index(finding.question))
    return _headline(folder, findings, unfinished)


def _headline(folder: RunFolder, findings: list[Finding], unfinished: list[str]) -> Judgement:
    def stages(status: str) -> str:
        chosen = (x.stage for x in findings if x.required and x.verdict.status == status)
        return ", ".join(dict.fromkeys(chosen))

    plan = folder.manifest["plan"]
    is_program = isinstance(plan.get("model"), dict) and "stan" in plan["model"]
    needed = [stage for stage in _PLAN_SECTIONS if stage != "prior_check" or not is_program]
    lacking = ", ".join(_PLAN_SECTIONS[x] for x in needed if x not in stages_of(folder))
    if unfinished:
        reason = f"Unfinished: {', '.join(unfinished)}. `bmmtools resume` runs the rest."
        return Judgement("incomplete", reason, findings)
    if folder.manifest.get("settings", {}).get("smoke"):
        return Judgement("incomplete", "This is a smoke run.", findings)
    if failed := stages("failed"):
        return Judgement("not validated", f"Failed: {failed}.", findings)
    if lacking:
        reason = (
            f"A validation needs further sections in the plan: {lacking}. "
            "`bmmtools init MODEL --full` writes them."
        )
        return Judgement("incomplete" if plan.get("validation") else "not judged", reason, findings)
    if undecided := stages("inconclusive"):
        return Judgement("not judged", f"Inconclusive: {undecided}.", findings)
    reason = "The model met every required criterion."
    others = [x.stage for x in findings if x.verdict.status != "passed"]
    if others:
        reason += f" Not required, and not passed: {', '.join(dict.fromkeys(others))}."
    return Judgement("validated", reason, findings)


def _about(verdict: Verdict, what: str) -> Verdict:
    return replace(verdict, criterion=f"{verdict.criterion} ({what})")


def _priors(results: Results, settings: Validation) -> Iterator[Finding]:
    """Calibration means little unless its own priors give sensible data, so they decide."""
    sets = results.plan["prior_check"]["sets"]
    decisive = next((name for name in sets if sets[name] == "calibration"), next(iter(sets)))
    for name, verdict in prior_check.verdicts(results).items():
        verdict = _about(verdict, f"{name} priors") if len(sets) > 1 else verdict
        yield Finding(CORRECT, "prior_check", verdict, name == decisive)


def _calibration(results: Results, settings: Validation) -> Iterator[Finding]:
    yield Finding(CORRECT, "sbc", calibration.judge(results).verdict)


def _cross_check(results: Results, settings: Validation) -> Iterator[Finding]:
    for name, verdict in cross_check.verdicts(results).items():
        yield Finding(CORRECT, "cross_check", _about(verdict, name))


def _predictions(results: Results, settings: Validation) -> Iterator[Finding]:
    """A correct model may well miss real data."""
    real = results.plan.get("data") and results.plan["posterior_check"]["n_subjects"] is None
    verdict = posterior_check.verdict(results)
    yield Finding(FITS if real else CORRECT, "posterior_check", verdict, not real)


def _models(results: Results, settings: Validation) -> Iterator[Finding]:
    verdict = model_recovery.verdict(results)
    yield Finding(ENOUGH, "model_recovery", verdict, settings.require_targets)


def _real_fit(results: Results, settings: Validation) -> Iterator[Finding]:
    checks = data_fit.convergence(results, Options())
    failed = checks.filter(~col("passed"))["check"].to_list()
    reason = f"Do not rely on the fit: see its {', '.join(failed)}." if failed else "It converged."
    criterion = "convergence checks that fail"
    verdict = Verdict("failed" if failed else "passed", criterion, len(failed), 0, reason)
    yield Finding(FITS, "data", verdict, required=False)


def _recovery(results: Results, settings: Validation) -> Iterator[Finding]:
    summary, name_design = frames.link_summary(results), calibration.design_namer(results)
    largest = summary.filter(col("condition").is_in(criteria.largest_designs(results.designs)))
    yield Finding(CORRECT, "computation", criteria.judge_convergence(results.fits(), settings))
    if results.plan.get("subjects") == "fixed":
        reason = "The same people in every replication cannot show it. Remove subjects: fixed."
        yield Finding(CORRECT, "recovery", _undecided("coverage", reason))
    else:
        yield Finding(CORRECT, "recovery", criteria.judge_coverage(summary, settings))
        yield Finding(CORRECT, "recovery", criteria.judge_bias(largest, settings, name_design))
    identified = []
    if settings.min_contraction is not None:
        identified += [criteria.judge_contraction(largest, settings.min_contraction, name_design)]
    axes = axes_of(summary, results.designs)
    if settings.min_narrowing is not None:
        identified += filter(
            None, [criteria.judge_narrowing(summary, axes, settings.min_narrowing)]
        )
    yield from (Finding(IDENTIFIED, "identifiability", verdict) for verdict in identified)
    for verdict in _targets(results):
        yield Finding(ENOUGH, "targets", verdict, settings.require_targets)


def _undecided(criterion: str, reason: str) -> Verdict:
    return Verdict("inconclusive", criterion, math.nan, math.nan, reason)


def _targets(results: Results) -> Iterator[Verdict]:
    """Each target at the sizes that serve it best, under the truth that serves it worst."""
    stated = [target for target in results.plan.get("targets") or () if not target.get("recovered")]
    if not stated:
        yield _undecided(
            "a design that meets them",
            "The plan states none. Add one, as in targets: [{r_low: 0.8}].",
        )
        return
    try:
        answers = smallest_design(results.folder, Request()).frame
    except InputError as error:
        yield _undecided("a design that meets them", str(error))
        return
    by = answers.columns[: answers.columns.index("term")]
    truths = [axis for axis in by if not is_size(axis)]
    answers = answers.filter(col("estimator").is_in(["bayes", "model"])).with_columns(
        rank=pl.when(col("smallest").is_not_null())
        .then(0)
        .otherwise(1 + (col("status") == NOT_REACHED))
    )
    for rows in answers.partition_by("term", "level", "target", "threshold", "direction"):
        rows = rows.sort("rank", "smallest", -col("value_low"), nulls_last=True)
        row = rows.unique(["term", *truths], keep="first", maintain_order=True).row(-1, named=True)
        yield Verdict(
            ("passed", "inconclusive", "failed")[row["rank"]],
            f"{row['target']} of {row['term']}" + ", lower bound" * ("_low" not in row["target"]),
            math.nan if row["value_low"] is None else row["value_low"],
            row["threshold"],
            row["sentence"],
        )


_JUDGES: dict[str, Callable[[Results, Validation], Iterator[Finding]]] = {
    "prior_check": _priors,
    "sbc": _calibration,
    "cross_check": _cross_check,
    "posterior_check": _predictions,
    "recovery": _recovery,
    "model_recovery": _models,
    "data": _real_fit,
}
STAGES = tuple(_JUDGES)
_SCHEMA = {
    **dict.fromkeys(["question", "stage", "criterion", "status"], pl.String),
    **dict.fromkeys(["value", "threshold"], pl.Float64),
    "required": pl.Boolean,
    **dict.fromkeys(["reason", "headline", "headline_reason"], pl.String),
}


def table(results: Results, options: Options) -> pl.DataFrame:
    """Of the whole run, whichever stage `results` is."""
    judged = judge_run(results.folder, {results.stage: results})
    list(results.batches([]))  # so that its progress is known, even where a search added to it
    overall = {"headline": judged.headline, "headline_reason": judged.reason}
    rows = [vars(finding) | asdict(finding.verdict) | overall for finding in judged.findings]
    return pl.DataFrame(rows, _SCHEMA).fill_nan(None)


def view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    marked = pl.when("required").then("status").otherwise(col("status") + "*")
    return [
        make_block(
            rows["question"][0] + " (* not required)" * (not rows["required"].all()),
            rows,
            ["stage", "criterion"],
            ["value", "threshold", "status"],
        )
        for rows in frame.with_columns(status=marked).partition_by("question")
    ]


def notes(frame: pl.DataFrame) -> list[str]:
    others = frame.filter(col("status") != "passed").select("stage", "status", "reason").rows()
    return [
        *(f"{stage}, {status}: {reason}" for stage, status, reason in others),
        f"Verdict: {frame['headline'][0]}. {frame['headline_reason'][0]}",
    ]
