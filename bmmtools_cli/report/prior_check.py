"""The table and the verdicts of the prior check."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from polars import col

from bmmtools_cli.plan.predictive import PriorCheck
from bmmtools_cli.report.blocks import Block, make_block
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results
from bmmtools_cli.score.calibration import Verdict
from bmmtools_cli.score.monte_carlo import standard_error

_STORED = ["kind", "term", "draw", "value", "subjects", "plausible_low", "plausible_high"]
_QUANTILES = {"q05": 0.05, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q95": 0.95}
_SCHEMA = {
    **dict.fromkeys(["prior", "kind", "term", "level"], pl.String),
    **dict.fromkeys([*_QUANTILES, "difference", "implausible"], pl.Float64),
    **dict.fromkeys(["plausible_low", "plausible_high", "value", "value_mcse"], pl.Float64),
    "n_draws": pl.Int64,
    **dict.fromkeys(["verdict", "reason"], pl.String),
}
_SPREADS = col("kind").is_in(["statistic", "parameter"])
_OUTSIDE = (col("value") < col("plausible_low")) | (col("value") > col("plausible_high"))


def read_draws(results: Results) -> dict[str, pl.DataFrame]:
    """The stored rows of each set of priors that has any."""
    rows = pl.concat(results.batches(_STORED)).drop_nulls("kind")
    parts = {name: rows.filter(condition=key) for key, name in results.designs.rows()}
    return {name: part for name, part in parts.items() if part.height}


def verdicts(results: Results) -> dict[str, Verdict]:
    """By set of priors. `results` is `Results(folder, "prior_check")`."""
    return _judge_all(results, read_draws(results))


def _judge_all(results: Results, draws: dict[str, pl.DataFrame]) -> dict[str, Verdict]:
    settings = PriorCheck.model_validate(results.plan["prior_check"])
    none = Verdict("inconclusive", "draws", 0, settings.draws, "No draws are stored.")
    return {x: _judge(draws[x], settings) if x in draws else none for x in results.designs["prior"]}


def _n_draws(rows: pl.DataFrame) -> int:
    return rows["draw"].drop_nulls().n_unique()


def _impossible(rows: pl.DataFrame) -> pl.DataFrame:
    """A draw and a cause for each reason why no experiment could have produced that draw."""
    outside = pl.format(
        "the median subject's {} lies outside {} to {}", "term", "plausible_low", "plausible_high"
    ).str.replace_all(r"\.0( to |$)", "$1")
    cause = pl.when(kind="impossible").then("term").when(_OUTSIDE).then(outside)
    return rows.select("draw", cause=cause).drop_nulls()


def _judge(rows: pl.DataFrame, settings: PriorCheck) -> Verdict:
    findings: list[tuple[str, float, float, str]] = []
    if (flat := rows.filter(kind="flat").sort("value", "term", descending=True)).height:
        name, ratio = flat["term"][0], flat["value"][0]
        width = f"{ratio:.3g} times" if math.isfinite(ratio) else "boundlessly"
        text = f"The prior of {name} is flat: {width} as wide as the model's default."
        findings.append(("number of flat priors", flat["term"].n_unique(), 0, text))
    impossible = _impossible(rows)
    share = impossible["draw"].n_unique() / _n_draws(rows)
    text = f"{share:.1%} of draws are beyond what an experiment could produce"
    if impossible.height:
        text += f" (most often, {impossible['cause'].mode().sort()[0]})"
    findings.append(("share of implausible draws", share, settings.max_implausible, f"{text}."))
    rates = rows.filter(kind="rate").group_by("term").agg(col("value").mean()).drop_nulls()
    for name, rate in rates.sort("value", "term").tail(1).rows():
        text = f"The {name.replace('_rate', ' rate')} is {rate:.1%}."
        findings.append(("largest floor or ceiling rate", rate, settings.max_extreme, text))
    if failed := [each for each in findings if each[1] > each[2]]:
        texts = [x + (f" The limit is {limit:.0%}." if limit else "") for _, _, limit, x in failed]
        return Verdict("failed", *failed[0][:3], " ".join(texts))
    reason = " ".join(each[3] for each in findings)
    if not rates.height and not rows["plausible_low"].count():
        reason = "No range is stated to judge the draws by. Add `plausible` or `extremes`."
        return Verdict("inconclusive", *findings[0][:3], reason)
    return Verdict("passed", *max(findings, key=lambda each: each[1] - each[2])[:3], reason)


def _quantiles(values: pl.Series) -> dict[str, float]:
    known = values.drop_nulls().drop_nans().to_numpy()
    if not len(known):
        return {}
    # An order statistic, since a wild prior's values may be infinite.
    found = np.quantile(known, list(_QUANTILES.values()), method="inverted_cdf")
    return dict(zip(_QUANTILES, found, strict=True))


def _summarise(rows: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for part in rows.filter(_SPREADS).partition_by("kind", "term"):
        first = part.select("kind", "term", "plausible_low", "plausible_high").row(0, named=True)
        outside = part.select(_OUTSIDE.mean()).item()
        yield first | _quantiles(part["value"]) | {"level": "population", "implausible": outside}
        people = _quantiles(part["subjects"].explode())
        yield {"kind": first["kind"], "term": first["term"], "level": "subject"} | people
    impossible = rows["draw"].drop_nulls().unique().is_in(_impossible(rows)["draw"].implode())
    rates = pl.concat(
        [
            rows.filter(kind="rate").select("term", "value"),
            pl.DataFrame({"term": "implausible_rate", "value": impossible.cast(pl.Float64)}),
        ]
    )
    means = rates.group_by("term", maintain_order=True).agg(
        col("value").mean(), value_mcse=standard_error(col("value"))
    )
    yield from means.with_columns(kind=pl.lit("rate"), level=pl.lit("population")).to_dicts()


def table(results: Results, options: Options) -> pl.DataFrame:
    draws = read_draws(results)
    judged = _judge_all(results, draws)
    rows = [
        row | {"prior": name, "n_draws": n, "verdict": x.status, "reason": x.reason}
        for name, part in draws.items()
        for x, n in [(judged[name], _n_draws(part))]
        for row in _summarise(part)
    ]
    centre, same = pl.coalesce("q50", "value"), ["kind", "term", "level"]
    first = col("prior") == next(iter(draws), "")
    difference = pl.when(~first).then(centre - centre.filter(first).first().over(same))
    return pl.DataFrame(rows, _SCHEMA).with_columns(difference=difference.fill_nan(None))


def view(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    if frame.is_empty():
        return []
    frame = pl.concat(frame.partition_by("kind", "term", "level"))
    keys = ["term", *["prior"] * (frame["prior"].n_unique() > 1)]
    spread = ["q05", "q50", "q95", "difference", "implausible"]
    rates, others = frame.filter(kind="rate"), frame.filter(_SPREADS)
    parts = {
        "The median subject of a study, over prior draws": others.filter(level="population"),
        "Single subjects, over prior draws": others.filter(level="subject"),
    }
    blocks = [make_block(title, rows, keys, spread) for title, rows in parts.items() if rows.height]
    if rates.height:
        title = "Rates, with Monte Carlo errors"
        blocks.append(make_block(title, rates, keys, ["value±", "difference"]))
    return blocks


def notes(frame: pl.DataFrame) -> list[str]:
    found = frame.select("prior", "verdict", "reason").unique(maintain_order=True).rows()
    return [
        f"Prior check{f' of {name}' * (len(found) > 1)}: {status}. {reason}"
        for name, status, reason in found
    ]
