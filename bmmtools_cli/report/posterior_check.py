"""The table and the verdict of the posterior predictive check."""

import math

import polars as pl
from polars import col
from scipy import special

from bmmtools_cli.plan.predictive import PosteriorCheck
from bmmtools_cli.report.blocks import Block, make_block
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results
from bmmtools_cli.score.calibration import Verdict
from bmmtools_cli.stages.schema import PREDICTIVE_COLUMNS

_VALUES = ["observed", "predicted", "low", "high", "p_adjusted", "flagged"]
_MAX_UNUSABLE = 0.1
_SUBJECTS_SHOWN = 20


def _alpha(results: Results) -> float:
    return PosteriorCheck.model_validate(results.plan["posterior_check"]).alpha


def read_checks(results: Results) -> pl.DataFrame:
    """A failed fit has one row, without a level."""
    rows = pl.concat(results.batches([*PREDICTIVE_COLUMNS, "converged"])).drop("condition", "fit")
    return rows.with_columns(flagged=col("p_adjusted") <= _alpha(results))


def verdict(results: Results) -> Verdict:
    """Single subjects do not count. `results` is `Results(folder, "posterior_check")`."""
    return _judge(read_checks(results), _alpha(results), results.n_cells)


def _judge(rows: pl.DataFrame, alpha: float, n_planned: int) -> Verdict:
    usable = rows.filter(col("converged").all().over("replication"), col("level") != "subject")
    usable = usable.drop_nulls("p_adjusted")
    n = usable["replication"].n_unique()
    if (unusable := 1 - n / n_planned) > _MAX_UNUSABLE:
        reason = f"{n_planned - n} of {n_planned} fits failed, did not converge or are not done."
        return Verdict("inconclusive", "share of unusable fits", unusable, _MAX_UNUSABLE, reason)
    miss = (col("observed") - col("predicted")).abs() / (
        col("predicted_high") - col("predicted_low")
    )
    worst = usable.sort("p_adjusted", -miss.fill_nan(0), "term").row(0, named=True)
    what = "the SD between subjects" if worst["level"] == "sd" else "the mean"
    detail = (
        f"{what} of '{worst['term']}' is {worst['observed']:.3g}, where the fit expects "
        f"{worst['predicted_low']:.3g} to {worst['predicted_high']:.3g}"
    )
    if n_planned == 1:
        criterion, p = "smallest adjusted p-value", worst["p_adjusted"]
        detail += f" (adjusted p = {p:.2g})."
        if worst["flagged"]:
            return Verdict("failed", criterion, p, alpha, f"The fit misses its data: {detail}")
        return Verdict(
            "passed", criterion, p, alpha, f"No statistic is flagged. At worst, {detail}"
        )
    flagged = usable.filter("flagged")["replication"].n_unique()
    p = float(special.bdtrc(flagged - 1, n, alpha)) if flagged else 1.0
    criterion, text = (
        "chance of so many flagged data sets",
        f"{flagged} of {n} data sets are flagged",
    )
    if p <= alpha or math.isclose(p, alpha):
        return Verdict("failed", criterion, p, alpha, f"{text}. At worst, {detail}.")
    return Verdict("passed", criterion, p, alpha, f"{text}, which chance explains.")


def table(results: Results, options: Options) -> pl.DataFrame:
    rows = read_checks(results)
    judged = _judge(rows, _alpha(results), results.n_cells)
    frame = rows.drop_nulls("level")
    return frame.with_columns(verdict=pl.lit(judged.status), reason=pl.lit(judged.reason))


def view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    titles = {"population": "Means over subjects", "sd": "SDs between subjects"}
    frame = frame.rename({"predicted_low": "low", "predicted_high": "high"})
    several = frame["replication"].n_unique() > 1
    blocks = []
    for level, title in titles.items():
        if (rows := frame.filter(level=level)).is_empty():
            continue
        if several:
            rows = rows.group_by("term", maintain_order=True).agg(
                col("observed", "predicted").mean(), n_flagged=col("flagged").sum(), n=pl.len()
            )
            title += ", averaged over data sets"
        else:
            title += ", with the 95% range of replicated data"
        blocks.append(make_block(title, rows, ["term"], [*_VALUES, "n_flagged", "n"]))
    people, title = frame.filter(level="subject"), "Single subjects"
    if blocks:
        people = people.filter("flagged").sort("p_adjusted", maintain_order=True)
        title += f": {people.height} flagged (--level subject shows everyone)"
        people = people.head(_SUBJECTS_SHOWN)
    if people.height:
        blocks.append(
            make_block(title, people, [*["replication"] * several, "term", "id"], _VALUES)
        )
    return blocks
