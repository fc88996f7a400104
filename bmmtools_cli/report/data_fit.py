"""The tables of a fit to real data, other than its means and contrasts."""

import math
from typing import Any

import numpy as np
import polars as pl
from polars import col

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.links import LINKS
from bmmtools_cli.report import frames
from bmmtools_cli.report.frames import Options
from bmmtools_cli.report.results import Results
from bmmtools_cli.score.loo import pareto_k_limit, total_with_se

_KEYS = ["term", "level", "id", "estimator"]
# Monte Carlo error alone seldom moves a mean by this many SDs, or a width by this factor.
SENSITIVE_SHIFT, SENSITIVE_WIDTH = 0.3, 1.25


def read_rows(results: Results, columns: list[str]) -> pl.DataFrame:
    return pl.concat(results.batches(columns)).select(columns)


def read_detail(results: Results, name: str) -> Any:
    """One of the DETAIL_COLUMNS as Python values; None where the cell has none."""
    return read_rows(results, [name]).head(1).to_dicts()[0][name]


def require_detail(results: Results, name: str, remedy: str = "") -> Any:
    if detail := read_detail(results, name):
        return detail
    cause = " ".join(results.warnings()) or remedy
    raise InputError(f"{results.folder.path} holds no {name} results. {cause}".strip())


def converged(results: Results) -> bool:
    return read_rows(results, ["converged"]).item(0, 0)


def posterior(results: Results, options: Options) -> pl.DataFrame:
    offsets = ["offset", "offset_low", "offset_high"]
    stored = read_rows(results, [*_KEYS, "parameter_link", "post_sd_natural", *offsets])
    frame = frames.posterior(results, options).join(
        stored.unique(_KEYS, keep="first"), _KEYS, "left", nulls_equal=True, maintain_order="left"
    )
    in_logs = (col("parameter_link") == "log") & col("level").is_in(["sd", "effect"])
    log10 = {"log10": "estimate", "log10_low": "ci_low", "log10_high": "ci_high"}
    return frame.with_columns(
        post_sd=pl.when(scale="natural").then("post_sd_natural").otherwise("post_sd_link"),
        **{name: pl.when(in_logs).then(col(of) / math.log(10)) for name, of in log10.items()},
    ).drop("parameter_link", "post_sd_natural")


def convergence(results: Results, options: Options) -> pl.DataFrame:
    facts = ["status", "max_rhat", "min_ess_bulk", "min_ess_tail", "n_divergent"]
    rows = read_rows(
        results, ["fit", "term", "level", "id", "rhat", "ess_bulk", "ess_tail", *facts]
    )
    rows = rows.filter(col("fit") == col("fit").first()).with_columns(
        col(pl.Float64).fill_nan(None)
    )
    fit = rows.row(0, named=True)
    checks = []
    for check, fact, column, limit, passes in (
        ("largest R-hat", "max_rhat", "rhat", "below 1.01", lambda x: x < 1.01),
        ("smallest bulk ESS", "min_ess_bulk", "ess_bulk", "400 or more", lambda x: x >= 400),
        ("smallest tail ESS", "min_ess_tail", "ess_tail", "400 or more", lambda x: x >= 400),
        ("divergent transitions", "n_divergent", None, "none", lambda x: x == 0),
    ):
        value, worst = fit[fact], None
        if column and value is not None:
            found = rows.filter(col(column) == value).select("term", "level", "id").rows()
            worst = " ".join(filter(None, found[0])) if found else "log density"
        checks.append((check, value, limit, value is not None and passes(value), worst))
    schema = {"check": str, "value": float, "needed": str, "passed": bool, "worst": str}
    return pl.DataFrame(checks, schema, orient="row")


def priors(results: Results, options: Options) -> pl.DataFrame:
    return pl.DataFrame(require_detail(results, "priors"))


def fitted(results: Results, options: Options) -> pl.DataFrame:
    detail = require_detail(results, "fitted", "Its model defines no fitted values.")
    frame = pl.DataFrame(detail, infer_schema_length=None)
    return frame.drop("line") if frame["line"].has_nulls() else frame


