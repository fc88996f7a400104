import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from bmmtools_cli.cli.main import app
from bmmtools_cli.errors import InputError
from tests.plans import first_work, schedule, truths


def write_data(folder, edit=lambda frame: frame):
    rng = np.random.default_rng(1)
    subject, task, _ = np.indices((8, 2, 30)).reshape(3, -1)
    columns = {
        "who": [f"s{number}" for number in subject],
        "task": np.array(["easy", "hard"])[task],
        "group": np.array(["old", "young"])[subject % 2],
        "resp_error": rng.vonmises(0, np.where(task, 4, 12)),
    }
    edit(pl.DataFrame(columns)).write_csv(folder / "data.csv")


def plan(rest="", columns="task: task, group: group"):
    return f"model: mixture2p\ndata: {{file: data.csv, columns: {{id: who, {columns}}}}}\n{rest}"


def test_factors_and_their_kind_are_read_from_the_file(tmp_path):
    write_data(tmp_path, lambda frame: frame.sample(fraction=1, shuffle=True, seed=1))
    dataset = first_work(plan(), tmp_path).data.dataset
    assert {name: factor.between for name, factor in dataset.factors.items()} == {
        "task": False,
        "group": True,
    }
    data = dataset.tasks[""]
    spread = [
        data.rows["resp_error"][data.unit_levels["task"][data.unit] == i].std() for i in (0, 1)
    ]
    assert spread[1] > 1.5 * spread[0]


@pytest.mark.parametrize(
    ("edit", "rest", "words"),
    [
        (lambda f: f.with_columns(pl.col("resp_error") * 57), "", "line .*unit: degrees"),
        (lambda f: f.drop("resp_error"), "", "no column 'resp_error'"),
        (lambda f: f, "conditions: {task: {between: true}}", "two levels of task"),
        (lambda f: f, "conditions: {task: [easy]}", "line 32: task is 'hard'"),
        (lambda f: f, "covariates: {resp_error: {}}", "changes within a subject"),
        (
            lambda f: f.filter((pl.col("task") == "easy") | (pl.col("group") == "old")),
            "fit: {coding: contrast}",
            "rank-deficient.*coding: cell",
        ),
    ],
)
def test_unusable_data_are_refused_with_the_cause(tmp_path, edit, rest, words):
    write_data(tmp_path, edit)
    with pytest.raises(InputError, match=f"(?s){words}"):
        schedule(plan(rest), tmp_path)


def test_a_fitted_pilot_becomes_the_truth(tmp_path):
    write_data(tmp_path)
    (tmp_path / "pilot.yaml").write_text(plan("fit: {by: {thetat: []}}", "task: task"))
    arguments = ["run", str(tmp_path / "pilot.yaml"), "--out", str(tmp_path / "pilot")]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    study = (
        "model: mixture2p\nconditions: {task: [easy, hard]}\ngrid: {n_subjects: 5, n_trials: 5}\n"
        "truth: {from: pilot, thetat: 0.6%s}"
    )
    found = truths(study % "", tmp_path)
    assert found["kappa[easy]", "population"] == pytest.approx(np.log(12), abs=0.3)
    assert found["kappa[hard]", "population"] == pytest.approx(np.log(4), abs=0.3)
    assert found["thetat", "population"] == pytest.approx(np.log(1.5))
    cells = schedule(study % ", use: draws", tmp_path).cells
    assert 0.03 < np.std([cell.work.simulate().people.mean[0, 1] for cell in cells]) < 0.4
    with pytest.raises(InputError, match=r"no mean for kappa\[new\]"):
        schedule((study % "").replace("hard]", "hard, new]"), tmp_path)


def test_zhang_and_luck_match_the_reference_posterior(shared_data):
    rows = first_work(
        "model: mixture2p\nsampler: {min_ess: 4000}\ndata:\n  file: zhang_luck_2008.csv\n"
        "  columns: {id: subID, resp_error: response_error}\n  where: {setsize: 3}",
        shared_data,
    ).run()
    reference = {
        ("kappa", "population"): (1.952, 0.176, 1.593, 2.302),
        ("thetat", "population"): (1.662, 0.205, 1.248, 2.064),
        ("kappa", "sd"): (0.444, 0.175, 0.197, 0.865),
        ("thetat", "sd"): (0.410, 0.239, 0.032, 0.955),
    }
    for (term, level), (mean, sd, low, high) in reference.items():
        row = rows.filter(term=term, level=level).row(0, named=True)
        # About four Monte Carlo errors of the difference.
        assert row["post_mean_link"] == pytest.approx(mean, abs=0.09 * sd)
        assert row["post_sd_link"] == pytest.approx(sd, rel=0.08)
        assert (row["ci_low"], row["ci_high"]) == pytest.approx((low, high), abs=0.35 * sd)
