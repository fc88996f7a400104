"""What people are shown of each table of a fit to real data."""

import polars as pl
from polars import col

from bmmtools_cli.report.blocks import Block, make_block
from bmmtools_cli.report.data_fit import SENSITIVE_SHIFT, SENSITIVE_WIDTH

_INTERVAL = ["estimate", "ci_low", "ci_high"]
_LOG10 = ["log10", "log10_low", "log10_high"]
_NOT_CONVERGED = "THE FIT DID NOT CONVERGE: do not rely on these values"


def _without_subjects(frame: pl.DataFrame) -> tuple[pl.DataFrame, str]:
    if (frame["level"] == "subject").any() and (frame["level"] != "subject").any():
        return frame.filter(col("level") != "subject"), " (--level subject shows each person)"
    return frame, ""


def _filled(frame: pl.DataFrame, *keys: str) -> list[str]:
    return [key for key in keys if key in frame.columns and frame[key].cast(str).ne("").any()]


def posterior(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    frame, hint = _without_subjects(frame)
    title = f"Posterior medians with 95% intervals{hint}"
    if not frame["converged"].fill_null(True).all():
        title += f". {_NOT_CONVERGED}"
    keys = _filled(frame, "term", "level", "id")
    keys += ["estimator"] * (not frame["estimator"].is_in(["bayes", "model"]).all())
    values = ["scale", *_INTERVAL, "post_sd", "log10", "offset", "rhat", "ess_bulk"]
    return [make_block(title, frame, keys, values)]


def _gaps(frame: pl.DataFrame) -> str:
    return ". An empty row needs a condition without data" * frame["estimate"].has_nulls()


def means(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "Marginal means for the median subject, with 95% intervals" + _gaps(frame)
    values = ["scale", *_INTERVAL, "post_sd", "estimate_link", "post_sd_link"]
    return [make_block(title, frame, _filled(frame, "term", "by", "cell"), values)]


def contrasts(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    keys = _filled(frame, "term", "by", "within", "contrast")
    title = "Differences on the link scale, and the probability of their sign" + _gaps(frame)
    blocks = [make_block(title, frame, keys, ["link", *_INTERVAL, "post_sd", "post_prob"])]
    for link, title in ("log", "As ratios, and in log10 units"), ("logit", "As odds ratios"):
        if (rows := frame.filter(link=link)).height:
            values = ["ratio", "ratio_low", "ratio_high", *_LOG10, "log10_sd"]
            blocks.append(make_block(title, rows, keys, values))
    return blocks


def convergence(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "Converged" if frame["passed"].all() else "NOT CONVERGED"
    shown = [
        "-" if value is None else f"{value:.4f}" if "R-hat" in check else str(int(value))
        for check, value in frame.select("check", "value").rows()
    ]
    frame = frame.with_columns(value=pl.Series(shown))
    values = ["value", "needed", "passed", "worst"]
    return [make_block(f"{title}, judged over every term and subject", frame, ["check"], values)]


def priors(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "Priors. 95% of each lies between low and high, which for a mean are natural values"
    return [make_block(title, frame, ["term", "level"], ["prior", "on", "source", "low", "high"])]


def fitted(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = (
        "Each row's expected response, with its 95% interval"
        if "line" in frame.columns
        else "Each subject's statistics, and their median and 95% range in data drawn from the fit"
    )
    keys = _filled(frame, "line", "id", "cell", "quantity")
    return [make_block(title, frame, keys, ["observed", *_INTERVAL])]


def loo(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = "Leave-one-row-out cross-validation"
    if n_unreliable := frame["n_unreliable"][0]:
        title += (
            f". The estimate is unreliable for {n_unreliable} of {frame['n_rows'][0]:,} rows, "
            f"whose Pareto k is above {frame['pareto_k_limit'][0]:.2g} (see --table loo-rows)"
        )
    values = ["elpd_loo", "elpd_loo_se", "p_loo", "looic", "n_rows", "max_pareto_k"]
    return [make_block(title, frame, [], [*values, "n_unreliable"])]


def loo_rows(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    worst = frame.sort("pareto_k", descending=True, nulls_last=True, maintain_order=True).head(20)
    title = "The rows with the largest Pareto k (--format csv gives all)"
    return [make_block(title, worst, ["line", "id"], ["pareto_k", "reliable", "elpd_loo", "p_loo"])]


def sensitivity(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    shown, hint = _without_subjects(frame)
    title = (
        f"Under wider priors, {frame['sensitive'].sum()} of {frame.height} estimates shift by over "
        f"{SENSITIVE_SHIFT} posterior SD or widen by over {SENSITIVE_WIDTH - 1:.0%}{hint}"
    )
    if not frame["converged"].all():
        title += f". {_NOT_CONVERGED}"
    values = ["estimate", *(f"{name}_wider" for name in _INTERVAL), "shift", "width_ratio"]
    keys = _filled(shown, "term", "level", "id")
    return [make_block(title, shown, keys, [*values, "sensitive"])]


def draws(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    title = (
        f"The first of {frame.height:,} draws of {frame.width - 3:,} variables. "
        "--output draws.csv writes them all"
    )
    return [make_block(title, frame.head(5), frame.columns[:2], frame.columns[3:8])]
