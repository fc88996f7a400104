"""Which rows and columns of each table people are shown, and in which order."""

import polars as pl
from polars import col

from bmmtools_cli.report.blocks import Block, make_block

_ACCURACY = ["true_value", "bias±", "rmse", "coverage±", "ci_width", "precision_met±"]
_TEST = ["power±", "false_positive_rate±"]
# The title, the columns, and the one repeated for converged fits where some did not converge.
_LEVELS = {
    "effect": ("Effects", ["true_value", *_TEST, "wrong_sign", *_ACCURACY[1:], "r"], "power"),
    "subject": (
        "Subjects",
        ["r±", "r_low", "reliability_true±", "retest_r±", "rmse", "coverage", "precision_met±"],
        "r",
    ),
    "population": ("Population", [*_ACCURACY, "r", "r_low"], "coverage"),
    "cor": (
        "Correlations",
        ["true_value", "mean_estimate±", "attenuation", *_TEST, "coverage", "precision_met±"],
        "power",
    ),
    "sd": ("Between-subject SDs", [*_ACCURACY, "r"], "coverage"),
}
_CORRELATION_NOTE = (
    "`model` is the fitted correlation; `point` and `draws` correlate the subjects' estimates "
    "afterwards. attenuation is mean_estimate / true_value."
)


def recovery(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    order = list(_LEVELS)
    if frame.filter(col("level") == "cor", col("true_value").ne_missing(0)).height:
        order.insert(1, order.pop(order.index("cor")))
    blocks = []
    for level in order:
        for (scale,), rows in frame.filter(level=level).group_by("scale", maintain_order=True):
            blocks += _recovery_blocks(_by_term(rows), level, str(scale), axes)
    return blocks


def _recovery_blocks(rows: pl.DataFrame, level: str, scale: str, axes: list[str]) -> list[Block]:
    name, values, repeated = _LEVELS[level]
    title = f"{name}, {scale} scale"
    keys = _keys(rows, axes)
    values = [value for value in values if value != "wrong_sign" or rows[value].sum()]
    if (rows["n_converged"] < rows["n_replications"]).any():
        shown = [value.removesuffix("±") for value in values]
        values.insert(shown.index(repeated) + 1, f"{repeated}_converged")
    if rows["null_value"].fill_null(0).abs().sum():
        values.insert(0, "null_value")
    if (counts := rows["n_replications"].unique()).len() > 1:
        values.append("n_replications")
    else:
        title += f", {counts[0]} replication{'s' * (counts[0] != 1)}"
    if level == "cor":
        title += f". {_CORRELATION_NOTE}"
    blocks = [make_block(title, rows, keys, values)]
    if "n_common" in rows.columns and (common := rows.drop_nulls("n_common")).height:
        title = f"Subjects whom every estimator could fit, {scale} scale"
        values = ["n_common", "r_common±", "rmse_common±", "coverage_common"]
        blocks.append(make_block(title, common, keys, values))
    return blocks


def _by_term(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(rows.partition_by("term"))


def _keys(rows: pl.DataFrame, axes: list[str]) -> list[str]:
    several = not rows["estimator"].is_in(["bayes"]).all()
    return ["term", *_design_keys(rows, axes), *["estimator"] * several]


def _design_keys(rows: pl.DataFrame, axes: list[str]) -> list[str]:
    told_apart = rows.select(axes).n_unique() if axes else 1
    return axes if told_apart >= rows["condition"].n_unique() else ["condition", *axes]


def estimates(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    term, *design = _keys(frame, axes)
    keys = [*design, "replication", term, "level", "id"]
    values = ["true_value", "estimate", "ci_low", "ci_high", "scale"]
    return [make_block("Estimates with their intervals", frame, keys, values)]


def tradeoffs(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    blocks = []
    for level, (name, _, _) in _LEVELS.items():
        if (rows := frame.filter(level=level)).height:
            rows = pl.concat(rows.partition_by("term", "other_term"))
            keys = ["term", "other_term", *_keys(rows, axes)[1:]]
            title = f"{name}: correlations between estimation errors, link scale"
            blocks.append(
                make_block(title, rows, keys, ["r±", "r_low", "r_high", "n_replications"])
            )
    return blocks


def fits(frame: pl.DataFrame, axes: list[str]) -> list[Block]:
    keys = [*axes, "replication", *["fit"] * ("fit" in frame.columns)]
    values = ["converged", "max_rhat", "min_ess_bulk", "min_ess_tail", "n_divergent", "cpu_seconds"]
    blocks = [make_block("Fits", frame, keys, ["status", *values])]
    if (failed := frame.filter(status="error")).height:
        blocks.append(make_block("Errors", failed, keys, ["error"]))
    return blocks
