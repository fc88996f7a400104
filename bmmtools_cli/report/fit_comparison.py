"""`compare` for fits to the same data: which model predicts a left-out row better."""

from collections.abc import Sequence

import polars as pl
from polars import col

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import data_fit
from bmmtools_cli.report.blocks import make_block
from bmmtools_cli.report.output import Report
from bmmtools_cli.report.results import Results, stages_of
from bmmtools_cli.run_folder import RunFolder
from bmmtools_cli.score.loo import total_with_se

# Below this a difference is small, and its standard error not to be trusted.
_SMALL_DIFFERENCE = 4


def compare_fits(folders: Sequence[RunFolder]) -> Report:
    for folder in folders:
        if "data" not in stages_of(folder):
            raise InputError(f"{folder.path} fitted no data. Compare runs of plans with `data`.")
    results = [Results(folder, "data") for folder in folders]
    fits = [data_fit.read_loo(each) for each in results]
    for folder, (facts, rows) in zip(folders, fits, strict=True):
        names = f"{folders[0].path} and {folder.path}"
        if facts["responses"] != fits[0][0]["responses"]:
            counts = f" ({fits[0][1].height:,} and {rows.height:,} rows)"
            raise InputError(
                f"{names} were fitted to different data{counts}, so their densities cannot be "
                "compared. Both need the same rows in the same order, and any option that alters "
                "the responses must be the same."
            )
        if facts["point_masses"] != fits[0][0]["point_masses"]:
            raise InputError(
                f"{names} cannot be compared: for some rows one model gives a probability and the "
                "other a density, so their difference depends on the unit of measurement."
            )
    pointwise = [rows["elpd_loo"].to_numpy() for _, rows in fits]
    best = max(pointwise, key=sum)
    frame = pl.DataFrame(
        {
            "run": str(each.folder.path),
            **data_fit.loo_totals(*fit),
            **dict(zip(("elpd_diff", "elpd_diff_se"), total_with_se(own - best), strict=True)),
            "converged": data_fit.converged(each),
        }
        for each, fit, own in zip(results, fits, pointwise, strict=True)
    ).sort("elpd_loo", descending=True, maintain_order=True)
    values = ["elpd_diff", "elpd_diff_se", "elpd_loo", "p_loo", "looic", "n_unreliable"]
    title = "Leave-one-row-out cross-validation, best first"
    return Report(
        frame,
        lambda: [make_block(title, frame, ["run"], values)],
        heading=[f"{run}: {model}" for run, model in frame.select("run", "model").rows()],
        notes=[_verdict(frame)],
        warnings=[f"{x.folder.path}: {text}" for x in results for text in x.warnings()]
        + [
            f"{run}: Pareto k is high in {count} of the rows, whose part of elpd_loo is unreliable."
            for run, count in frame.filter(col("n_unreliable") > 0)["run", "n_unreliable"].rows()
        ],
    )


def _verdict(frame: pl.DataFrame) -> str:
    if stuck := frame.filter(~col("converged"))["run"].to_list():
        return f"No verdict: the fit in {' and '.join(stuck)} did not converge."
    best, second = frame.head(2).to_dicts()
    gap, error = abs(second["elpd_diff"]), second["elpd_diff_se"]
    size = f"{gap:.1f} in elpd, with a standard error of {error:.1f}"
    if gap >= _SMALL_DIFFERENCE and gap > 2 * error:
        return f"{best['run']} predicts better than {second['run']}, by {size}."
    return f"These data do not tell {best['run']} from {second['run']}: they differ by {size}."
