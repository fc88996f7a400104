import shutil

import polars as pl
import pytest

from bmmtools_cli.errors import InputError
from tests.report.synthetic_runs import effect_cell, make_run, normal_cell


def test_the_plans_target_is_answered_along_trials_for_each_sample_size(study, as_frame):
    found = as_frame("smallest-design", study.path).filter(n_subjects=50)
    assert found.select("term", "smallest").rows() == [
        ("kappa", 200),
        ("thetat", 200),
        ("all", 200),
    ]
    assert found["interpolated"][0] == pytest.approx(4 / 0.09 * 0.64 / 0.36, rel=0.2)
    assert found["sentence"][0].startswith(
        "With 50 subjects: kappa (subject) reaches r_low 0.8 with more than 30 and at most 200"
    )


def test_precision_is_read_along_subjects_on_its_own_scale(study, as_frame):
    found = as_frame("smallest-design", study.path, "--target", "precision_met=0.6")
    assert found.filter(n_trials=200).select("along", "smallest").rows() == [("n_subjects", 50)]


def test_power_with_an_extra_axis_and_a_direction(tmp_path, as_frame):
    grid = {"n_subjects": [10, 120], "size": [-0.4, 0.4]}
    targets = [{"term": "gap", "power": 0.8, "direction": "negative"}]
    run = make_run(tmp_path, grid, 30, effect_cell, targets=targets).path
    assert as_frame("smallest-design", run).select("size", "smallest", "status").rows() == [
        (-0.4, 120, "met"),
        (0.4, None, "not reached in this grid"),
    ]
    assert as_frame("smallest-design", run, "--target", "power=0.8")["smallest"].to_list() == [
        120,
        120,
    ]


def test_a_design_that_has_not_run_is_not_taken_as_absent(study, as_frame, tmp_path):
    run = shutil.copytree(study.path, tmp_path / "run")
    for cell in study.cells:
        if cell["design"]["n_trials"] == 30:
            (run / "cells" / study.cell_path("recovery", cell["key"]).name).unlink()
    assert as_frame("smallest-design", run).select("status", "above").unique().rows() == [
        ("met", None)
    ]


def test_the_converged_fits_answer_beside_the_main_one(tmp_path, as_frame):
    def cell(rng, design, replication):
        return [r | {"converged": replication < 5} for r in effect_cell(rng, design, replication)]

    run = make_run(tmp_path, {"n_subjects": [400]}, 16, cell).path
    (found,) = as_frame("smallest-design", run, "--target", "power=0.8").to_dicts()
    assert (found["smallest"], found["smallest_converged"]) == (400, None)
    assert "Converged fits alone give no answer" in found["sentence"]


def test_a_biased_model_fails_the_coverage_check(study, tmp_path, bmmtools, as_frame):
    def biased(*arguments):
        return [r | {"true_value": r["true_value"] + 1} for r in normal_cell(*arguments)]

    run = make_run(tmp_path, {"n_subjects": [30], "n_trials": [500]}, 6, biased).path
    assert "coverage check failed" in bmmtools("smallest-design", run).stderr
    assert as_frame("smallest-design", run)["smallest"].to_list() == [500] * 3
    assert as_frame("smallest-design", run, "--coverage-check")["smallest"].count() == 0
    sound = as_frame("smallest-design", study.path, "--coverage-check")
    assert sound.select(pl.col("coverage_ok").all() & (pl.col("smallest").count() > 0)).item()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--target", "r=0.8"], "Use r_low"),
        (["--target", "powr=0.8"], "Did you mean 'power'"),
        (["--target", "power=80"], "between 0 and 1"),
        (["--target", "r_low=0,8"], "between 0 and 1"),
        (["--target", "r_low=nan"], "between 0 and 1"),
        (["--target", "r_low"], "needs a threshold"),
        (["--target", "r_low=0.8,r_low=0.7"], "twice"),
        (["--target", "power=0.8"], "It needs an effect"),
        (["--level", "population"], "drawn anew"),
        (["--term", "kapa"], "Did you mean 'kappa'"),
        (["--estimator", "ml"], "Choose from: bayes"),
        (["--along", "trials"], "Did you mean 'n_trials'"),
        (["--by", ""], "also differ in n_subjects"),
        (["--confidence", "95"], "such as 0.95"),
    ],
)
def test_bad_questions(study, bmmtools, words, message):
    with pytest.raises(InputError, match=message):
        bmmtools("smallest-design", study.path, *words)
