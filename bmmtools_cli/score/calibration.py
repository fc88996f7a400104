"""From the rows of the `sbc` stage to a test per quantity and one verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl
from polars import col

from bmmtools_cli.plan.sbc import Sbc
from bmmtools_cli.score import uniformity
from bmmtools_cli.score.ranks import shape_of

QUANTITY = ["condition", "term", "level", "id"]
LOG_LIK, JOINT = "log_lik", "joint"
FEWEST_SIMULATIONS = 10
# A sound model can have some rows of constant density, such as a learner's first choice.
_CONSTANT_ROWS = 0.2
_TESTS = pl.Schema(
    {
        **dict.fromkeys(QUANTITY, pl.String),
        "n_simulations": pl.Int64,
        "log_gamma_ratio": pl.Float64,
        "passed": pl.Boolean,
        "p_value": pl.Float64,
        "alpha": pl.Float64,
        "shape": pl.String,
    }
)
_FIT_OF_DRAWS = {
    "too low": "the draws fit the data worse than the truth does, as when data are ignored",
    "too high": "the draws fit the data better than the truth does, as when the model's "
    "likelihood is not the simulator's or data count twice",
}


@dataclass(frozen=True)
class Verdict:
    """`value` and `threshold` are those of the criterion that decided."""

    status: Literal["passed", "failed", "inconclusive"]
    criterion: str
    value: float
    threshold: float
    reason: str


def ranks_by_quantity(rows: pl.DataFrame) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    """Only converged fits count. Leaving out the others is a rule on the data alone."""
    kept = col("rank").filter(col("converged")).drop_nulls()
    for row in rows.group_by(QUANTITY, maintain_order=True).agg(kept).iter_rows(named=True):
        ranks = np.array(row.pop("rank"), int)
        yield row, ranks


def judge_quantities(rows: pl.DataFrame, settings: Sbc) -> pl.DataFrame:
    """Each quantity of each design is tested at an equal share of `alpha`."""
    quantities, max_rank = list(ranks_by_quantity(rows)), settings.rank_draws
    alpha = settings.alpha / len(quantities)
    tests = []
    for quantity, ranks in quantities:
        test = quantity | {"n_simulations": len(ranks), "alpha": alpha}
        if len(ranks):
            threshold = uniformity.log_threshold(len(ranks), max_rank, alpha)
            ratio = uniformity.log_gamma(ranks, max_rank) - threshold
            test |= {
                "log_gamma_ratio": ratio,
                "passed": ratio >= 0,
                "p_value": uniformity.p_value(ranks, max_rank),
                "shape": shape_of(ranks, max_rank) if ratio < 0 else None,
            }
        tests.append(test)
    return pl.DataFrame(tests, _TESTS)


def quantity_label(quantity: dict[str, Any]) -> str:
    term, level = quantity["term"], quantity["level"]
    labels = {"sd": f"SD of {term}", "subject": f"{term} of subject {quantity['id']}"}
    return labels.get(level, term)


def reach_verdict(
    rows: pl.DataFrame,
    tests: pl.DataFrame,
    settings: Sbc,
    n_missing: int = 0,
    name_design: Callable[[str], str] = lambda _: "",
) -> Verdict:
    """A failure stands whatever else went wrong; a pass needs enough sound fits in every design."""
    fits = rows.unique(["condition", "replication", "fit"], maintain_order=True)
    designs = fits.group_by("condition", "fit", maintain_order=True).agg(
        col("n_rows", "n_rows_constant", "n_rows_zero").sum(),
        n_fits=pl.len(),
        n_sound=col("converged").sum(),
        failed=(~col("converged")).mean(),
    )
    remarks = _remarks(fits, tests)
    verdict = (
        _inert_rows(designs, settings, name_design)
        or _uneven_ranks(tests, name_design)
        or _too_little(designs, settings, n_missing, name_design)
        or Verdict(
            "passed",
            "log_gamma_ratio",
            _lowest_ratio(tests),
            0,
            f"The ranks of all {tests.height} quantities are consistent with a correct posterior "
            f"(false-alarm rate at most {settings.alpha:g} in all).",
        )
    )
    reason = " ".join([verdict.reason, *remarks])
    return Verdict(verdict.status, verdict.criterion, verdict.value, verdict.threshold, reason)


def _lowest_ratio(tests: pl.DataFrame) -> float:
    return float(tests["log_gamma_ratio"].drop_nulls().to_numpy().min())


def _inert_rows(
    designs: pl.DataFrame, settings: Sbc, name_design: Callable[[str], str]
) -> Verdict | None:
    allowed = settings.max_inert_rows
    limits = {"n_rows_zero": 0.0, "n_rows_constant": _CONSTANT_ROWS}
    for design in designs.filter(col("n_rows") > 0).iter_rows(named=True):
        for column, limit in (limits if allowed is None else {"n_rows_constant": allowed}).items():
            if (share := design[column] / design["n_rows"]) > limit:
                reason = (
                    f"The density of {100 * share:.3g}% of the data rows"
                    f"{name_design(design['condition'])} never moves with the parameters: the "
                    "likelihood ignores them. If they are meant to carry no information, set "
                    "sbc.max_inert_rows."
                )
                return Verdict("failed", "inert_rows", share, limit, reason)
    return None


def _uneven_ranks(tests: pl.DataFrame, name_design: Callable[[str], str]) -> Verdict | None:
    failed = tests.filter(~col("passed")).sort("log_gamma_ratio", maintain_order=True)
    if failed.is_empty():
        return None
    findings = []
    for test in failed.head(4).iter_rows(named=True):
        meaning = f"the posterior is {test['shape']}"
        if test["level"] == JOINT:
            meaning = _FIT_OF_DRAWS.get(test["shape"], meaning)
        findings.append(f"{quantity_label(test)}{name_design(test['condition'])}: {meaning}.")
    count = f"The ranks of {failed.height} of {tests.height} quantities are not uniform."
    cause = "The simulator, the model and the sampler do not all agree."
    reason = " ".join([count, *findings, cause])
    return Verdict("failed", "log_gamma_ratio", _lowest_ratio(tests), 0, reason)


def _too_little(
    designs: pl.DataFrame, settings: Sbc, n_missing: int, name_design: Callable[[str], str]
) -> Verdict | None:
    worst = designs.sort("failed", maintain_order=True).row(-1, named=True)
    if worst["failed"] > settings.max_failed_fits:
        reason = (
            f"{100 * worst['failed']:.3g}% of the fits{name_design(worst['condition'])} failed or "
            f"did not converge; the limit is {100 * settings.max_failed_fits:g}%. "
            "--table fits shows why."
        )
        return Verdict(
            "inconclusive", "failed_fits", worst["failed"], settings.max_failed_fits, reason
        )
    if n_missing:
        reason = f"{n_missing:,} simulations have not run yet."
        return Verdict("inconclusive", "missing_simulations", n_missing, 0, reason)
    if (fewest := min(designs["n_sound"])) < FEWEST_SIMULATIONS:
        reason = f"{fewest} simulations can show next to nothing. Run 100 or more."
        return Verdict("inconclusive", "n_simulations", fewest, FEWEST_SIMULATIONS, reason)
    return None


def _remarks(fits: pl.DataFrame, tests: pl.DataFrame) -> list[str]:
    remarks = []
    if left_out := fits.filter(~col("converged")).height:
        remarks.append(f"Left out as failed or unconverged: {left_out:,} of {fits.height:,} fits.")
    if diverged := fits.filter(col("n_divergent") > 0).height:
        remarks.append(f"Fits with divergent transitions: {diverged:,}.")
    if rejected := fits["n_rejected"].sum():
        remarks.append(
            f"Data sets rejected and drawn again: {rejected:,}. The verdict covers only data like "
            "those accepted."
        )
    if JOINT not in tests["level"]:
        remarks.append(
            "No log-likelihood was ranked, so a posterior that ignores the data would pass too."
        )
    return remarks
