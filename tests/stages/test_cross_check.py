import numpy as np
import polars as pl
import pytest

from bmmtools_cli.errors import InputError
from bmmtools_cli.models.library.sdt_mafc import MODEL as SdtMafc
from bmmtools_cli.report import cross_check
from bmmtools_cli.report.figures.registry import plots_of
from bmmtools_cli.report.frames import Options
from tests.stages.plan_text import cells_of, run_here

SIMULATED = "model: sdt_mafc\ncross_check: {against: [%s], n_subjects: 16, n_trials: %d}\n"
REAL = "model: mixture2p\ndata: {file: data.csv}\ncross_check: {against: theirs.csv%s}\n"


def test_a_sound_fit_agrees_with_its_closed_form_and_a_wrong_formula_does_not(
    tmp_path, monkeypatch
):
    plan = SIMULATED % ("closed_form", 500)
    results = run_here(plan, tmp_path)
    assert cross_check.verdicts(results)["closed_form"].status == "passed"
    assert cross_check.table(results, Options())["r"].item() > 0.98
    assert [plot.name for plot in plots_of(results) if plot.svg] == ["cross-check-subjects"]
    right = SdtMafc.closed_form
    monkeypatch.setattr(SdtMafc, "closed_form", lambda *x: {"d": right(*x)["d"] / 2**0.5})
    verdict = cross_check.verdicts(run_here(plan, tmp_path))["closed_form"]
    assert verdict.status == "failed" and verdict.value > 1


def test_a_second_fit_must_have_the_same_place_and_width(tmp_path):
    kept = []

    def keep(cell):
        kept.append(cell.work.run())
        return kept[0]

    def verdict(compute):
        return cross_check.verdicts(run_here(SIMULATED % ("plain", 40), tmp_path, compute))["plain"]

    assert verdict(keep).status == "passed"
    shifted = kept[0].with_columns(pl.col("reference") + pl.col("post_sd_link") / 2)
    wider = kept[0].with_columns(pl.col("ref_high") + 2 * pl.col("post_sd_link"))
    assert verdict(lambda _: shifted).status == "failed"
    assert verdict(lambda _: wider).criterion == "ratio of widths"
    assert verdict(lambda cell: cell.work.record_failure("lost")).status == "inconclusive"


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(1)
    errors = np.where(
        rng.random(600) < 0.75, rng.vonmises(0, 8, 600), rng.uniform(-3.14, 3.14, 600)
    )
    pl.DataFrame({"id": np.repeat([*"abcdef"], 100), "resp_error": errors}).write_csv(
        tmp_path / "data.csv"
    )
    return tmp_path


def test_published_values_are_compared_on_the_link_scale(folder):
    lines = ["Term;Level;ID;Estimate;ci_low;ci_high", "kappa;;;8,0;6;11", "thetat;;c;0,2;;"]
    (folder / "theirs.csv").write_text("\n".join([*lines, "kappa;sd;;0,15;;"]))
    results = run_here(REAL % "", folder)
    rows = cross_check.differences(results, Options()).sort("level")
    assert rows["reference"].to_list() == pytest.approx([np.log(8), 0.15, np.log(0.25)])
    assert rows["covered"].to_list() == [True, True, False]
    assert rows["overlap"].to_list() == [True, None, None]
    verdict = cross_check.verdicts(results)["theirs.csv"]
    assert verdict.status == "failed" and "thetat (subject)" in verdict.reason


@pytest.mark.parametrize(
    ("settings", "lines", "message"),
    [
        ("", "kapa,,8", "line 2: the fit has no term 'kapa'. Did you mean 'kappa'"),
        ("", "kappa,z,8", "no subject 'z'"),
        ("", "thetat,,1.1", "add scale: link"),
        ("", "kappa,,8\nkappa,,9", "line 3: a second row"),
        (", n_subjects: 5", "kappa,,8", "need the data that they came from"),
    ],
)
def test_a_reference_that_does_not_match_is_refused(folder, settings, lines, message):
    (folder / "theirs.csv").write_text(f"term,id,estimate\n{lines}\n")
    with pytest.raises(InputError, match=message):
        cells_of(REAL % settings, folder)


@pytest.mark.parametrize(
    ("against", "message"),
    [("closed_form", "no closed-form"), ("embedded", "check nothing"), ("plane", "mean 'plain'")],
)
def test_a_reference_that_cannot_be_had_is_refused(tmp_path, against, message):
    with pytest.raises(InputError, match=message):
        cells_of(f"model: sdm\ncross_check: {{against: {against}}}", tmp_path)
