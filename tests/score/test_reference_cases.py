"""The reference follows the R package. The columns that we define otherwise are listed here."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from bmmtools_cli.score.coverage import check_coverage
from bmmtools_cli.score.rows import Scoring, score_rows
from bmmtools_cli.score.smallest import Question, find_smallest
from tests.score.scoring_frames import one, rows

CASES = json.loads((Path(__file__).parents[1] / "reference" / "scoring-cases.json").read_text())
RATE_ERRORS = {
    f"{rate}_mcse"
    for rate in ("coverage", "coverage_50", "detected", "sign_recovery", "precision_met")
}
POOLED_OTHERWISE = {
    *["r", "r_low", "r_high", "rank_r", "ccc", "ccc_low", "ccc_high"],
    *["calibration_slope", "calibration_intercept", "z_mean_mcse", "z_sd_mcse"],
}


def close(expected):
    if isinstance(expected, dict):
        return {name: close(value) for name, value in expected.items()}
    if isinstance(expected, list):
        return [close(value) for value in expected]
    return pytest.approx(expected, **CASES["tolerance"]) if type(expected) is float else expected


def case_rows(given):
    frame = rows(**given["rows"], **{k: given[k] for k in ("level", "link", "estimator")})
    if prior_sd := given.get("prior_sd_link"):
        frame = frame.with_columns(contraction=1 - (pl.col("post_sd_link") / prior_sd) ** 2)
    return frame


@pytest.mark.parametrize("case", CASES["summary"], ids=lambda case: case["name"])
def test_summary(case):
    given = case["input"]
    widths = {}
    if "precision" in given:
        widths["x", given["level"]] = (given["precision"], given["scale"])
    found = one(case_rows(given), scale=given["scale"], widths=widths)
    changed = POOLED_OTHERWISE if given["level"] == "subject" else RATE_ERRORS
    expected = {k: v for k, v in case["expected"].items() if k not in changed}
    if given["level"] == "population":  # always 1 under a log link, hence hidden
        expected |= {"detected": None, "sign_recovery": None}
    assert {name: found[name] for name in expected} == close(expected)
    scored = score_rows(case_rows(given), Scoring(given["scale"]))
    for name, values in case.get("expected_rows", {}).items():
        assert scored[name].to_list() == close(values)


def answer_to(given):
    frame = pl.DataFrame(given["rows"], strict=False).with_columns(
        term=pl.lit("x"),
        level=pl.lit(given["row_level"]),
        estimator=pl.lit("bayes"),
        n=given["n"],
        n_replications=given["n_replications"],
    )
    if (target := given["target"]).endswith("_low"):  # the reference gives the bound alone
        name = target.removesuffix("_low")
        frame = frame.with_columns(**{name: target, f"{name}_high": target})
    (answer,) = find_smallest(frame, Question(target, given["threshold"]), "n_trials", [])
    return answer


@pytest.mark.parametrize(
    "case",
    [case for case in CASES["smallest_design"] if not case["input"]["coverage_check"]],
    ids=lambda case: case["name"],
)
def test_smallest_design(case):
    answer, expected = answer_to(case["input"]), dict(case["expected"])
    assert [each.low for each in answer.evidence] == close(expected.pop("lower_bound"))
    assert {name: getattr(answer, name) for name in expected} == expected


def coverage_rows(coverage, n):
    return pl.DataFrame(
        [{"term": term, "coverage": float(c)} for term, values in coverage.items() for c in values]
    ).with_columns(level=pl.lit("population"), estimator=pl.lit("bayes"), ci_level=0.95, n=n)


def test_pooled_coverage_finds_the_term_that_misses():
    (given,) = (c["input"] for c in CASES["smallest_design"] if c["input"]["coverage_check"])
    tests = check_coverage(coverage_rows(given["population_coverage"], given["n_replications"]))
    assert tests.select("term", "n_covered", "passed").rows() == [
        ("drift", 29, True),
        ("bound", 25, False),
    ]


@pytest.mark.parametrize(("true_coverage", "low", "high"), [(0.95, 0, 0.05), (0.8, 0.99, 1)])
def test_pooled_coverage_passes_sound_models_and_fails_others(true_coverage, low, high):
    rng = np.random.default_rng(1)
    studies = rng.binomial(20, true_coverage, (200, 3, 6)) / 20
    failed = [
        not check_coverage(coverage_rows(dict(zip("abc", study, strict=True)), 20))["passed"].all()
        for study in studies
    ]
    assert low <= np.mean(failed) <= high
