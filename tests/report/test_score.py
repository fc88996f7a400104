import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from bmmtools_cli.errors import InputError

KEYS = ["condition", "n_subjects", "n_trials", "replication", "term", "level", "id"]
COMPARED = [*KEYS[:3], "term", "level", "scale", "n", "bias", "coverage", "r", "r_low", "z_sd"]


@pytest.fixture(scope="module")
def exported(study, as_frame):
    return as_frame("summarize", study.path, "--table", "estimates", "--scale", "link")


@pytest.mark.parametrize("left_out", [[], ["condition"]])
def test_exported_estimates_score_as_the_run_does(study, as_frame, exported, tmp_path, left_out):
    expected = as_frame("summarize", study.path).select(COMPARED)
    whole, fit, truth = (tmp_path / f"{name}.csv" for name in ("whole", "fit", "truth"))
    exported.drop(left_out).write_csv(whole)
    assert_frame_equal(as_frame("score", whole).select(COMPARED), expected)
    exported.select(*KEYS, "link", "true_value", "sample_value").write_csv(truth)
    exported.drop("true_value", "link", *left_out).write_csv(fit, separator=";", decimal_comma=True)
    assert_frame_equal(as_frame("score", fit, "--truth", truth).select(COMPARED), expected)


def test_draws_are_summarized_and_unmatched_truths_are_named(bmmtools, as_frame, tmp_path):
    draws = np.random.default_rng(1).normal(2, 0.1, 400)
    terms = ["kappa"] * 400 + ["lp__"] * 2 + ["mu"] * 2
    pl.DataFrame({"term": terms, "value": [*draws, 1, 2, 0, 0]}).write_csv(tmp_path / "draws.csv")
    (tmp_path / "truth.csv").write_text(
        "condition,replication,term,level,id,link,true_value\n"
        "row-1,1,kappa,population,,log,2\nrow-1,1,kappa,sd,,identity,0.3\n"
    )
    command = ("score", tmp_path / "draws.csv", "--truth", tmp_path / "truth.csv")
    (found,) = as_frame(*command).to_dicts()
    assert found["bias"] == pytest.approx(np.exp(np.median(draws)) - np.exp(2))
    assert found["ci_width"] == pytest.approx(np.ptp(np.exp(np.quantile(draws, [0.025, 0.975]))))
    assert "kappa (sd)" in bmmtools(*command).stderr


def test_contraction_from_a_prior_sd(as_frame, tmp_path):
    file = tmp_path / "fit.csv"
    file.write_text("term,link,true_value,estimate,post_sd_link,prior_sd_link\na,log,1,1,0.5,1\n")
    assert as_frame("score", file)["contraction"].item() == 0.75


HEAD = "term,link,true_value,estimate"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("term,link,true_value\na,log,1", "needs a column 'estimate'"),
        ("term,link,estimate\na,log,1", "--truth"),
        ("term,true_value,estimate\na,1,1", "line 2: 'a' has no link"),
        (f"{HEAD}\na,lgo,1,1", "Did you mean 'log'"),
        (f"{HEAD}\na,log,1,1\na,log,1,2", "line 3: a second row"),
        (f"{HEAD},replication\na,log,1,1,1\na,logit,1,2,2", "Give it one link"),
        (f"{HEAD},ci_low,ci_high\na,log,1,1,2,0", "Swap them"),
        (f"{HEAD},ci_level\na,log,1,1,95", "such as 0.95"),
        (f"{HEAD},scale\na,log,1,1,natural", "on the natural scale"),
        (f"{HEAD},level\na,log,1,1,subjects", "Did you mean 'subject'"),
        ("term,link,true_value,value\na,log,1,1", "single draw"),
    ],
)
def test_bad_files(bmmtools, tmp_path, text, message):
    (tmp_path / "fit.csv").write_text(text + "\n")
    with pytest.raises(InputError, match=message):
        bmmtools("score", tmp_path / "fit.csv")


def test_no_match_and_overwriting_the_input_are_refused(bmmtools, tmp_path):
    fit, truth = tmp_path / "fit.csv", tmp_path / "truth.csv"
    fit.write_text("term,estimate\nb_kappa,1\n")
    truth.write_text("term,link,true_value\nkappa,log,1\n")
    with pytest.raises(InputError, match=r"term b_kappa.*term kappa"):
        bmmtools("score", fit, "--truth", truth)
    with pytest.raises(InputError, match="file being read"):
        bmmtools("score", fit, "--truth", truth, "--output", fit)


def test_sizes_in_capitals_are_axes_and_a_gap_in_the_truths_is_named(bmmtools, tmp_path):
    lines = [
        "N_Trials,Replication,Term,True_Value,Estimate",
        "10,1,a,1,2",
        "20,1,a,1,4",
        "20,2,a,,9",
    ]
    (tmp_path / "e.csv").write_text("\n".join(lines))
    options = ("--scale", "link", "--format", "csv", "--columns", "n_trials,bias")
    result = bmmtools("score", tmp_path / "e.csv", *options)
    assert result.stdout.split() == ["n_trials,bias", "10,1.0", "20,3.0"]
    assert "for want of a truth: 1." in result.stderr


def test_the_truths_of_simulate_score_a_file_of_estimates(bmmtools, as_frame, tmp_path):
    plan = "model: mixture2p\ngrid: {n_subjects: 4, n_trials: [5, 9]}\nreplications: 2"
    (tmp_path / "p.yaml").write_text(plan)
    bmmtools("simulate", tmp_path / "p.yaml", "--out", tmp_path / "sim")
    truth = tmp_path / "sim" / "truth.csv"
    estimate = pl.col("true_value") + pl.col("n_trials")
    keys = ["condition", "replication", "term", "level", "id"]
    pl.read_csv(truth).select(*keys, estimate=estimate).write_csv(tmp_path / "e.csv")
    found = as_frame("score", tmp_path / "e.csv", "--truth", truth, "--scale", "link")
    assert {"population", "sd", "subject"} <= set(found["level"])
    assert found["bias"].to_list() == pytest.approx(found["n_trials"].to_list())
