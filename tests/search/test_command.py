"""`search` and `methods` on real plans and run folders, with a normal model in place of Stan."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from bmmtools_cli.cell_files import encode_cell
from bmmtools_cli.cli.main import app
from bmmtools_cli.errors import InputError
from bmmtools_cli.run import study
from bmmtools_cli.run.cells import Outcome
from bmmtools_cli.search import fits
from bmmtools_cli.stages.schema import SCHEMAS
from tests.report.synthetic_runs import normal_cell, row

PLAN = """
seed: 7
model: mixture2p
truth:
  kappa: {value: 8, sd: 0.3}
  thetat: {value: 0.75, sd: 0.5}
grid: {n_subjects: 60, n_trials: 100}
replications: 4
"""
GROUPS = """
model: mixture2p
conditions: {group: {levels: [a, b], between: true, allocation: [2, 1]}}
truth:
  kappa: {link_value: 2, sd: 0.3}
  kappa[b]: {link_value: {uniform: [0.8, 1.8]}}
effects: {gap: {of: kappa, group: [-1, 1]}}
grid: {n_subjects: 30, n_trials: 100}
"""
KAPPA = ("--target", "reliability_true=0.8", "--term", "kappa")


def true_gap(truth, rng):
    kappa = [each.name for each in truth.variables].index("kappa")
    return np.diff(truth.realise(rng).mean[:, kappa]).item()


def normal_rows(cell):
    rng = np.random.default_rng(int(cell.key[:12], 16))
    truth = cell.work.experiment.truth
    if len(truth.groups) == 1:
        return normal_cell(rng, cell.design, cell.replication)
    gap = true_gap(truth, rng)
    error = 1.2 / cell.design["n_subjects"] ** 0.5
    return [row("gap", "effect", gap, rng.normal(gap, error), error)]


class Bench:
    def __init__(self):
        self.ran, self.limit, self.rows = [], np.inf, normal_rows

    def run_cells(self, folder, cells, *_):
        for cell in cells:
            if len(self.ran) >= self.limit:
                raise KeyboardInterrupt
            rows = pl.DataFrame(self.rows(cell), schema=SCHEMAS["recovery"])
            folder.cell_path(cell.stage, cell.key).write_bytes(encode_cell(rows, cell.key))
            self.ran.append(cell)
        return Outcome(len(cells), 0)

    def call(self, *words):
        return CliRunner().invoke(app, words, catch_exceptions=False)

    def search(self, *words, plan=PLAN):
        Path("p.yaml").write_text(plan)
        result = self.call("search", "p.yaml", *words, "--format", "json")
        return json.loads(result.stdout) if result.stdout else result.exit_code


@pytest.fixture
def bench(tmp_path, monkeypatch):
    bench = Bench()
    monkeypatch.chdir(tmp_path)
    for module in (fits, study):
        monkeypatch.setattr(module, "run_cells", bench.run_cells)
    return bench


def test_a_search_resumes_to_the_same_answer_and_is_written_up(bench):
    (whole,) = bench.search(*KAPPA, "--out", "whole")
    assert whole["status"] == "met" and whole["n_fits"] == len(bench.ran)
    assert whole["low"] <= 178 <= whole["smallest"] == whole["high"] < 260  # 4 · 2² / 0.3²
    bench.ran, bench.limit = [], 10
    assert bench.search(*KAPPA) == 130
    bench.limit = np.inf
    (spent,) = bench.search(*KAPPA, "--budget", "18")
    assert (spent["smallest"], spent["n_fits"]) == (None, 16)
    assert bench.search(*KAPPA) == [whole]
    assert len(bench.ran) == whole["n_fits"]
    text = bench.call("methods", "runs/p", "--format", "latex").stdout
    expected = [r"\textbf{Aims.}", r"reliability\_true 0.8", "seed was 7", "normal(2, 1) for kappa"]
    expected += [f"Of {whole['n_fits']} fits", f"with {whole['smallest']} trials"]
    assert [part for part in expected if part not in text] == []


def test_a_grids_answer_and_methods_rest_on_its_own_cells(bench):
    plan = PLAN + "targets: [{term: kappa, reliability_true: 0.8}]"
    Path("p.yaml").write_text(plan)
    bench.call("run", "p.yaml")
    text = bench.call("methods", "--error", "0.001").stdout
    summary = json.loads(bench.call("summarize", "--level", "subject", "--format", "json").stdout)
    needed = np.ceil(4 * (summary[0]["reliability_true_mcse"] / 0.001) ** 2)
    assert f"about {needed:,.0f} replications" in text and "4 replications of 1 design" in text
    before = bench.call("smallest-design").stdout
    bench.search("--budget", "12", plan=plan)
    assert len(bench.ran) == 12  # the grid's four are reused
    assert bench.call("smallest-design").stdout == before


def test_an_unreachable_target_names_its_cap(bench):
    (answer,) = bench.search(*KAPPA, "--along", "n_subjects", "--range", "20:100")
    assert (answer["status"], answer["low"]) == ("not reached in this range", 100)
    assert "capped by their trials" in answer["sentence"] and answer["n_fits"] <= 40


def test_assurance_stands_beside_the_point_answer(bench):
    drawn, point = bench.search("--target", "power=0.8", "--budget", "30", plan=GROUPS)
    assert (drawn["truth"], point["truth"]) == ("drawn", "point")
    assert all(cell.design["n_subjects"] % 3 == 0 for cell in bench.ran)
    bench.search("--target", "power=0.5", "--range", "300:303", plan=GROUPS)
    rng, gaps = np.random.default_rng(1), {"point": set(), None: set()}
    for cell in bench.ran:
        gaps[cell.design.get("truth")].add(round(true_gap(cell.work.experiment.truth, rng), 9))
    assert gaps["point"] == {-0.7} and len(gaps[None]) > 20


def test_costs_choose_a_design_and_draw_the_frontier(bench):
    plan = PLAN.replace("n_subjects: 60", "n_subjects: [60, 120, 240]")
    rows = bench.search(*KAPPA, "--cost-subject", "10", "--cost-trial", "0.5", plan=plan)
    assert [(x["n_subjects"], x["cheapest"]) for x in rows] == [(60, 1), (120, 0), (240, 0)]
    assert rows[0]["cost"] == 60 * (10 + 0.5 * rows[0]["smallest"])
    assert "confirmed" in Path("runs/p/frontier.svg").read_text()


def test_fits_that_all_fail_end_the_search(bench):
    failed = {"status": "error", "error": "Stan gave up", "converged": None}
    empty = dict.fromkeys(["estimate", "post_mean_link", "post_sd_link", "ci_low", "ci_high"])
    bench.rows = lambda cell: [each | failed | empty for each in normal_rows(cell)]
    Path("p.yaml").write_text(PLAN)
    result = bench.call("search", "p.yaml", *KAPPA)
    assert (result.exit_code, len(bench.ran)) == (1, 8)
    assert "too few fits gave a value" in result.stdout and "Stan gave up" in result.stderr


@pytest.mark.parametrize(
    ("words", "plan", "message"),
    [
        (("--range", "50"), PLAN, "two rising whole numbers"),
        (("--range", "10:900000"), PLAN, "cannot take n_trials to 900000"),
        (("--budget", "5 days"), PLAN, "a time: 90s"),
        (("--cost-trial", "1"), PLAN, "Give both"),
        (("--term", "kapa"), PLAN, "Did you mean 'kappa'"),
        (("--along", "kappa"), PLAN, "runs along n_subjects or n_trials"),
        (("--confidence", "95"), PLAN, "such as 0.95"),
        ((), PLAN + "subjects: fixed", "needs new people"),
        ((), "model: mixture2p", "starts from a design"),
    ],
    ids=range(9),
)
def test_bad_requests_are_refused_before_any_fit(bench, words, plan, message):
    with pytest.raises(InputError, match=message):
        bench.search(*words, plan=plan)
    assert not Path("runs").exists()
