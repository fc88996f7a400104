import csv
import io
import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bmmtools_cli.errors import InputError
from bmmtools_cli.report import results
from bmmtools_cli.report.summary import print_summary
from tests.report.synthetic_runs import effect_cell, make_run, normal_cell, row

SMALL = {"n_subjects": [6], "n_trials": [30]}


def test_the_default_view_is_narrow_and_ends_with_the_answer(study, capsys):
    print_summary(study)
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 100
    order = ["A synthetic study.", "32 of 32 cells", "Subjects", "Population", "All targets"]
    assert [text.index(part) for part in order] == sorted(text.index(part) for part in order)


def test_the_summary_recovers_the_known_reliability(study, as_frame):
    found = as_frame("summarize", study.path, "--level", "subject", "--term", "kappa")
    assert found.columns[:4] == ["condition", "n_subjects", "n_trials", "term"]
    expected = 0.09 / (0.09 + 4 / found["n_trials"])
    assert ((found["reliability_true"] - expected).abs() < 4 * found["reliability_true_mcse"]).all()


@pytest.mark.parametrize("table", ["recovery", "estimates", "fits", "tradeoffs"])
def test_each_table_is_the_same_in_batches_and_in_files(
    study, bmmtools, tmp_path, monkeypatch, table
):
    command = ("summarize", study.path, "--table", table)
    assert max(map(len, bmmtools(*command).stdout.splitlines())) <= 100
    bmmtools(*command, "--output", tmp_path / "t.parquet")
    whole = pl.read_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(results, "_BATCH_BYTES", 1)
    text = bmmtools(*command, "--format", "csv").stdout
    assert_frame_equal(pl.read_csv(io.StringIO(text), schema=whole.schema), whole)


def test_missing_and_damaged_cells_are_left_out_and_named(study, bmmtools, as_frame, tmp_path):
    run = shutil.copytree(study.path, tmp_path / "run")
    missing, cut, flipped, overwritten, sound = sorted((run / "cells").iterdir())[:5]
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:500])
    content = bytearray(flipped.read_bytes())
    content[2000] ^= 1
    flipped.write_bytes(content)
    shutil.copy(sound, overwritten)
    result = bmmtools("summarize", run)
    assert "28 of 32 cells done" in result.stdout
    assert all(file.name in result.stderr for file in (cut, flipped, overwritten))
    assert as_frame("summarize", run, "--table", "fits").height == 28
    shutil.rmtree(run / "cells")
    with pytest.raises(InputError, match="0 of 32 cells"):
        bmmtools("summarize", run)


def troubled_cell(rng, design, replication):
    lost = dict.fromkeys(["estimate", "ci_low", "ci_high", "post_mean_link", "ci_level"])
    changes = {
        1: {"status": "error", "error": "no finite start\ndetails", "converged": False, **lost},
        2: {"converged": False},
        3: {"max_rhat": 1.03},
    }
    return [each | changes.get(replication, {}) for each in normal_cell(rng, design, replication)]


def test_errors_and_the_strict_check(bmmtools, as_frame, tmp_path):
    run = make_run(tmp_path, SMALL, 5, troubled_cell).path
    counts = ["n_replications", "n_converged", "n_errors"]
    assert as_frame("summarize", run).select(counts).unique().rows() == [(4, 3, 1)]
    assert as_frame("summarize", run, "--strict").select(counts).unique().rows() == [(4, 2, 1)]
    result = bmmtools("summarize", run)
    assert "_converged columns" in result.stdout
    assert "no finite start" in " ".join(result.stderr.split())


def test_a_run_whose_every_fit_failed(bmmtools, as_frame, tmp_path):
    run = make_run(tmp_path, SMALL, 1, troubled_cell).path
    for table in ("recovery", "estimates", "fits", "tradeoffs"):
        assert (
            "0 of 1 fits converged, 1 failed" in bmmtools("summarize", run, "--table", table).stdout
        )
    assert set(as_frame("smallest-design", run)["status"]) == {"undecided: too few replications"}


def test_a_data_run_shows_its_posterior(bmmtools, as_frame, tmp_path):
    def cell(rng, design, replication):
        return [
            row("kappa", level, None, 0.0, 0.1, link="log", id=id, converged=False)
            for level, id in (("population", None), ("subject", "S07"))
        ]

    run = make_run(tmp_path, {}, 1, cell, stage="data").path
    found = as_frame("summarize", run)
    assert found.select("id", "estimate").rows() == [(None, 1), ("S07", 1)]
    assert "true_value" not in found.columns
    assert "DID NOT CONVERGE" in " ".join(bmmtools("summarize", run).stdout.split())
    assert "S07" in bmmtools("summarize", run, "--level", "subject").stdout
    assert as_frame("summarize", run, "--table", "fits").height == 1
    with pytest.raises(InputError, match="Choose from: posterior, fits"):
        bmmtools("summarize", run, "--table", "recovery")


def test_users_text_stays_text(bmmtools, as_frame, tmp_path):
    term = "=SUM(A1) | <b>_50% & \\x\x1b[2J"

    def cell(*arguments):
        return [each | {"term": term} for each in effect_cell(*arguments)]

    run = make_run(tmp_path, {"n_subjects": [9], "@axis": ["-1"], "bias": [0.5]}, 2, cell).path
    shown = {
        f: bmmtools("summarize", run, "--format", f).stdout
        for f in ("csv", "markdown", "latex", "table")
    }
    (record,) = csv.DictReader(io.StringIO(shown["csv"]))
    assert (record["term"], record["'@axis"], record["grid_bias"]) == ("'" + term, "-1", "0.5")
    assert r"=SUM(A1) \| \<b\>\_50% \& \\x" in shown["markdown"]
    assert r"\textbar{} \textless{}b\textgreater{}\_50\% \& \textbackslash{}x" in shown["latex"]
    assert "\x1b" not in shown["table"]
    assert as_frame("summarize", run)["term"].item() == term


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--table", "fit"], "Did you mean 'fits'"),
        (["--term", "kapa"], "Did you mean 'kappa'"),
        (["--level", "subjects"], "Did you mean 'subject'"),
        (["--columns", "term,rsme"], "Did you mean 'rmse'"),
        (["--table", "fits", "--term", "kappa"], "Leave out --term"),
        (["--format", "parquet"], "Add --output"),
        (["--output", "table.xlsx"], "give --format"),
        (["--output", "no/such/folder/t.csv"], "cannot write"),
    ],
)
def test_bad_options(study, bmmtools, words, message):
    with pytest.raises(InputError, match=message):
        bmmtools("summarize", study.path, *words)
