import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from typer.testing import CliRunner

from bmmtools_cli import api
from bmmtools_cli.cli.main import app
from bmmtools_cli.errors import InputError
from bmmtools_cli.fit.probe import log_densities
from bmmtools_cli.models.own import own_model_class, trial_steps
from bmmtools_cli.resources import PLANS_DIR
from tests.stages.plan_text import QUICK, cells_of

PLAN = "model: mine.py\ngrid: {n_subjects: 4, n_trials: 10}\nreplications: 1\n" + QUICK


def new_model(*words):
    return CliRunner().invoke(app, ["new-model", *map(str, words)], catch_exceptions=False)


@pytest.fixture
def folder(tmp_path):
    new_model("mine", "--out", tmp_path)
    return tmp_path


def edit(path, old, new):
    """Returns the number of the line."""
    text = path.read_text()
    path.write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1


@pytest.mark.parametrize("flags", [[], ["--sequential"]])
def test_a_new_models_plan_is_valid(tmp_path, flags):
    new_model("my_2", "--out", tmp_path, *flags)
    cells = cells_of((tmp_path / "my_2.yaml").read_text(), tmp_path)
    assert {cell.stage for cell in cells} == {"prior_check", "sbc", "recovery"}


@pytest.mark.parametrize(
    ("name", "message"), [("mine", "exists"), ("ddm", "library"), ("a-b", "cannot name")]
)
def test_new_model_refuses(folder, name, message):
    with pytest.raises(InputError, match=message):
        new_model(name, "--out", folder)


def test_it_runs_in_a_worker_and_reading_the_run_needs_no_file(folder):
    (folder / "plan.yaml").write_text(PLAN)
    run = api.run(folder / "plan.yaml", folder / "run", workers=1, quiet=True)
    (folder / "mine.py").write_text("raise RuntimeError")
    assert api.summarize(run, "fits")["status"].to_list() == ["ok"]
    assert set(api.summarize(run)["term"]) == {"median", "spread"}


def test_a_pickle_carries_the_text_that_was_hashed(folder):
    content = pickle.dumps(own_model_class(folder / "mine.py")())
    (folder / "mine.py").unlink()
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).parameters()[1].name)"
    found = subprocess.run([sys.executable, "-c", code], input=content, capture_output=True)
    assert found.stdout.strip() == b"spread"


@pytest.mark.parametrize(("file", "old"), [("mine.py", "0.7"), ("mine.stan", "-0.5")])
def test_an_edit_changes_the_key_but_not_the_data(folder, file, old):
    [before] = cells_of(PLAN, folder)
    edit(folder / file, old, f"{old}1")
    [after] = cells_of(PLAN, folder)
    assert before.key != after.key and before.work.seed == after.work.seed


def test_a_windows_editor_changes_no_key(folder):
    [before] = cells_of(PLAN, folder)
    for path in folder / "mine.py", folder / "mine.stan":
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert cells_of(PLAN, folder)[0].key == before.key


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("mine.py", 'eta["spread"]', 'eta["sprad"]', "KeyError: 'sprad'"),
        ("mine.py", "def columns(self):", "def columns(self)", "SyntaxError"),
        ("mine.py", "import numpy", "import numpie", "ModuleNotFoundError"),
        ("mine.stan", "square(z)", "square(y)", '"y" not in scope'),
        ("mine.stan", "data vector rt", "data vector time", "must be declared as"),
    ],
)
def test_mistakes_name_the_users_line(folder, file, old, new, message):
    line = edit(folder / file, old, new)
    with pytest.raises(InputError, match=re.escape(f"{file}, line {line}: ") + f".*{message}"):
        cells_of(PLAN, folder)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("mine.py", '{"rt": rng', '{"time": rng', "simulate: the column 'rt' is missing"),
        ("mine.py", '["spread"]))', '["spread"]))[1:]', "one value for each row"),
        ("mine.py", '["spread"]))', '["spread"])) * np.nan', "NaN"),
        ("mine.py", 'link="log"', 'link="lgo"', "unknown link"),
        ("mine.py", "exponential(4)", "normal(1, 1)", "does not suit an SD"),
        ("mine.py", '"response"),)', '"response"))', "needs a comma"),
        ("mine.py", "MODEL = ", "OTHER = ", "must end with MODEL"),
        ("mine.stan", "return -0.5", "return z[2:] ; return -0.5", "each of the 40 rows"),
    ],
)
def test_faulty_results_are_explained(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=f"{file}.*{message}"):
        cells_of(PLAN, folder)


def test_a_learner_that_is_not_declared_sequential_is_refused(tmp_path):
    new_model("mine", "--out", tmp_path, "--sequential")
    edit(tmp_path / "mine.py", "sequential = True", "")
    with pytest.raises(InputError, match="set sequential = True"):
        cells_of(PLAN, tmp_path)


def test_an_option_can_be_a_grid_axis():
    plan = "model: bandit.py\ngrid: {n_subjects: 3, n_trials: 6, reversal: [2, 3]}\nreplications: 1"
    tasks = [cell.work.simulate().dataset.tasks[""] for cell in cells_of(plan, PLANS_DIR)]
    assert [task.rows["chance1"][2] for task in tasks] == [0.2, 0.8]


def test_the_bandits_density_follows_each_units_own_history():
    rng, unit = np.random.default_rng(0), np.repeat([0, 1, 2], [30, 7, 18])
    rows = {"choice": rng.integers(1, 3, 55), "reward": rng.integers(0, 2, 55).astype(float)}
    eta, values, expected = rng.normal(size=(3, 2)), np.full((3, 2), 0.5), []
    for who, arm, reward in zip(unit, rows["choice"] - 1, rows["reward"], strict=True):
        weights = np.exp(np.exp(eta[who, 1]) * values[who])
        expected.append(np.log(weights[arm] / weights.sum()))
        values[who, arm] += expit(eta[who, 0]) * (reward - values[who, arm])
    model = own_model_class(PLANS_DIR / "bandit.py")()
    assert log_densities(model, eta, rows, unit) == pytest.approx(expected, abs=1e-9)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=5))
def test_trial_steps_visit_each_units_rows_once_and_in_order(lengths):
    unit = np.repeat(np.arange(len(lengths)), lengths)
    steps = list(trial_steps(unit))
    assert all(len(set(unit[step])) == len(step) for step in steps)
    visited = np.concatenate(steps)
    assert visited[np.argsort(unit[visited], kind="stable")].tolist() == list(range(len(unit)))
