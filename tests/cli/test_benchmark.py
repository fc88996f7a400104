import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from bmmtools_cli.cli.main import app
from bmmtools_cli.report.benchmark import paired_ratio

PLAN = """
model: mixture2p
grid: {n_subjects: 4, n_trials: 20}
sampler: {chains: 2, draws: 100, min_ess: 10, max_rhat: 1.05}
benchmark:
  rounds: 2
  implementations:
    short:
    long: %s
"""


def run(tmp_path, change, *options):
    (tmp_path / "plan.yaml").write_text(PLAN % change)
    return CliRunner().invoke(app, ["benchmark", str(tmp_path / "plan.yaml"), *options])


def test_ratios_are_paired_and_refer_to_the_first_implementation(tmp_path):
    result = run(tmp_path, "{sampler: {draws: 4000}}", "--format", "json")
    steps = [row for row in json.loads(result.stdout) if row["metric"] == "leapfrog_sampling"]
    assert [row["implementation"] for row in steps] == ["short", "long"]
    assert steps[0]["ratio"] == 1
    assert steps[1]["ratio"] > 4


@pytest.mark.parametrize(
    ("change", "words"),
    [("{}", "fit alike"), ("{model: sdm}", "change the data"), ("{sampler: {chain: 1}}", "line 9")],
)
def test_mistakes_are_refused(tmp_path, change, words):
    assert words in str(run(tmp_path, change).exception)


def test_the_interval_is_a_t_interval_on_logs():
    values, reference = np.array([2.0, 5, 9, 4]), np.array([1.0, 2, 3, 3])
    expected = stats.ttest_rel(np.log(values), np.log(reference)).confidence_interval()
    assert paired_ratio(values, reference)[1:] == pytest.approx(np.exp(expected))
