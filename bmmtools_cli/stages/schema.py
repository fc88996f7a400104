"""The columns of cell files. Every value is on the link scale; reports transform them."""

from typing import Any

import polars as pl

# One row per fit, term, level, subject and estimator.
ESTIMATE_COLUMNS = pl.Schema(
    {
        "fit": pl.String,  # which of the cell's fits; "" where there is one
        "term": pl.String,
        "level": pl.String,  # population, effect, sd, cor or subject
        "id": pl.String,  # subject rows only
        "estimator": pl.String,  # bayes or ml; for correlations model, draws or point
        "link": pl.String,  # "identity" on rows that always stay on the link scale
        "true_value": pl.Float64,
        "sample_value": pl.Float64,  # correlations: that of the simulated people
        "estimate": pl.Float64,
        "ci_low": pl.Float64,
        "ci_high": pl.Float64,
        "ci_level": pl.Float64,
        "ci_low_50": pl.Float64,
        "ci_high_50": pl.Float64,
        "post_mean_link": pl.Float64,
        "post_sd_link": pl.Float64,
        "contraction": pl.Float64,
        "rhat": pl.Float64,
        "ess_bulk": pl.Float64,
        "ess_tail": pl.Float64,
    }
)

# Facts about a fit, repeated on each of its rows. A failed fit keeps its rows and their truths.
FIT_COLUMNS = pl.Schema(
    {
        "status": pl.String,  # ok or error
        "converged": pl.Boolean,
        "failed": pl.String,  # the convergence checks that failed, joined by ", "
        "max_rhat": pl.Float64,
        "min_ess_bulk": pl.Float64,
        "min_ess_tail": pl.Float64,
        "n_divergent": pl.Int64,
        "n_max_treedepth": pl.Int64,
        "n_variables": pl.Int64,
        "n_chains": pl.Int64,
        "n_draws": pl.Int64,  # per chain
        "refits": pl.String,  # why the fit was repeated, joined by ", "
        "rows_used": pl.Float64,  # the share of data rows that the sampler evaluated
        "subset_sd": pl.Float64,
        "subset_extreme": pl.Float64,
        "cpu_seconds": pl.Float64,
        "error": pl.String,
    }
)


def _record(**fields: Any) -> pl.Struct:
    return pl.Struct(fields)


def _records(**fields: Any) -> pl.List:
    return pl.List(_record(**fields))


_NUMBERS: Any = pl.List(pl.Float64)
_TEXTS = pl.List(pl.String)
_INTERVAL = {"estimate": float, "ci_low": float, "ci_high": float}

# Of a fit to real data, per term. Draws are stored chain after chain.
DRAW_COLUMNS = pl.Schema(
    {
        "parameter_link": pl.String,  # that of the parameter behind an effect or SD
        "post_sd_natural": pl.Float64,
        "offset": pl.Float64,  # a subject's departure from the mean of subjects like them
        "offset_low": pl.Float64,
        "offset_high": pl.Float64,
        "draws": _NUMBERS,
    }
)

# Of a fit to real data as a whole, on the cell's first row alone. `cell` names a condition.
DETAIL_COLUMNS: dict[str, pl.DataType] = {
    "priors": _records(term=str, level=str, prior=str, on=str, source=str, low=float, high=float),
    "means": _records(
        term=str,
        link=str,
        additive=bool,
        factors=_records(name=str, levels=_TEXTS),
        cells=_records(levels=_TEXTS, draws=_NUMBERS),
        slopes=_records(name=str, mean=float, draws=_NUMBERS),
    ),
    "fitted": _records(line=int, id=str, cell=str, quantity=str, observed=float, **_INTERVAL),
    "curve": _record(
        x_label=str,
        y_label=str,
        shade_label=str,
        lines=_records(cell=str, x=float, **_INTERVAL),
        points=_records(cell=str, x=float, y=float, shade=float),
    ),
    # Fits are comparable only if they agree in the hashes `responses` and `point_masses`.
    "loo": _record(
        model=str,
        responses=str,
        point_masses=str,
        n_draws=int,
        rows=_records(line=int, id=str, elpd_loo=float, p_loo=float, pareto_k=float),
    ),
}

# One row per fit and ranked quantity.
RANK_COLUMNS = pl.Schema(
    {
        "fit": pl.String,
        "term": pl.String,
        "level": pl.String,
        "id": pl.String,
        "true_value": pl.Float64,
        "rank": pl.Int64,
        "max_rank": pl.Int64,
        "n_rejected": pl.Int64,  # data sets drawn and discarded before this one
        "n_rows": pl.Int64,
        "n_rows_constant": pl.Int64,  # their log density never moves with the parameters
        "n_rows_zero": pl.Int64,  # it is always 0
    }
)

# Of a prior check, on the natural scale. `kind` is statistic, parameter or rate, with a row per
# term and draw; impossible, whose `term` says why a draw gave no data; or flat, for a prior.
PRIOR_COLUMNS = pl.Schema(
    {
        "kind": pl.String(),
        "term": pl.String(),
        "draw": pl.Int64(),
        "value": pl.Float64(),  # of the median subject
        "subjects": _NUMBERS,
        "plausible_low": pl.Float64(),
        "plausible_high": pl.Float64(),
        "status": pl.String(),
        "error": pl.String(),
    }
)

# One row per statistic, condition and level: population (the mean), sd or subject.
PREDICTIVE_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["fit", "term", "statistic", "cell", "level", "id"], pl.String),
        **dict.fromkeys(["observed", "predicted", "predicted_low", "predicted_high"], pl.Float64),
        **dict.fromkeys(["p", "p_adjusted"], pl.Float64),
    }
)

# One row per candidate that was fitted; `term` is the one that generated the data.
CANDIDATE_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["fit", "term"], pl.String),
        **dict.fromkeys(["elpd_loo", "p_loo", "share_high_k"], pl.Float64),
        **dict.fromkeys(["elpd_diff", "elpd_diff_se"], pl.Float64),  # from the best candidate
    }
)

# One row per term and subject that has a counterpart in the reference.
REFERENCE_COLUMNS = pl.Schema(
    {
        **dict.fromkeys(["fit", "term", "level", "id", "link"], pl.String),
        **dict.fromkeys(["estimate", "ci_low", "ci_high", "post_sd_link"], pl.Float64),
        **dict.fromkeys(["reference", "ref_low", "ref_high"], pl.Float64),
    }
)

SCHEMAS = {
    "cross_check": pl.Schema({**REFERENCE_COLUMNS, **FIT_COLUMNS}),
    "prior_check": PRIOR_COLUMNS,
    "posterior_check": pl.Schema({**PREDICTIVE_COLUMNS, **FIT_COLUMNS}),
    "model_recovery": pl.Schema({**CANDIDATE_COLUMNS, **FIT_COLUMNS}),
    "sbc": pl.Schema({**RANK_COLUMNS, **FIT_COLUMNS}),
    "recovery": pl.Schema({**ESTIMATE_COLUMNS, **FIT_COLUMNS}),
    "data": pl.Schema({**ESTIMATE_COLUMNS, **FIT_COLUMNS, **DRAW_COLUMNS, **DETAIL_COLUMNS}),
    "sensitivity": pl.Schema(
        {**ESTIMATE_COLUMNS, **FIT_COLUMNS, "priors": DETAIL_COLUMNS["priors"]}
    ),
}
