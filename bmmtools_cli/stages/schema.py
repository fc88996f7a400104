"""The columns of cell files. Every value is on the link scale; reports transform them."""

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

SCHEMAS = {
    "recovery": pl.Schema({**ESTIMATE_COLUMNS, **FIT_COLUMNS}),
    # Draws are stored chain after chain.
    "data": pl.Schema({**ESTIMATE_COLUMNS, **FIT_COLUMNS, "draws": pl.List(pl.Float64)}),
}