def read_loo(results: Results) -> tuple[dict[str, Any], pl.DataFrame]:
    """The facts of the cross-validation, and its rows."""
    loo = require_detail(results, "loo", "Remove `loo: false` from its plan and run it again.")
    rows = pl.DataFrame(loo.pop("rows")).with_columns(col("pareto_k").fill_nan(None))
    reliable = col("pareto_k").fill_null(0) <= pareto_k_limit(loo["n_draws"])
    return loo, rows.with_columns(reliable=reliable)


def loo_totals(facts: dict[str, Any], rows: pl.DataFrame) -> dict[str, Any]:
    elpd, error = total_with_se(rows["elpd_loo"].to_numpy())
    return {
        "model": facts["model"],
        "elpd_loo": elpd,
        "elpd_loo_se": error,
        "p_loo": rows["p_loo"].sum(),
        "looic": -2 * elpd,
        "n_rows": rows.height,
        "max_pareto_k": rows["pareto_k"].max(),
        "pareto_k_limit": pareto_k_limit(facts["n_draws"]),
        "n_unreliable": rows.height - rows["reliable"].sum(),
    }


def loo(results: Results, options: Options) -> pl.DataFrame:
    return pl.DataFrame([loo_totals(*read_loo(results))])


def loo_rows(results: Results, options: Options) -> pl.DataFrame:
    return read_loo(results)[1]


def sensitivity(results: Results, options: Options) -> pl.DataFrame:
    """Shifts and widths are judged on the link scale, whichever scale is shown."""

    def side(stage: Results) -> pl.DataFrame:
        link = frames.posterior(stage, Options("link", options.strict))
        return frames.posterior(stage, options).select(
            *_KEYS,
            *["scale", "estimate", "ci_low", "ci_high", "post_mean_link", "post_sd_link"],
            "converged",
            width=link["ci_high"] - link["ci_low"],
        )

    both = side(Results(results.folder, "data")).join(
        side(results), _KEYS, suffix="_wider", nulls_equal=True, maintain_order="left"
    )
    shift = (col("post_mean_link_wider") - col("post_mean_link")) / col("post_sd_link")
    ratio = col("width_wider") / col("width")
    return both.filter(col("estimator").is_in(["bayes", "model"])).select(
        *["term", "level", "id", "scale", "estimate", "ci_low", "ci_high"],
        *["estimate_wider", "ci_low_wider", "ci_high_wider"],
        shift=shift,
        width_ratio=ratio,
        sensitive=(shift.abs() > SENSITIVE_SHIFT) | (ratio > SENSITIVE_WIDTH),
        converged=col("converged") & col("converged_wider"),
    )


def draws(results: Results, options: Options) -> pl.DataFrame:
    """A row per draw and a column per variable: the layout of `posterior::draws_df` in R."""
    stored = read_rows(results, [*_KEYS, "draws", "n_chains"])
    rows = frames.posterior(results, options).join(
        stored.drop_nulls("draws"), _KEYS, nulls_equal=True, maintain_order="left"
    )
    if rows.is_empty():
        raise InputError(" ".join([f"{results.folder.path} holds no draws.", *results.warnings()]))
    rows = frames.select_rows(rows, options)
    draw = np.arange(len(rows["draws"][0]))
    chain, iteration = np.divmod(draw, len(draw) // rows["n_chains"][0])
    columns = {".chain": chain + 1, ".iteration": iteration + 1, ".draw": draw + 1}
    for row, values in zip(rows.drop("draws").to_dicts(), rows["draws"], strict=True):
        link = LINKS[row["link"] if row["scale"] == "natural" else "identity"]
        columns[_variable_name(row["term"], row["level"], row["id"])] = link.inverse(values)
    return pl.DataFrame(columns)


def _variable_name(term: str, level: str, subject: str | None) -> str:
    if level == "cor":
        return "cor_" + term.replace("[", "_").replace("]", "").replace(" ~ ", "__")
    if level == "subject":
        opened = f"{term[:-1]}," if term.endswith("]") else f"{term}["
        return f"subject_{opened}{subject}]"
    return f"sd_{term}" if level == "sd" else term
