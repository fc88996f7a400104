"""Each criterion passes a sound synthetic study and catches the fault that it is there for."""

import numpy as np
import polars as pl
import pytest
from polars import col
from scipy.special import ndtr, softmax

from bmmtools_cli.plan.validation import Validation
from bmmtools_cli.report.verdicts import judge_run
from bmmtools_cli.score import criteria
from bmmtools_cli.score.rows import Scoring, score_rows
from bmmtools_cli.score.summary import summarize_scored
from bmmtools_cli.stages.schema import SCHEMAS
from tests.report.synthetic_runs import make_run, normal_cell, row

GRID = {"n_subjects": [20, 50], "n_trials": [100, 300]}


def changed(change):
    def cell(rng, design, replication):
        rows = [each | {"contraction": 0.95} for each in normal_cell(rng, design, replication)]
        return [each | change(each, rng, replication) for each in rows]

    return cell


def redrawn(each, shift=0.0, sd=None):
    sd = sd or each["post_sd_link"]
    found = row(each["term"], each["level"], each["true_value"], each["estimate"] + shift, sd)
    return found | {"link": each["link"]}


def sound(each, rng, replication):
    return {}


def overconfident(each, rng, replication):
    return redrawn(each, sd=0.75 * each["post_sd_link"]) if each["level"] == "subject" else {}


def biased(each, rng, replication):
    return redrawn(each, 2.5 * each["post_sd_link"]) if each["level"] == "population" else {}


def unconverged(each, rng, replication):
    return {"converged": replication % 3 > 0}


def prior_only(each, rng, replication):
    return {"contraction": rng.normal(0.1, 0.05)} if each["term"] == "thetat" else {}


def ridge(each, rng, replication):
    return redrawn(each, sd=rng.normal(0.5, 0.02)) if each["level"] == "population" else {}


def failures(judgement):
    chosen = (x for x in judgement.findings if x.required and x.verdict.status != "passed")
    return [(x.stage, x.verdict.status, x.verdict.criterion.split()[0]) for x in chosen]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (overconfident, [("recovery", "coverage")]),
        (biased, [("recovery", "coverage"), ("recovery", "bias")]),
        (unconverged, [("computation", "share")]),
        (prior_only, [("identifiability", "lowest")]),
        (ridge, [("identifiability", "slowest")]),
    ],
)
def test_a_fault_fails_its_own_criterion_and_no_other(tmp_path, change, expected):
    judgement = judge_run(make_run(tmp_path, GRID, 10, changed(change)))
    assert failures(judgement) == [(stage, "failed", word) for stage, word in expected]
    assert str(judgement) == f"Verdict: not validated. Failed: {expected[0][0]}."


def test_a_sound_grid_alone_is_no_validation(tmp_path, bmmtools):
    folder = make_run(tmp_path, GRID, 10, changed(sound))
    judgement = judge_run(folder)
    assert not failures(judgement)
    assert judgement.headline == "not judged" and "prior_check, sbc" in judgement.reason
    folder.cell_path("recovery", folder.cells[0]["key"]).unlink()
    assert str(judge_run(folder)).startswith("Verdict: incomplete. Unfinished: recovery (39 of 40")


def test_too_few_fits_pass_nothing(tmp_path):
    judgement = judge_run(make_run(tmp_path, GRID, 2, changed(sound)))
    assert [status for _, status, _ in failures(judgement)] == ["inconclusive"] * 3


@pytest.mark.parametrize("required", [False, True])
def test_too_little_data_is_kept_apart_unless_the_plan_says_otherwise(tmp_path, as_frame, required):
    plan = {"targets": [{"r_low": 0.96}], "validation": {"require_targets": required}}
    make_run(tmp_path, GRID, 10, changed(sound), **plan)
    table = as_frame("summarize", tmp_path, "--table", "verdicts")
    kappa, thetat = table.filter(stage="targets").to_dicts()
    assert (kappa["status"], thetat["status"]) == ("failed", "passed")
    assert kappa["value"] < kappa["threshold"] == 0.96 < thetat["value"]
    assert (kappa["headline"] == "not validated") == required


def test_false_alarms_of_coverage_and_bias_stay_within_alpha():
    """Even at the edge of what is tolerated: coverage of 0.93, or a bias of 0.5 SD."""
    rng, n_runs, k, settings = np.random.default_rng(1), 200, 25, Validation(alpha=0.05)
    cases = [
        (criteria.judge_coverage, 0, 1.959964 / 1.811911),
        (lambda rows, settings: criteria.judge_bias(rows, settings, str), 0.5, 1),
    ]
    for judge, shift, spread in cases:
        rows = [
            row(term, "population", 0.0, rng.normal(shift, spread), 1.0)
            | {"condition": str(run), "replication": replication}
            for run in range(n_runs)
            for replication in range(k)
            for term in "abc"
        ]
        schema = {**SCHEMAS["recovery"], "condition": pl.String, "replication": pl.Int64}
        summary = summarize_scored(score_rows(pl.DataFrame(rows, schema), Scoring("link")))
        statuses = [judge(part, settings).status for part in summary.partition_by("condition")]
        assert 0 < statuses.count("failed") <= 0.05 * n_runs
        assert judge(summary.filter(col("condition") == "none"), settings).status == "inconclusive"


def test_an_exact_posterior_needs_the_lower_floor_for_subjects():
    """Normal subjects with a known error and mean 0; the SD has an exponential(1) prior."""
    rng, sd, noise, n_subjects = np.random.default_rng(1), 0.3, 0.21, 50
    truth = rng.normal(0, sd, (2000, n_subjects))
    seen, grid = rng.normal(truth, noise**0.5), np.linspace(0.002, 1, 100)
    total, squares = grid**2 + noise, (seen**2).sum(axis=1, keepdims=True)
    weight = softmax(-grid - n_subjects / 2 * np.log(total) - squares / (2 * total), axis=1)
    share = grid**2 / total
    below = ndtr((truth[:, :10, None] - share * seen[:, :10, None]) / np.sqrt(share * noise))
    coverage = (abs((weight[:, None] * below).sum(axis=2) - 0.5) < 0.475).mean()
    assert Validation().min_subject_coverage < coverage < Validation().min_coverage
